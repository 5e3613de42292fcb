"""Training on, and ranking, rows whose features are already computed: LETOR files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.formats.letor import is_letor, read_letor
from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled, run_frame
from ltr.features.catalogue import DEFAULT_GROUPS
from ltr.features.group import Feature
from ltr.index.ragged import starts_of
from ltr.learn.dataset import RankingDataset
from ltr.learn.fitting import Training, fit_rankers, record_of
from ltr.learn.models.model import Model
from ltr.learn.models.rankers import LearnedRanker, missing_feature
from ltr.learn.models.store import ModelStore
from ltr.learn.recipe import Recipe
from ltr.learn.splits import FoldsBy
from ltr.progress import log
from ltr.public import public
from ltr.query.query import Query
from ltr.storage import Array

_KEYS = ["query_id", "question_id", "grade"]
# A column that ltr exported keeps its direction and its prior weight.
_OURS = {f.name: replace(f, needs=None) for group in DEFAULT_GROUPS for f in group.features()}


def feature_files_at(path: Path, encoding: str | None = None) -> list[Path]:
    """`path` if it is a feature file, or its files if it is a folder of nothing else."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    return files if all(is_letor(file, encoding=encoding) for file in files) else []


@public
def read_feature_files(paths: Sequence[Path | str], encoding: str | None = None) -> pd.DataFrame:
    """The LETOR files at `paths` in `encoding`, as one frame for `Workspace.train(table=...)`."""
    if not len(paths):
        raise InputError("no feature file is given; name one or more")
    frames: list[pd.DataFrame] = []
    for path in paths:
        frame = read_letor(path, encoding=encoding)
        frame.columns = pd.Index([*_KEYS, *frame.attrs.get("feature_names", frame.columns[3:])])
        if frames and frame["query_id"].isin(pd.concat(f["query_id"] for f in frames)).any():
            raise InputError(f"{path}: a qid is in an earlier file too; give each query its own")
        frames.append(frame)
    columns = pd.Index(dict.fromkeys(name for frame in frames for name in frame))
    table = pd.concat([f.reindex(columns=columns, fill_value=0) for f in frames], ignore_index=True)
    table.attrs["files"] = [str(path) for path in paths]
    return table


def _frame(table: pd.DataFrame | Path | str) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else read_feature_files([table])


def dataset_of(table: pd.DataFrame | Path | str) -> RankingDataset:
    """`table` has `query_id, question_id, grade`, and a column for each feature."""
    table = _frame(table)
    if "grade" not in table or table["grade"].hasnans:
        raise InputError("to train on a table, give each of its rows a `grade`")
    batch, table = _grouped(table)
    names = [name for name in table.columns if name not in _KEYS]
    grades = table["grade"].clip(lower=0).to_numpy(np.float64)
    gains = (grades / (grades.max() or 1)).astype(np.float32)
    judged = table[["question_id"]].assign(query=batch.query_of_pair, grade=grades)
    dataset = RankingDataset.of(
        Labelled(batch, gains, np.ones_like(gains), "qrels"), grades, judged
    )
    matrix = _matrix(table, names)
    if "bm25" in names:
        dataset = dataset.with_baselines(bm25=matrix[:, names.index("bm25")])
    columns = [(name, _OURS.get(name) or Feature(name, "from the file")) for name in names]
    return replace(dataset, all_columns=columns, stored=matrix)


def train_on_table(
    table: pd.DataFrame | Path | str,
    recipe: Recipe,
    store: ModelStore,
    name: str,
    folds: int | None = None,
    by: FoldsBy = "query",
) -> Training:
    table = _frame(table)
    dataset, ids = dataset_of(table), _grouped(table[_KEYS[:2]])[1]["question_id"]
    training = fit_rankers(dataset, recipe, folds, by, ids.take)
    record = record_of(training, recipe, "feature file", table.attrs.get("files", []))
    store.save(Model(training.rankers, settings={"columns": dataset.names}, record=record), name)
    return replace(training, record=record)


def rank_table(
    model: Model, table: pd.DataFrame | Path | str, depth: int | None = None
) -> pd.DataFrame:
    batch, table = _grouped(_frame(table))
    ranker = next(iter(model.rankers.values()))
    trained = model.settings.get("columns")
    if trained and (extra := [name for name in table if name not in [*trained, *_KEYS]]):
        log.warning(
            "%d feature(s) are new to the model and ignored, such as %r.", len(extra), extra[0]
        )
    columns = ranker.columns or ["bm25"]
    if absent := [name for name in columns if name not in table]:
        raise InputError(
            f"the model needs {len(absent)} feature(s) that no row of the file has, such as "
            f"{absent[0]!r}; rank a file with the features that it was trained on"
        )
    scores = matrix = _matrix(table, columns)
    if isinstance(ranker, LearnedRanker):
        if gaps := [name for name in ranker.required if table[name].isna().all()]:
            raise InputError(missing_feature(gaps[0]))
        scores = ranker.learner.score(matrix)
    return run_frame(batch, scores.ravel(), table["question_id"].take, depth)


def _matrix(table: pd.DataFrame, names: Sequence[str]) -> Array:
    try:
        return np.ascontiguousarray(table[list(names)].to_numpy(np.float32))
    except ValueError as error:
        raise InputError(
            f"a feature is not a number ({error}); drop or encode that column"
        ) from error


def _grouped(table: pd.DataFrame) -> tuple[Batch, pd.DataFrame]:
    if absent := [name for name in _KEYS[:2] if name not in table]:
        raise InputError(
            f"the table has no column {absent[0]}; give {', '.join(_KEYS)} and features"
        )
    owners, ids = pd.factorize(table["query_id"].astype("str"))
    queries = [Query(query_id, "", (), np.empty(0, np.int32)) for query_id in ids]
    batch = Batch(queries, starts_of(np.bincount(owners)), np.arange(len(table)))
    return batch, table.iloc[np.argsort(owners, kind="stable")].rename(columns=str)
