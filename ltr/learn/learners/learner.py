"""What a learner must do."""

import pickle
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

import numpy as np

from ltr.learn.dataset import RankingDataset
from ltr.storage import Array


class Learner(ABC):
    """Fits a function from a pair's features to its score.

    Only `fit` and `score` must be written. A learner of your own is made without arguments.
    """

    seed: int = 0  # Training sets this before it calls `fit`.

    @abstractmethod
    def fit(self, dataset: RankingDataset) -> Self | None:
        """Learn from `dataset`: its `matrix`, `gains`, `weights`, `sizes` and `features`."""

    @abstractmethod
    def score(self, matrix: Array) -> Array:
        """A score for each row of `matrix`; higher is better. Several threads call it at once."""

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into an empty `folder`. Built-in learners do not use pickle."""
        (folder / "learner.pickle").write_bytes(pickle.dumps(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The learner that `save` wrote into `folder`."""
        learner = cls()
        vars(learner).update(pickle.loads((folder / "learner.pickle").read_bytes()))
        return learner

    def contributions(self, matrix: Array) -> Array:
        """Each feature's part of the score of each row of `matrix`.

        By default, this is how far the score falls if the feature has its mean over these rows.
        """
        means = np.ma.masked_invalid(matrix).mean(axis=0).filled(np.nan)
        scores, parts = self.score(matrix), np.zeros(matrix.shape)
        for column, is_column in enumerate(np.eye(len(means), dtype=bool)):
            parts[:, column] = scores - self.score(np.where(is_column, means[column], matrix))
        return parts
