"""The collection's words, by spelling and by reading."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ltr.index.format.caches import SPELLED_TERMS
from ltr.index.keys import find
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.query.spelling.kana import fold, sound_table, verb_stem
from ltr.query.spelling.prefix_search import SlipCosts, find_keys
from ltr.storage import Array, Arrays, read_only
from ltr.text.code_points import code_points
from ltr.text.terms import is_spelling, spelling_of

VERB = re.compile("[一-鿿].*[うくぐすつぬぶむる]")
NO_SLIPS = SlipCosts(1.0, 1.0, 1.0, 0.0)

_COMMON = 3  # A word that this many questions hold seldom leaves the collection.
_MOST_WORDS, _MOST_OTHER_WORDS = 100_000, 12_000
_LONGEST_WORD = 24
_MOST_COMPLETIONS = 200
_SOUNDS = sound_table()


class Matches(NamedTuple):
    """Words of the collection, and the stretches of a typed text that may stand for them."""

    starts: Array
    ends: Array
    terms: Array
    costs: Array  # Of the slips.
    are_unfinished: Array


class Lexicon:
    """Two tables, so that an update to the index never costs the readings of all its words.

    The table of common words outlasts updates, unless one of its words leaves the collection. The
    other is small, and is made again when a query first needs it. It has the words of new questions
    and the rare words, which often must leave the disk with a removed question.
    """

    def __init__(self, index: Index) -> None:
        self._index, self._tables = index, list[Arrays]()
        self._tables.append(index.cache("common_words", self._common, version=5, lasting=True))
        self._tables.append(index.cache("other_words", self._others, version=4))

    def find(self, typed: str, costs: SlipCosts) -> Matches:
        """The words that stand anywhere in `typed`, and those that its end may be the start of."""
        codes, terms, rows = _codes(fold(typed)).astype(np.int64), [], []
        for table in self._tables:
            arrays = read_only(table["codes"]), read_only(table["starts"])
            if len(found := find_keys(*arrays, codes, _SOUNDS, tuple(costs))):
                firsts, ends = found[:, 2:4].T.astype(np.int64)
                sizes = np.minimum(ends - firsts, _MOST_COMPLETIONS)
                starts = sizes.cumsum() - sizes
                entries = (firsts - starts).repeat(sizes) + np.arange(sizes.sum())
                for match in np.flatnonzero(ends - firsts > sizes).tolist():
                    ranks = table["ranks"][firsts[match] : ends[match]]
                    best = ranks.argpartition(_MOST_COMPLETIONS)[:_MOST_COMPLETIONS]
                    entries[starts[match] :][:_MOST_COMPLETIONS] = firsts[match] + best
                terms.append(self._index.terms_of_keys(table["term_keys"][entries]))
                rows.append(found.repeat(sizes, axis=0))
        ids = np.concatenate([np.empty(0, np.int32), *terms])
        starts, ends, _, _, is_prefix, slips = np.concatenate([np.empty((0, 6)), *rows])[ids >= 0].T
        return Matches(starts.astype(int), ends.astype(int), ids[ids >= 0], slips, is_prefix > 0)

    def exactly(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the terms that are spelled or read just so."""
        found = self.find("".join(text + " " for text in texts), NO_SLIPS)
        ends = list(accumulate(len(text) + 1 for text in texts))
        return [
            found.terms[(found.starts == end - 1 - len(text)) & (found.ends == end - 1)].tolist()
            for text, end in zip(texts, ends, strict=True)
        ]

    def beginning_with(self, text: str) -> Array:
        """The commonest terms whose spelling or reading begins with `text`, commonest first."""
        found = self.find(text, NO_SLIPS)
        return np.unique(found.terms[(found.starts == 0) & (found.ends == len(text))])

    def _common(self) -> Arrays:
        terms = self._words(np.flatnonzero(self._index.df >= _COMMON))[:_MOST_WORDS]
        return self._table(terms) | {SPELLED_TERMS: np.sort(self._index.term_keys[terms])}

    def _others(self) -> Arrays:
        index, covered = self._index, self._tables[0][SPELLED_TERMS]

        def uncovered(terms: Array) -> Array:
            return terms[np.flatnonzero(find(covered, index.term_keys[terms])[1] == 0)]

        recent = uncovered(np.unique(index.words(index.recent_docs).terms))[:_MOST_OTHER_WORDS]
        room = min(_MOST_OTHER_WORDS, _MOST_WORDS - len(covered))
        rare = uncovered(self._words(np.arange(index.term_count)))[:room] if room else recent
        return self._table(np.union1d(recent, rare))

    def _words(self, terms: Array) -> Array:
        """Without the long units, which are found through their parts."""
        return terms[self._index.field_cf[terms].any(axis=1)]

    def _table(self, terms: Array) -> Arrays:
        """An entry for each spelling and reading of these terms, sorted by that key."""
        index, readings = self._index, self._index.analyser.readings
        entries = sorted(
            {
                (fold(key), term)
                for term, word in zip(
                    terms.tolist(), map(_unmarked, index.terms(terms)), strict=True
                )
                if len(word) <= _LONGEST_WORD and word.isalpha()
                for key in _keys(word, readings(word))
            }
        )
        # Commoner terms have smaller ids.
        ranks = np.array([term for _, term in entries], np.int32)
        return {
            "codes": _codes("".join(key for key, _ in entries)),
            "starts": starts_of([len(key) for key, _ in entries]).astype(np.int32),
            "term_keys": index.term_keys[ranks],
            "ranks": ranks,
        }


def _keys(word: str, readings: Sequence[str]) -> list[str]:
    usual = readings[0] if readings and VERB.fullmatch(word) else ""
    return [word, *readings, *([verb_stem(usual, usual)] if usual else [])]


def _unmarked(term: str) -> str:
    """A Latin spelling counts as a word: the term of "passport" in Japanese text is パスポート."""
    return spelling_of(term) if is_spelling(term) and spelling_of(term).isascii() else term


def _codes(text: str) -> Array:
    """A 16-bit code for each character. The few characters beyond that range share one."""
    return np.minimum(code_points(text), 0xFFFE).astype(np.uint16)
