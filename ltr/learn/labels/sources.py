"""Which labels a training uses: the data folder's, those that the recipe names, or a log."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.formats.clicklogs import read_click_file
from ltr.data.formats.qrels import drop_unknown, read_qrels
from ltr.data.formats.queries import conform_queries
from ltr.data.formats.ubi import is_ubi, read_ubi
from ltr.errors import InputError
from ltr.features.batch import LabelSource
from ltr.features.catalogue import choose_groups
from ltr.learn.recipe import Recipe
from ltr.offline.frames import conform_qrels
from ltr.online.live import read_live_log
from ltr.progress import log
from ltr.retrieve.retrieval import retriever_name

Table = pd.DataFrame | Path | str

_FEWEST_CLICKED_QUERIES = 20


@dataclass(frozen=True)
class Labels:
    """Queries, and the qrels or the clicks for them, as they were read."""

    source: LabelSource
    queries: pd.DataFrame
    table: pd.DataFrame
    name: str  # For messages.
    from_log: bool = False


def read_labels(
    data: DataFolder,
    recipe: Recipe,
    log_path: Path | None = None,
    *,
    exported: pd.DataFrame | None = None,
) -> Labels | None:
    """The labels to train on, or None if there are none.

    The server's log at `log_path` is used only if there is nothing else. `exported` holds the
    queries whose features are being exported. The recipe's qrels then give their grades, and are
    used for learning only if they also judge other training queries.
    """
    choose_groups(recipe.features, recipe.without)  # A misspelt name fails before any indexing.
    retriever_name(recipe.retriever)
    if exported is not None and recipe.qrels is not None:
        judged = given_qrels(data, recipe.qrels)["query_id"]
        known = (
            data.training_queries() if recipe.queries is None else conform_queries(recipe.queries)
        )
        others = judged[~judged.isin(exported["query_id"])]
        if known is None or not others.isin(known["query_id"]).any():
            recipe = replace(recipe, qrels=None, labels=None)
    source = recipe.source
    if source in ("qrels", None):
        qrels = data.qrels() if recipe.qrels is None else given_qrels(data, recipe.qrels)
        if qrels is not None:
            return _with_queries(data, recipe, qrels, "qrels")
    if source in ("clicks", None) and (clicks := _clicks(data, recipe, log_path)):
        return clicks
    if exported is None and (recipe.first_stage is not None or recipe.scores):
        raise InputError(f"{data.path}: learning from a run needs labels; add --qrels or --clicks")
    if source in ("qrels", "clicks"):
        raise InputError(f"{data.path}: there are no {source} here; name a file with --{source}")
    return None


def given_qrels(data: DataFolder, given: Table) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return conform_qrels(given).drop_duplicates(["query_id", "question_id"])
    return read_qrels(given, encoding=data.encoding)


def read_clicks(data: DataFolder, given: Table | None) -> pd.DataFrame | None:
    if given is None:
        return data.clickthrough() if (clicks := data.clicks()) is None else clicks
    if isinstance(given, Path | str):
        return read_click_file(given, encoding=data.encoding)
    if not {"query_id", "question_id", "rank"} <= set(given) or not {"clicked", "ctr"} & set(given):
        raise InputError("clicks need the columns query_id, question_id, rank, and clicked or ctr")
    ids = {"query_id": "str", "question_id": "str"}
    return given.drop(columns="grade", errors="ignore").astype(ids)


def _clicks(data: DataFolder, recipe: Recipe, log_path: Path | None) -> Labels | None:
    """A named log takes the place of the data's clicks, and adds to those of a named file."""
    if isinstance(recipe.clicks, Path | str) and is_ubi(recipe.clicks, encoding=data.encoding):
        queries, clicks = read_ubi(recipe.clicks, encoding=data.encoding)
        filed: Labels | None = Labels("clicks", queries, clicks, str(recipe.clicks), from_log=True)
    else:
        table = None if recipe.log and recipe.clicks is None else read_clicks(data, recipe.clicks)
        filed = None if table is None else _with_queries(data, recipe, table, "clicks")
    path = recipe.log or (log_path if not filed and log_path and log_path.exists() else None)
    if path is None:
        return filed
    queries, clicks = read_live_log(path)
    clicked = clicks.loc[clicks["clicked"], "query_id"].nunique()
    if recipe.source is None and clicked < _FEWEST_CLICKED_QUERIES:
        log.info("The server's log has clicks for %d queries, which is too few to use.", clicked)
        return None
    log.info("Reading the clicks in %s.", path)
    if filed and "ctr" in filed.table:
        raise InputError(f"{filed.name}: rates cannot be added to a log; give --clicks or --log")
    if filed:
        queries = pd.concat([filed.queries, queries]).drop_duplicates("query_id")
        clicks = pd.concat([filed.table, clicks], ignore_index=True)
    if clicks.empty:
        raise InputError(f"{path}: no search has been logged yet; serve first, or use other labels")
    return Labels("clicks", queries, clicks, str(path), from_log=True)


def _with_queries(
    data: DataFolder, recipe: Recipe, table: pd.DataFrame, source: LabelSource
) -> Labels:
    given = getattr(recipe, source)
    name = str(given) if isinstance(given, Path | str) else f"the {source}"
    queries = data.queries() if recipe.queries is None else conform_queries(recipe.queries)
    if queries is None:
        raise InputError(f"{data.path}: there are {source} but no queries; add queries.tsv")
    table = drop_unknown(table, "query_id", table["query_id"].isin(queries["query_id"]), name)
    if source == "clicks" and recipe.queries is None:
        # OpenLiveQ has clicks for its test queries too, which must not reach the model.
        training = data.training_queries()
        queries = queries[:0] if training is None else training
        table = table[table["query_id"].isin(queries["query_id"])]
    if table.empty:
        raise InputError(f"{name}: no row is for a training query; add some, or use other labels")
    return Labels(source, queries[queries["query_id"].isin(table["query_id"])], table, name)
