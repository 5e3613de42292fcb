"""A query with its kana, romaji, slips and half words replaced by the collection's own words.

For each suspect span, the likeliest guess is compared with the text as it was typed. A guess that
is clearly likelier is searched for. One that comes close is only offered.
"""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, filterfalse, islice, pairwise, starmap
from typing import NamedTuple

from ltr.query.related import longer_words
from ltr.query.spelling import abbreviations
from ltr.query.spelling.bigram_model import NOUN
from ltr.query.spelling.kana import HIRAGANA, KANJI, fold, from_romaji, katakana
from ltr.query.spelling.lattice import Kind, Lattice, Path, lattices_of
from ltr.query.spelling.lexicon import zipf_cost
from ltr.query.spelling.spans import suspect_spans
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean
from ltr.text.synonyms import Synonyms
from ltr.text.terms import NEGATED, spelling_term

# A typed word weighs 1, so that an exact match outranks a guess.
_GUESS = 0.8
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
    if not vocabulary.index.term_count:
        return Correction(typed, typed)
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
            if reading in synonyms.by_reading and not self.vocabulary.lexicon.exactly([reading]):
                return _Guess(synonyms.by_reading[reading])
        return None

    def guess(self, mistakes: bool) -> _Guess:
        vocabulary, typed, own = self.vocabulary, self.typed, self.lattices[0]
        is_kana, is_held = HIRAGANA.fullmatch(typed), self._is_held()
        # Only a word that sounds the same may have been meant by a common one in kanji or katakana.
        is_settled = not is_kana and (is_held or (self._is_common_word and not len(own.homophones)))
        # Slips take longer to find, so kana are first read as they stand.
        has_slips = bool(KANJI.search(typed)) and not self._is_common_word
        paths = [] if is_settled else self._paths(slips=has_slips)
        # Kana are searched for by their sound, whichever word was meant.
        exact = [path for path in paths if is_kana and not path.mistakes]
        if is_held:
            return _Guess(typed, others=_rivals(exact, _GUESS_BESIDE_TYPED))
        if not mistakes:
            paths = exact
        elif not (paths and _is_known_phrase(paths[0])):
            if long_form := abbreviations.expand(vocabulary, typed):
                return _Guess(long_form)
            if not (has_slips or self._is_common_word):
                paths = self._paths(slips=True)
        if not (guesses := list(filter(_changes, paths))):
            return _Guess(typed)
        unchanged = [*own.paths(own.typed_edges, self.neighbours), *filterfalse(_changes, paths)]
        best, odds = guesses[0], min(path.cost for path in unchanged) - guesses[0].cost
        text = best.written() if odds >= _PLAUSIBLE else typed
        # ゴミ for ごみ is no correction: each is related to the other anyway.
        if text == typed or (text and not is_kana and fold(text) == fold(typed)):
            return _Guess(typed, others=_rivals(exact, _GUESS_BESIDE_TYPED))
        if odds < self._odds_needed(best):
            return _Guess(text or typed, False, _rivals(exact, _GUESS))
        words = [t.word for t in own.tokens if len(t.surface) > 1 and t.surface >= "ァ"]
        replaced = dict.fromkeys(vocabulary.term_ids(words), _REPLACED)
        # A guess without a text is a hidden keyword, which is searched for but never shown.
        return _Guess(text or typed, True, replaced | _rivals(guesses, _GUESS))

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
        is_reading = is_kana and len(typed) > _LONGEST_KANA_WORD
        return is_word and not is_reading and bool(longer_words(vocabulary.index, typed))

    def _paths(self, *, slips: bool) -> list[Path]:
        found = (one.paths(one.edges(slips=slips), self.neighbours) for one in self.lattices)
        return likeliest(chain.from_iterable(found))


def likeliest(paths: Iterable[Path]) -> list[Path]:
    """The coherent paths, the likeliest first."""
    return list(filter(_is_coherent, sorted(paths, key=lambda path: path[:2])[:_MOST_PATHS]))


def _is_known_phrase(path: Path) -> bool:
    """Whether kana spell nouns that the collection has in a row. No slip need be looked for."""
    are_read = all(s.role == NOUN and s.term >= 0 and s.kind <= Kind.READ for s in path.steps)
    pairs = starmap(path.lattice.vocabulary.bigrams.are_linked, pairwise(path.terms))
    return are_read and _changes(path) and all(pairs)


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
