"""Exact top-k by MaxScore, a term at a time (Turtle and Flood).

Terms come in order of the most that they can add. Once the terms still to come cannot lift an
unseen question to the k-th best score so far, they are only looked up for the candidates left.

Throughout, `floor` is a score that k questions are known to reach, and `rest` is the most that
the terms still to come can add.
"""

import numpy as np

from ltr.index.format.postings import count_ones, vector_at
from ltr.index.scoring.impacts import (
    BLOCK,
    Plan,
    ScoredPart,
    add_term,
    fill_gains,
    fill_plan,
    part_at,
    plan_at,
)
from ltr.jit import inner_kernel, kernel, unsigned
from ltr.storage import Array

SWEEP = 64  # Totals are compared so many at a time, so the buffers need that much to spare.

_HALVINGS = 7
_SLACK = 1e-4  # Bounds are loosened by this share, far above float32's rounding.
_LEAST_SCORE = 1e-30
# What other steps cost, in postings read: a look-up in a bitmap, a binary search, a doc in a sweep.
_BITMAP_COST, _SEARCH_COST, _SWEEP_COST = 2.0, 12.0, 1 / 8


@inner_kernel
def _raised(floor: float, step: float, scores: Array, k: int) -> float:
    """About the highest score up to `floor + step` that `k` of `scores` reach, or else `floor`.

    Counting compiles to vector instructions, so bisection beats a heap or a histogram.
    """
    for _ in range(_HALVINGS):
        step /= 2
        trial, reaching = np.float32(floor + step), np.int32(0)
        for n in range(len(scores)):
            reaching = np.int32(reaching + (scores[n] >= trial))
        if reaching >= k:
            floor += step
    return floor


@inner_kernel
def _keep(docs: Array, scores: Array, least: float) -> int:
    """Move the candidates that reach `least` to the front, and count them."""
    kept, limit = 0, np.float32(least)
    for n in range(len(docs)):
        doc, score = docs[n], scores[n]
        docs[unsigned(kept)], scores[unsigned(kept)] = doc, score
        kept += score >= limit
    return kept


@inner_kernel
def _keep_allowed(part: ScoredPart, allowed: Array, docs: Array, scores: Array) -> int:
    if not len(allowed):
        return len(docs)
    for n in range(len(docs)):
        scores[n] *= allowed[part.lists.docs[unsigned(docs[n])]]
    return _keep(docs, scores, _LEAST_SCORE)


@inner_kernel
def _length(part: ScoredPart, term: int) -> int:
    return int(part.lists.starts[term + 1] - part.lists.starts[term])


@inner_kernel
def _read(
    part: ScoredPart, plan: Plan, row: int, floor: float, totals: Array, leaders: Array
) -> int:
    """Add a term's whole list to `totals`. Write and count the docs that it lifts to `floor`."""
    lists, term, limit, count = part.lists, plan.terms[row], np.float32(floor), 0
    postings = lists.postings[lists.starts[term] : lists.starts[term + 1]]
    for first in range(0, len(postings), BLOCK):
        block = postings[first : first + BLOCK]
        fill_gains(part, plan, row, block)
        for n in range(len(block)):
            doc = unsigned(block[n] >> lists.count_bits)
            before = totals[doc]
            totals[doc] = after = before + plan.gains[n]
            leaders[unsigned(count)] = doc
            count += (before < limit) & (after >= limit)
    return count


@inner_kernel
def _is_worth_reading(part: ScoredPart, plan: Plan, row: int, least: float, leaders: int) -> bool:
    """Whether reading a list is quicker than looking up the docs that have reached `least`."""
    candidates = float(leaders)
    for earlier in range(row):  # This guesses that a term's gains are spread evenly.
        share = max(1 - least / plan.bounds[earlier], 0.0)
        candidates += share * _length(part, plan.terms[earlier])
    cost = _BITMAP_COST if plan.terms[row] < len(part.lists.bitmaps) else _SEARCH_COST
    return bool(_length(part, plan.terms[row]) <= cost * candidates)


@inner_kernel
def _collect(
    part: ScoredPart, terms: Array, least: float, totals: Array, docs: Array, scores: Array
) -> int:
    """Write and count the docs whose totals reach `least`, and clear what `terms` have added."""
    lists, limit, count, read = part.lists, np.float32(least), 0, 0
    for term in terms:
        read += _length(part, term)
    if read > _SWEEP_COST * len(lists.docs):
        return _sweep(totals, len(lists.docs), limit, docs, scores)
    for term in terms:
        for position in range(lists.starts[term], lists.starts[term + 1]):
            doc = unsigned(lists.postings[unsigned(position)] >> lists.count_bits)
            total, totals[doc] = totals[doc], 0
            docs[unsigned(count)], scores[unsigned(count)] = doc, total
            count += total >= limit
    return count


@inner_kernel
def _sweep(totals: Array, size: int, limit: np.float32, docs: Array, scores: Array) -> int:
    """The same by one pass over all totals. It also leaves the docs in order for the look-ups."""
    count = 0
    for first in range(0, size, SWEEP):
        reaching = np.int64(0)
        for n in range(SWEEP):
            reaching |= np.int64(totals[unsigned(first + n)] >= limit) << n
        end = count + count_ones(reaching)
        # Writing four at a time, even if there are fewer, spares the processor wrong guesses.
        for place in range(count, max(end, count + 1), 4):
            for n in range(4):
                docs[unsigned(place + n)] = first + count_ones(~reaching & reaching - 1)
                reaching &= reaching - 1
        count = end
    for n in range(count):
        scores[n] = totals[unsigned(docs[n])]
    for doc in range(size):
        totals[doc] = 0
    return count


@inner_kernel
def _search(
    part: ScoredPart,
    plan: Plan,
    rows: int,
    k: int,
    floor: float,
    allowed: Array,
    totals: Array,
    docs: Array,
    scores: Array,
) -> tuple[int, float]:
    """Write the part's docs that reach the new floor. Returns their number and that floor."""
    rest = step = 0.0  # The k-th best score so far is at most about `step` above the floor.
    for bound in plan.bounds[:rows]:
        rest += bound * (1 + _SLACK)

    count = row = 0  # While whole lists are read, `docs` holds only those that reach the floor.
    while row < rows:
        if rest < floor and not _is_worth_reading(part, plan, row, floor - rest, count):
            break
        count += _read(part, plan, row, floor, totals, docs[count:])
        rest, step, row = rest - plan.bounds[row], step + plan.bounds[row], row + 1
        if count >= k:
            for n in range(count):
                scores[n] = totals[unsigned(docs[n])]
            count = _keep_allowed(part, allowed, docs[:count], scores)
            floor, step = _raised(floor, step, scores[:count], k), step / 2**_HALVINGS
            count = _keep(docs[:count], scores, floor)

    least = max(floor - rest, _LEAST_SCORE)
    count = _collect(part, plan.terms[:row], least, totals, docs, scores)
    count = _keep_allowed(part, allowed, docs[:count], scores)
    for later in range(row, rows):
        add_term(part, plan, later, docs[:count], scores)
        rest, step = rest - plan.bounds[later], step + plan.bounds[later]
        floor, step = _raised(floor, step, scores[:count], k), step / 2**_HALVINGS
        count = _keep(docs[:count], scores, floor - rest)
    return count, floor


@kernel
def find_candidates(
    terms: Array, weights: Array, k: int, allowed: Array, tables: Array, k1: float, buffers: Array
) -> int:
    """Count the best `k` and a few more, and leave their docs, scores and sort keys in `buffers`.

    `allowed` is empty without a filter. The totals, one for each doc, are zero before and after.
    """
    plan, id_order = plan_at(buffers), vector_at(tables, 1, np.int32)
    docs, scores = vector_at(buffers, 5, np.int32), vector_at(buffers, 6, np.float32)
    keys, totals = vector_at(buffers, 7, np.int64), vector_at(buffers, 8, np.float32)
    count, floor = 0, _LEAST_SCORE
    for number in range(2):
        part = part_at(tables, number, k1)
        rows = fill_plan(part, plan, terms, weights, tables)
        free = docs[count:], scores[count:]
        found, floor = _search(part, plan, rows, k, floor, allowed, totals, *free)
        for n in range(count, count + found):
            docs[n] = part.lists.docs[docs[n]]
        count += found
    count = _keep(docs[:count], scores, floor)
    for n in range(count):  # Positive floats are ordered as their bits are.
        keys[n] = id_order[docs[n]] - (np.int64(np.float32(scores[n]).view(np.int32)) << 32)
    return count
