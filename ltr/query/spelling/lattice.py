"""The ways to read some typed characters as words, and what each way costs.

This is a noisy channel. A cost is a negative log probability: that of the words being meant, and
that of their being typed so. A word that the collection lacks has its frequency in the language.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import combinations, islice, product, takewhile
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from ltr.query.spelling.bigram_model import NOUN, PARTICLE, VERB, Edges
from ltr.query.spelling.kana import (
    HIRAGANA,
    KANJI,
    KATAKANA,
    fold,
    from_romaji,
    katakana,
    verb_stem,
)
from ltr.query.spelling.lexicon import (
    INFLECTED,
    RARE_READING,
    SPELLING,
    STEM_MARK,
    common_rank,
    zipf_cost,
)
from ltr.query.spelling.spans import (
    ENDING,
    LATIN_WORD,
    LOOSE_KEYS,
    VERB_ENDING,
    is_nominal,
    plain_tokens,
)
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Token
from ltr.text.terms import affirmative

# The costs were chosen on the development halves of the queries in eval/quality.
_OUTSIDE = 3.0  # That a word is one which the collection lacks.
_UNLISTED = 14.0  # A word of the dictionary that is not among the common ones.
_NEW_WORD, _NEW_NAME, _NEW_CHARACTER = (
    10.0,
    8.0,
    3.2,
)  # A word that no dictionary has, such as a brand.
_PARTICLE, _ENDING, RARE_ENDING, _FUNCTION_WORD = 3.0, 1.5, 6.5, 9.0
_IN_KANA, _IN_KATAKANA, _RARE_READING, _INFLECTED = 1.0, 3.0, 2.0, 3.0
_UNCONVERTED = 2.5
_CONVERSION, _UNFINISHED, _LOOSE_KEY = 3.0, 2.5, 7.5
_LONG_VOWEL, _LONG_VOWEL_IN_ROMAJI = 3.0, 1.0  # Romaji often leaves it out, as in "juminhyo".
_SLIPS_A_WORD = 8.0

_MOST_UNITS_A_WORD, _MOST_READINGS, _MOST_HALF_CONVERTED = 3, 12, 20
_LONGEST_STEM = 5


class Kind(IntEnum):
    """How the typed characters become a word. Those after `READ` assume a mistake."""

    PARTICLE = 0
    OUTSIDE = 1  # They are a word, though perhaps not one of the collection.
    TYPED = 2  # The analyser reads them as this word.
    INFLECTED = 3  # They are the reading of a form of this verb.
    READ = 4  # They are its reading.
    CONVERTED = 5  # They are other kanji with its reading.
    UNFINISHED = 6
    SLIP = 7


_KINDS = list(Kind)
_Edge = tuple[int, int, int, int, Kind, float]  # Start, end, term, role, kind and cost.


class Step(NamedTuple):
    start: int
    end: int
    term: int
    kind: Kind


class Path(NamedTuple):
    """One way to read the whole text of a lattice."""

    cost: float
    steps: tuple[Step, ...]
    lattice: "Lattice"

    @property
    def words(self) -> list[Step]:
        return [step for step in self.steps if step.kind is not Kind.PARTICLE]

    @property
    def terms(self) -> tuple[int, ...]:
        return tuple(step.term for step in self.words)

    @property
    def mistakes(self) -> int:
        return sum(step.kind > Kind.READ for step in self.steps)

    def written(self) -> str | None:
        """The words as the collection spells them; None if one of them must not be shown."""
        parts = [self.lattice.written(step) for step in self.steps]
        separator = " " if self.lattice.text.isascii() else ""
        return None if None in parts else separator.join(map(str, parts))


@dataclass(frozen=True, eq=False)
class Lattice:
    vocabulary: Vocabulary = field(repr=False)
    text: str
    may_be_unfinished: bool
    is_romaji: bool = False  # Whether `text` was made from romaji.
    cost: float = 0.0  # Of making `text` from what was typed.

    @cached_property
    def tokens(self) -> list[Token]:
        return plain_tokens(self.vocabulary.tokens(self.text))

    def paths(self, edges: Array, neighbours: tuple[int, int]) -> list[Path]:
        """The likeliest paths over these edges, which are rows of `edges` or `typed_edges`."""
        # Of the edges that read the same characters as the same term, the cheapest is kept.
        edges = edges[np.lexsort(edges[:, [4, 5, 3, 2, 1, 0]].T)]
        is_first = np.ones(len(edges), bool)
        is_first[1:] = (edges[1:, :4] != edges[:-1, :4]).any(axis=1)
        edges = edges[is_first]
        starts, ends, terms, roles, kinds = edges[:, :5].T.astype(np.int64, order="C")
        lattice = Edges(starts, ends, terms, roles, edges[:, 5].copy())
        found = list(self.vocabulary.bigrams.best_paths(lattice, len(self.text), neighbours))
        steps = {
            edge: Step(starts.item(edge), ends.item(edge), terms.item(edge), _KINDS[kinds[edge]])
            for edge in {edge for _, path in found for edge in path}
        }
        return [Path(self.cost + cost, tuple(steps[e] for e in path), self) for cost, path in found]

    @cached_property
    def typed_edges(self) -> Array:
        """The edges that leave the text as it is."""
        return np.array([*self._tokens(), *self._other_words(), *self._particles()], float)

    def edges(self, *, slips: bool) -> Array:
        """Every edge. Without `slips`, only the length of a vowel or a loose key may be wrong."""
        return np.concatenate([self.typed_edges, self._listed_edges, self._matches(slips)])

    def written(self, step: Step) -> str | None:
        typed = self.text[step.start : step.end]
        if step.kind < Kind.TYPED or (step.kind is Kind.TYPED and not HIRAGANA.fullmatch(typed)):
            return typed
        if (word := self.vocabulary.spelling(step.term)) is None:
            return None
        if step.kind is Kind.INFLECTED:
            return self._inflections[step.start, step.end, step.term][0]
        if step.kind is Kind.TYPED:
            is_verb_in_phrase = INFLECTED.fullmatch(word) and typed != self.text
            is_read = fold(typed) in map(fold, self._readings(word))
            return word if is_read and not is_verb_in_phrase else typed
        if INFLECTED.fullmatch(word) and word[-1] != typed[-1]:
            stem = verb_stem(word, self.vocabulary.index.analyser.reading(word))
            return stem if step.kind is Kind.READ or stem[-1] == typed[-1] else word
        return typed if KATAKANA.fullmatch(typed) and fold(typed) == fold(word) else word

    def _readings(self, word: str) -> list[str]:
        return self.vocabulary.index.analyser.readings(word)

    def inflections(self, token: Token) -> dict[int, float]:
        """Where a word may end, and at what cost. A verb's endings belong to it: もえ + ない."""
        following = () if is_nominal(token) else self.tokens[self.tokens.index(token) + 1 :]
        ends = {token.end: 0.0}
        for count, ending in enumerate(takewhile(lambda other: not other.word, following), 1):
            is_common = VERB_ENDING.fullmatch(self.text, token.end, ending.end)
            rarity = 0 if is_common else RARE_ENDING + 2 * len(ending.surface)
            ends[ending.end] = _ENDING * count + rarity
        return ends

    def _tokens(self) -> Iterator[_Edge]:
        """The words as the analyser reads them."""
        vocabulary, words = self.vocabulary, [token for token in self.tokens if token.word]
        for token, term in zip(words, vocabulary.term_ids([t.word for t in words]), strict=True):
            in_kana = bool(HIRAGANA.fullmatch(token.surface))
            role = NOUN if is_nominal(token) else VERB
            outside = _OUTSIDE + vocabulary.cost_in_language(token.word)
            if vocabulary.is_word(token.surface):
                outside = min(outside, _OUTSIDE + _UNLISTED + _PARTICLE * in_kana)
            for end, cost in self.inflections(token).items():
                # Alone, し or て is the start of a word more often than a verb.
                if end - token.start > in_kana:
                    cost += _IN_KANA * (in_kana and token.word != token.surface)
                    if in_kana and role == VERB and end == token.end:
                        # Without an ending, only the plain form is likely: する, but not しょう.
                        is_plain = katakana(token.surface) in self._readings(token.word)
                        cost += _PARTICLE * (not is_plain)
                    if term >= 0:
                        yield token.start, end, term, role, Kind.TYPED, cost
                    if term < 0 or not in_kana:
                        yield token.start, end, -1, role, Kind.OUTSIDE, cost + outside

    def _other_words(self) -> Iterator[_Edge]:
        """Words that the analyser has cut up: compounds, and those that no dictionary has."""
        text = self.text
        cuts = sorted({0, len(text), *(token.start for token in self.tokens)})
        for start, end in combinations(cuts, 2):
            word = text[start:end]
            # Names and loanwords are written in katakana or in Latin letters.
            cost = _NEW_NAME if KATAKANA.fullmatch(word) or word.isascii() else _NEW_WORD
            cost += _NEW_CHARACTER * (len(word) + len("".join(KANJI.findall(word))))
            cost += _NEW_NAME * (
                not word.isascii() and bool(re.search("[a-z].|[ぁ-ゖ][a-z]", word))
            )
            if KANJI.search(word):
                cost = min(cost, _OUTSIDE + self.vocabulary.cost_in_language(word))
            yield start, end, -1, NOUN, Kind.OUTSIDE, cost

    def _particles(self) -> Iterator[_Edge]:
        for token in self.tokens:
            if not token.word and len(token.surface) > 1:  # Such as どの and しかし.
                yield token.start, token.end, -1, VERB, Kind.OUTSIDE, _FUNCTION_WORD
        for start in range(1, len(self.text)):
            if found := ENDING.match(self.text, start):
                for end in range(start + 1, found.end() + 1):
                    if ENDING.fullmatch(self.text, start, end):
                        yield start, end, -1, PARTICLE, Kind.PARTICLE, _PARTICLE + (end - start - 1)

    def _matches(self, slips: bool) -> Array:
        """The collection's words that are spelled or read like a part of the text."""
        text, long_vowel = self.text, _LONG_VOWEL_IN_ROMAJI if self.is_romaji else _LONG_VOWEL
        limit, has_kana = _SLIPS_A_WORD if slips else _LONG_VOWEL, bool(re.search("[ぁ-ー]", text))
        found = self.vocabulary.lexicon.find(text, limit, long_vowel, outside=has_kana)
        are_exact = found.costs <= (2 * _LONG_VOWEL_IN_ROMAJI if self.is_romaji else 0)
        kinds = np.where(are_exact, Kind.READ, Kind.SLIP)
        kinds[found.are_unfinished] = Kind.UNFINISHED
        # Katakana and kanji were chosen on purpose, and a word is finished before it is converted.
        in_katakana = np.array([bool(KATAKANA.match(c)) and c != "ー" for c in text])[found.starts]
        # A suffix is seldom read as it is alone: the 館 of 図書館 is not ヤカタ.
        are_rare = (found.key_kinds == RARE_READING) & (found.starts == 0)
        are_whole = found.ends - found.starts == len(text)
        costs = found.costs + _IN_KANA + _RARE_READING * are_rare * (1 + are_whole + ~are_exact)
        costs += _IN_KATAKANA * (in_katakana & (found.key_kinds != SPELLING) & (found.terms >= 0))
        costs += _UNFINISHED * found.are_unfinished * (2 if KANJI.match(text[-1]) else 1)
        are_outside = found.terms < 0
        costs += _OUTSIDE * (are_outside & ~are_exact)
        if not HIRAGANA.fullmatch(text.rstrip(ascii_lowercase)):
            # Who converts some kana leaves others so on purpose, or has not finished typing.
            in_hiragana = np.array([bool(HIRAGANA.match(c)) for c in text])[found.starts]
            is_left = in_hiragana & (found.key_kinds != SPELLING) & ~found.are_unfinished
            costs += _UNCONVERTED * is_left
        costs[are_outside] += _OUTSIDE + zipf_cost(common_rank(found.terms[are_outside]))
        roles = np.full(len(costs), NOUN)
        rows: Array = np.column_stack([found.starts, found.ends, found.terms, roles, kinds, costs])
        kept = (kinds != Kind.SLIP) | (found.ends - found.starts > 1)
        kept &= self.may_be_unfinished | ~found.are_unfinished
        return rows.compress(kept, axis=0)

    @cached_property
    def _listed_edges(self) -> Array:
        verbs = [
            (*place, VERB, Kind.INFLECTED, cost) for place, (_, cost) in self._inflections.items()
        ]
        return np.array([*verbs, *self._converted(), *self._half_converted()], float).reshape(-1, 6)

    @cached_property
    def _inflections(self) -> dict[tuple[int, int, int], tuple[str, float]]:
        """The verbs whose kanji were typed as kana, with their spelling and cost: 使えない."""
        text, vocabulary, found = self.text, self.vocabulary, {}
        stems = [
            (token.start, end)
            for token in self.tokens
            if (run := HIRAGANA.match(text, token.start))
            and (token.start == 0 or (token.word and not token.is_noun))
            and (len(token.surface) == 1 or vocabulary.term_ids([affirmative(token.word)]) == [-1])
            for end in range(token.start + 1, min(token.start + _LONGEST_STEM + 1, run.end()))
        ]
        keys = [text[start:end] + STEM_MARK for start, end in stems]
        for (start, cut), kinds in zip(stems, vocabulary.lexicon.exactly(keys), strict=True):
            for (term, kind), word in zip(
                kinds.items(), vocabulary.index.terms(list(kinds)), strict=True
            ):
                stem = affirmative(word)[:-1]
                form = Lattice(vocabulary, stem + text[cut:], False)
                verb = form.tokens[0]
                if affirmative(verb.word) != affirmative(word):
                    continue
                for end, cost in form.inflections(verb).items():
                    if end > len(stem) and cost < RARE_ENDING:
                        cost += _INFLECTED + _RARE_READING * (kind == RARE_READING)
                        found[start, cut + end - len(stem), term] = form.text[:end], cost
        return found

    def _converted(self) -> Iterator[_Edge]:
        """The words that sound like one or a few of the typed words: 票 for 表, 廃車 for 歯医者."""
        tokens = self.tokens
        if not KANJI.search(self.text):
            return
        readings = [list(dict.fromkeys([t.reading, *self._readings(t.surface)])) for t in tokens]
        sounds = [
            (tokens[first].start, tokens[last].end, "".join(reading), place > 0)
            for first in range(len(tokens))
            for last in range(first, min(first + _MOST_UNITS_A_WORD, len(tokens)))
            if KANJI.search(self.text, tokens[first].start, tokens[last].end)
            for place, reading in enumerate(
                islice(product(*readings[first : last + 1]), _MOST_READINGS)
            )
        ]
        homophones = self.vocabulary.lexicon.exactly([fold(sound[2]) for sound in sounds])
        for (start, end, _, is_rare), kinds in zip(sounds, homophones, strict=True):
            for term, kind in kinds.items():
                cost = _CONVERSION + _RARE_READING * max(is_rare, kind == RARE_READING)
                yield start, end, term, NOUN, Kind.CONVERTED, cost

    def _half_converted(self) -> Iterator[_Edge]:
        """The words that begin with the last kanji and go on with the kana after them: 住み."""
        found = re.search("([々㐀-鿿]{1,3})([ぁ-ゖ]+)$", self.text)
        if not self.may_be_unfinished or not found:
            return
        for start in range(*found.span(1)):
            kanji, kana = self.text[start : found.end(1)], fold(found[2])
            terms = self.vocabulary.lexicon.beginning_with(kanji)[:_MOST_HALF_CONVERTED]
            for term, word in zip(terms.tolist(), self.vocabulary.index.terms(terms), strict=True):
                readings = self._readings(word) if word != kanji else ()
                if any(kana in fold(reading)[len(kanji) :] for reading in readings):
                    yield start, len(self.text), term, NOUN, Kind.UNFINISHED, _IN_KANA + _UNFINISHED


def lattices_of(vocabulary: Vocabulary, typed: str, may_be_unfinished: bool) -> list[Lattice]:
    """The lattice of `typed`, and those of it as romaji and without its loose keys."""
    typed = typed.lower()
    lattices = [Lattice(vocabulary, typed, may_be_unfinished)]
    found = re.search(f"{LOOSE_KEYS}$", typed)
    keys = found[0] if found else ""
    head = typed.removesuffix(keys)
    if not (typed.isascii() or LATIN_WORD.fullmatch(typed)):
        if keys and not KATAKANA.match(head[-1]):  # プランb is meant so.
            lattices.append(Lattice(vocabulary, head, may_be_unfinished, cost=_LOOSE_KEY))
        if len(keys) > 1:
            lattices.append(Lattice(vocabulary, head + keys[0], may_be_unfinished))
    elif vocabulary.index.settings.language == "ja":
        texts = from_romaji(typed) or [kana + keys[:1] for kana in from_romaji(head)]
        lattices += [Lattice(vocabulary, text, may_be_unfinished, True) for text in texts]
    return lattices


def without_outside_words(edges: Array) -> Array:
    kept: Array = edges[(edges[:, 2] >= 0) | (edges[:, 4] == Kind.PARTICLE)]
    return kept


def by_cost(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path[:2])
