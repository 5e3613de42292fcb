"""The ways to read some typed characters as words, and what each way costs.

This is a noisy channel. A cost is a negative log probability: that of the words being meant, and
that of their being typed so. A word that the collection lacks has its frequency in the language.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import combinations, islice, product, takewhile
from typing import NamedTuple

import numpy as np

from ltr.query.spelling import lexicon, spans
from ltr.query.spelling.bigram_model import NOUN, PARTICLE, VERB
from ltr.query.spelling.kana import HIRAGANA, KANJI, KATAKANA, fold, from_romaji, verb_stem
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Token
from ltr.text.terms import NEGATED, affirmative

# The costs were chosen on the development halves of the queries in eval/quality.
_OUTSIDE = 3.0  # That a word is one which the collection lacks.
_UNLISTED = 14.0  # A word of the dictionary that is not among the common ones.
_NEW_WORD, _NEW_NAME, _NEW_CHARACTER = 10.0, 8.0, 3.2  # A word that no dictionary has.
_NEW_LATIN_WORD, _NEW_LETTER = 4.0, 2.6
_PARTICLE, _LAST_PARTICLE, _ENDING, _FUNCTION_WORD = 3.0, 1.5, 1.5, 9.0
_IN_KANA, _UNCONVERTED, _RARE_READING = 1.0, 2.5, 2.0
_CONVERSION, _UNFINISHED, _LOOSE_KEY = 3.0, 2.5, 7.5
_LONG_VOWEL, _LONG_VOWEL_IN_ROMAJI = 3.0, 1.0  # Romaji often leaves it out, as in "juminhyo".
_SLIPS_A_WORD = 8.0

_MOST_UNITS_A_WORD, _MOST_READINGS, _LONGEST_STEM = 3, 12, 5


class Kind(IntEnum):
    """How the typed characters become a word. Those after `READ` assume a mistake."""

    OUTSIDE = 0  # They are a particle, or a word that need not be one of the collection.
    TYPED = 1  # The analyser reads them as this word.
    INFLECTED = 2  # They are the reading of a form of this verb.
    READ = 3  # They are its reading.
    CONVERTED = 4  # They are other kanji with its reading.
    UNFINISHED = 5
    SLIP = 6


_Edge = tuple[int, int, int, int, Kind, float]  # A step and its cost.


class Step(NamedTuple):
    start: int
    end: int
    term: int
    role: int
    kind: int


class Path(NamedTuple):
    """One way to read the whole text of a lattice."""

    cost: float
    steps: list[Step]
    lattice: "Lattice"

    @property
    def words(self) -> list[Step]:
        return [step for step in self.steps if step.role != PARTICLE]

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
    vocabulary: Vocabulary
    text: str
    may_be_unfinished: bool
    is_romaji: bool = False  # Whether `text` was made from romaji.
    cost: float = 0.0  # Of making `text` from what was typed.

    @cached_property
    def tokens(self) -> list[Token]:
        return spans.plain_tokens(self.vocabulary.tokens(self.text))

    @cached_property
    def typed_edges(self) -> Array:
        """The edges that leave the text as it is."""
        return np.array([*self._tokens(), *self._other_words(), *self._particles()], float)

    def edges(self, *, slips: bool) -> Array:
        """Every edge. Without `slips`, only the length of a vowel or a loose key may be wrong."""
        return np.concatenate([self.typed_edges, self.homophones, self._matches(slips)])

    def paths(self, edges: Array, neighbours: tuple[int, int]) -> list[Path]:
        """The likeliest paths over `edges`, between the terms `neighbours`."""
        found = self.vocabulary.bigrams.best_paths(edges, len(self.text), neighbours)
        return [Path(self.cost + cost, [*map(Step._make, steps)], self) for cost, steps in found]

    def written(self, step: Step) -> str | None:
        typed = self.text[step.start : step.end]
        is_kana_word = HIRAGANA.fullmatch(typed) and (step.role == NOUN or typed == self.text)
        if step.kind == Kind.OUTSIDE or (step.kind == Kind.TYPED and not is_kana_word):
            return typed
        if (word := self.vocabulary.spelling(step.term)) is None:
            return None
        if step.kind == Kind.INFLECTED:
            return self._verb_forms[step.start, step.end, step.term][0]
        if step.kind == Kind.TYPED:
            return word if self._is_reading(typed, word) else typed
        if lexicon.INFLECTED.fullmatch(word) and word[-1] != typed[-1]:
            stem = verb_stem(word, self.vocabulary.index.analyser.reading(word))
            return stem if step.kind == Kind.READ or stem[-1] == typed[-1] else word
        return typed if KATAKANA.fullmatch(typed) and fold(typed) == fold(word) else word

    def ends_of(self, token: Token) -> dict[int, float]:
        """Where a word may end, and at what cost. A verb's endings belong to it: もえ + ない."""
        after = () if spans.is_nominal(token) else self.tokens[self.tokens.index(token) + 1 :]
        endings = enumerate(takewhile(lambda other: not other.word, after), 1)
        return {token.end: 0.0} | {
            ending.end: _ENDING * count
            for count, ending in endings
            if spans.VERB_ENDING.fullmatch(self.text, token.end, ending.end)
        }

    @cached_property
    def _unconverted(self) -> float:
        """The cost of a word that is left in kana although the rest of the text was converted."""
        return 0.0 if re.fullmatch("[ぁ-ゖーa-z]+", self.text) else _UNCONVERTED

    def _is_reading(self, kana: str, word: str) -> bool:
        return fold(kana) in map(fold, self.vocabulary.index.analyser.readings(word))

    def _tokens(self) -> Iterator[_Edge]:
        """The words as the analyser reads them."""
        vocabulary, words = self.vocabulary, [token for token in self.tokens if token.word]
        stop_words = vocabulary.index.analyser.stop_words
        for token, term in zip(words, vocabulary.term_ids([t.word for t in words]), strict=True):
            in_kana = bool(HIRAGANA.fullmatch(token.surface))
            role = NOUN if spans.is_nominal(token) else VERB
            outside = vocabulary.cost_in_language(token.word)
            if outside > _UNLISTED and vocabulary.is_word(token.surface):
                outside = _UNLISTED + _UNCONVERTED * in_kana
            for end, cost in self.ends_of(token).items():
                if in_kana and token.word != token.surface:
                    # Without an ending, only the plain form is likely: する, but not しょう.
                    is_whole = cost > 0 or self._is_reading(token.surface, token.word)
                    cost += _IN_KANA if is_whole else _IN_KANA + _PARTICLE
                if in_kana and token.end == len(self.text):
                    cost += self._unconverted
                # Alone, し or て is the start of a word more often than a verb.
                if term >= 0 and (end - token.start > in_kana or token.word in stop_words):
                    yield token.start, end, term, role, Kind.TYPED, cost
                if not in_kana or (term < 0 and end - token.start > 1):
                    yield token.start, end, -1, role, Kind.OUTSIDE, cost + _OUTSIDE + outside

    def _other_words(self) -> Iterator[_Edge]:
        """Words that the analyser has cut up: compounds, and those that no dictionary has."""
        cuts = sorted({0, len(self.text), *(token.start for token in self.tokens)})
        for start, end in combinations(cuts, 2):
            word = self.text[start:end]
            # Names and loanwords are written in katakana.
            cost = _NEW_NAME if KATAKANA.fullmatch(word) else _NEW_WORD
            cost += _NEW_CHARACTER * (len(word) + len("".join(KANJI.findall(word))))
            if word.isascii():
                cost = _NEW_LATIN_WORD + _NEW_LETTER * len(word)
            elif re.search("[a-z][ぁ-ー]|[ぁ-ゖ][a-z]", word):
                cost += _LOOSE_KEY
            elif KANJI.search(word):
                cost = min(cost, _OUTSIDE + self.vocabulary.cost_in_language(word))
            yield start, end, -1, NOUN, Kind.OUTSIDE, cost

    def _particles(self) -> Iterator[_Edge]:
        for token in self.tokens:
            # Such as どの, しかし and the 来ている of 増えて来ている.
            if not token.word and not re.fullmatch("[ぁ-ー]", token.surface):
                for end, cost in self.ends_of(token).items():
                    cost += _FUNCTION_WORD + self._unconverted * (token.end == len(self.text))
                    yield token.start, end, -1, VERB, Kind.OUTSIDE, cost
        # The ない of こない belongs to its verb, and cannot be left after some other word.
        negations = {token.end for token in self.tokens if token.word.endswith(NEGATED)}
        for start, end in combinations(range(1, len(self.text) + 1), 2):
            if start not in negations and spans.ENDING.fullmatch(self.text, start, end):
                is_last = self.may_be_unfinished and end == len(self.text)
                cost = _PARTICLE + (end - start - 1) + _LAST_PARTICLE * is_last
                yield start, end, -1, PARTICLE, Kind.OUTSIDE, cost
        if re.search("[ァ-ヶー][a-z]$", self.text):  # プランb is meant so.
            yield len(self.text) - 1, len(self.text), -1, PARTICLE, Kind.OUTSIDE, 2 * _PARTICLE

    def _matches(self, slips: bool) -> Array:
        """The words that are spelled or read like a part of the text."""
        text, long_vowel = self.text, _LONG_VOWEL_IN_ROMAJI if self.is_romaji else _LONG_VOWEL
        limit, has_kana = _SLIPS_A_WORD if slips else _LONG_VOWEL, bool(re.search("[ぁ-ー]", text))
        starts, ends, terms, slip_costs, are_unfinished, keys = self.vocabulary.lexicon.find(
            text, limit, long_vowel, outside=has_kana
        )
        have_slips = slip_costs > 2 * long_vowel * self.is_romaji
        kinds = np.select([are_unfinished, have_slips], [Kind.UNFINISHED, Kind.SLIP], Kind.READ)
        # A suffix is seldom read as it is alone: the 館 of 図書館 is not ヤカタ.
        are_rare = (keys == lexicon.RARE_READING) & (starts == 0)
        costs = slip_costs + _IN_KANA
        costs += _RARE_READING * are_rare * (1 + (ends == len(text)) + have_slips)
        costs += _RARE_READING * ((ends == 1) & (keys != lexicon.SPELLING) & ~are_unfinished)
        costs += self._unconverted * ((keys != lexicon.SPELLING) & ~are_unfinished)
        # A word is usually finished before it is converted.
        costs += _UNFINISHED * are_unfinished * (2 if KANJI.match(text[-1]) else 1)
        in_language = lexicon.zipf_cost(lexicon.common_rank(np.minimum(terms, -2)))
        costs += (terms < 0) * (in_language + _OUTSIDE * (1 + (slip_costs > _LONG_VOWEL)))
        edges = np.column_stack([starts, ends, terms, np.full(len(terms), NOUN), kinds, costs])
        kept = np.where(are_unfinished, self.may_be_unfinished, ends - starts > have_slips)
        return edges.compress(kept, axis=0)

    @cached_property
    def homophones(self) -> Array:
        forms = self._verb_forms.items()
        verbs = [(*place, VERB, Kind.INFLECTED, cost) for place, (_, cost) in forms]
        return np.array([*verbs, *self._converted()], float).reshape(-1, 6)

    @cached_property
    def _verb_forms(self) -> dict[tuple[int, int, int], tuple[str, float]]:
        """The verbs in kana that the analyser does not know, with spelling and cost: 使えない."""
        text, vocabulary, found = self.text, self.vocabulary, {}
        stems = [
            (token.start, end)
            for token in self.tokens
            if (run := HIRAGANA.match(text, token.start))
            and (token.start == 0 or (token.word and not token.is_noun))
            and (len(token.surface) == 1 or vocabulary.term_ids([affirmative(token.word)]) == [-1])
            for end in range(token.start + 1, min(token.start + _LONGEST_STEM + 1, run.end()))
        ]
        keys = [text[start:end] + lexicon.STEM_MARK for start, end in stems]
        for place, term, is_rare in vocabulary.lexicon.exactly(keys):
            (start, cut), verb = stems[place], affirmative(vocabulary.index.terms([term])[0])
            form, size = Lattice(vocabulary, verb[:-1] + text[cut:], False), len(verb) - 1
            for end, cost in form.ends_of(form.tokens[0]).items():
                if end > size and affirmative(form.tokens[0].word) == verb:
                    cost += _CONVERSION + _RARE_READING * is_rare
                    found[start, cut + end - size, term] = form.text[:end], cost
        return found

    def _converted(self) -> Iterator[_Edge]:
        """The words that sound like one or a few of the typed words: 票 for 表, 廃車 for 歯医者."""
        tokens, readings_of = self.tokens, self.vocabulary.index.analyser.readings
        if not KANJI.search(self.text):
            return
        readings = [list(dict.fromkeys([t.reading, *readings_of(t.surface)])) for t in tokens]
        sounds = [
            (tokens[first].start, tokens[end - 1].end, fold("".join(reading)), rank > 0)
            for first, end in combinations(range(len(tokens) + 1), 2)
            if end - first <= _MOST_UNITS_A_WORD
            and tokens[end - 1].word
            and KANJI.search(self.text, tokens[first].start, tokens[end - 1].end)
            for rank, reading in enumerate(islice(product(*readings[first:end]), _MOST_READINGS))
        ]
        for place, term, is_rare in self.vocabulary.lexicon.exactly([s[2] for s in sounds]):
            start, end, _, is_rare_as_typed = sounds[place]
            cost = _CONVERSION + _RARE_READING * (is_rare or is_rare_as_typed)
            if start > 0 or not is_rare:  # 朝 can be read as 明日 is, but nobody types it so.
                yield start, end, term, NOUN, Kind.CONVERTED, cost


def lattices_of(vocabulary: Vocabulary, typed: str, may_be_unfinished: bool) -> list[Lattice]:
    """The lattice of `typed`, and those of it as romaji and without its loose keys."""
    typed = typed.lower()
    lattices = [Lattice(vocabulary, typed, may_be_unfinished)]
    head = re.sub(f"{spans.LOOSE_KEYS}$", "", typed)
    key = typed[len(head) : len(head) + 1]
    if not (typed.isascii() or spans.LATIN_WORD.fullmatch(typed)):
        if key:
            lattices.append(Lattice(vocabulary, head, may_be_unfinished, cost=_LOOSE_KEY))
        if head + key != typed:
            lattices.append(Lattice(vocabulary, head + key, may_be_unfinished))
    elif vocabulary.index.settings.language == "ja":
        texts = from_romaji(typed) or [kana + key for kana in from_romaji(head)]
        lattices += [Lattice(vocabulary, text, may_be_unfinished, True) for text in texts]
    return lattices
