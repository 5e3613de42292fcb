"""Candidates that another engine chose, matched with the index."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.formats.qrels import drop_unknown
from ltr.data.tables.source import MAX_CANDIDATES
from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.offline.frames import ranked_run
from ltr.progress import log
from ltr.query.operators import satisfy
from ltr.query.query import Query
from ltr.storage import Array


@dataclass(frozen=True)
class Given:
    """The given lists as up to two batches: those that have snippets, and those that have none.

    They are kept apart because a model has a separate ranker for each kind.
    """

    batches: list[Batch]
    unindexed: pd.DataFrame  # The candidates that the index lacks, in their order.
    free: Sequence[Query]  # The queries without a list, for which a retriever must search.


def match_given(
    index: Index,
    queries: Sequence[Query],
    candidates: pd.DataFrame | None,
    listed: Collection[str],
    only: Filter | None = None,
    *,
    listed_ranks: bool = True,
) -> Given:
    """The candidates of those `queries` that have any.

    `listed` names the queries that are the data's own, whose snippets and ranks the index keeps.
    Without `listed_ranks`, a candidate's present rank is its place in `candidates` instead.
    """
    if candidates is None:
        return Given([], pd.DataFrame(), queries)
    owners = pd.Index([query.query_id for query in queries]).get_indexer(
        pd.Index(candidates["query_id"])
    )
    rows = np.flatnonzero(owners >= 0)
    rows = rows[np.argsort(owners[rows], kind="stable")]
    docs = index.docs_of(candidates["question_id"].iloc[rows])
    unindexed = candidates.iloc[rows[docs < 0]]
    starts = starts_of(np.bincount(owners[rows], minlength=len(queries)))
    free = np.flatnonzero(np.diff(starts) == 0).tolist()
    own_docs = np.array([query.own_doc for query in queries], np.int32)
    kept = (docs >= 0) & (docs != own_docs[owners[rows]]) & allowed(index, only, docs)
    for owner, query in enumerate(queries):
        if query.phrases or query.excluded:
            own = starts[owner] + np.flatnonzero(kept[starts[owner] : starts[owner + 1]])
            kept[own] = satisfy(index, query, docs[own])
    sizes = np.bincount(owners[rows[kept]], minlength=len(queries))
    whole = Batch(queries, starts_of(sizes), docs[kept])

    listings = np.full(len(whole.docs), -1)
    if index.listing_count:
        for query, pairs in whole.spans():
            if query.query_id in listed:
                listings[pairs] = index.listings_of(query.query_id, whole.docs[pairs])
    lacking = np.bincount(whole.query_of_pair[listings < 0], minlength=len(queries)) > 0

    def part(chosen: Array, with_snippets: bool) -> Batch:
        pairs = whole.pairs_of(chosen)
        own = listings[pairs] if with_snippets else None
        ranks = whole.places[pairs] + 1
        if own is not None and listed_ranks:
            ranks = index.listing_ranks[own]
        return replace(whole.take(chosen), ranks=ranks, listings=own)

    parts = [part(np.flatnonzero((sizes > 0) & (lacking != kind)), kind) for kind in (True, False)]
    return Given([one for one in parts if one.queries], unindexed, [queries[at] for at in free])


class CandidateLists(NamedTuple):
    """The arguments of `match_given` that have the same names."""

    candidates: pd.DataFrame | None
    listed: set[str]
    listed_ranks: bool


def choose_lists(
    index: Index,
    data: DataFolder | None,
    queries: pd.DataFrame,
    candidates: pd.DataFrame | None,
    *,
    retrieve: bool = False,
) -> CandidateLists:
    """The user's `candidates`, or else the data's lists for queries of the same id and text.

    With `retrieve`, the data's lists are not used.
    """
    # Beside the user's lists, the data only adds snippets.
    wanted = not retrieve if candidates is None else index.listing_count
    listed = same_queries(data, queries) if data is not None and wanted else set()
    # The data's lists may have millions of lines, so they are read only if a query has one.
    if data is None or not listed or (own := data.candidates()) is None:
        return CandidateLists(candidates, set(), False)
    own = own[own["query_id"].isin(listed)]
    if candidates is None:
        return CandidateLists(own, listed, True)
    # The organisers' file of candidates need not be in rank order, so it keeps the data's ranks.
    mine, theirs = (
        lists.sort_values("query_id", kind="stable")["question_id"].array
        for lists in (candidates, own)
    )
    return CandidateLists(candidates, listed, mine.equals(theirs))


def same_queries(data: DataFolder, queries: pd.DataFrame) -> set[str]:
    known = data.queries()
    return (
        set() if known is None else set(queries.merge(known, on=["query_id", "text"])["query_id"])
    )


def conform_candidates(candidates: pd.DataFrame, queries: pd.DataFrame) -> pd.DataFrame:
    """The lists of these queries, by `rank`, `score` or row. A mismatch gets a warning."""
    run, _, _, order = ranked_run(candidates)
    candidates = run.take(order)[["query_id", "question_id"]].drop_duplicates()
    asked = candidates["query_id"].isin(queries["query_id"])
    candidates = drop_unknown(candidates, "query_id", asked, "the candidates")
    sizes = candidates["query_id"].value_counts()
    if sizes.max() > MAX_CANDIDATES:
        raise InputError(
            f"query {sizes.idxmax()!r} has over {MAX_CANDIDATES:,} candidates; keep the best"
        )
    if len(free := queries["query_id"][~queries["query_id"].isin(sizes.index)]):
        log.warning(
            "The index finds candidates for %s of the queries, which have none (for example %s).",
            *(f"{len(free):,}", free.iloc[0]),
        )
    return candidates
