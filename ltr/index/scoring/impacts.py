"""What postings add to a BM25 score.

Lengths are normalised here, and not when the index is written. That keeps scores exact after
every update, and lets a query choose its own k1 and b.
"""

from typing import Any, NamedTuple

import numpy as np

from ltr.index.format.postings import (
    MOST_TOTAL,
    PostingLists,
    addresses,
    find_postings,
    large_counts,
    matrix_at,
    small_counts,
    vector_at,
)
from ltr.index.reader import Index
from ltr.jit import inner_kernel, kernel, unsigned
from ltr.storage import Array

# Postings are scored so many at a time. Each step is then a short loop that the compiler can
# vectorise, or in which the processor can wait for many reads from memory at once.
BLOCK = 1024


_LIST_TYPES = np.uint32, np.int64, np.int64, np.int64, np.int32, np.int32, np.int64
_BOOSTS = (2.0, 1.0, 1.0)  # Of the fields, in BM25F.


class ScoredPart(NamedTuple):
    """The last merge, or the questions added since, ready to be scored in one way."""

    lists: PostingLists
    # What each occurrence adds to f: a row for each of the part's docs, and one column for BM25
    # or three for BM25F. It is zero for a doc that has left.
    scales: Array
    k1: float


class Plan(NamedTuple):
    """A query's terms in one part, by falling bound, and buffers for a block of postings."""

    terms: Array
    bounds: Array  # The most that each term can add, which is weight × idf × (k1 + 1).
    places: Array
    found: Array
    gains: Array


class Bm25Tables:
    """A term adds weight × idf × impact to a score, where impact = (k1 + 1) f / (k1 + f).

    f is the term's frequency divided by 1 - b + b × length / mean length. BM25 takes a question
    as one text. BM25F adds up the f of each field, multiplied by the field's boost.
    """

    def __init__(self, index: Index, k1: float, b: float, by_field: bool) -> None:
        totals = index.field_totals if by_field else index.field_totals.sum(keepdims=True)
        slopes = b / np.maximum(totals / max(index.size, 1), 1e-9)
        boosts = np.array(_BOOSTS if by_field else [1.0])
        flat, self.k1 = max(1 - b, 1e-9), max(k1, 1e-20)  # Neither may lead to 0 / 0.
        self._arrays = [np.asarray(values, np.int32) for values in (index.df, index.id_order)]
        lengths = index.lengths if by_field else index.lengths.sum(axis=1, keepdims=True)
        # The extra last row is for the docs that have left, which are numbered -1.
        of_docs = np.pad((boosts / (flat + slopes * lengths)).astype(np.float32), ((0, 1), (0, 0)))
        for lists in index.posting_lists:
            scales = of_docs.take(lists.docs, axis=0)
            self._arrays += [*map(np.ascontiguousarray, lists, _LIST_TYPES), scales]
        self.addresses = addresses(self._arrays)


@inner_kernel
def part_at(tables: Array, part: int, k1: float) -> ScoredPart:
    """`tables` are the addresses of `Bm25Tables`."""
    row = 2 + 8 * part
    lists = PostingLists(
        vector_at(tables, row, np.uint32),
        vector_at(tables, row + 1, np.int64),
        matrix_at(tables, row + 2, np.int64),
        matrix_at(tables, row + 3, np.int64),
        vector_at(tables, row + 4, np.int32),
        vector_at(tables, row + 5, np.int32),
        vector_at(tables, row + 6, np.int64)[0],
    )
    return ScoredPart(lists, matrix_at(tables, row + 7, np.float32), k1)


@inner_kernel
def plan_at(buffers: Array) -> Plan:
    return Plan(
        vector_at(buffers, 0, np.int32),
        vector_at(buffers, 1, np.float32),
        vector_at(buffers, 2, np.int32),
        vector_at(buffers, 3, np.uint32),
        vector_at(buffers, 4, np.float32),
    )


@inner_kernel
def fill_plan(part: ScoredPart, plan: Plan, terms: Array, weights: Array, tables: Array) -> int:
    """Give a row to each term that the part holds, and count them."""
    df, size = vector_at(tables, 0, np.int32), tables[1, 1]
    chosen, bounds, starts, count = plan.terms, plan.bounds, part.lists.starts, 0
    for n in range(len(terms)):
        term = terms[n]
        own = part.lists.own_terms[term] if 0 <= term < len(df) and weights[n] > 0 else -1
        if own < 0 or starts[own] == starts[own + 1]:
            continue
        # This is `search.smooth_idf` again, because a kernel cannot call plain Python.
        idf = np.log(1 + (size - df[term] + 0.5) / (df[term] + 0.5))
        bound, row = np.float32(weights[n] * idf * (part.k1 + 1)), count
        while row and bounds[row - 1] < bound:
            chosen[row], bounds[row] = chosen[row - 1], bounds[row - 1]
            row -= 1
        chosen[row], bounds[row], count = own, bound, count + 1
    return count


@inner_kernel
def _frequency(counts: tuple[int, int, int], scales: Array, doc: np.uint64) -> Any:
    title, body, total = counts
    if scales.shape[1] == 1:
        return np.float32(total) * scales[doc, 0]
    in_answer = np.float32(total - title - body) * scales[doc, 2]
    return np.float32(title) * scales[doc, 0] + np.float32(body) * scales[doc, 1] + in_answer


@inner_kernel
def fill_gains(part: ScoredPart, plan: Plan, row: int, postings: Array) -> None:
    """Leave in `plan.gains` what each of these postings of the term in `row` adds to a score."""
    scales, count_bits, gains = part.scales, part.lists.count_bits, plan.gains
    least_total = np.uint32(MOST_TOTAL)
    for n in range(len(postings)):
        least_total = min(least_total, np.uint32(postings[n] & MOST_TOTAL))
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


@inner_kernel
def add_term(part: ScoredPart, plan: Plan, row: int, docs: Array, scores: Array) -> None:
    """Add the term in `row` to the `scores` of these docs. Those of another part gain nothing."""
    for first in range(0, len(docs), BLOCK):
        some = docs[first : first + BLOCK]
        count = find_postings(part.lists, plan.terms[row], some, plan.places, plan.found)
        fill_gains(part, plan, row, plan.found[:count])
        for n in range(count):
            scores[unsigned(first + plan.places[n])] += plan.gains[n]


@kernel
def score_docs(
    terms: Array, weights: Array, docs: Array, tables: Array, k1: float, buffers: Array
) -> Array:
    """`docs` are numbered through the parts, taken end to end. They are overwritten."""
    plan, scores = plan_at(buffers), np.zeros(len(docs), np.float32)
    for number in range(2):
        part = part_at(tables, number, k1)
        for row in range(fill_plan(part, plan, terms, weights, tables)):
            add_term(part, plan, row, docs, scores)
        for n in range(len(docs)):
            docs[n] -= len(part.scales)
    return scores
