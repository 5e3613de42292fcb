"""LambdaMART by LightGBM, boosting from the linear ranker's score."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from ltr.errors import InputError
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners.learner import Learner
from ltr.learn.learners.linear import Linear
from ltr.learn.learners.trees import MOST_LEAVES, Trees
from ltr.parallel import cores
from ltr.storage import Array

Parameters = Mapping[str, float | int | bool]

_LEVELS = 30  # LightGBM takes whole grades up to this; any gains are scaled onto them.
_MOST_ROWS_A_QUERY = 10_000  # LightGBM's limit.
_DEPTH, _FEW_ROWS = 100, 30_000
_ROWS_WORTH_THREADS = 100_000  # On fewer rows, threads mostly wait for each other.


@dataclass(eq=False)
class LambdaMart(Learner):
    """The score is the linear ranker's plus that of the trees which correct it."""

    parameters: Parameters = field(default_factory=dict)
    trees: int = 30
    seed: int = 0
    denoise: bool = False
    linear: Linear = field(init=False, repr=False)
    forest: Trees = field(init=False, repr=False)

    def fit(self, dataset: RankingDataset) -> Self:
        self.linear = Linear(seed=self.seed).fit(dataset)
        rows = self.rows_to_correct(self.linear, dataset)
        self.forest = Boosting(rows, self.parameters).grow(self.trees)
        return self

    def rows_to_correct(self, linear: Linear, dataset: RankingDataset) -> "BinnedRows":
        """The rows on which to grow trees that correct a fitted linear ranker."""
        weights = dataset.weights
        if self.denoise:
            from ltr.learn.labels.noise import noise_weights

            noisy = noise_weights(dataset.matrix, dataset.gains, dataset.query_of_row, self.seed)
            weights = weights * noisy
        start = dataset.scored_by(linear.score)
        return BinnedRows(dataset, start, weights, self.seed)

    def plus(self, weights: Array) -> Self:
        """A copy whose linear ranker has these weights added to its own."""
        return self.of(self.linear.plus(weights), self.forest.text)

    def score(self, matrix: Array) -> Array:
        return np.asarray(self.linear.score(matrix) + self.forest.score(matrix))

    def contributions(self, matrix: Array) -> Array:
        shap_values = self._booster.predict(matrix, pred_contrib=True, num_threads=1)[:, :-1]
        return np.asarray(self.linear.contributions(matrix) + shap_values)

    @cached_property
    def _booster(self) -> Any:
        return import_lightgbm().Booster(model_str=self.forest.text)

    def save(self, folder: Path) -> None:
        self.linear.save(folder)
        (folder / "trees.txt").write_bytes(self.forest.text.encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.of(Linear.load(folder), (folder / "trees.txt").read_bytes().decode())

    @classmethod
    def of(cls, linear: Linear, lightgbm_text: str) -> Self:
        learner = cls()
        learner.linear, learner.forest = linear, Trees.parse(lightgbm_text)
        learner.trees = len(learner.forest)
        return learner


def default_parameters(queries: int) -> dict[str, float | int | bool]:
    """Fewer queries get smaller trees."""
    return {
        "num_leaves": int(min(max(math.sqrt(queries) / 2, 4), MOST_LEAVES - 1)),
        "learning_rate": 0.05,
        "min_data_in_leaf": 30,
        "lambda_l2": 5.0,
        "feature_fraction": 0.25,
        "extra_trees": True,
        "lambdarank_truncation_level": 20,
    }


def check_parameters(parameters: Parameters) -> None:
    defaults = default_parameters(0)
    for name, value in parameters.items():
        if name not in defaults:
            raise InputError(f"{name!r} is not a parameter; use {', '.join(defaults)}")
        if not isinstance(value, type(defaults[name]) | int) or not value >= 0:
            raise InputError(f"{name} cannot be {value!r}; its default is {defaults[name]}")
    if not 2 <= parameters.get("num_leaves", 2) <= MOST_LEAVES:
        raise InputError(f"num_leaves must be from 2 to {MOST_LEAVES}")


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise InputError(
            "LightGBM cannot load OpenMP; run `brew install libomp` on macOS, "
            f"or install libgomp on Linux ({error})"
        ) from error
    return lightgbm


class BinnedRows:
    """LightGBM's form of the rows and of their scores at the `start`. It suits any parameters."""

    def __init__(self, rows: RankingDataset, start: Array, weights: Array, seed: int) -> None:
        # Only the top of a list decides its quality, and trees grow much faster without the rest.
        depth = _DEPTH if len(start) > _FEW_ROWS else _MOST_ROWS_A_QUERY
        places = np.empty(len(start), int)
        places[np.lexsort((-start, rows.query_of_row))] = np.arange(len(start))
        kept = np.flatnonzero(places - rows.offsets[rows.query_of_row] < depth)
        rows, start, weights = rows.keep(kept), start[kept], weights[kept]
        best = np.maximum.reduceat(rows.gains, rows.offsets[:-1])[rows.query_of_row]
        self.trust = rows.trust
        self.settings: dict[str, Any] = {
            "objective": "lambdarank",
            "label_gain": list(range(_LEVELS + 1)),
            "metric": "none",
            "monotone_constraints": [feature.direction for feature in rows.features],
            "max_bin": 63,
            "bin_construct_sample_cnt": 30_000,
            "feature_pre_filter": False,
            "deterministic": True,
            "force_col_wise": True,
            "seed": seed,
            "num_threads": cores() if len(start) > _ROWS_WORTH_THREADS else 1,
            "verbosity": -1,
            **default_parameters(len(rows.sizes)),
        }
        self.data = (
            import_lightgbm()
            .Dataset(
                rows.matrix,
                np.round(rows.gains / np.maximum(best, 1e-12) * _LEVELS),
                group=rows.sizes,
                weight=weights,
                init_score=start,
                params=self.settings,
            )
            .construct()
        )


class Boosting:
    """Grows a few trees at a time, so that held-out quality can be measured as it goes."""

    def __init__(self, rows: BinnedRows, parameters: Parameters) -> None:
        lightgbm, settings = import_lightgbm(), {**rows.settings, **parameters}
        settings["learning_rate"] *= max(rows.trust, 1e-3) ** 2
        try:
            self._booster = lightgbm.Booster(settings, rows.data)
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"LightGBM refuses these parameters: {error}") from error

    def grow(self, count: int) -> Trees:
        """Add this many trees, and return the new ones."""
        # LightGBM's verbosity belongs to a thread, and only a constructor sets it.
        import_lightgbm().Dataset(np.eye(2), params={"verbosity": -1, "num_threads": 1}).construct()
        first = self._booster.current_iteration()
        for _ in range(count):
            self._booster.update()
        return Trees.parse(self._booster.model_to_string(start_iteration=first))

    def first(self, count: int) -> str:
        """The first `count` trees, as LightGBM's text."""
        return str(self._booster.model_to_string(num_iteration=count))
