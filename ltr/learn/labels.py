"""From labels to a dataset: the candidates of each training query, and their gains."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from ltr.clicks.attraction import estimate_attraction
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.data.unknown import drop_unknown
from ltr.errors import InputError
from ltr.features.labelled import Labelled
from ltr.index.reader import Index
from ltr.learn.dataset import RankingDataset
from ltr.learn.sources import Labels
from ltr.progress import log
from ltr.query.analysis import analyse
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, offsets_of
from ltr.retrieve.bm25 import Bm25
from ltr.retrieve.given import match_given
from ltr.retrieve.retrieval import Retrieval
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

_MOST_RETRIEVED_PAIRS = 1_500_000


def label_candidates(
    labels: Labels,
    retrieval: Retrieval,
    depth: int,
    candidates: pd.DataFrame | None = None,
    synonyms: Synonyms | None = None,
) -> RankingDataset:
    """A dataset without features yet. Its candidates are found as ranking will find them."""
    index, table = retrieval.index, labels.table
    is_indexed = index.docs_of(table["question_id"]) >= 0
    indexed = drop_unknown(table, "question_id", is_indexed, labels.name)
    queries = analyse(index, labels.queries, synonyms)
    if labels.source == "qrels":  # A judged question that is absent still counts in the ideal.
        batch = _candidates(queries, np.arange(len(queries)), retrieval, depth, candidates)
        return _from_qrels(index, batch, table, depth)
    totals = indexed.groupby("query_id")["ctr" if "ctr" in table else "clicked"].sum()
    counts = totals.reindex([query.query_id for query in queries], fill_value=0).to_numpy()
    if not counts.any():
        raise InputError("nobody clicked on any training query, so there is nothing to learn")
    queries = [queries[position] for position in np.flatnonzero(counts).tolist()]
    batch = _candidates(queries, counts[counts > 0], retrieval, depth, candidates)
    return _from_clicks(index, batch, indexed)


def _candidates(
    queries: Sequence[Query],
    priorities: Array,
    retrieval: Retrieval,
    depth: int,
    given: pd.DataFrame | None,
) -> Batch:
    listed = {query.query_id for query in queries}
    batches = match_given(retrieval.index, queries, given, listed).batches
    batch = max(batches, key=lambda batch: len(batch.queries), default=None)
    if batch and 2 * len(batch.queries) >= len(queries):
        if left_out := listed - {query.query_id for query in batch.queries}:
            log.warning(
                "%s labelled queries lack the candidates that the others have, and are "
                "left out (for example %s)",
                *(f"{len(left_out):,}", min(left_out)),
            )
        return batch
    if len(queries) > (most := max(_MOST_RETRIEVED_PAIRS // depth, 1)):
        log.warning("Training on %d of the %d queries, to bound memory.", most, len(queries))
        kept = np.sort(np.argsort(priorities, kind="stable")[-most:])
        queries = [queries[position] for position in kept.tolist()]
    return retrieval.find(queries, depth)[0]


def _from_qrels(index: Index, batch: Batch, qrels: pd.DataFrame, depth: int) -> RankingDataset:
    """An unjudged candidate counts as irrelevant, as it does in evaluation."""
    qrels = qrels.assign(grade=qrels["grade"].clip(lower=0))
    judged = _Pairs(index, batch.queries, qrels)

    def dataset_of(batch: Batch) -> RankingDataset:
        grades = judged.values("grade", batch, 0.0)
        gains = (grades / (qrels["grade"].max() or 1)).astype(np.float32)
        labelled = Labelled(batch, gains, np.ones_like(gains), "qrels")
        return RankingDataset.of(labelled, grades, judged.table)

    dataset = dataset_of(batch)
    if batch.ranks is not None:
        return dataset.with_baselines(bm25=Bm25().score(index, batch), given=-batch.ranks)
    found, scores = Retrieval(index, Bm25()).find(batch.queries, depth)
    return replace(dataset, baselines={"bm25": dataset_of(found).quality(scores)})


def _from_clicks(index: Index, batch: Batch, clicks: pd.DataFrame) -> RankingDataset:
    """A candidate that was never shown gets no weight, because nobody turned it down."""
    attraction = estimate_attraction(clicks)
    log.info("%s", attraction.summary)
    table = attraction.pairs
    if "ctr" in clicks:
        shares = clicks.loc[clicks["ctr"] > 0, PAIR + DEMOGRAPHICS].drop_duplicates(PAIR)
        table = table.merge(shares, how="left")
    shown = _Pairs(index, batch.queries, table)
    if batch.ranks is None:
        batch = shown.added_to(batch)
    confidence = shown.values("confidence", batch, 0.0)
    gains = _click_gains(shown.values("attraction", batch, np.nan), confidence, batch)
    demographics = shown.values(DEMOGRAPHICS, batch, np.nan) if "ctr" in clicks else None
    labelled = Labelled(batch, gains, np.sqrt(confidence, dtype=np.float32), "clicks", demographics)
    judged = pd.DataFrame({"query": batch.query_of_pair, "question_id": batch.docs, "grade": gains})
    baselines = {"bm25": Bm25().score(index, batch)}
    # Without measured bias, clicks favour whatever was shown first, so the given order would
    # always seem to win.
    if batch.ranks is not None and attraction.identified:
        baselines["given"] = -batch.ranks
    return RankingDataset.of(labelled, gains, judged[confidence > 0]).with_baselines(**baselines)


def _click_gains(attraction: Array, confidence: Array, batch: Batch) -> Array:
    """How far each pair's attraction surely exceeds that of its query's ordinary pairs.

    Each stray click adds little, but there are so many that a model would learn mostly from them.
    """

    def by_query(values: Array, statistic: Literal["median", "min", "max"]) -> Array:
        return pd.Series(values).groupby(batch.query_of_pair).transform(statistic).to_numpy()

    shown = confidence > 0
    ordinary = by_query(attraction, "median")
    ordinary = np.where(
        ordinary < by_query(attraction, "max"), ordinary, by_query(attraction, "min")
    )
    excess = np.where(shown, attraction - ordinary, 0).clip(0)
    if not excess.any():
        return excess.astype(np.float32)
    # The noise is measured without the top tenth. Its lower half was clipped to 0, hence the 2.
    noise = np.sqrt(2 * np.mean(np.minimum(excess[shown], np.quantile(excess[shown], 0.9)) ** 2))
    best = by_query(excess, "max")
    margin = np.minimum(2 * noise, np.median(best[best > 0]) / 2) / np.sqrt(confidence.clip(0.05))
    gains = (excess - margin).clip(0)
    best = by_query(gains, "max")
    top = np.quantile(best[best > 0], 0.9) if best.any() else 1
    return np.minimum(gains / top, 1).astype(np.float32)  # type: ignore[no-any-return]


class _Pairs:
    """A table with a row for each (query, question), looked up by the pairs of a batch."""

    def __init__(self, index: Index, queries: Sequence[Query], table: pd.DataFrame) -> None:
        ids = pd.Index([query.query_id for query in queries])
        table = table.assign(query=ids.get_indexer(pd.Index(table["query_id"])))
        self.table = table[table["query"] >= 0]
        self._size = index.size
        docs = index.docs_of(self.table["question_id"])
        self._indexed = self.table[docs >= 0]
        self._keys = pd.Index(self._indexed["query"] * index.size + docs[docs >= 0])

    def values(self, columns: str | list[str], batch: Batch, absent: float) -> Array:
        rows = self._keys.get_indexer(pd.Index(batch.query_of_pair * self._size + batch.docs))
        known = self._indexed[columns].to_numpy(np.float64)
        values: Array = np.concatenate([known, np.full((1, *known.shape[1:]), absent)])[rows]
        return values

    def added_to(self, batch: Batch) -> Batch:
        keys = np.append(batch.query_of_pair * self._size + batch.docs, self._keys.to_numpy())
        keys = pd.unique(keys)
        queries, docs = np.divmod(keys[np.argsort(keys // self._size, kind="stable")], self._size)
        sizes = np.bincount(queries, minlength=len(batch.queries))
        return Batch(batch.queries, offsets_of(sizes), docs.astype(np.int32))
