"""A query with its kana, romaji, slips and half words replaced by the collection's own words.

For each suspect span, the likeliest guess is compared with the text as it was typed. A guess that
is clearly likelier is searched for. One that comes close is only offered.
"""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import filterfalse, islice, pairwise
from typing import NamedTuple

from ltr.query.related import longer_words
from ltr.query.spelling import abbreviations
from ltr.query.spelling.kana import HIRAGANA, fold, from_romaji, katakana
from ltr.query.spelling.lattice import RARE_ENDING, Kind, Lattice, Path, by_cost, lattices_of
from ltr.query.spelling.spans import suspect_spans
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean
from ltr.text.synonyms import Synonyms
from ltr.text.terms import spelling_term

# A typed word weighs 1, so that an exact match outranks a guess.
_GUESS = 0.8
_GUESS_BESIDE_TYPED = 0.3  # The collection holds the kana as typed, and also a word read so.
_REPLACED = 0.3  # A typed word is still searched for after a guess has taken its place.
# The log odds against the typed text from which a guess is searched for, and is offered.
_SURE, _PLAUSIBLE = 1.0, -1.0
_SURE_AGAINST_WORD = 3.0  # If the dictionary has what was typed, or the collection lacks the guess.
_RIVAL = 2.5  # Guesses whose log odds against the best are within this are searched for too.
_SHORTEST_SURE = 3  # Fewer characters than this match some word by chance.
_LONGEST_KANA_WORD = 3
_CHARACTERS_A_MISTAKE = 10
_MOST_SPANS = 6


@dataclass
class Correction:
    text: str
    offer: str  # `text` with the doubtful guesses too.
    guesses: dict[str, float] = field(default_factory=dict)  # The new words of `text`, weighted.
    others: dict[int, float] = field(default_factory=dict)  # Rival guesses, and replaced terms.


class _Guess(NamedTuple):
    text: str
    is_sure: bool = True
    others: Mapping[int, float] = {}


def correct(
    vocabulary: Vocabulary, typed: str, synonyms: Synonyms | None, *, mistakes: bool = True
) -> Correction:
    """The text stays exactly as it was typed if nothing in it is replaced.

    Without `mistakes`, kana and romaji are only read.
    """
    text = unicodedata.normalize("NFKC", clean(typed))
    correction, analyse = Correction(text, text), vocabulary.index.analyser.analyse_query
    spans = sorted(islice(suspect_spans(vocabulary, text), _MOST_SPANS), reverse=True)
    for start, end, neighbours in spans:
        span = _Span(vocabulary, text[start:end], not text[end:].strip(), neighbours)
        guess = (synonyms and span.synonym(synonyms)) or span.guess(mistakes)
        correction.others |= guess.others
        correction.offer = correction.offer[:start] + guess.text + correction.offer[end:]
        # An English word with a capital in the middle of a query is a name.
        is_name = start > 0 and span.typed.istitle() and guess.text.isascii()
        if guess.is_sure and not is_name:
            correction.text = correction.text[:start] + guess.text + correction.text[end:]
    if correction.text != text:
        new = set(analyse(correction.text).words).difference(analyse(text).words)
        correction.guesses = dict.fromkeys(sorted(new), _GUESS)
    correction.text = typed if correction.text == text else correction.text
    correction.offer = typed if correction.offer == text else correction.offer
    return correction


@dataclass(frozen=True)
class _Span:
    vocabulary: Vocabulary = field(repr=False)
    typed: str
    is_last: bool
    neighbours: tuple[int, int]

    @cached_property
    def lattices(self) -> list[Lattice]:
        return lattices_of(self.vocabulary, self.typed, self.is_last)

    def synonym(self, synonyms: Synonyms) -> _Guess | None:
        """The site's synonym that was typed: as it stands, in katakana, or by its reading."""
        analyse = self.vocabulary.index.analyser.analyse
        kana = list(map(katakana, [self.typed, *from_romaji(self.typed.lower())]))
        for spelling in dict.fromkeys([self.typed, *kana]):
            if synonyms.expand(analyse(spelling).words):
                return _Guess(spelling)
        for reading in kana:
            # A word of the collection with the same reading comes first.
            if reading in synonyms.by_reading and not self.vocabulary.lexicon.exactly([reading])[0]:
                return _Guess(synonyms.by_reading[reading])
        return None

    def guess(self, mistakes: bool) -> _Guess:
        vocabulary, typed, own = self.vocabulary, self.typed, self.lattices[0]
        if self._is_held():
            paths = self._paths(slips=False) if HIRAGANA.fullmatch(typed) else []
            exact = [path for path in paths if not path.mistakes]
            return _Guess(typed, others=_rivals(exact, _GUESS_BESIDE_TYPED))
        paths = self._paths(slips=False)
        if not mistakes:
            paths = [path for path in paths if not path.mistakes]
        elif not paths or not _is_one_reading(paths[0]):
            if long_form := abbreviations.expand(vocabulary, typed):
                return _Guess(*long_form)
            if not self._is_common_word:  # Looking for slips is the slow part.
                paths = self._paths(slips=True)
        if not (guesses := list(filter(_changes, paths))):
            return _Guess(typed)
        unchanged = [*own.paths(own.typed_edges, self.neighbours), *filterfalse(_changes, paths)]
        best, odds = guesses[0], min(path.cost for path in unchanged) - guesses[0].cost
        if odds < _PLAUSIBLE:
            return _Guess(typed)
        is_sure, text = self._is_earned(best, odds), best.written()
        if text is None:  # A hidden keyword is searched for, but never shown.
            return _Guess(typed, others=_rivals(guesses, _GUESS_BESIDE_TYPED) if is_sure else {})
        # ゴミ for ごみ is no correction: each is related to the other anyway.
        if not HIRAGANA.fullmatch(typed) and fold(text) == fold(typed):
            return _Guess(typed)
        if not is_sure:
            # Kana are searched for by their sound, whichever word was meant.
            is_read = not best.mistakes and HIRAGANA.fullmatch(typed)
            exact = [path for path in guesses if is_read and not path.mistakes]
            return _Guess(text, False, _rivals(exact, _GUESS))
        words = [t.word for t in own.tokens if len(t.surface) > 1 and t.surface >= "ァ"]
        replaced = dict.fromkeys(vocabulary.term_ids(words), _REPLACED)
        return _Guess(text, True, replaced | _rivals(guesses, _GUESS))

    @cached_property
    def _is_common_word(self) -> bool:
        """Whether the span is one common word, or a form of one."""
        vocabulary, own = self.vocabulary, self.lattices[0]
        words = [own.text, *vocabulary.index.analyser.alternatives(own.text)[-1:]]
        for first in own.tokens[:1]:
            if own.inflections(first).get(len(own.text), math.inf) < RARE_ENDING:
                words.append(first.word)
        return not own.text.isascii() and min(map(vocabulary.cost_in_language, words)) < math.inf

    def _is_held(self) -> bool:
        """Whether some question has the span as it is typed, if only inside a longer word."""
        vocabulary, typed = self.vocabulary, self.typed.lower()
        tokens, is_kana = self.lattices[0].tokens, HIRAGANA.fullmatch(typed)
        is_word = vocabulary.is_word(typed)
        # Kana that the analyser cuts into pieces are no word, even if a question has them in a row.
        if is_kana and len(tokens) > 1 and not is_word:
            return False
        words = [spelling_term(typed), *vocabulary.index.analyser.alternatives(typed)]
        marked, *spellings = vocabulary.term_ids(words)
        terms = tuple(vocabulary.term_ids([token.word for token in tokens if token.word]))
        sequences = {terms, *((term,) for term in spellings if term >= 0)}
        if marked >= 0 or any(vocabulary.is_written(typed, terms) for terms in sequences):
            return True
        is_reading = is_kana and len(typed) > _LONGEST_KANA_WORD
        return is_word and not is_reading and bool(longer_words(vocabulary.index, typed))

    def _paths(self, *, slips: bool) -> list[Path]:
        paths = [
            path
            for lattice in self.lattices
            for path in lattice.paths(lattice.edges(slips=slips), self.neighbours)
        ]
        paths = by_cost(paths)
        near = [path for path in paths if path.cost <= paths[0].cost + 3 * _RIVAL]
        return [path for path in near if is_coherent(path)]

    def _is_earned(self, path: Path, odds: float) -> bool:
        """A word that was spelled correctly is replaced only if its neighbours prove it wrong."""
        vocabulary, lattice = self.vocabulary, path.lattice
        is_word = self._is_common_word or vocabulary.is_word(self.typed.lower())
        if is_word and (lattice.is_romaji or (path.mistakes and len(path.steps) > 1)):
            return False
        # The dictionary reads さむい as 寒い. Where the collection has that, it is the same word.
        is_word &= -1 in vocabulary.term_ids([t.word for t in lattice.tokens if t.word])
        if is_word and self._is_common_word and len(path.steps) > 1:
            return False
        linked, terms = vocabulary.bigrams.are_linked, [*path.terms, self.neighbours[1]]
        for before, step, after in zip(
            [self.neighbours[0], *terms], path.words, terms[1:], strict=False
        ):
            typed = lattice.text[step.start : step.end]
            if not HIRAGANA.fullmatch(typed):
                needs_proof = vocabulary.is_word(typed) and step.kind >= Kind.READ
            elif step.kind > Kind.READ:
                needs_proof = self._is_common_word
            else:  # A long word in hiragana is a reading, but あめ is written so.
                needs_proof = (
                    is_word and len(typed) <= _LONGEST_KANA_WORD and step.kind > Kind.TYPED
                )
            if needs_proof and not any(
                linked(step.term, other) or linked(other, step.term) for other in (before, after)
            ):
                return False
        if is_word and path.words[0].kind is not Kind.INFLECTED:
            return odds >= _SURE_AGAINST_WORD
        is_read = not path.mistakes and HIRAGANA.fullmatch(lattice.text)
        return odds >= (_SURE_AGAINST_WORD if max(path.terms) < 0 else 0 if is_read else _SURE)


def _is_one_reading(path: Path) -> bool:
    """Whether the text is just the reading of one of the collection's words."""
    first, *others = path.steps
    return not others and first.term >= 0 and first.kind is Kind.READ


def _changes(path: Path) -> bool:
    """Whether the path mends a mistake, or gives a word of the collection for kana or romaji."""
    lattice = path.lattice
    is_kana = bool(HIRAGANA.fullmatch(lattice.text))
    return path.mistakes > 0 or any(
        step.term >= 0 and (step.kind > Kind.TYPED or is_kana or lattice.cost > 0)
        for step in path.steps
    )


def is_coherent(path: Path) -> bool:
    """Whether the path is more than unrelated words that happen to fit the characters."""
    words, text = path.words, path.lattice.text
    if path.mistakes > 1 + len(text) // _CHARACTERS_A_MISTAKE:
        return False
    if not _changes(path):
        return True
    if len(words) == 1:
        return words[0].kind is not Kind.SLIP or words[0].end - words[0].start > 2
    linked = path.lattice.vocabulary.bigrams.are_linked
    for step in words:
        typed = text[step.start : step.end]
        is_guessed = step.kind > Kind.TYPED or (step.term < 0 and HIRAGANA.fullmatch(typed))
        if is_guessed and (len(typed) < _SHORTEST_SURE or text.isascii()):
            # A pair across a particle counts only for what was typed without a mistake.
            chain = words if step.kind <= Kind.READ else path.steps
            if not any(
                step in pair and linked(pair[0].term, pair[1].term) for pair in pairwise(chain)
            ):
                return False
    return True


def _rivals(paths: Sequence[Path], weight: float) -> dict[int, float]:
    """The terms of the likeliest paths, weighted by their probability over that of the best."""
    close = [path for path in paths if path.cost <= paths[0].cost + _RIVAL]
    return {
        term: weight * math.exp(paths[0].cost - path.cost)
        for path in reversed(close)
        for term in path.terms
    }
