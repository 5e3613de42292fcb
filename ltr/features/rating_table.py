"""Ratings kept in a model's state, and found again for the questions of a later index."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltr.features.group import State
from ltr.index.keys import look_up, lookup_table
from ltr.index.reader import Index
from ltr.ratings.estimate import TextEstimator, estimate
from ltr.storage import Array, Arrays


@dataclass(frozen=True)
class RatingTable:
    """Its columns begin with `ratings` pairs of a rating and its uncertainty; others follow.

    A rating that is NaN or absent is estimated from the text, and its uncertainty is `wide`.
    """

    index: Index
    estimator: TextEstimator
    name: str
    width: int
    ratings: int
    wide: float

    def save(self, docs: Array, columns: Sequence[Array]) -> Arrays:
        """Columns left off the end are NaN."""
        values = np.stack(columns, axis=1, dtype=np.float32)
        rated = ~np.isnan(values[:, : 2 * self.ratings : 2])
        weights = [
            self.estimator.fit(docs[known], values[known, 2 * rating])
            for rating, known in enumerate(rated.T)
        ]
        kept = rated.any(axis=1) | ~np.isnan(values[:, 2 * self.ratings :]).all(axis=1)
        return {
            f"{self.name}_keys": lookup_table(self.index.question_keys[docs[kept]]),
            f"{self.name}_values": values[kept],
            f"{self.name}_text": np.stack(weights),
        }

    def load(self, docs: Array, state: State) -> Array:
        matrix = np.full((len(docs), self.width), np.nan, np.float32)
        values = state.get(f"{self.name}_values")
        if values is None or len(values) == 0:
            return matrix
        rows = look_up(state[f"{self.name}_keys"], self.index.question_keys[docs])
        matrix[:, : values.shape[1]] = values.take(rows, axis=0)
        matrix[rows < 0] = np.nan
        unrated = np.isnan(matrix[:, : 2 * self.ratings : 2])
        wanted = np.flatnonzero(unrated.any(axis=1))
        if len(wanted):
            slots = self.estimator.slots(docs[wanted])
            for rating, weights in enumerate(state[f"{self.name}_text"]):
                own = unrated[wanted, rating]
                matrix[wanted[own], 2 * rating] = estimate(weights, slots)[own]
                matrix[wanted[own], 2 * rating + 1] = self.wide
        return matrix
