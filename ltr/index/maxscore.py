"""Exact top-k by MaxScore, a term at a time (Turtle and Flood).

Terms come in order of the most that they can add. Once the terms still to come cannot lift an
unseen question to the k-th best score so far, they are only looked up for the candidates left.
"""

import numpy as np

from ltr.compiled import kernel
from ltr.storage import Array

_BINS = 1024
_SLACK = 1e-4  # Bounds are loosened by this share, far above float32's rounding.


@kernel
def _plan(terms: Array, weights: Array, df: Array, ceilings: Array, size: int) -> Array:
    """A row per usable term: its id, its weight times idf, and the most that it can add."""
    plan = np.empty((len(terms), 3))
    count = 0
    for n in range(len(terms)):
        term = terms[n]
        if 0 <= term < len(df) and weights[n] > 0 and ceilings[term] > 0:
            factor = weights[n] * np.log(1 + (size - df[term] + 0.5) / (df[term] + 0.5))
            row = count
            while row and plan[row - 1, 2] < factor * ceilings[term]:
                for column in range(3):
                    plan[row, column] = plan[row - 1, column]
                row -= 1
            plan[row, 0], plan[row, 1], plan[row, 2] = term, factor, factor * ceilings[term]
            count += 1
    return plan[:count]


@kernel
def _add_term(
    term: int,
    factor: float,
    docs: Array,
    scores: Array,
    starts: Array,
    posting_docs: Array,
    impacts: Array,
    bitmaps: Array,
) -> None:
    """Add one term to the `scores` of `docs`."""
    first, end = starts[term], starts[term + 1]
    if term < len(bitmaps):
        for n in range(len(docs)):
            word, bit = bitmaps[term, docs[n] >> 5], docs[n] & 31
            below = word & ((1 << bit) - 1)
            below -= (below >> 1) & 0x55555555
            below = (below & 0x33333333) + ((below >> 2) & 0x33333333)
            below = (((below + (below >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF
            present = (word >> bit) & 1
            impact = impacts[first + ((word >> 32) + below) * present]
            scores[n] += factor * impact * np.float32(present)
    else:
        for n in range(len(docs)):
            slot, span = first, end - first
            while span > 1:
                half = span >> 1
                slot += half * (posting_docs[slot + half] <= docs[n])
                span -= half
            if posting_docs[slot] == docs[n]:
                scores[n] += factor * impacts[slot]


@kernel
def score_docs(
    terms: Array,
    weights: Array,
    docs: Array,
    size: int,
    df: Array,
    ceilings: Array,
    starts: Array,
    posting_docs: Array,
    impacts: Array,
    bitmaps: Array,
) -> Array:
    plan = _plan(terms, weights, df, ceilings, size)
    scores = np.zeros(len(docs), np.float32)
    for row in range(len(plan)):
        term, factor = int(plan[row, 0]), np.float32(plan[row, 1])
        _add_term(term, factor, docs, scores, starts, posting_docs, impacts, bitmaps)
    return scores


@kernel
def _floor_of_best(scores: Array, k: int, ceiling: float) -> float:
    """A score that `k` of `scores` reach, within one bin of the highest such; 0 if too few."""
    counts = np.zeros(_BINS + 1, np.int32)
    scale = np.float32(_BINS / (ceiling * (1 + _SLACK)))
    for n in range(len(scores)):
        counts[np.uint32(scores[n] * scale)] += 1
    level = _BINS
    while level and k > counts[level]:
        k -= counts[level]
        level -= 1
    return level / scale * (1 - _SLACK)


@kernel
def _keep(docs: Array, scores: Array, count: int, least: float) -> int:
    """Move the candidates that reach `least` to the front, and count them."""
    kept = 0
    for n in range(count):
        docs[kept], scores[kept] = docs[n], scores[n]
        kept += scores[n] >= least
    return kept


@kernel
def _in_order(docs: Array, scores: Array, k: int, id_order: Array) -> tuple[Array, Array]:
    """The first `k` by falling score and rising id: a radix sort of the two as one number."""
    count = len(docs)
    keys, spare = np.empty((count, 2), np.int64), np.empty((count, 2), np.int64)
    bits = scores.view(np.int32)  # Positive floats are ordered as their bits are.
    varying = 0
    for n in range(count):
        keys[n, 0], keys[n, 1] = (0x7FFFFFFF - bits[n]) << 32 | id_order[docs[n]], n
        varying |= keys[n, 0] ^ keys[0, 0]
    width = 4 if count < 64 else 8
    slots = np.empty((1 << width) + 1, np.int32)
    mask = (1 << width) - 1
    for shift in range(0, 64, width):
        if (varying >> shift) & mask:
            for digit in range(len(slots)):
                slots[digit] = 0
            for n in range(count):
                slots[((keys[n, 0] >> shift) & mask) + 1] += 1
            for digit in range(mask):
                slots[digit + 1] += slots[digit]
            for n in range(count):
                digit = (keys[n, 0] >> shift) & mask
                spare[slots[digit], 0], spare[slots[digit], 1] = keys[n, 0], keys[n, 1]
                slots[digit] += 1
            keys, spare = spare, keys
    best_docs, best_scores = np.empty(min(k, count), np.int32), np.empty(min(k, count), np.float32)
    for n in range(len(best_docs)):
        best_docs[n], best_scores[n] = docs[keys[n, 1]], scores[keys[n, 1]]
    return best_docs, best_scores


@kernel
def best_docs(
    terms: Array,
    weights: Array,
    k: int,
    allowed: Array,
    totals: Array,
    docs: Array,
    scores: Array,
    id_order: Array,
    size: int,
    df: Array,
    ceilings: Array,
    starts: Array,
    posting_docs: Array,
    impacts: Array,
    bitmaps: Array,
) -> tuple[Array, Array]:
    plan = _plan(terms, weights, df, ceilings, size)
    ceiling = 0.0
    for row in range(len(plan)):
        ceiling += plan[row, 2]
    rest, floor, count, row = ceiling * (1 + _SLACK), 0.0, 0, 0
    while row < len(plan):
        term, factor = int(plan[row, 0]), np.float32(plan[row, 1])
        if rest < floor and (term < len(bitmaps) or df[term] > 8 * count):
            break
        rest -= plan[row, 2]
        least = np.float32(floor - rest)
        for slot in range(starts[term], starts[term + 1]):
            doc = np.uint32(posting_docs[slot])
            if len(allowed) and not allowed[doc]:
                continue
            before = totals[doc]
            after = before + factor * impacts[slot]
            is_new = (before == 0) & (after >= least)
            totals[doc] = after * np.float32(is_new | (before > 0))
            docs[count] = doc
            count += is_new
        row += 1
        if count >= k and ceiling > 2 * rest and row < len(plan):
            for n in range(count):
                scores[n] = totals[docs[n]]
            floor = _floor_of_best(scores[:count], k, ceiling)
    for n in range(count):
        scores[n], totals[docs[n]] = totals[docs[n]], 0
    for later in range(row, len(plan)):
        count = _keep(docs, scores, count, floor - rest)
        term, factor = int(plan[later, 0]), np.float32(plan[later, 1])
        _add_term(term, factor, docs[:count], scores, starts, posting_docs, impacts, bitmaps)
        rest -= plan[later, 2]
        floor = _floor_of_best(scores[:count], k, ceiling)
    count = _keep(docs, scores, count, _floor_of_best(scores[:count], k, ceiling))
    return _in_order(docs[:count], scores[:count], k, id_order)
