"""A run for a file of queries: which candidates they get, and what a data folder adds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.queries import conform_queries, read_candidates, read_queries
from ltr.errors import InputError
from ltr.index.search import Filter
from ltr.progress import log
from ltr.retrieve.given import choose_lists, conform_candidates
from ltr.search.own_clicks import rerank_by_clicks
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
) -> pd.DataFrame:
    """A run: `query_id, question_id, rank, score`.

    A query's candidates are those given; else the data's own for a query of the same id and text,
    unless the searcher was given a retriever; else those that the retriever finds.
    """
    check_depth(depth)
    queries, candidates = read_lists(queries, candidates)
    retrieve = searcher.retriever is not None
    lists = choose_lists(searcher.index, data, queries, candidates, retrieve=retrieve)
    if seen := searcher.model.trained_on(queries["text"]).sum():
        log.info("The model was trained on %s of these queries; scores on them flatter it.", seen)
    if not use_clicks:
        return searcher.rank(queries, **lists._asdict(), depth=depth, only=only)
    if data is None:
        raise InputError("--use-clicks reads the data folder, which is gone; name it with --data")
    # Clicks may lift a question from below the depth, so the run is cut only after them.
    retrieved = max(depth or 0, DEFAULT_DEPTH)
    run = searcher.rank(queries, **lists._asdict(), retrieved=retrieved, only=only)
    run = rerank_by_clicks(run, queries, data)
    return run if depth is None else run[run["rank"] <= depth].reset_index(drop=True)


def read_lists(
    queries: Table | Sequence[str], candidates: Table | None
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Queries and their candidates, from files or frames, checked against each other."""
    queries = read_queries(queries) if isinstance(queries, Path | str) else conform_queries(queries)
    if isinstance(candidates, Path | str):
        candidates = read_candidates(candidates)
    return queries, None if candidates is None else conform_candidates(candidates, queries)
