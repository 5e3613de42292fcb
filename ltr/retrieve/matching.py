"""Soft matching: how well each field of a question matches what a query looks for.

One thing to look for is a slot: a word, a kanji, a synonym group, or a word's translations. Many
terms can fill one slot. So the index needs to store only the terms of each text, in one form.
"""

import math
from typing import NamedTuple

import numpy as np

from ltr.compiled import kernel
from ltr.index.reader import Index
from ltr.storage import Array, read_only

K1, B = 2.2, 0.8
_BOOSTS = (2.3, 1.0, 1.0)

# The last axis of a match. DOT and BM25 begin three columns each: title, body, best answer.
DOT, BM25, BM25F, COVERAGE, MEASURES = 0, 3, 6, 7, 8


class Slots(NamedTuple):
    views: Array  # int32: the view that each slot is summed into.
    weights: Array  # float64: the query's weight of each slot, idf aside.
    idfs: Array  # float64
    # The last three have one entry for each pair of a slot and a term that fills it.
    terms: Array  # int32
    filled: Array  # int32: the slot.
    strengths: Array  # float64: what one occurrence of the term is worth.


def exact_slots(terms: Array, weights: Array, idfs: Array) -> Slots:
    """One view in which each term fills its own slot."""
    count = len(terms)
    own = np.arange(count, dtype=np.int32)
    return Slots(np.zeros(count, np.int32), weights, idfs, terms, own, np.ones(count))


class Matcher:
    """Holds scratch space as large as the vocabulary, so each thread makes its own."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._first_entry = np.zeros(index.term_count, np.int32)
        self._mean_lengths = np.maximum(index.field_totals / index.size, 1e-9)

    def match(
        self, slots: Slots, docs: Array, views: int = 1, *, long_units: bool = False
    ) -> Array:
        """A (docs, views, MEASURES) array."""
        index = self._index
        words = index.compound_words(docs) if long_units else index.words(docs)
        dampings = 1 - B + B * index.lengths[docs] / self._mean_lengths
        matches = np.zeros((len(docs), views, MEASURES), np.float32)
        _match(tuple(words), dampings, tuple(slots), self._first_entry, matches)
        return matches


@kernel
def _match(
    words: tuple[Array, ...],
    dampings: Array,
    slots: tuple[Array, ...],
    first_entry: Array,
    matches: Array,
) -> None:
    tokens, starts = words
    views, weights, idfs, terms, filled, strengths = slots
    # The entries of each term form a linked list. Entries count from 1, and 0 ends a list.
    next_entry = np.empty(len(terms) + 1, np.int32)
    for entry in range(len(terms)):
        next_entry[entry + 1] = first_entry[terms[entry]]
        first_entry[terms[entry]] = entry + 1
    tfs = np.zeros((len(views), 4))  # The last column marks the slots in `touched`.
    touched = np.empty(len(views), np.int32)

    for row in range(len(starts)):
        found = 0
        for field in range(3):
            for position in range(np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])):
                entry = first_entry[np.uint32(tokens[position])]
                while entry:
                    slot = filled[entry - 1]
                    if tfs[slot, 3] == 0:
                        tfs[slot, 3] = 1
                        touched[found] = slot
                        found += 1
                    tfs[slot, field] += strengths[entry - 1]
                    entry = next_entry[entry]
        for slot in touched[:found]:
            view, weight = views[slot], weights[slot] * idfs[slot]
            pooled = total = tfs[slot, 3] = 0.0
            for field in range(3):
                tf = tfs[slot, field]
                if tf:
                    damped = tf / dampings[row, field]
                    matches[row, view, DOT + field] += weight * idfs[slot] * math.sqrt(tf)
                    matches[row, view, BM25 + field] += weight * damped / (K1 + damped)
                    pooled += _BOOSTS[field] * damped
                    total += tf
                    tfs[slot, field] = 0
            matches[row, view, BM25F] += weight * pooled / (K1 + pooled)
            matches[row, view, COVERAGE] += weight * min(total, 1.0)

    for term in terms:
        first_entry[term] = 0


def sum_over_words(index: Index, docs: Array, rows: Array, table: Array) -> Array:
    """A (docs, fields, columns) array: the sum of `table[rows[term]]` over each field's words."""
    sums = np.zeros((len(docs), 3, table.shape[1]), np.float32)
    rows, table = read_only(rows), read_only(table)
    _sum_over_words(*index.words(docs), rows, table, sums)
    return sums


@kernel
def _sum_over_words(tokens: Array, starts: Array, rows: Array, table: Array, sums: Array) -> None:
    for row in range(len(starts)):
        for field in range(3):
            for position in range(np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])):
                source = rows[np.uint32(tokens[position])]
                if source >= 0:
                    for column in range(table.shape[1]):
                        sums[row, field, column] += table[np.uint32(source), column]
