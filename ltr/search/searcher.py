"""Ranking with an index and a model: the one path of `rank`, `search`, Python and the server."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.matrix import FeatureSet
from ltr.features.ratings import RatingGroup
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.learn.model import BM25_MODEL, Model
from ltr.learn.rankers import Bm25Ranker, Ranker
from ltr.learn.retrieval import RetrieverChoice, retrieval_for
from ltr.progress import log
from ltr.query.analysis import analyse, analyse_one
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, run_frame
from ltr.retrieve.bm25 import Bm25
from ltr.retrieve.given import match_given
from ltr.retrieve.retrieval import Retrieval
from ltr.search.highlight import highlights, matched_words
from ltr.search.results import SearchResults
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

DEFAULT_DEPTH = 100


@dataclass(frozen=True, eq=False)
class Searcher:
    """One index and one model, by default BM25. Immutable, and safe to share between threads."""

    index: Index
    model: Model = BM25_MODEL
    synonyms: Synonyms | None = None
    retriever: RetrieverChoice | None = None  # In place of the model's own.

    @cached_property
    def features(self) -> FeatureSet:
        return self.model.features(self.index)

    @cached_property
    def retrieval(self) -> Retrieval:
        return retrieval_for(self.index, self.retriever or self.model.retriever, self.features)

    def rank(
        self,
        queries: pd.DataFrame,
        candidates: pd.DataFrame | None = None,
        *,
        listed: Collection[str] = (),
        listed_ranks: bool = False,
        depth: int | None = None,
        retrieved: int = DEFAULT_DEPTH,
        only: Filter | None = None,
    ) -> pd.DataFrame:
        """Rerank the `candidates` of the queries that have some, and retrieve for the others.

        Without `depth`, the run has every candidate, or `retrieved` questions, for each query.
        `listed` and `listed_ranks` are as in `match_given`.
        """
        check_depth(depth)
        index, analysed = self.index, analyse(self.index, queries, self.synonyms)
        given = match_given(index, analysed, candidates, listed, only, listed_ranks=listed_ranks)
        runs = [run_frame(b, self.score(b), index.question_ids) for b in given.batches]
        runs += [_unindexed(given.unindexed)] if len(given.unindexed) else []
        if given.free:
            batch, scores = self.retrieve(given.free, depth or retrieved, only)
            runs.append(run_frame(batch, scores, index.question_ids, depth or retrieved))
            if missed := [query for query, pairs in batch.spans() if pairs.start == pairs.stop]:
                log.warning(
                    "Nothing matches %s of the queries (for example %s), so the run lacks them.",
                    *(f"{len(missed):,}", missed[0].query_id),
                )
        return _in_order(runs, queries["query_id"], depth)

    def search(
        self,
        text: str,
        *,
        depth: int = 10,
        only: Filter | None = None,
        explain: bool = False,
        highlight: bool = False,
        as_typed: bool = False,
    ) -> SearchResults:
        """The best questions for one query, in the order that `rank` gives by default."""
        check_depth(depth)
        query = self._analyse(text, as_typed)
        batch, scores = self.retrieve([query], max(depth, DEFAULT_DEPTH), only)
        best = batch.best_first(scores)[:depth]
        parts = None
        if explain and len(best):
            parts = self._ranker(batch).contributions(self.index, self.features, batch, best)
        return self._results(query, batch.docs[best], scores[best], explain, highlight, parts)

    def describe(
        self,
        text: str,
        question_ids: Sequence[str],
        *,
        explain: bool = False,
        highlight: bool = False,
        as_typed: bool = False,
    ) -> SearchResults:
        """The same results for these questions, in this order and without scores.

        Ids that the index lacks are skipped.
        """
        docs = self.index.docs_of(question_ids)
        docs = docs[docs >= 0]
        scores = np.full(len(docs), np.nan)
        return self._results(self._analyse(text, as_typed), docs, scores, explain, highlight)

    def retrieve(
        self, queries: Sequence[Query], depth: int, only: Filter | None = None
    ) -> tuple[Batch, Array]:
        """At least the best `depth` questions for each query, unsorted, and their scores."""
        batch, scores = self.retrieval.find(queries, max(depth, self.model.depth), only)
        return batch, self.score(batch) if self.model.depth else scores

    def score(self, batch: Batch) -> Array:
        return self._ranker(batch).score(self.index, self.features, batch)

    def warm_up(self) -> None:
        """Run one search, which loads or builds all that searches need."""
        self.search(" ".join(self.index.terms(range(min(self.index.term_count, 3)))))

    def _ranker(self, batch: Batch) -> Ranker:
        """A model that is only BM25 scores with the variant of BM25 that was asked for."""
        ranker, retriever = self.model.ranker_for(batch), self.retrieval.retriever
        if not self.model.depth and isinstance(ranker, Bm25Ranker) and isinstance(retriever, Bm25):
            return Bm25Ranker(retriever)
        return ranker

    def _difficulty(self, docs: Array) -> Array:
        for group in self.features.groups:
            if isinstance(group, RatingGroup):
                return group.difficulty(docs, self.features.states[group.name])
        return np.full(len(docs), np.nan)

    def _analyse(self, text: str, as_typed: bool) -> Query:
        return analyse_one(self.index, text.strip(), self.synonyms)

    def _results(
        self,
        query: Query,
        docs: Array,
        scores: Array,
        explain: bool,
        highlight: bool,
        parts: dict[str, Array] | None = None,
    ) -> SearchResults:
        details: dict[str, Sequence[Any]] = {}
        if explain:
            details["matched"] = matched_words(self.index, query, docs)
        if explain and not len(docs):
            details["contributions"] = []
        if parts:
            rows = np.column_stack(list(parts.values())).tolist()
            details["contributions"] = [dict(zip(parts, row, strict=True)) for row in rows]
        if highlight:
            details["highlights"] = highlights(self.index, query, docs)
        words = dict(zip(query.words, query.terms.tolist(), strict=True))
        missing = [word for word, term in words.items() if term < 0]
        return SearchResults(
            self.index,
            docs,
            scores,
            self._difficulty(docs),
            match="none" if not len(docs) else "weak" if missing else "good",
            missing_words=missing,
            details=details,
        )


def check_depth(depth: int | None) -> None:
    if depth is not None and depth < 1:
        raise InputError(f"the depth is {depth}; ask for at least 1 result")


def _unindexed(candidates: pd.DataFrame) -> pd.DataFrame:
    log.warning(
        "%s candidates are not in the index (for example %s); they are ranked last.",
        *(f"{len(candidates):,}", candidates["question_id"].iloc[0]),
    )
    return candidates[["query_id", "question_id"]].assign(rank=0, score=np.nan)


def _in_order(runs: list[pd.DataFrame], query_ids: pd.Series, depth: int | None) -> pd.DataFrame:
    if not runs:
        return pd.DataFrame(columns=["query_id", "question_id", "rank", "score"])
    run = pd.concat(runs, ignore_index=True)
    if len(runs) > 1 or run["score"].hasnans:
        owners = pd.Index(query_ids).get_indexer(run["query_id"])
        run = run.iloc[np.argsort(owners, kind="stable")]
        lists = run.groupby("query_id", sort=False)["score"]
        lowest = lists.transform("min").fillna(0) - 1
        run = run.assign(rank=lists.cumcount() + 1, score=run["score"].fillna(lowest))
    return (run if depth is None else run[run["rank"] <= depth]).reset_index(drop=True)
