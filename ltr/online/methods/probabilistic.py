"""Probabilistic multileaving: a run is credited with the clicks it is expected to own."""

import numpy as np

from ltr.jit import kernel
from ltr.online.methods.method import Lists, Method
from ltr.online.methods.pool import Rankings
from ltr.storage import Array

# A run with less weight than this has no question left; the remainder is a rounding error.
_NOTHING = 1e-12


class Probabilistic(Method):
    title = "Probabilistic multileaving"
    # Deeper questions hold under 1% of the weight below the page, so they are never drawn.
    depth = 100

    def __init__(self, rankings: Rankings, length: int) -> None:
        super().__init__(rankings, length)
        pool = self.pool
        listed = pool.ranks <= (pool.tops >= 0).sum(axis=2)[pool.queries]
        self._weights = listed / pool.ranks.astype(np.float64) ** 3
        self._totals: Array = (pool.tops >= 0) @ np.arange(1.0, pool.tops.shape[2] + 1) ** -3

    def _fill(self, lists: Lists, random: np.random.Generator) -> None:
        left, taken_in = np.empty(self._totals.shape[1]), np.full(len(self._weights), -1)
        _draw(
            self.pool.tops,
            self._weights,
            self._totals,
            lists.queries,
            random,
            left,
            taken_in,
            lists.shown,
        )

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        left = self._totals[lists.queries]
        for place in range(self.length):
            weights = self._weights[lists.shown[:, place]]
            rows = np.flatnonzero(clicks[:, place])
            chances = weights[rows] / np.maximum(left[rows], _NOTHING)
            credits[rows] += chances / chances.sum(axis=1, keepdims=True)
            left -= weights


@kernel
def _draw(
    tops: Array,
    weights: Array,
    totals: Array,
    queries: Array,
    random: np.random.Generator,
    left: Array,
    taken_in: Array,
    shown: Array,
) -> None:
    """Fill each place: pick a run at random, and draw one of its unused questions by weight.

    `left` is each run's unused weight, and `taken_in` is the last row that showed each entry.
    """
    for row in range(len(queries)):
        query, active = queries[row], False
        for run in range(len(left)):
            left[run] = totals[query, run]
            active |= left[run] > _NOTHING
        place = 0
        while place < shown.shape[1] and active:
            run = int(random.random() * len(left))
            if left[run] <= _NOTHING:
                continue
            target = random.random() * left[run]
            for rank in range(tops.shape[2]):
                entry = tops[query, run, rank]
                if entry < 0 or target < 0:
                    break
                if taken_in[entry] != row:
                    shown[row, place] = entry
                    target -= weights[entry, run]
            taken_in[shown[row, place]], active = row, False
            for run in range(len(left)):
                left[run] -= weights[shown[row, place], run]
                active |= left[run] > _NOTHING
            place += 1
