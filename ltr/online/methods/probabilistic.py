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
        _draw(self.pool.tops, self._weights, self._totals, lists, random)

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
    tops: Array, weights: Array, totals: Array, lists: Lists, random: np.random.Generator
) -> None:
    """Fill each place: pick a run at random, and draw one of its unused questions by weight."""
    shown, taken_in = lists.shown, np.full(len(weights), -1)  # The last row that showed each entry.
    for row, query in enumerate(lists.queries):
        place, left = 0, totals[query].copy()  # Each run's unused weight.
        while place < shown.shape[1] and (left > _NOTHING).any():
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
            taken_in[shown[row, place]] = row
            left -= weights[shown[row, place]]
            place += 1
