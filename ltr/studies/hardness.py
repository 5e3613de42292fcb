"""Instance hardness by IRT (Prudêncio and others): instances are test items, taken by models.

If an instance has a negative slope, better models get it wrong more often, so its label is suspect.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.labels.noise import (
    Task,
    balanced_sample,
    forests,
    guessers,
    is_relevant,
    other_families,
    tree_votes,
)
from ltr.progress import log
from ltr.ratings.irt import IrtFit, IrtSettings, fit_responses
from ltr.ratings.items import Model, Responses
from ltr.storage import Array

_MOST_LEVELS = 50


@dataclass(frozen=True)
class HardnessSettings:
    # `forests` is the published pool alone; `mixed` adds other families and random guesses.
    pool: Literal["mixed", "forests"] = "mixed"
    model: Model = "2pl"
    runs: int = 10  # Forests of each size, 1 + 2^m trees for m from 1 to 10.
    trees: int = 300  # Grown in each fold, for the forests to be drawn from.
    folds: int = 5
    most_instances: int = 3_000
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.runs, self.trees) < 1 or self.folds < 2 or self.most_instances < 10:
            raise InputError("hardness needs at least 1 run, 1 tree, 2 folds and 10 instances")


@dataclass(frozen=True)
class Hardness:
    # The ids, label, average_error, difficulty, discrimination, their errors, noise, pc1, pc2.
    instances: pd.DataFrame
    models: pd.DataFrame  # model, ability, ability_se, accuracy
    correct: Array  # (models, instances)
    fit: IrtFit
    total: int  # How many instances there were before sampling.

    @property
    def summary(self) -> pd.DataFrame:
        """One row for each class."""
        classes = self.instances.groupby("label", as_index=False)
        return classes.agg(
            instances=("noise", "size"),
            average_error=("average_error", "mean"),
            negative_slopes=("noise", "sum"),
        )

    def noisiest(self, count: int) -> pd.DataFrame:
        noise = self.instances[self.instances["noise"]].nsmallest(count, "discrimination")
        return noise.drop(columns=["noise", "pc1", "pc2", "difficulty_se"])


def table_hardness(
    table: pd.DataFrame, label: str | None = None, settings: HardnessSettings | None = None
) -> Hardness:
    """The class is the column `label`, by default the last. Rows are numbered from 1."""
    label = table.columns[-1] if label is None else label
    if label not in table:
        raise InputError(f"no column {label!r} among {', '.join(map(str, table))[:200]!r}")
    labels = table[label].astype(str).fillna("")
    if (labels == "").any():
        raise InputError(f"row {(labels == '').argmax() + 1} has no {label}; label it or remove it")
    ids = pd.DataFrame({"row": np.arange(1, len(table) + 1), "label": labels.array})
    matrix = _numbers(table.drop(columns=label))
    return _hardness(ids, matrix, np.arange(len(table)), settings or HardnessSettings())


def pair_hardness(pairs: pd.DataFrame, settings: HardnessSettings | None = None) -> Hardness:
    """The hardness of training pairs. All the pairs of a query go into the same fold.

    `pairs` has the columns `query_id`, `question_id` and `grade`, and then the features.
    """
    ids = pairs[["query_id", "question_id", "grade"]].reset_index(drop=True)
    queries = pd.factorize(ids["query_id"])[0]
    relevant = is_relevant(ids["grade"].to_numpy(), queries)
    ids["label"] = np.where(relevant, "relevant", "irrelevant")
    matrix = pairs.drop(columns=["query_id", "question_id", "grade"]).to_numpy(np.float32)
    # The classes are sampled equally. Otherwise the best model would call every pair irrelevant.
    settings = settings or HardnessSettings()
    most = min(settings.most_instances, max(2 * int(relevant.sum()), 10))
    return _hardness(ids, matrix, queries, replace(settings, most_instances=most))


def _numbers(table: pd.DataFrame) -> Array:
    """The feature matrix: numeric columns as they are, and the others one-hot encoded."""
    columns = []
    for name, cells in table.items():
        cells = cells.mask(cells.isin(["", "?", "NA", "NaN", "nan"]))
        try:  # Arrow reads plain numbers twenty times faster than pandas does.
            numbers = cells.astype("float64[pyarrow]")
        except (ValueError, TypeError, NotImplementedError):
            numbers = pd.to_numeric(cells, errors="coerce")
        is_id = str(name).lower() == "id" or str(name).lower().endswith("_id")
        if not is_id and numbers.count() == cells.count():
            columns.append(numbers.to_numpy(float, na_value=np.nan)[:, None])
        elif not is_id and cells.nunique() <= _MOST_LEVELS:
            columns.append(pd.get_dummies(cells).to_numpy(float))
        else:
            log.warning("The column %r holds ids or free text, and is left out.", name)
    return np.hstack([np.empty((len(table), 0)), *columns])


def _hardness(
    ids: pd.DataFrame, matrix: Array, groups: Array, settings: HardnessSettings
) -> Hardness:
    random = np.random.default_rng(settings.seed)
    labels, classes = pd.factorize(ids["label"], sort=True)
    if not 2 <= len(classes) <= min(_MOST_LEVELS, len(labels) / 2):
        raise InputError(
            f"the label has {len(classes):,} value(s) in {len(labels):,} rows; hardness needs 2 to "
            f"{_MOST_LEVELS} classes that recur: name their column with --label"
        )
    rows = balanced_sample(labels, settings.most_instances, random)
    if len(rows) < len(labels):
        log.warning("Studying %d of %d instances, rare classes first.", len(rows), len(labels))
    task = Task.of(matrix[rows], labels[rows], groups[rows], settings.folds, settings.seed)
    if len(task.splits) < 2 or not task.matrix.any():
        raise InputError("hardness needs a feature that varies, and two rows or queries to split")

    sizes = [1 + 2**m for m in range(1, 11)]
    pool = [forests(tree_votes(task, settings.trees, random), sizes, settings.runs, random)]
    if settings.pool == "mixed":
        pool += [other_families(task, settings.seed), guessers(task.labels, random)]
    predictions = pd.concat(pool)
    correct = predictions.to_numpy() == task.labels
    fit = fit_responses(Responses.from_matrix(correct), IrtSettings(settings.model))
    names = {
        "b": "difficulty",
        "b_se": "difficulty_se",
        "a": "discrimination",
        "a_se": "discrimination_se",
    }
    instances = ids.iloc[rows].reset_index(drop=True).assign(average_error=1 - correct.mean(axis=0))
    instances = instances.join(fit.items[list(names)].rename(columns=names))
    instances["noise"] = instances["discrimination"] < 0
    instances[["pc1", "pc2"]] = _principal_components(task.matrix)
    models = fit.respondents[["ability", "ability_se"]].assign(accuracy=correct.mean(axis=1))
    models.insert(0, "model", predictions.index)
    return Hardness(instances, models, correct, fit, len(labels))


def _principal_components(matrix: Array) -> Array:
    padded = np.pad(matrix, ((0, 0), (0, 1)))  # A second column, where there is one feature.
    return np.asarray(padded @ np.linalg.eigh(padded.T @ padded)[1][:, :-3:-1], float)
