"""Exact top-k by MaxScore, a term at a time (Turtle and Flood).

Terms come in order of the most that they can add. Once the terms still to come cannot lift an
unseen question to the k-th best score so far, they are only looked up for the candidates left.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from ltr.compiled import kernel, unsigned
from ltr.storage import Array

UNDECODED = -1.0  # The max impact of a term whose postings are not in memory yet.

_HALVINGS = 7
_SLACK = 1e-4  # Bounds are loosened by this share, far above float32's rounding.


class Postings(NamedTuple):
    """Term t has the `docs` and `impacts` from `ranges[t, 0]` up to `ranges[t, 1]`."""

    size: int
    df: Array
    max_impacts: Array
    ranges: Array
    docs: Array
    impacts: Array
    bitmaps: Array  # A row for each of the most frequent terms.


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@kernel
def fill_bitmap(bitmap: Array, docs: Array) -> None:
    """One word for every 32 questions: their bits, and above them the count of earlier postings."""
    for doc in docs:
        bitmap[unsigned(doc >> 5)] |= 1 << (doc & 31)
    earlier = 0
    for n in range(len(bitmap)):
        bitmap[n], earlier = bitmap[n] | earlier << 32, earlier + _count_bits(bitmap[n])


@kernel
def _are_decoded(terms: Array, postings: Postings) -> bool:
    for term in terms:
        if 0 <= term < len(postings.df) and postings.max_impacts[term] == UNDECODED:
            return False
    return True


@kernel
def _plan(terms: Array, weights: Array, postings: Postings) -> Array:
    """A row per usable term: its id, its weight times idf, and the most that it can add."""
    size, df, max_impacts = postings.size, postings.df, postings.max_impacts
    plan = np.empty((len(terms), 3))
    count = 0
    for n in range(len(terms)):
        term = terms[n]
        if 0 <= term < len(df) and weights[n] > 0 and max_impacts[term] > 0:
            # This is `search.smooth_idf` again, because a kernel cannot call plain Python.
            factor = weights[n] * np.log(1 + (size - df[term] + 0.5) / (df[term] + 0.5))
            row = count
            while row and plan[row - 1, 2] < factor * max_impacts[term]:
                for column in range(3):
                    plan[row, column] = plan[row - 1, column]
                row -= 1
            plan[row, 0], plan[row, 1], plan[row, 2] = term, factor, factor * max_impacts[term]
            count += 1
    return plan[:count]


@kernel
def _add_term(
    term: int, factor: np.float32, docs: Array, scores: Array, postings: Postings
) -> None:
    """Add one term to the `scores` of `docs`."""
    first, end = postings.ranges[term, 0], postings.ranges[term, 1]
    impacts = postings.impacts[first:end]
    if term < len(postings.bitmaps):
        bitmap = postings.bitmaps[term]
        for n in range(len(docs)):
            word, bit = bitmap[unsigned(docs[n] >> 5)], docs[n] & 31
            present = (word >> bit) & 1
            slot = ((word >> 32) + _count_bits(word & ((1 << bit) - 1))) * present
            scores[n] += factor * impacts[unsigned(slot)] * np.float32(present)
    else:
        posted = postings.docs[first:end]
        for n in range(len(docs)):
            slot, span = 0, len(posted)
            while span > 1:
                half = span >> 1
                slot += half * (posted[unsigned(slot + half)] <= docs[n])
                span -= half
            if posted[slot] == docs[n]:
                scores[n] += factor * impacts[slot]


@kernel
def score_docs(terms: Array, weights: Array, docs: Array, postings: Postings) -> Array | None:
    """None if some of the terms must be decoded first."""
    if not _are_decoded(terms, postings):
        return None
    plan = _plan(terms, weights, postings)
    scores = np.zeros(len(docs), np.float32)
    for row in range(len(plan)):
        term, factor = int(plan[row, 0]), np.float32(plan[row, 1])
        _add_term(term, factor, docs, scores, postings)
    return scores


@kernel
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


@kernel
def _keep(docs: Array, scores: Array, least: float) -> int:
    """Move the candidates that reach `least` to the front, and count them."""
    kept, limit = 0, np.float32(least)
    for n in range(len(docs)):
        doc, score = docs[n], scores[n]
        docs[unsigned(kept)], scores[unsigned(kept)] = doc, score
        kept += score >= limit
    return kept


@kernel
def find_candidates(
    terms: Array,
    weights: Array,
    k: int,
    allowed: Array,
    places: Array,
    docs: Array,
    scores: Array,
    id_order: Array,
    postings: Postings,
) -> Array | None:
    """Leave the best `k` and a few more at the front of `docs` and `scores`; return sort keys.

    `allowed` is empty without a filter. `places` holds each candidate's position in `docs`
    plus one, and is all zero before and after. None if some of the terms must be decoded first.
    """
    if not _are_decoded(terms, postings):
        return None
    plan = _plan(terms, weights, postings)
    highest = 0.0
    for row in range(len(plan)):
        highest += plan[row, 2]
    rest = highest * (1 + _SLACK)  # The most that the terms still to come can add.
    floor = step = 0.0  # The k-th best score so far is at least `floor`, and about `step` more.
    count = row = 0

    # Read whole lists while they can bring new candidates, or are shorter than looking up.
    while row < len(plan):
        term, factor = int(plan[row, 0]), np.float32(plan[row, 1])
        first, end = postings.ranges[term, 0], postings.ranges[term, 1]
        if rest < floor and (term < len(postings.bitmaps) or end - first > 8 * count):
            break
        rest, step = rest - plan[row, 2], step + plan[row, 2]
        least = np.float32(floor - rest)
        for slot in range(unsigned(first), unsigned(end)):
            doc = np.uint32(postings.docs[slot])
            if len(allowed) and not allowed[doc]:
                continue
            gain, place = factor * postings.impacts[slot], np.int64(places[doc])
            if place:
                scores[unsigned(place - 1)] += gain
            else:
                is_new = gain >= least
                docs[unsigned(count)], scores[unsigned(count)] = doc, gain
                count += is_new
                places[doc] = count * is_new
        row += 1
        if count >= k and floor + step > rest:
            floor, step = _raised(floor, step, scores[:count], k), step / 2**_HALVINGS
    for n in range(count):
        places[unsigned(docs[n])] = 0

    for later in range(row, len(plan)):
        count = _keep(docs[:count], scores, floor - rest)
        term, factor = int(plan[later, 0]), np.float32(plan[later, 1])
        _add_term(term, factor, docs[:count], scores, postings)
        rest, step = rest - plan[later, 2], step + plan[later, 2]
        floor, step = _raised(floor, step, scores[:count], k), step / 2**_HALVINGS

    count = _keep(docs[:count], scores, floor)
    keys, bits = np.empty(count, np.int64), scores.view(np.int32)
    for n in range(count):  # Positive floats are ordered as their bits are.
        keys[n] = id_order[docs[n]] - (np.int64(bits[n]) << 32)
    return keys
