"""Labels for candidates: from judgments, from clicks, or from the collection itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ltr.clicks.attraction import estimate_attraction
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.errors import InputError
from ltr.features.bags import sample_docs
from ltr.features.bm25 import retrieval_scores
from ltr.features.labelled import Labelled
from ltr.index.reader import Index
from ltr.index.segment import FIELDS
from ltr.learn.examples import Judging
from ltr.offline.metrics import Ideal
from ltr.progress import log
from ltr.query.analysis import analyse_one
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, offsets_of
from ltr.retrieve.given import match_given
from ltr.retrieve.retrieval import Retrieval
from ltr.storage import Array

_MOST_RETRIEVED_PAIRS = 1_500_000
_PSEUDO_QUERIES = 1_000
_PSEUDO_QUERY_CHARACTERS = 120


@dataclass(frozen=True)
class Labeller:
    """Finds the candidates of training queries as ranking will, and labels them."""

    retrieval: Retrieval
    depth: int
    candidates: pd.DataFrame | None

    @property
    def index(self) -> Index:
        return self.retrieval.index

    def from_qrels(self, queries: Sequence[Query], qrels: pd.DataFrame) -> tuple[Labelled, Judging]:
        """An unjudged candidate counts as irrelevant, as it does in evaluation."""
        qrels = qrels.assign(grade=qrels["grade"].clip(lower=0))
        batch = self._candidates(queries, np.arange(len(queries)))
        judged = _Pairs(self.index, batch.queries, qrels)
        grades = judged.values("grade", batch, 0.0)
        gains = (grades / (qrels["grade"].max() or 1)).astype(np.float32)
        labelled = Labelled(batch, gains, np.ones(len(gains), np.float32), "qrels")
        runs, orders = {}, {}
        if batch.ranks is None:
            found, _ = Retrieval(self.index, "bm25").find(batch.queries, self.depth)
            runs["bm25"] = judged.values("grade", found, 0.0), found.offsets
        else:
            orders = {"bm25": retrieval_scores(self.index, batch), "given": -batch.ranks}
        return labelled, judging(judged.table, len(batch.queries), grades, runs, orders)

    def from_clicks(
        self, queries: Sequence[Query], clicks: pd.DataFrame
    ) -> tuple[Labelled, Judging]:
        """A candidate that was never shown gets no weight: nobody turned it down."""
        attraction = estimate_attraction(clicks)
        log.info("%s", attraction.summary)
        table = attraction.pairs.rename(columns={"attraction": "grade"})
        if "ctr" in clicks:
            shares = clicks.loc[clicks["ctr"] > 0, PAIR + DEMOGRAPHICS].drop_duplicates(PAIR)
            table = table.merge(shares, how="left")
        counts = clicks.groupby("query_id")["ctr" if "ctr" in clicks else "clicked"].sum()
        if not counts.any():
            raise InputError("nobody clicked on any training query, so there is nothing to learn")
        queries = [query for query in queries if counts[query.query_id] > 0]
        batch = self._candidates(queries, counts[[query.query_id for query in queries]].to_numpy())
        shown = _Pairs(self.index, batch.queries, table)
        if batch.ranks is None:
            batch = shown.added_to(batch)
        confidence = shown.values("confidence", batch, 0.0)
        gains = _click_gains(shown.values("grade", batch, np.nan), confidence, batch)
        weights = np.sqrt(confidence).astype(np.float32)
        demographics = shown.values(DEMOGRAPHICS, batch, np.nan) if "ctr" in clicks else None
        orders = {"bm25": retrieval_scores(self.index, batch)}
        # Where the bias is only assumed, what is left of it would vouch for the present order.
        if batch.ranks is not None and attraction.identified:
            orders["given"] = -batch.ranks
        known = pd.DataFrame(
            {"query": batch.query_of_pair, "question_id": batch.docs, "grade": gains}
        )
        labelled = Labelled(batch, gains, weights, "clicks", demographics)
        return labelled, judging(known[weights > 0], len(batch.queries), gains, {}, orders)

    def from_collection(self, asked: int, answered: int) -> tuple[Labelled, Judging]:
        """Each question's `asked` field is a query, and its own `answered` field the answer."""
        index = self.index
        docs = sample_docs(index, index.size)
        docs = docs[index.distinct[docs][:, [asked, answered]].all(axis=1)][:_PSEUDO_QUERIES]
        texts = index.questions(docs)[FIELDS[asked]].str[:_PSEUDO_QUERY_CHARACTERS]
        names = index.question_ids(docs)
        queries = [analyse_one(index, t, query_id=n) for t, n in zip(texts, names, strict=True)]
        batch, _ = self.retrieval.find(queries, self.depth)
        gains = (batch.docs == docs[batch.query_of_pair]).astype(np.float32)
        own = pd.DataFrame({"query": np.arange(len(docs)), "question_id": docs, "grade": 1.0})
        labelled = Labelled(batch, gains, np.ones_like(gains), "collection")
        return labelled, judging(own, len(docs), gains, {}, {})

    def _candidates(self, queries: Sequence[Query], priorities: Array) -> Batch:
        if self.candidates is not None:
            listed = {query.query_id for query in queries}
            batches = match_given(self.index, queries, self.candidates, listed).batches
            batch = max(batches, key=lambda batch: len(batch.queries), default=None)
            if batch and 2 * len(batch.queries) >= len(queries):
                if left_out := listed - {query.query_id for query in batch.queries}:
                    log.warning(
                        "%s labelled queries lack the candidates that the others have, and are "
                        "left out (for example %s)",
                        *(f"{len(left_out):,}", min(left_out)),
                    )
                return batch
        if len(queries) > (most := max(_MOST_RETRIEVED_PAIRS // self.depth, 1)):
            log.warning("Training on %d of the %d queries, to bound memory.", most, len(queries))
            kept = np.sort(np.argsort(priorities, kind="stable")[-most:])
            queries = [queries[position] for position in kept.tolist()]
        return self.retrieval.find(queries, self.depth)[0]


def _click_gains(attraction: Array, confidence: Array, batch: Batch) -> Array:
    """How far each pair's attraction surely exceeds that of its query's ordinary pairs.

    Stray clicks are small but many: left in, they would be most of what a model is taught.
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
    # The spread of the noise, from all but the top tenth; half of it was clipped to 0 above.
    noise = np.sqrt(2 * np.mean(np.minimum(excess[shown], np.quantile(excess[shown], 0.9)) ** 2))
    best = by_query(excess, "max")
    margin = np.minimum(2 * noise, np.median(best[best > 0]) / 2) / np.sqrt(confidence.clip(0.05))
    gains = (excess - margin).clip(0)
    best = by_query(gains, "max")
    top = np.quantile(best[best > 0], 0.9) if best.any() else 1
    return np.minimum(gains / top, 1).astype(np.float32)  # type: ignore[no-any-return]


def judging(
    judged: pd.DataFrame,
    queries: int,
    grades: Array,
    runs: dict[str, tuple[Array, Array]],
    orders: dict[str, Array],
) -> Judging:
    """`judged` has a row for each judgment: `query` (its position), `question_id`, `grade`."""
    judged = judged.sort_values(["query", "grade"], ascending=[True, False], kind="stable")
    ideal = Ideal.of(judged["grade"], offsets_of(np.bincount(judged["query"], minlength=queries)))
    best = judged.drop_duplicates("query")
    topics = -1 - np.arange(queries)
    topics[best["query"]] = pd.factorize(best["question_id"])[0]
    return Judging(grades, ideal, runs, orders, topics)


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
