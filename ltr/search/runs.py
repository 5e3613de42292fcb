"""A run for a file of queries: which candidates they get, and what a data folder adds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.formats.queries import conform_queries, read_candidates, read_queries
from ltr.errors import InputError
from ltr.index.scoring.search import Filter
from ltr.learn.models.model import BM25_MODEL
from ltr.progress import log
from ltr.retrieve.given import choose_lists, conform_candidates, in_rank_order, match_given
from ltr.search.results import SearchResults
from ltr.search.searcher import DEFAULT_DEPTH, Searcher, check_depth

Table = pd.DataFrame | Path | str


def rank_queries(
    searcher: Searcher,
    data: DataFolder | None,
    queries: Table | Sequence[str],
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
    """A run: `query_id, question_id, rank, score`.

    A query's candidates are those given; else the data's own for a query of the same id and text,
    unless the searcher was given a retriever; else those that the retriever finds.
    """
    check_depth(depth)
    if k1 is not None or b is not None:
        if searcher.model is not BM25_MODEL:
            raise InputError("a trained model keeps its own k1 and b; give them to `ltr train`")
        searcher = replace(searcher, k1=k1, b=b)
    queries, candidates = read_lists(queries, candidates)
    retrieve = searcher.retriever is not None
    lists = choose_lists(searcher.index, data, queries, candidates, retrieve=retrieve)
    if seen := searcher.model.trained_on(queries["text"]).sum():
        log.info("The model was trained on %s of these queries; scores on them flatter it.", seen)
    rank = partial(
        searcher.rank, queries, **lists._asdict(), only=only, operators=operators, scores=scores
    )
    if not use_clicks:
        return rank(depth=depth)
    from ltr.search.own_clicks import rerank_by_clicks  # A search has no need of click models.

    if data is None:
        raise InputError("--use-clicks reads the data folder, which is gone; name it with --data")
    # Clicks may lift a question from below the depth, so the run is cut only after them.
    run = rerank_by_clicks(rank(retrieved=max(depth or 0, DEFAULT_DEPTH)), queries, data)
    return run if depth is None else run[run["rank"] <= depth].reset_index(drop=True)


def explain_list(
    searcher: Searcher,
    data: DataFolder | None,
    query_id: str,
    text: str = "",
    candidates: Table | None = None,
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
    index, queries = (
        searcher.index,
        conform_queries(pd.DataFrame({"query_id": [query_id], "text": [text]})),
    )
    if candidates is not None:
        table = read_candidates(candidates) if isinstance(candidates, Path | str) else candidates
        table = in_rank_order(table)
        own = table[table["query_id"] == query_id]
        if own.empty:
            raise InputError(
                f"the candidates have no list for the query {query_id!r}; check its id"
            )
        candidates = conform_candidates(own, queries)
    lists = choose_lists(index, data, queries, candidates, retrieve=searcher.retriever is not None)
    analysed = searcher.analyse_all(queries, scores=scores)
    given = match_given(index, analysed, **lists._asdict(), only=only)
    if given.batches:
        return searcher.best_of(
            given.batches[0], searcher.score(given.batches[0]), depth, explain=True
        )
    log.info("The query %s has no list to reorder, so its candidates are retrieved.", query_id)
    return searcher.best_of(
        *searcher.retrieve(analysed, max(depth, DEFAULT_DEPTH), only), depth, explain=True
    )


def read_lists(
    queries: Table | Sequence[str], candidates: Table | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Queries and their candidates, from files or frames, checked against each other."""
    queries = read_queries(queries) if isinstance(queries, Path | str) else conform_queries(queries)
    if isinstance(candidates, Path | str):
        candidates = read_candidates(candidates)
    return queries, None if candidates is None else conform_candidates(candidates, queries)
