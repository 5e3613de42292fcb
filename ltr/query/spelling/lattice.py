"""Every way to read a stretch of a query as words of the collection, and what each one costs.

Costs are negative log probabilities. They were chosen on the development half of LocalgovFAQ.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from ltr.query.spelling.kana import fold
from ltr.query.spelling.lexicon import Matches
from ltr.query.spelling.prefix_search import SlipCosts
from ltr.query.spelling.span import HIRAGANA, KANJI, KATAKANA, PENDING, Stretch
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Token

_KANJI_THEN_KANA = "([々㐀-鿿]{1,3})([ぁ-ゖ]+)$"
_PARTICLES = re.compile("から|まで|とは|について|[のをはがにでとへもや]")

_PARTICLE_COST, _CONVERSION_COST, _UNFINISHED_COST, _UNKNOWN_COST = 3.0, 3.0, 2.5, 9.0
_PENDING_IGNORED = 6.0
_TYPED_KANA = 1.0  # The analyser often misreads a word in hiragana.
_ALIKE_COST, _OTHER_COST = 4.0, 6.5
# Romaji often leaves long vowels out, as in "juminhyo".
_LONG_VOWEL, _LONG_VOWEL_IN_ROMAJI = 3.0, 1.0
_FEWEST_KANA = 3  # Fewer are too likely to be a word by chance.
_MOST_UNITS_A_WORD, _MOST_READINGS, _MOST_HALF_CONVERTED = 3, 12, 20


class Kind(IntEnum):
    """How the typed characters become a word."""

    TYPED = 0  # The analyser reads them as this word.
    PARTICLE = 1
    UNKNOWN = 2  # They are a word that the collection lacks.
    READ = 3  # They are its reading.
    CONVERTED = 4  # They are other kanji with its reading.
    UNFINISHED = 5
    SLIP = 6


class Edges(NamedTuple):
    """An edge reads the characters from `start` to `end` as a term, or as no term (-1)."""

    starts: Array
    ends: Array
    terms: Array
    kinds: Array
    costs: Array


def edges_of(vocabulary: Vocabulary, stretch: Stretch, *, slips: bool) -> Edges:
    """The edges, by their starts. Without `slips`, only long vowels may be wrong."""
    sources = _typed, _particles, _converted, _half_converted
    listed = [edge for source in sources for edge in source(vocabulary, stretch)]
    texts = [stretch.text.replace(PENDING, kana) for kana in stretch.pending] or [stretch.text]
    found = [_from_lexicon(vocabulary, stretch, text, slips) for text in texts]
    rows = np.concatenate([np.array(listed, float).reshape(-1, 5), *found])
    # Of the edges that read the same characters as the same term, the cheapest is kept.
    rows = rows[np.lexsort(rows[:, [3, 4, 2, 1, 0]].T)]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows[1:, :3] != rows[:-1, :3]).any(axis=1)
    rows = rows[is_first]
    starts, ends, terms, kinds = rows[:, :4].T.astype(np.int64, order="C")
    return Edges(starts, ends, terms, kinds, rows[:, 4].copy())


def _from_lexicon(vocabulary: Vocabulary, stretch: Stretch, text: str, slips: bool) -> Array:
    """A row (start, end, term, kind, cost) for each word that is spelled or read as in `text`."""
    long_vowel = _LONG_VOWEL_IN_ROMAJI if stretch.is_romaji else _LONG_VOWEL
    costs = SlipCosts(
        long_vowel, _ALIKE_COST, _OTHER_COST, _OTHER_COST + 1 if slips else _ALIKE_COST - 0.5
    )
    found = vocabulary.lexicon.find(text, costs)
    are_exact = found.costs < (_ALIKE_COST if stretch.is_romaji else _LONG_VOWEL)
    are_unfinished = found.are_unfinished | ((found.ends == len(text)) & bool(stretch.pending))
    kinds = np.where(are_unfinished, Kind.UNFINISHED, np.where(are_exact, Kind.READ, Kind.SLIP))
    kept = ~are_unfinished | stretch.may_be_unfinished
    if not HIRAGANA.fullmatch(text) and not text.isascii():
        kept &= _are_believable_in_script(vocabulary, text, found)
    # A word that has been converted to kanji was most likely finished first.
    cost = found.costs + are_unfinished * _UNFINISHED_COST * (2 if KANJI.match(text[-1]) else 1)
    rows: Array = np.column_stack([found.starts, found.ends, found.terms, kinds, cost])[kept]
    return rows


def _are_believable_in_script(vocabulary: Vocabulary, text: str, found: Matches) -> Array:
    """Whether each match is believable, given that kanji and katakana were chosen on purpose."""
    fewest = 1 if KATAKANA.fullmatch(text) else _FEWEST_KANA

    def is_believable(start: int, end: int, cost: float, word: str) -> bool:
        typed = text[start:end]
        if KANJI.search(typed):  # A kanji may be missing or wrong, but hardly one too many.
            # Nor is a last kanji a slip for a letter: アメリカ産 is not アメリカン.
            loses_suffix = KANJI.match(typed[-1]) and not KANJI.search(word)
            return len(word) >= len(typed) and not loses_suffix
        return bool(KATAKANA.fullmatch(word)) or (not cost and len(typed) >= fewest)

    kept: Array = np.array([bool(HIRAGANA.match(character)) for character in text])[found.starts]
    columns = (column[~kept].tolist() for column in (found.starts, found.ends, found.costs))
    kept[~kept] = list(map(is_believable, *columns, vocabulary.index.terms(found.terms[~kept])))
    return kept


_Edge = tuple[int, int, int, Kind, float]


def _typed(vocabulary: Vocabulary, stretch: Stretch) -> Iterator[_Edge]:
    tokens = stretch.tokens
    terms = vocabulary.term_ids([token.word for token in tokens])
    for at, (token, term) in enumerate(zip(tokens, terms, strict=True)):
        in_kana = bool(HIRAGANA.fullmatch(token.surface))
        if term >= 0:
            # Alone, し or て is the start of a word more often than a verb.
            if not in_kana or len(token.surface) > 1:
                yield token.start, token.end, term, Kind.TYPED, _TYPED_KANA * in_kana
            # The endings of a verb or an adjective belong to it: もえ + ない.
            for ending in () if token.is_noun or token.end - token.start < 2 else tokens[at + 1 :]:
                if ending.word:
                    break
                yield token.start, ending.end, term, Kind.TYPED, _PARTICLE_COST
        elif token.word and (not in_kana or _is_kana_noun(vocabulary, token)):
            cost = vocabulary.pairs.rarest_cost + _UNKNOWN_COST
            yield token.start, token.end, -1, Kind.UNKNOWN, cost


def _is_kana_noun(vocabulary: Vocabulary, token: Token) -> bool:
    is_long = token.is_noun and len(token.surface) >= _FEWEST_KANA
    return is_long and vocabulary.index.analyser.is_word(token.surface)


def _particles(vocabulary: Vocabulary, stretch: Stretch) -> Iterator[_Edge]:
    for found in _PARTICLES.finditer(stretch.text, 1):
        yield *found.span(), -1, Kind.PARTICLE, _PARTICLE_COST
    if stretch.pending and not KATAKANA.match(stretch.text[-2]):  # ビタミンc is meant so.
        yield len(stretch.text) - 1, len(stretch.text), -1, Kind.PARTICLE, _PENDING_IGNORED


def _converted(vocabulary: Vocabulary, stretch: Stretch) -> Iterator[_Edge]:
    """The words that sound like one or a few of the typed words: 票 for 表, 廃車 for 歯医者."""
    tokens, readings_of = stretch.tokens, vocabulary.index.analyser.readings
    if not KANJI.search(stretch.text):
        return
    readings = [list(dict.fromkeys([t.reading, *readings_of(t.surface)])) for t in tokens]
    sounds = [
        (tokens[first].start, tokens[last].end, "".join(reading))
        for first in range(len(tokens))
        for last in range(first, min(first + _MOST_UNITS_A_WORD, len(tokens)))
        if KANJI.search(stretch.text, tokens[first].start, tokens[last].end)
        for reading in islice(product(*readings[first : last + 1]), _MOST_READINGS)
    ]
    usual = {token.reading for token in tokens}  # A kanji has too many short readings to try all.
    sounds = [sound for sound in sounds if len(sound[2]) > 1 or sound[2] in usual]
    homophones = vocabulary.lexicon.exactly([sound for _, _, sound in sounds])
    for (start, end, _), terms in zip(sounds, homophones, strict=True):
        yield from ((start, end, term, Kind.CONVERTED, _CONVERSION_COST) for term in terms)


def _half_converted(vocabulary: Vocabulary, stretch: Stretch) -> Iterator[_Edge]:
    """The words that begin with the last kanji and go on with the kana after them: 給付き."""
    if not stretch.may_be_unfinished or not (found := re.search(_KANJI_THEN_KANA, stretch.text)):
        return
    for start in range(*found.span(1)):
        kanji, kana = stretch.text[start:].removesuffix(found[2]), fold(found[2])
        terms = vocabulary.lexicon.beginning_with(kanji)[:_MOST_HALF_CONVERTED]
        for term, word in zip(terms.tolist(), vocabulary.index.terms(terms), strict=True):
            readings = vocabulary.index.analyser.readings(word) if word != kanji else ()
            if any(kana in fold(reading)[len(kanji) :] for reading in readings):
                yield start, len(stretch.text), term, Kind.UNFINISHED, _UNFINISHED_COST
