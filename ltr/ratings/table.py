"""Ratings kept in a model's state, and found again for the questions of a later index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ltr.index.format.words import Words
from ltr.index.keys import lookup_table
from ltr.index.probing import find
from ltr.index.reader import Index
from ltr.ratings.estimate import TextEstimator, estimate
from ltr.storage import Array, Arrays


@dataclass(frozen=True)
class RatingTable:
    """A row for each question: its rating, that rating's uncertainty, then any other columns.

    A rating that is NaN or absent is estimated from the text, and gets `prior_spread`.
    """

    index: Index
    estimator: TextEstimator
    name: str
    width: int
    prior_spread: float

    def save(self, docs: Array, columns: Sequence[Array]) -> Arrays:
        """There may be fewer than `width` columns; the others are then unknown."""
        values = np.stack(columns, axis=1, dtype=np.float32)
        rated = ~np.isnan(values[:, 0])
        kept = rated | ~np.isnan(values[:, 2:]).all(axis=1)
        return {
            f"{self.name}_keys": lookup_table(self.index.question_keys[docs[kept]]),
            f"{self.name}_values": values[kept],
            f"{self.name}_text": self.estimator.fit(docs[rated], values[rated, 0])[None],
        }

    def load(self, docs: Array, state: Mapping[str, Array], words: Words | None = None) -> Array:
        """Give the docs' `words` if they have been read already."""
        matrix = np.full((len(docs), self.width), np.nan, np.float32)
        values = state.get(f"{self.name}_values")
        if values is None or len(values) == 0:
            return matrix
        keys, rows = state[f"{self.name}_keys"]
        places, counts = find(keys, self.index.question_keys[docs])
        found = np.flatnonzero(counts)
        matrix[found, : values.shape[1]] = values.take(rows[places[found]].astype(int), axis=0)
        if len(unrated := np.flatnonzero(np.isnan(matrix[:, 0]))):
            words = words and Words(words.terms, words.starts[unrated])
            slots = self.estimator.slots(docs[unrated], words)
            matrix[unrated, 0] = estimate(state[f"{self.name}_text"][0], slots)
            matrix[unrated, 1] = self.prior_spread
        return matrix
