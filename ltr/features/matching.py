"""Soft matching: how well each field of a question matches what a query looks for.

One thing to look for is a slot: a word, a kanji, a synonym group, or a word's translations. Many
terms can fill one slot. So the index needs to store only the terms of each text, in one form.
"""

import math
from typing import NamedTuple

import numpy as np

from ltr.features.batch import OF_BEST
from ltr.features.group import Feature
from ltr.index.format.words import FIELDS, Words
from ltr.index.reader import Index
from ltr.jit import kernel
from ltr.storage import Array

K1, B = 2.5, 0.8  # The OpenLiveQ organisers' values, for all features but the baseline's own.
_BOOSTS = (2.3, 1.0, 1.0)
_FEWEST_BUCKETS, _BUCKETS_AN_ENTRY = 4096, 8

# The last axis of a match. DOT and BM25 begin three columns each: title, body, best answer.
DOT, BM25, BM25F, COVERAGE, MEASURES = 0, 3, 6, 7, 8


class Slots(NamedTuple):
    subfields: Array  # int32: the subfield that each slot is summed into.
    weights: Array  # float64: the query's weight of each slot, idf aside.
    idfs: Array  # float64
    # The last three have one entry for each pair of a slot and a term that fills it.
    terms: Array  # int32
    filled: Array  # int32: the slot.
    strengths: Array  # float64: what one occurrence of the term is worth.


def bm25_features(name: str, meaning: str) -> list[Feature]:
    """The features for a match's columns from `BM25` to `BM25F`: each field, and then all."""
    scopes = {f"{name}_{field}": field for field in FIELDS} | {name: "all fields"}
    return [Feature(n, f"{of}: {meaning}, {OF_BEST}", direction=1) for n, of in scopes.items()]


def exact_slots(terms: Array, weights: Array, idfs: Array) -> Slots:
    """One subfield in which each term fills its own slot."""
    count = len(terms)
    own = np.arange(count, dtype=np.int32)
    return Slots(np.zeros(count, np.int32), weights, idfs, terms, own, np.ones(count))


def match(
    index: Index, slots: Slots, words: Words, subfields: int = 1, *, units: Words | None = None
) -> Array:
    """A (questions, subfields, MEASURES) array.

    The slots are looked for among `units` if they are given. A field's length is that of `words`.
    """
    matches = np.zeros((len(words.starts), subfields, MEASURES), np.float32)
    mean_lengths = np.maximum(index.field_totals / max(index.size, 1), 1e-9)
    _match(tuple(units or words), words.starts, mean_lengths, tuple(slots), matches)
    return matches


@kernel
def _match(
    units: tuple[Array, ...],
    word_starts: Array,
    mean_lengths: Array,
    slots: tuple[Array, ...],
    matches: Array,
) -> None:
    tokens, starts = units
    subfields, weights, idfs, terms, filled, strengths = slots
    # A hash table of the entries, since an array over all terms would not fit in the processor's
    # cache. Each bucket is a linked list. Entries count from 1, and 0 ends a list.
    buckets = _FEWEST_BUCKETS
    while buckets < _BUCKETS_AN_ENTRY * len(terms):
        buckets *= 2
    first_entry, next_entry = np.zeros(buckets, np.uint32), np.zeros(len(terms) + 1, np.uint32)
    for entry in range(len(terms)):
        next_entry[entry + 1] = first_entry[terms[entry] & (buckets - 1)]
        first_entry[terms[entry] & (buckets - 1)] = entry + 1
    tfs = np.zeros((len(subfields), 4))  # The last column marks the slots in `touched`.
    touched = np.empty(len(subfields), np.int32)

    for row in range(len(starts)):
        found = 0
        for field in range(3):
            for position in range(np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])):
                term = tokens[position]
                entry = first_entry[np.uint32(term & (buckets - 1))]
                while entry:
                    if terms[entry - 1] == term:
                        slot = filled[entry - 1]
                        if tfs[slot, 3] == 0:
                            tfs[slot, 3] = 1
                            touched[found] = slot
                            found += 1
                        tfs[slot, field] += strengths[entry - 1]
                    entry = next_entry[entry]
        for slot in touched[:found]:
            subfield, weight = subfields[slot], weights[slot] * idfs[slot]
            pooled = total = tfs[slot, 3] = 0.0
            for field in range(3):
                tf = tfs[slot, field]
                if tf:
                    length = word_starts[row, field + 1] - word_starts[row, field]
                    damped = tf / (1 - B + B * length / mean_lengths[field])
                    matches[row, subfield, DOT + field] += weight * idfs[slot] * math.sqrt(tf)
                    matches[row, subfield, BM25 + field] += weight * damped / (K1 + damped)
                    pooled += _BOOSTS[field] * damped
                    total += tf
                    tfs[slot, field] = 0
            matches[row, subfield, BM25F] += weight * pooled / (K1 + pooled)
            matches[row, subfield, COVERAGE] += weight * min(total, 1.0)
