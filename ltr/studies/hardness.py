"""Instance hardness by IRT (Prudêncio and others): instances are test items, taken by models.

If an instance has a negative slope, better models get it wrong more often, so its label is suspect.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ltr.data.formats.letor import read_letor
from ltr.data.tables.reader import read_table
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
from ltr.offline.pooling import Texts
from ltr.progress import log
from ltr.public import as_frame, notebook_html, public
from ltr.ratings.irt import IrtFit, IrtSettings, fit_responses
from ltr.ratings.items import IrtModel, Responses
from ltr.storage import Array

_MOST_LEVELS = 50
_LONGEST_TEXT = 80
_OWN = {"row", "label", "difficulty", "discrimination", "noise"}  # Columns of our results.
_KEYS = ["query_id", "question_id", "grade"]


@public
@dataclass(frozen=True)
class HardnessSettings:
    """The models that take the test, and how their responses are fitted.

    pool: `forests` is the published pool of random forests. `mixed` adds other families of model,
        and random guesses.
    model: `1pl`, `2pl` or `3pl`. The 1PL has one slope for all, so it finds no suspect labels.
    runs: forests of each size, which is 1 + 2^m trees for m from 1 to 10.
    trees: the trees grown in each fold, from which the forests are drawn.
    folds: each model responds only to the fold that it was not trained on.
    most_instances: more are sampled, rare classes first.
    seed: the same seed gives the same result.
    """

    pool: Literal["mixed", "forests"] = "mixed"
    model: IrtModel = "2pl"
    runs: int = 10
    trees: int = 300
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
        table = self.instances.groupby("label", as_index=False).agg(
            instances=("noise", "size"),
            average_error=("average_error", "mean"),
            negative_slopes=("noise", "sum"),
        )
        return table if self.finds_noise else table.drop(columns="negative_slopes")

    @property
    def finds_noise(self) -> bool:
        return self.fit.settings.model != "1pl"

    @property
    def verdict(self) -> str:
        if not self.finds_noise:
            return (
                "The 1PL gives every instance the same slope, so this model cannot tell which "
                "labels may be wrong; use the 2PL for that."
            )
        return (
            f"{self.instances['noise'].sum():,} of the {len(self.instances):,} instances studied "
            "may have a wrong label: better models get them wrong more often than worse models do."
        )

    def _repr_html_(self) -> str:
        suspects = [self.noisiest(10)] if self.finds_noise else []
        return notebook_html(self.verdict, self.summary, *suspects)

    def noisiest(self, count: int) -> pd.DataFrame:
        noise = self.instances[self.instances["discrimination"] < 0].nsmallest(
            count, "discrimination"
        )
        return noise.drop(columns=["noise", "pc1", "pc2", "difficulty_se"])


@public
def table_hardness(
    table: pd.DataFrame | Path | str,
    label: str | None = None,
    settings: HardnessSettings | None = None,
) -> Hardness:
    """Find the hard rows of any labelled `table`, and those whose label may be wrong.

    The class is the column `label`, by default the last. `settings` is a `HardnessSettings`. Rows
    are numbered from 1, and keep the columns that hold ids or free text.
    """
    table = as_frame(table, read_table, "the table").rename(columns=str)
    if table.empty:
        raise InputError("the table is empty; give rows with features and a label")
    label = table.columns[-1] if label is None else label
    if label not in table:
        raise InputError(f"no column {label!r} among {', '.join(map(str, table))[:200]!r}")
    labels = table[label].astype(str).fillna("")
    if (labels == "").any():
        raise InputError(f"row {(labels == '').argmax() + 1} has no {label}; label it or remove it")
    matrix, unused = _numbers(table.drop(columns=label))
    ids = (
        table[unused]
        .reset_index(drop=True)
        .rename(columns=lambda n: f"{n} (given)" if n in _OWN else n)
    )
    ids = ids.assign(label=labels.array)
    ids.insert(0, "row", np.arange(1, len(table) + 1))
    return _hardness(ids, matrix, np.arange(len(table)), settings or HardnessSettings())


@public
def pair_hardness(
    pairs: pd.DataFrame | Path | str,
    settings: HardnessSettings | None = None,
    *,
    texts: Texts | None = None,
) -> Hardness:
    """Find the hard training pairs, and those whose grade may be wrong.

    pairs: `query_id, question_id, grade` and then the features, as `Workspace.features` gives
        them, or a LETOR file. All the pairs of a query go into the same fold.
    settings: a `HardnessSettings`.
    texts: `Texts(queries_by_id, workspace.current_index())` adds each pair's query and title.
    """
    pairs = as_frame(pairs, read_letor, "the pairs", _KEYS)
    if pairs.empty or any(kind.kind not in "biuf" for kind in pairs.dtypes.drop(_KEYS[:2])):
        raise InputError("hardness needs pairs whose grades and features are numbers")
    ids = pairs[_KEYS].reset_index(drop=True)
    queries = pd.factorize(ids["query_id"])[0]
    relevant = is_relevant(ids["grade"].to_numpy(), queries)
    ids["label"] = np.where(relevant, "relevant", "irrelevant")
    matrix = pairs.drop(columns=_KEYS).to_numpy(np.float32)
    # The classes are sampled equally. Otherwise the best model would call every pair irrelevant.
    settings = settings or HardnessSettings()
    most = min(settings.most_instances, max(2 * int(relevant.sum()), 10))
    found = _hardness(ids, matrix, queries, replace(settings, most_instances=most))
    if texts:
        query_ids, question_ids = (found.instances[key] for key in _KEYS[:2])
        found.instances.insert(2, "query", query_ids.map(dict(texts.queries)))
        found.instances.insert(
            3, "title", question_ids.map(texts.titles(question_ids, _LONGEST_TEXT))
        )
    return found


def _numbers(table: pd.DataFrame) -> tuple[Array, list[str]]:
    """The features, with categories one-hot encoded, and the names of the columns left out."""
    columns, unused = [], []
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
            log.warning("The column %r holds ids or free text, so it is no feature.", name)
            unused.append(str(name))
    return np.hstack([np.empty((len(table), 0)), *columns]), unused


def _hardness(
    ids: pd.DataFrame, matrix: Array, groups: Array, settings: HardnessSettings
) -> Hardness:
    random = np.random.default_rng(settings.seed)
    labels, classes = pd.factorize(ids["label"], sort=True)
    if not 2 <= len(classes) <= min(_MOST_LEVELS, len(labels) / 2):
        raise InputError(
            f"the label has {len(classes):,} value(s) in {len(labels):,} rows; hardness needs 2 to "
            f"{_MOST_LEVELS} classes that recur: name their column as `label`"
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
    if settings.model == "1pl":
        instances["noise"] = pd.Series(pd.NA, instances.index, "boolean")
    instances[["pc1", "pc2"]] = _principal_components(task.matrix)
    models = fit.respondents[["ability", "ability_se"]].assign(accuracy=correct.mean(axis=1))
    models.insert(0, "model", predictions.index)
    return Hardness(instances, models, correct, fit, len(labels))


def _principal_components(matrix: Array) -> Array:
    padded = np.pad(matrix, ((0, 0), (0, 1)))  # A second column, where there is one feature.
    return np.asarray(padded @ np.linalg.eigh(padded.T @ padded)[1][:, :-3:-1], float)
