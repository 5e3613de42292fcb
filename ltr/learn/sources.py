"""Which labels a training uses, read from the data folder or from where the recipe says."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ltr.data.clicklogs import read_click_file
from ltr.data.folder import DataFolder
from ltr.data.qrels import read_qrels
from ltr.data.queries import conform_queries
from ltr.data.unknown import drop_unknown
from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.learn.recipe import Recipe
from ltr.offline.frames import conform_qrels


@dataclass(frozen=True)
class Evidence:
    """Queries, and the qrels or the clicks for them."""

    queries: pd.DataFrame
    labels: pd.DataFrame
    name: str  # For messages.

    @property
    def is_judged(self) -> bool:
        return "grade" in self.labels

    def within(self, index: Index) -> "Evidence":
        """Reports the labels of absent questions. Judgments stay, to count in the ideal list."""
        known = index.docs_of(self.labels["question_id"]) >= 0
        present = drop_unknown(self.labels, "question_id", known, self.name)
        return self if self.is_judged else replace(self, labels=present)


def read_evidence(data: DataFolder, recipe: Recipe) -> Evidence | None:
    """None means that the collection itself has to teach."""
    source = recipe.source
    if source in ("qrels", None) and (qrels := _qrels(data, recipe.qrels)) is not None:
        return _with_queries(data, recipe, qrels, "qrels")
    if source in ("clicks", None) and (clicks := read_clicks(data, recipe.clicks)) is not None:
        return _with_queries(data, recipe, clicks, "clicks")
    if source in ("qrels", "clicks"):
        raise InputError(f"{data.path}: there are no {source} here; name a file with --{source}")
    return None


def read_clicks(data: DataFolder, given: pd.DataFrame | Path | str | None) -> pd.DataFrame | None:
    if isinstance(given, Path | str):
        return read_click_file(given, encoding=data.encoding)
    if given is not None:
        if not {"query_id", "question_id", "rank"} <= set(given) or not {"clicked", "ctr"} & set(
            given
        ):
            raise InputError(
                "clicks need the columns query_id, question_id, rank, and clicked or ctr"
            )
        return given.drop(columns="grade", errors="ignore").astype(
            {"query_id": "str", "question_id": "str"}
        )
    clicks = data.clicks()
    return data.clickthrough() if clicks is None else clicks


def _qrels(data: DataFolder, given: pd.DataFrame | Path | str | None) -> pd.DataFrame | None:
    if isinstance(given, Path | str):
        return read_qrels(given, encoding=data.encoding)
    if given is not None:
        return conform_qrels(given).drop_duplicates(["query_id", "question_id"])
    return data.qrels()


def _with_queries(data: DataFolder, recipe: Recipe, labels: pd.DataFrame, kind: str) -> Evidence:
    given = getattr(recipe, kind)
    name = str(given) if isinstance(given, Path | str) else f"the {kind}"
    queries = data.queries() if recipe.queries is None else conform_queries(recipe.queries)
    if queries is None:
        raise InputError(f"{data.path}: there are {kind} but no queries; add queries.tsv")
    labels = drop_unknown(labels, "query_id", labels["query_id"].isin(queries["query_id"]), name)
    if kind == "clicks" and recipe.queries is None:
        # OpenLiveQ has clicks for its test queries too, which must not reach the model.
        training = data.training_queries()
        queries = queries[:0] if training is None else training
        labels = labels[labels["query_id"].isin(queries["query_id"])]
    if labels.empty:
        raise InputError(f"{name}: no row is for a training query; add some, or use other labels")
    return Evidence(queries[queries["query_id"].isin(labels["query_id"])], labels, name)
