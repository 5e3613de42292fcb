"""A query with its kana, romaji, slips and half words replaced by the collection's own words."""

import unicodedata
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from ltr.query.phrases import docs_with_all
from ltr.query.spelling.kana import from_romaji, katakana
from ltr.query.spelling.span import HIRAGANA, plain_tokens
from ltr.query.spelling.suspects import is_sentence, suspects
from ltr.query.vocabulary import Vocabulary
from ltr.text.cleaning import clean
from ltr.text.synonyms import Synonyms

if TYPE_CHECKING:
    from ltr.query.spelling.guessing import Guess, Guesser

# A typed word weighs 1, so that an exact match outranks a guess.
_GUESS = 0.8
_GUESS_BESIDE_TYPED = 0.3  # The collection holds the kana as typed, and also a word read so.
_REPLACED = 0.3  # A typed word is still searched for after a guess has taken its place.
_MOST_STRETCHES = 6
_DOCS_TRIED = 2_000


@dataclass
class Correction:
    text: str
    guesses: dict[int, float] = field(default_factory=dict)  # The new terms of `text`, weighted.
    others: dict[int, float] = field(default_factory=dict)  # Rival guesses, and replaced terms.
    doubtful: dict[int, str] = field(default_factory=dict)  # Unsure guesses, and what was typed.

    def add(self, guesser: "Guesser", guess: "Guess") -> None:
        if guess.text is None:
            self.others |= {t: _GUESS_BESIDE_TYPED * share for t, share in guess.rivals.items()}
            return
        new = [term for term in guess.terms if term >= 0 and term not in guesser.terms]
        self.guesses |= dict.fromkeys(new, _GUESS)
        self.doubtful |= {} if guess.is_sure else dict.fromkeys(new, guesser.typed)
        self.others |= {term: _GUESS * share for term, share in guess.rivals.items()}
        surfaces = [token.surface for token in guesser.tokens if token.word]
        for surface, term in zip(surfaces, guesser.terms, strict=True):
            # One character, or a piece of a word in hiragana, says nothing by itself.
            if term >= 0 and len(surface) > 1 and not HIRAGANA.fullmatch(surface):
                self.others[term] = _REPLACED


def correct(vocabulary: Vocabulary, typed: str, synonyms: Synonyms | None) -> Correction:
    """The text stays exactly as it was typed if nothing in it is replaced."""
    index, correction = vocabulary.index, Correction(typed)
    text = unicodedata.normalize("NFKC", clean(typed))
    tokens = plain_tokens(vocabulary.tokens(text))
    terms = vocabulary.term_ids([token.word for token in tokens])
    in_sentence, corrected = is_sentence(text, tokens), text
    stretches = islice(suspects(vocabulary, text, tokens, terms, in_sentence), _MOST_STRETCHES)
    for start, end in sorted(stretches, reverse=True):
        from ltr.query.spelling.guessing import Guess, Guesser  # Most queries never come this far.

        guesser = Guesser(vocabulary, text[start:end], not text[end:].strip(), in_sentence)
        if synonyms and (listed := _in_synonyms(vocabulary, synonyms, guesser.typed)):
            guess: Guess | None = Guess(None if listed == guesser.typed else listed, ())
        else:
            guess = guesser.guess()
        if guess is None:
            continue
        if not guess.is_sure and guesser.is_word:
            # 気体 sounds like 期待. That guess is taken only if it fits the other keywords.
            rest = index.analyser.analyse_query(f"{corrected[:start]} {corrected[end:]}").words
            together = [*guess.terms, *vocabulary.term_ids(rest)]
            if not len(docs_with_all(index, together, _DOCS_TRIED)):
                continue
        correction.add(guesser, guess)
        if guess.text is not None:
            correction.text = corrected = corrected[:start] + guess.text + corrected[end:]
    return correction


def _in_synonyms(vocabulary: Vocabulary, synonyms: Synonyms, typed: str) -> str | None:
    """The site's synonym that `typed` is: as it stands, in katakana, or by its reading."""
    analyse = vocabulary.index.analyser.analyse
    kana = list(map(katakana, [typed, *from_romaji(typed.lower())]))
    for spelling in dict.fromkeys([typed, *kana]):
        if synonyms.expand(analyse(spelling).words):
            return spelling
    for reading in kana:
        # A word of the collection with the same reading comes first.
        if reading in synonyms.by_reading and not vocabulary.lexicon.exactly([reading])[0]:
            return synonyms.by_reading[reading]
    return None
