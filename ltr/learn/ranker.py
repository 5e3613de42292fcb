"""A fitted ranker: a linear score and trees that correct it, over named columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ltr.learn.learners.lambdamart import Boosting, import_lightgbm
from ltr.learn.learners.linear import Linear, fit_linear, untrained
from ltr.learn.learners.trees import Trees
from ltr.learn.recipe import Recipe
from ltr.learn.rows import Rows
from ltr.storage import Array

System = Literal["lambdamart", "linear", "untrained", "bm25", "given"]


@dataclass(frozen=True, eq=False)
class Ranker:
    """`system` is `bm25` or `given` where that order beat the model on held-out queries."""

    system: System
    columns: Sequence[str]
    linear: Linear
    trees: Trees | None = None

    @classmethod
    def fit(cls, rows: Rows, system: System, trees: int, recipe: Recipe) -> "Ranker":
        columns = [feature.name for feature in rows.features]
        if system not in ("lambdamart", "linear"):
            return cls(system, columns, untrained(rows))
        linear = fit_linear(rows, recipe.seed)
        if system == "linear":
            return cls("linear", columns, linear)
        return cls(system, columns, linear, boosting_from(linear, rows, recipe).grow(trees))

    def score(self, matrix: Array) -> Array:
        scores = self.linear.score(matrix)
        return scores if self.trees is None else scores + self.trees.score(matrix)

    def contributions(self, matrix: Array) -> Array:
        """Each column's part of each row's score, up to a constant: exact SHAP values for trees."""
        offsets = np.where(np.isfinite(matrix), matrix - self.linear.centres, 0)
        parts: Array = offsets * self.linear.weights
        if self.trees is not None and len(matrix):
            parts += self._booster.predict(matrix, pred_contrib=True, num_threads=1)[:, :-1]
        return parts

    @cached_property
    def _booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.trees and self.trees.text)


def boosting_from(linear: Linear, rows: Rows, recipe: Recipe) -> Boosting:
    weights = rows.weights
    if recipe.denoise:
        from ltr.studies.hardness import noise_weights

        weights = weights * noise_weights(rows.matrix, rows.gains, rows.query_of_row, recipe.seed)
    return Boosting(rows, linear.score(rows.matrix), weights, recipe.parameters, recipe.seed)
