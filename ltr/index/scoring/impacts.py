"""What postings add to a BM25 score.

Lengths are normalised here, and not when the index is written. That keeps scores exact after
every update, and lets a query choose its own k1 and b.
"""

from typing import Any, NamedTuple

import numpy as np

from ltr.index.format.postings import (
    MOST_TOTAL,
    PostingLists,
    find_postings,
    large_counts,
    small_counts,
)
from ltr.index.reader import Index
from ltr.jit import kernel, unsigned
from ltr.storage import Array

# Postings are scored so many at a time. Each step is then a short loop that the compiler can
# vectorise, or in which the processor can wait for many reads from memory at once.
BLOCK = 1024


class Bm25Parameters(NamedTuple):
    """A term adds weight × idf × impact to a score, where impact = (k1 + 1) f / (k1 + f).

    f is the term's frequency divided by 1 - b + b × length / mean length. BM25 takes a question
    as one text. BM25F adds up the f of each field, multiplied by the field's boost.
    """

    k1: float = 1.2
    b: float = 0.75
    boosts: tuple[float, float, float] = (2.0, 1.0, 1.0)


class ScaledLists(NamedTuple):
    """The last merge, or the questions added since, ready to be scored in one way."""

    lists: PostingLists
    # What each occurrence adds to f: a row for each of the part's docs, and one column for BM25
    # or three for BM25F. It is zero for a doc that has left.
    scales: Array
    k1: float


# The fields of each `ScaledLists` as plain tuples. numba takes 2 µs longer to accept named ones.
AllLists = tuple[tuple[tuple[Any, ...], Array, float], ...]


class Plan(NamedTuple):
    """A query's terms in one part, by falling bound, with room for scoring a block of postings."""

    terms: Array
    bounds: Array  # The most that each term can add, which is weight × idf × (k1 + 1).
    places: Array
    found: Array
    gains: Array

    @classmethod
    def empty(cls, rows: int) -> "Plan":
        block = (np.empty(BLOCK, dtype) for dtype in (np.int32, np.uint32, np.float32))
        return cls(np.empty(rows, np.int32), np.empty(rows, np.float32), *block)


def scorers_of(index: Index, bm25: Bm25Parameters, by_field: bool) -> AllLists:
    totals = index.field_totals if by_field else index.field_totals.sum(keepdims=True)
    slopes = bm25.b / np.maximum(totals / max(index.size, 1), 1e-9)
    boosts = np.array(bm25.boosts if by_field else [1.0])
    flat, k1 = max(1 - bm25.b, 1e-9), max(bm25.k1, 1e-20)  # Neither may lead to 0 / 0.
    return tuple(
        (tuple(lists), _scales(lists.docs, index.lengths, boosts, flat, slopes), k1)
        for lists in index.posting_lists
    )


@kernel
def _scales(docs: Array, lengths: Array, boosts: Array, flat: float, slopes: Array) -> Array:
    scales = np.zeros((len(docs), len(boosts)), np.float32)
    for n, doc in enumerate(docs):
        for column in range(len(boosts) if doc >= 0 else 0):
            length = lengths[doc, column]
            if len(boosts) == 1:
                length += lengths[doc, 1] + lengths[doc, 2]
            scales[n, column] = boosts[column] / (flat + slopes[column] * length)
    return scales


@kernel
def fill_plan(
    part: ScaledLists, plan: Plan, terms: Array, weights: Array, df: Array, size: int
) -> int:
    """Give a row to each term that the part holds, and count them."""
    chosen, bounds, starts, count = plan.terms, plan.bounds, part.lists.starts, 0
    for n in range(len(terms)):
        term = terms[n]
        own = part.lists.own_terms[term] if 0 <= term < len(df) and weights[n] > 0 else -1
        if own < 0 or not 0 <= starts[own] < starts[own + 1] <= len(part.lists.postings):
            continue
        # This is `search.smooth_idf` again, because a kernel cannot call plain Python.
        idf = np.log(1 + (size - df[term] + 0.5) / (df[term] + 0.5))
        bound, row = np.float32(weights[n] * idf * (part.k1 + 1)), count
        while row and bounds[row - 1] < bound:
            chosen[row], bounds[row] = chosen[row - 1], bounds[row - 1]
            row -= 1
        chosen[row], bounds[row], count = own, bound, count + 1
    return count


@kernel
def _frequency(counts: tuple[int, int, int], scales: Array, doc: np.uint64) -> Any:
    title, body, total = counts
    if scales.shape[1] == 1:
        return np.float32(total) * scales[doc, 0]
    in_answer = np.float32(total - title - body) * scales[doc, 2]
    return np.float32(title) * scales[doc, 0] + np.float32(body) * scales[doc, 1] + in_answer


@kernel
def fill_gains(part: ScaledLists, plan: Plan, row: int, postings: Array) -> None:
    """Leave in `plan.gains` what each of these postings of the term in `row` adds to a score."""
    scales, count_bits, gains = part.scales, part.lists.count_bits, plan.gains
    highest, least_total = np.uint32(0), np.uint32(MOST_TOTAL)
    for n in range(len(postings)):
        highest = max(highest, postings[n])
        least_total = min(least_total, np.uint32(postings[n] & MOST_TOTAL))
    if highest >> count_bits >= len(scales):
        raise IndexError("the index is damaged; repair it with `ltr index`")

    for n in range(len(postings)):
        counts = small_counts(postings[n], count_bits)
        gains[n] = _frequency(counts, scales, unsigned(postings[n] >> count_bits))
    for n in range(0 if least_total else len(postings)):
        if not postings[n] & MOST_TOTAL:
            doc = postings[n] >> count_bits
            counts = large_counts(part.lists, plan.terms[row], doc)
            gains[n] = _frequency(counts, scales, unsigned(doc))
    bound, k1 = plan.bounds[row], np.float32(part.k1)
    for n in range(len(postings)):
        gains[n] = bound * (gains[n] / (k1 + gains[n]))


@kernel
def add_term(part: ScaledLists, plan: Plan, row: int, docs: Array, scores: Array) -> None:
    """Add the term in `row` to the `scores` of these docs. Those of another part gain nothing."""
    for first in range(0, len(docs), BLOCK):
        some = docs[first : first + BLOCK]
        count = find_postings(part.lists, plan.terms[row], some, plan.places, plan.found)
        fill_gains(part, plan, row, plan.found[:count])
        for n in range(count):
            scores[unsigned(first + plan.places[n])] += plan.gains[n]


@kernel
def score_docs(
    terms: Array,
    weights: Array,
    docs: Array,
    df: Array,
    size: int,
    parts: AllLists,
    room: tuple[Array, ...],
) -> Array:
    """`docs` are numbered through the parts, taken end to end. They are overwritten."""
    plan, scores = Plan(*room), np.zeros(len(docs), np.float32)
    for lists, scales, k1 in parts:
        part = ScaledLists(PostingLists(*lists), scales, k1)
        for row in range(fill_plan(part, plan, terms, weights, df, size)):
            add_term(part, plan, row, docs, scores)
        for n in range(len(docs)):
            docs[n] -= len(part.scales)
    return scores
