"""A run for a file of queries: which candidates they get, and what a data folder adds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.formats.queries import conform_queries, read_candidates
from ltr.errors import InputError
from ltr.features.batch import run_frame
from ltr.index.scoring.search import Filter
from ltr.progress import log
from ltr.public import public
from ltr.query.query import Query
from ltr.retrieve.given import (
    choose_lists,
    conform_candidates,
    match_given,
    same_queries,
)
from ltr.search.results import SearchResults
from ltr.search.searcher import DEFAULT_DEPTH, Searcher, check_depth

Table = pd.DataFrame | Path | str
Queries = Table | Sequence[str] | Mapping[Any, str]


@public
def rank_queries(
    searcher: Searcher,
    data: DataFolder | None,
    queries: Queries,
    candidates: Table | None = None,
    *,
    depth: int | None = None,
    only: Filter | None = None,
    use_clicks: bool = False,
    operators: bool = False,
    scores: Mapping[str, Table] | None = None,
    k1: float | None = None,
    b: float | None = None,
) -> pd.DataFrame:
    """A run: `query_id, question_id, rank, score`. `Workspace.rank` explains the options."""
    check_depth(depth)
    if (k1, b) != (None, None) and searcher.model.record:
        raise InputError("a trained model keeps its own k1 and b; give them to `ltr train`")
    if use_clicks and data is None:
        raise InputError("--use-clicks reads the data folder, which is gone; name it with --data")
    if scores or (k1, b) != (None, None):
        searcher = replace(searcher, k1=k1, b=b, scores=scores)
    index, (queries, candidates) = searcher.index, read_lists(queries, candidates)
    lists = choose_lists(index, data, queries, candidates, retrieve=searcher.retriever is not None)
    if seen := searcher.model.trained_on(queries["text"]).sum():
        log.info("The model was trained on %s of these queries; scores on them flatter it.", seen)
    analysed = searcher.analyse_all(queries, operators=operators)
    given = match_given(index, analysed, **lists._asdict(), only=only)
    runs = [run_frame(batch, searcher.score(batch), index.question_ids) for batch in given.batches]
    runs += [_unindexed(given.unindexed)] if len(given.unindexed) else []
    if given.free:
        # Clicks may lift a question from below the depth, so the run is cut only after them.
        count = max(depth or 0, DEFAULT_DEPTH) if use_clicks else depth or DEFAULT_DEPTH
        runs.append(_retrieved(searcher, given.free, count, only))
    run = _in_order(runs, queries["query_id"])
    if use_clicks and data is not None:
        run = _rerank_by_clicks(run, queries, data)
    return (run if depth is None else run[run["rank"] <= depth]).reset_index(drop=True)


def explain_list(
    searcher: Searcher,
    data: DataFolder | None,
    query_id: str,
    text: str = "",
    candidates: pd.DataFrame | None = None,
    *,
    depth: int = 10,
    only: Filter | None = None,
    scores: Mapping[str, Table] | None = None,
) -> SearchResults:
    """The top of the list that `rank_queries` gives this one query, with explanations.

    Without `text`, the query is the data's own query of that id.
    """
    check_depth(depth)
    if not text:
        known = data.queries() if data else None
        if known is None or (texts := known["text"][known["query_id"] == query_id]).empty:
            raise InputError(f"the data has no query {query_id!r}; give the query's text too")
        text = texts.iloc[0]
    index, queries = searcher.index, conform_queries({query_id: text})
    searcher = replace(searcher, scores=scores) if scores else searcher
    if candidates is not None:
        own = candidates[candidates["query_id"] == query_id]
        if own.empty:
            raise InputError(f"the candidates have no list for the query {query_id!r}")
        candidates = conform_candidates(own, queries)
    lists = choose_lists(index, data, queries, candidates, retrieve=searcher.retriever is not None)
    analysed = searcher.analyse_all(queries)
    given = match_given(index, analysed, **lists._asdict(), only=only)
    if given.batches:
        batch, found = given.batches[0], searcher.score(given.batches[0])
    else:
        log.info("The query %s has no list to reorder, so its candidates are retrieved.", query_id)
        batch, found = searcher.retrieve(analysed, max(depth, DEFAULT_DEPTH), only)
    return searcher.best_of(batch, found, depth, explain=True)


def read_lists(
    queries: Queries, candidates: Table | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Queries and their candidates, from files or frames, checked against each other."""
    queries = conform_queries(queries)
    if isinstance(candidates, Path | str):
        candidates = read_candidates(candidates)
    return queries, None if candidates is None else conform_candidates(candidates, queries)


def _retrieved(
    searcher: Searcher, queries: Sequence[Query], depth: int, only: Filter | None
) -> pd.DataFrame:
    batch, scores = searcher.retrieve(queries, depth, only)
    if missed := [query for query, pairs in batch.spans() if pairs.start == pairs.stop]:
        log.warning(
            "Nothing matches %s of the queries (for example %s), so the run lacks them.",
            *(f"{len(missed):,}", missed[0].query_id),
        )
    return run_frame(batch, scores, searcher.index.question_ids, depth)


def _unindexed(candidates: pd.DataFrame) -> pd.DataFrame:
    log.warning(
        "The index lacks %s of the candidates (for example %s), so they are ranked last.",
        *(f"{len(candidates):,}", candidates["question_id"].iloc[0]),
    )
    return candidates[["query_id", "question_id"]].assign(rank=0, score=np.nan)


def _in_order(runs: list[pd.DataFrame], query_ids: pd.Series) -> pd.DataFrame:
    """One run in the queries' order. Candidates without a score get one below the lowest."""
    if not runs:
        return pd.DataFrame(columns=["query_id", "question_id", "rank", "score"])
    run = pd.concat(runs, ignore_index=True)
    if len(runs) > 1 or run["score"].hasnans:
        owners = pd.Index(query_ids).get_indexer(run["query_id"])
        run = run.iloc[np.argsort(owners, kind="stable")]
        lists = run.groupby("query_id", sort=False)["score"]
        lowest = lists.transform("min").fillna(0) - 1
        run = run.assign(rank=lists.cumcount() + 1, score=run["score"].fillna(lowest))
    return run.reset_index(drop=True)


def _rerank_by_clicks(run: pd.DataFrame, queries: pd.DataFrame, data: DataFolder) -> pd.DataFrame:
    """Score each pair by a weighted mean of its position-corrected click rate and a guess.

    The guess for the run's k-th shown pair is the query's k-th highest click rate. The more often
    a pair was examined, the more its own clicks count.
    """
    from ltr.clicks.attraction import estimate_attraction  # A search needs no click models.
    from ltr.learn.labels.sources import read_clicks

    clicks, same = read_clicks(data, None), same_queries(data, queries)
    if clicks is None or not clicks["query_id"].isin(same).any():
        raise InputError(f"{data.path}: there are no clicks for these queries; drop --use-clicks")
    attraction = estimate_attraction(clicks)
    log.info("%s", attraction.summary)
    table = run.merge(
        attraction.pairs[attraction.pairs["query_id"].isin(same)],
        how="left",
        on=["query_id", "question_id"],
    )
    shown = table[table["attraction"].notna()]
    owners = pd.Series(pd.factorize(table["query_id"])[0])
    best_first = shown.assign(owner=owners).sort_values(
        ["owner", "attraction"], ascending=[True, False]
    )
    guess = pd.Series(best_first["attraction"].to_numpy(), shown.index).reindex(table.index)
    guess = guess.groupby(owners).ffill().groupby(owners).bfill()
    trust = table["confidence"].fillna(0)
    score = ((guess + trust * table["attraction"].fillna(0)) / (1 + trust)).fillna(table["score"])
    table = run.assign(score=score, owner=owners).sort_values(
        ["owner", "score", "rank"], ascending=[True, False, True]
    )
    return table.drop(columns="owner").assign(rank=run["rank"].to_numpy()).reset_index(drop=True)
