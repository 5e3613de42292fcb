"""A query with its kana, romaji, slips and half words replaced by the collection's own words.

For each suspect span, the likeliest guess is compared with the text as it was typed. A guess that
is clearly likelier is searched for. One that comes close is only offered.
"""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, filterfalse, islice, pairwise
from typing import NamedTuple

from ltr.query.related import longer_words, spelled_out
from ltr.query.spelling.kana import HIRAGANA, fold, from_romaji, katakana
from ltr.query.spelling.lattice import Kind, Lattice, Path, lattices_of
from ltr.query.spelling.lexicon import zipf_cost
from ltr.query.spelling.spans import suspect_spans
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean
from ltr.text.synonyms import Synonyms
from ltr.text.terms import NEGATED, spelling_term

# A typed word weighs 1, so that an exact match outranks a guess.
GUESS = 0.8
_GUESS_BESIDE_TYPED = 0.3  # The collection holds the kana as typed, and also a word read so.
_REPLACED = 0.3  # A typed word is still searched for after a guess has taken its place.
# The log odds against the typed text from which a guess is searched for, and is offered.
_SURE, _PLAUSIBLE = 1.0, -1.0
_SURE_AGAINST_WORD = 3.0  # Where what was typed is a common word, or the guess an outside one.
_RIVAL = 2.5  # Guesses whose log odds against the best are within this are searched for too.
_SHORTEST_SURE = 3  # Fewer characters than this match some word by chance.
_LONGEST_KANA_WORD = 3
_COMMON_ENGLISH = zipf_cost(10_000)
_CHARACTERS_A_MISTAKE = 10
_MOST_SPANS, _MOST_PATHS = 6, 16


class Correction(NamedTuple):
    text: str
    offer: str  # `text` with the doubtful guesses too.
    others: Mapping[int, float] = {}  # The terms of rival guesses and of replaced words.
    homophones: str = ""  # The doubtful guesses that sound just like what was typed.


def correct(
    vocabulary: Vocabulary, typed: str, synonyms: Synonyms | None, *, mistakes: bool = True
) -> Correction:
    """The text stays exactly as it was typed if nothing in it is replaced.

    Without `mistakes`, kana and romaji are only read.
    """
    text = offer = normal = unicodedata.normalize("NFKC", clean(typed))
    spans = islice(suspect_spans(vocabulary, normal), _MOST_SPANS)
    others, homophones = dict[int, float](), ""
    for start, end, neighbours in sorted(spans, reverse=True):
        span = _Span(vocabulary, normal[start:end], not normal[end:].strip(), neighbours)
        guess = (synonyms and span.synonym(synonyms)) or span.guess(mistakes)
        others, homophones = {**others, **guess.others}, guess.homophones + homophones
        offer = offer[:start] + guess.offer + offer[end:]
        # An English word with a capital in the middle of a query is a name.
        if not (start > 0 and span.typed.istitle() and guess.text.isascii()):
            text = text[:start] + guess.text + text[end:]
    text, offer = (typed if one == normal else one for one in (text, offer))
    return Correction(text, offer, others, homophones)


@dataclass(frozen=True)
class _Span:
    vocabulary: Vocabulary
    typed: str
    is_last: bool
    neighbours: tuple[int, int]

    @cached_property
    def lattices(self) -> list[Lattice]:
        return lattices_of(self.vocabulary, self.typed, self.is_last)

    def synonym(self, synonyms: Synonyms) -> Correction | None:
        """The site's synonym that was typed: as it stands, in katakana, or by its reading."""
        analyse, typed = self.vocabulary.index.analyser.analyse, self.typed
        kana = list(map(katakana, [typed, *from_romaji(typed.lower())]))
        for spelling in dict.fromkeys([typed, *kana]):
            if synonyms.expand(analyse(spelling).words):
                return Correction(spelling, spelling)
        for reading in kana:
            # A word of the collection with the same reading comes first.
            member = synonyms.by_reading.get(reading)
            if member and not self.vocabulary.lexicon.exactly([reading]):
                return Correction(member, member)
        return None

    def guess(self, mistakes: bool) -> Correction:
        vocabulary, typed, own = self.vocabulary, self.typed, self.lattices[0]
        is_kana, is_held = HIRAGANA.fullmatch(typed), self._is_held()
        is_right = is_held or self._is_common_word
        # Only a word that sounds the same may have been meant by a right one in kanji or katakana.
        is_settled = is_right and not is_kana and not len(own.homophones)
        lattices, slips = [] if is_settled else self.lattices, mistakes and not is_right
        found = (one.paths(one.edges(slips=slips), self.neighbours) for one in lattices)
        paths = likeliest(chain.from_iterable(found))
        # Kana are searched for by their sound, whichever word was meant.
        exact = [path for path in paths if is_kana and not path.mistakes]
        as_typed = Correction(typed, typed, _rivals(exact, _GUESS_BESIDE_TYPED))
        if is_held and (is_kana or not (paths := list(filter(_is_conversion, paths)))):
            return as_typed
        if not mistakes:
            paths = exact
        elif not is_held and (long_form := spelled_out(vocabulary, typed)):
            return Correction(long_form, long_form)
        if not (guesses := list(filter(_changes, paths))):
            return Correction(typed, typed)
        unchanged = [*own.paths(own.typed_edges, self.neighbours), *filterfalse(_changes, paths)]
        best, odds = guesses[0], min(path.cost for path in unchanged) - guesses[0].cost
        text = best.written() if odds >= _PLAUSIBLE else typed
        # ゴミ for ごみ is no correction: each is related to the other anyway.
        if text == typed or (text and not is_kana and fold(text) == fold(typed)):
            return as_typed
        text = text or typed  # A hidden keyword has no text: it is searched for but never shown.
        is_sure = odds >= self._odds_needed(best)
        if is_held and not is_sure:
            return as_typed
        if is_held or not is_sure:
            # A wrong conversion is often a word too, so what sounds the same is searched beside it.
            if _is_conversion(best):
                return Correction(typed, text, _rivals([best], GUESS), f" {text}" * (text != typed))
            return Correction(typed, text, _rivals(exact, GUESS))
        words = [t.word for t in own.tokens if len(t.surface) > 1 and t.surface >= "ァ"]
        replaced = dict.fromkeys(vocabulary.term_ids(words), _REPLACED)
        return Correction(text, text, replaced | _rivals(guesses, GUESS))

    def _odds_needed(self, path: Path) -> float:
        """A word that was spelled correctly is replaced only if its neighbours prove it wrong."""
        vocabulary, text, words = self.vocabulary, path.lattice.text, path.words
        is_word = self._is_common_word or vocabulary.is_word(self.typed.lower())
        is_read = not path.mistakes and bool(HIRAGANA.fullmatch(text))
        needed = _SURE_AGAINST_WORD if max(path.terms) < 0 else 0 if is_read else _SURE
        if is_word and is_read and not path.lattice.is_romaji:
            if -1 not in self._terms and len(path.steps) == 1:
                return needed  # The dictionary itself reads さむい as 寒い.
            # A long word in hiragana is typed for its kanji, but あめ is written so.
            if len(text) > _LONGEST_KANA_WORD and not (
                self._is_common_word and len(path.steps) > 1
            ):
                return _SURE_AGAINST_WORD if len(self.lattices[0].tokens) == 1 else needed
        # The places in `terms` of the first and the last word that stand for each correct word.
        terms = [self.neighbours[0], *path.terms, self.neighbours[1]]
        places = [(1, len(words))] * is_word + [
            (at, at)
            for at, (start, end, _, _, kind) in enumerate(words, 1)
            if kind >= Kind.READ and text[start] >= "ァ" and vocabulary.is_word(text[start:end])
        ]
        is_proven = all(
            vocabulary.go_together(*terms[first - 1 : first + 1])
            or vocabulary.go_together(*terms[last : last + 2])
            for first, last in places
        )
        return needed if is_proven else math.inf

    @cached_property
    def _terms(self) -> tuple[int, ...]:
        return tuple(self.vocabulary.term_ids([t.word for t in self.lattices[0].tokens if t.word]))

    @cached_property
    def _is_common_word(self) -> bool:
        """Whether the span is one common word, or a form of one."""
        vocabulary, own = self.vocabulary, self.lattices[0]
        if own.text.isascii():  # The rarer English words include names that are romaji too.
            return bool(vocabulary.cost_in_language(own.text) < _COMMON_ENGLISH)
        words = [own.text, *vocabulary.index.analyser.alternatives(own.text)[-1:]]
        for first in own.tokens[:1]:
            if first.word and len(own.text) in own.ends_of(first):
                if first.word.endswith(NEGATED):
                    return True
                words.append(first.word)
        return min(map(vocabulary.cost_in_language, words)) < math.inf

    def _is_held(self) -> bool:
        """Whether some question has the span as it is typed, if only inside a longer word."""
        vocabulary, typed = self.vocabulary, self.typed.lower()
        is_kana, is_word = HIRAGANA.fullmatch(typed), vocabulary.is_word(typed)
        # Kana that the analyser cuts into pieces are no word, even if a question has them in a row.
        if is_kana and len(self.lattices[0].tokens) > 1 and not is_word:
            return False
        words = [spelling_term(typed), *vocabulary.index.analyser.alternatives(typed)]
        marked, *spellings = vocabulary.term_ids(words)
        sequences = {self._terms, *((term,) for term in spellings if term >= 0)}
        if marked >= 0 or any(vocabulary.is_written(typed, terms) for terms in sequences):
            return True
        # 間違 is the stem of 間違える, although it is no word by itself.
        verbs = () if is_kana else vocabulary.index.analyser.completions(typed)
        stemmed = [verb for verb in verbs if verb.startswith(typed)]
        if any(term >= 0 for term in vocabulary.term_ids(stemmed)):
            return True
        is_reading = is_kana and len(typed) > _LONGEST_KANA_WORD
        return is_word and not is_reading and bool(longer_words(vocabulary.index, typed))


def likeliest(paths: Iterable[Path]) -> list[Path]:
    """The coherent paths, the likeliest first."""
    return list(filter(_is_coherent, sorted(paths, key=lambda path: path[:2])[:_MOST_PATHS]))


def _is_conversion(path: Path) -> bool:
    """Whether the path only gives other kanji for the same sounds."""
    return max(step.kind for step in path.steps) == Kind.CONVERTED


def _changes(path: Path) -> bool:
    """Whether the path mends a mistake, or gives a word of the collection for kana or romaji."""
    is_read = path.lattice.cost > 0 or HIRAGANA.fullmatch(path.lattice.text)
    return path.mistakes > 0 or any(
        step.term >= 0 and (step.kind > Kind.TYPED or is_read) for step in path.steps
    )


def _is_coherent(path: Path) -> bool:
    """Whether the path is more than unrelated words that happen to fit the characters."""
    words, text = path.words, path.lattice.text
    linked = path.lattice.vocabulary.bigrams.are_linked
    for step in words if _changes(path) and (len(words) > 1 or words[0].kind == Kind.SLIP) else ():
        typed = text[step.start : step.end]
        is_guessed = step.kind > Kind.TYPED or (step.term < 0 and HIRAGANA.fullmatch(typed))
        if is_guessed and (len(typed) < _SHORTEST_SURE or (text.isascii() and len(words) > 1)):
            # A pair across a particle counts only for what was typed without a mistake.
            pairs = pairwise(words if step.kind <= Kind.READ else path.steps)
            if not any(step in (a, b) and linked(a.term, b.term) for a, b in pairs):
                return False
    return path.mistakes <= 1 + len(text) // _CHARACTERS_A_MISTAKE


def _rivals(paths: Sequence[Path], weight: float) -> dict[int, float]:
    """The terms of the likeliest paths, weighted by their probability over that of the best."""
    close = [path for path in paths if path.cost <= paths[0].cost + _RIVAL]
    return {
        term: weight * math.exp(paths[0].cost - path.cost)
        for path in reversed(close)
        for term in path.terms
    }
