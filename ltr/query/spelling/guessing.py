"""The best guess at what one stretch of a query means, if any guess is to be believed."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from ltr.query.related import longer_words
from ltr.query.spelling import abbreviations
from ltr.query.spelling.decoding import Reading, Step, readings_of, written
from ltr.query.spelling.kana import fold, from_romaji
from ltr.query.spelling.lattice import Kind
from ltr.query.spelling.lexicon import NO_SLIPS
from ltr.query.spelling.span import HIRAGANA, KANJI, Stretch, plain_tokens, stretches_of
from ltr.query.vocabulary import Vocabulary
from ltr.text.analyser import Token
from ltr.text.terms import spelling_term

_RIVAL_COST = 2.5  # Readings that cost at most this much more than the best one are searched too.
_SURE_LENGTH = 5  # A guess for so many characters is hardly ever a coincidence.
_CHARACTERS_A_SLIP = 10
_LONGEST_KANA_WORD = 3  # Short nouns such as たん are often written in hiragana.
_FEWEST_LETTERS, _FEWEST_LETTERS_IN_SENTENCE = 4, 7
_LIKE_ENOUGH = 0.7
_REPEATED = re.compile(r"(.)\1{2,}")  # A key that was held down, as in ああああ, spells no word.


class Guess(NamedTuple):
    text: str | None  # None if the typed text stays, because the collection holds it.
    terms: Sequence[int]
    rivals: Mapping[int, float] = {}  # Terms of other readings, and how likely beside the best.
    is_sure: bool = True


@dataclass(frozen=True)
class Guesser:
    """Judges the stretch `typed`. `is_last` says whether it ends the query."""

    vocabulary: Vocabulary = field(repr=False)
    typed: str
    is_last: bool
    in_sentence: bool  # Unknown words are normal in a sentence, so fewer guesses are believed.

    @cached_property
    def tokens(self) -> list[Token]:
        return plain_tokens(self.vocabulary.tokens(self.typed))

    @cached_property
    def terms(self) -> tuple[int, ...]:
        return tuple(self.vocabulary.term_ids([t.word for t in self.tokens if t.word]))

    @cached_property
    def is_word(self) -> bool:
        return self.vocabulary.index.analyser.is_word(self.typed)

    @cached_property
    def _is_adjective(self) -> bool:
        """A slip hardly ever gives an adjective of the dictionary, such as うれしい."""
        is_one_word = self.is_word and len(self.tokens) == 1
        return is_one_word and self.typed.endswith("い") and not self.tokens[0].is_noun

    def guess(self) -> Guess | None:
        if _REPEATED.fullmatch(self.typed):
            return None
        is_kana = bool(HIRAGANA.fullmatch(self.typed))
        # Kana that the analyser cuts into pieces are no word, even if a question has them in a row.
        if (len(self.tokens) == 1 or self.is_word or not is_kana) and self._is_held():
            exact = [r for r in self._readings(slips=False) if not r.guesses] if is_kana else []
            return Guess(None, (), _rivals(exact))
        readings = self._readings(slips=False)
        is_read = any(
            not r.guesses and -1 not in r.terms and r.terms != self.terms for r in readings[:1]
        )
        may_be_short = not is_read and not self.in_sentence
        if may_be_short and (found := abbreviations.expand(self.vocabulary, self.typed)):
            return Guess(found.text, found.terms, is_sure=found.is_sure)
        if self._may_have_slip(readings):
            readings = self._readings(slips=True)
        if not readings:
            return self._by_stem() or self._as_kana()
        best, text = readings[0], written(self.vocabulary, readings[0])
        if -1 in best.terms and best.terms == self.terms:
            return None
        if text is None:  # A hidden keyword is searched for, but never shown.
            return Guess(None, (), _rivals(readings))
        # ゴミ for ごみ is no correction: each is related to the other anyway.
        if text == self.typed or (not is_kana and fold(text) == fold(self.typed)):
            return Guess(None, (), _rivals(readings) if is_kana else {})
        is_long = len(best.terms) > 1 or (len(self.typed) >= _SURE_LENGTH and not self.is_word)
        is_sure = not best.guesses or (is_long and -1 not in best.terms)
        return Guess(text, best.terms, _rivals(readings), is_sure)

    def _is_held(self) -> bool:
        """Whether some question has the stretch as it is typed, if only inside a longer word."""
        index, typed = self.vocabulary.index, self.typed.lower()
        words = [spelling_term(typed), *index.analyser.alternatives(typed)]
        marked, *spellings = self.vocabulary.term_ids(words)
        sequences = {self.terms, *((term,) for term in spellings if term >= 0)}
        if marked >= 0 or any(self.vocabulary.is_written(typed, terms) for terms in sequences):
            return True
        is_long_kana = HIRAGANA.fullmatch(typed) and len(typed) > _LONGEST_KANA_WORD
        return self.is_word and not is_long_kana and bool(longer_words(index, typed))

    def _may_have_slip(self, readings: Sequence[Reading]) -> bool:
        """Looking for slips is the slow part, so it is skipped where nothing calls for it."""
        if not readings or -1 in readings[0].terms:
            return True
        best = readings[0]
        is_completed_phrase = len(best.terms) > 1 and best.steps[-1].kind is Kind.UNFINISHED
        if is_completed_phrase or KANJI.fullmatch(self.typed):
            return False
        return best.terms == self.terms or bool(best.guesses)

    def _readings(self, *, slips: bool) -> list[Reading]:
        may_be_unfinished = self.is_last and not self.in_sentence
        stretches = stretches_of(self.vocabulary.index, self.typed, may_be_unfinished)
        readings = readings_of(self.vocabulary, stretches, slips=slips)
        return list(filter(self._is_believable, readings))

    def _is_believable(self, reading: Reading) -> bool:
        stretch, steps, guesses = reading.stretch, reading.steps, reading.guesses
        if len(guesses) > 1 + len(stretch.text) // _CHARACTERS_A_SLIP:
            return False
        if stretch.text.isascii():
            return self._is_believable_spelling(reading)
        if self.is_word and len(reading.terms) > 1:  # シロアリ is not 代 and 当たり.
            # Nearly every single kana is the reading of some kanji, so it proves nothing.
            has_single_kana = any(s.end - s.start == 1 and s.kind is Kind.READ for s in steps)
            is_read = HIRAGANA.fullmatch(self.typed) and not guesses and not has_single_kana
            return bool(is_read) or reading.terms == self.terms
        if self.is_word and self.in_sentence and guesses:
            return False
        if self._is_adjective and any(step.kind is Kind.SLIP for step in steps):
            return False
        # In keywords, a neighbour may show that a real word is wrong, as in ダッシュ + ボート.
        has_neighbour = len(reading.terms) > 1 and not self.in_sentence
        return has_neighbour or not any(self._changes_real_word(stretch, step) for step in steps)

    def _changes_real_word(self, stretch: Stretch, step: Step) -> bool:
        """Whether the step reads a short word of the dictionary as another: ビール as ビル."""
        index, typed = self.vocabulary.index, stretch.text[step.start : step.end]
        if step.kind not in (Kind.READ, Kind.SLIP) or HIRAGANA.search(typed):
            return False
        (word,) = index.terms([step.term])
        is_short_word = len(typed) < _SURE_LENGTH and index.analyser.is_word(typed)
        return is_short_word and typed not in (word, word.rstrip("ー"))

    def _is_believable_spelling(self, reading: Reading) -> bool:
        """For Latin letters. A short unknown word, such as "modem", is often no slip."""
        steps, typed, terms = reading.steps, self.typed.lower(), reading.terms
        if len(steps) > 1:  # Two words without the space between them.
            is_pair = len(steps) == len(terms) == 2 and any(
                self.vocabulary.pairs.are_seen(terms[:1], terms[1:])
            )
            return is_pair and not reading.guesses and all(s.end - s.start > 2 for s in steps)
        if steps[0].kind is not Kind.SLIP:
            return True
        fewest = _FEWEST_LETTERS_IN_SENTENCE if self.in_sentence else _FEWEST_LETTERS + self.is_word
        return len(typed) >= fewest and _are_alike(typed, self.vocabulary.spelling(steps[0].term))

    def _by_stem(self) -> Guess | None:
        """An English word that goes wrong only after its stem: "applicat", "reservaton"."""
        typed = self.typed.lower()
        if not typed.isascii() or len(typed) < _FEWEST_LETTERS_IN_SENTENCE:
            return None
        found = self.vocabulary.lexicon.find(typed, NO_SLIPS)
        stems = (found.starts == 0) & (found.ends >= _FEWEST_LETTERS) & ~found.are_unfinished
        for term in sorted(found.terms[stems].tolist()):
            word = self.vocabulary.spelling(term) or ""
            if word.startswith(typed) or (len(word) >= len(typed) and _are_alike(typed, word)):
                return Guess(word, (term,))
        return None

    def _as_kana(self) -> Guess | None:
        """Romaji of which the collection holds only a part, such as the ごみ of "sodaigomi"."""
        index = self.vocabulary.index
        for kana in from_romaji(self.typed.lower()) if len(self.typed) > _SURE_LENGTH else ():
            nouns = [
                t.word for t in index.analyser.tokens(kana) if t.is_noun and len(t.surface) > 1
            ]
            if (terms := index.term_ids(nouns)).max(initial=-1) >= 0:
                return Guess(kana, terms.tolist())
        return None


def _are_alike(typed: str, word: str | None) -> bool:
    return SequenceMatcher(None, typed, word or "").ratio() >= _LIKE_ENOUGH


def _rivals(readings: Sequence[Reading]) -> dict[int, float]:
    """The terms of the likeliest readings, each with its probability over that of the best."""
    close = [reading for reading in readings if reading.cost <= readings[0].cost + _RIVAL_COST]
    return {
        term: math.exp(readings[0].cost - reading.cost)
        for reading in reversed(close)
        for term in reading.terms
        if term >= 0
    }
