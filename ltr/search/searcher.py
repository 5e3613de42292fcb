"""Ranking with an index and a model: the one path of `rank`, `search`, Python and the server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.data.formats.queries import read_queries
from ltr.embeddings.questions import Embeddings
from ltr.embeddings.words import WordVectors
from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.matrix import FeatureSet
from ltr.features.ratings import RatingGroup
from ltr.features.semantic import embeddings_of, query_vector
from ltr.features.vectors import VectorsGroup
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter
from ltr.learn.models.model import BM25_MODEL, Model
from ltr.learn.models.rankers import Bm25Ranker, GivenOrder, Scorer
from ltr.learn.scores import Runs, check_scores
from ltr.public import as_frame, public
from ltr.query.analysis import QueryAnalyser
from ltr.query.exact import exact_first
from ltr.query.operators import narrowed
from ltr.query.query import Query
from ltr.query.suggestions import suggest
from ltr.retrieve.filters import most_read
from ltr.retrieve.retrieval import Retrieval, RetrieverChoice, retrieval_for
from ltr.retrieve.retrievers import Bm25Retriever
from ltr.search.fit import WEAK_RESULTS, Fit
from ltr.search.highlight import best_sentences, highlights, matched_words
from ltr.search.results import SearchResults
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

DEFAULT_DEPTH = 100
_DRAFT_CHARACTERS = 1_000  # The subject of a post is clear by then.


@public
@dataclass(frozen=True, eq=False)
class Searcher:
    """One index with one model, from `Workspace.searcher`. It is safe to share between threads.

    Args:
        index, model, synonyms: What the workspace holds. The default model is BM25.
        retriever: Finds the candidates, in place of the model's own retriever.
        k1, b: BM25's parameters, in place of the model's own.
        scores: The runs that the model was trained to use as features, by name.
    """

    index: Index
    model: Model = BM25_MODEL
    synonyms: Synonyms | None = None
    retriever: RetrieverChoice | None = None
    k1: float | None = None
    b: float | None = None
    scores: Runs | None = None

    @cached_property
    def analyser(self) -> QueryAnalyser:
        return QueryAnalyser(self.index, self.synonyms)

    @cached_property
    def features(self) -> FeatureSet:
        return self.model.features(self.index, self.scores)

    @cached_property
    def embeddings(self) -> Embeddings | None:
        """The questions' vectors and their encoder, if the model has one."""
        return embeddings_of(self.features)

    @cached_property
    def _word_vectors(self) -> WordVectors | None:
        groups = (group for group in self.features.groups if isinstance(group, VectorsGroup))
        return next((g.word_vectors(self.features.states[g.name]) for g in groups), None)

    @cached_property
    def retrieval(self) -> Retrieval:
        k1 = self.model.settings.get("k1") if self.k1 is None else self.k1
        b = self.model.settings.get("b") if self.b is None else self.b
        choice = self.retriever or self.model.retriever
        return retrieval_for(self.index, choice, self.features, k1=k1, b=b)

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
        """The best questions for one query, in the order that `rank --operators` gives.

        Args:
            text: The query. It may hold "phrase" and -word.
            depth: How many results. There are at most three if `match` is `weak`.
            only: A `Filter`. With an empty `text`, its questions are listed, the most read first.
            explain: Adds the columns `matched` and `contributions`, each group's part of the score.
            highlight: Adds the column `highlights`.
            as_typed: Corrects nothing.
        """
        check_depth(depth)
        query = self.analyse(text, as_typed)
        if only is not None and not query.text.strip():
            docs = most_read(self.index, narrowed(self.index, query, only) or only, depth)
            return self._results(self.fit(query, docs), explain, highlight)
        batch, scores = self.retrieve([query], max(depth, DEFAULT_DEPTH), only)
        return self.best_of(batch, scores, depth, explain=explain, highlight=highlight, cut=True)

    def similar(
        self,
        title: str,
        body: str = "",
        *,
        depth: int = 10,
        only: Filter | None = None,
        highlight: bool = False,
    ) -> SearchResults:
        """The questions most like a draft. They are likely duplicates if `match` is `good`.

        Args:
            title, body: The draft. It has no operators, and nothing in it is corrected.
            depth, only, highlight: As in `search`.
        """
        return self._like(title, body, -1, depth, only, highlight)

    def related(
        self, question_id: str, *, depth: int = 10, only: Filter | None = None
    ) -> SearchResults:
        """The other questions most like `question_id`. `depth` and `only` are as in `search`."""
        if (docs := self.index.docs_of([question_id]))[0] < 0:
            raise InputError(f"there is no question {question_id!r}")
        (row,) = self.index.rows(docs)
        return self._like(row["title"], row["body"], int(docs[0]), depth, only, False)

    def duplicates(self) -> pd.DataFrame:
        """The pairs of questions that ask the same thing, the likeliest first."""
        from ltr.search.duplicates import find_duplicates

        return find_duplicates(self.analyser.vocabulary, self.embeddings)

    def _like(
        self, title: str, body: str, own_doc: int, depth: int, only: Filter | None, highlight: bool
    ) -> SearchResults:
        """The model ranks answers to a query, but here the questions themselves must be alike.

        So their cosine counts most. Of two alike, the one with more answers is the better link.
        """
        check_depth(depth)
        text = f"{title} {body}".strip()[:_DRAFT_CHARACTERS]
        query = replace(self.analyser.analyse(text, corrections=False), own_doc=own_doc)
        batch, scores = self.retrieve([query], max(depth, DEFAULT_DEPTH), only)
        scores = _z_scores(scores)
        if embeddings := self.embeddings:
            cosines = embeddings.cosines(query_vector(query, embeddings), batch.docs)[:, 0]
            scores = scores / 2 + _z_scores(cosines)
        scores += np.log1p(np.nan_to_num(self.index.answer_count[batch.docs])) / 2
        return self.best_of(batch, scores, depth, explain=False, highlight=highlight)

    def best_of(
        self,
        batch: Batch,
        scores: Array,
        depth: int,
        *,
        explain: bool,
        highlight: bool = False,
        cut: bool = False,
    ) -> SearchResults:
        """`search`, with its `depth`, `explain` and `highlight`, for a `batch` with `scores`.

        With `cut`, a weak match has only its first few results.
        """
        if scores.shape != batch.docs.shape:
            raise InputError("give one score for each pair of the batch")
        order = batch.best_first(scores)
        fit = self.fit(batch.queries[0], batch.docs[order])
        best = order[: min(depth, WEAK_RESULTS) if cut and fit.match == "weak" else depth]
        results = self._results(fit, explain, highlight, len(best))
        details = dict(results.details)
        if explain:
            details["contributions"] = self._contributions(batch, best)
        return replace(results, scores=scores[best], details=details)

    def describe(
        self,
        text: str,
        question_ids: Sequence[str],
        *,
        explain: bool = False,
        highlight: bool = False,
        as_typed: bool = False,
    ) -> SearchResults:
        """Results for the query `text` that are these `question_ids`, in order and without scores.

        Unknown ids are skipped. `explain`, `highlight` and `as_typed` are as in `search`.
        """
        docs = self.index.docs_of(question_ids)
        fit = self.fit(self.analyse(text, as_typed), docs[docs >= 0])
        return self._results(fit, explain, highlight)

    def analyse(self, text: str, as_typed: bool = False) -> Query:
        """The query `text` as `search` reads it; `as_typed` corrects nothing."""
        return self.analyser.analyse(text.strip(), operators=True, corrections=not as_typed)

    def analyse_all(
        self, queries: pd.DataFrame | Path | str, *, operators: bool = False
    ) -> list[Query]:
        """The `queries` as `rank` reads them; `operators` reads "phrase" and -word."""
        queries = as_frame(queries, read_queries, "the queries", ["query_id", "text"])
        widen = self.model.rewrites_queries
        analysed = self.analyser.analyse_all(queries, operators=operators, widen=widen)
        check_scores(self.features, analysed)
        return analysed

    def suggest(self, text: str, limit: int = 8, *, only: Filter | None = None) -> list[str]:
        """Up to `limit` whole queries that complete `text`, from the questions `only` allows."""
        return suggest(self.analyser, text, limit, only)

    def retrieve(
        self, queries: Sequence[Query], depth: int, only: Filter | None = None
    ) -> tuple[Batch, Array]:
        """At least the best `depth` docs that pass `only` for `queries`, unsorted, and scores."""
        batch, scores = self.retrieval.find(queries, max(depth, self.model.depth), only)
        return batch, self.score(batch) if self.model.depth else self._exact_first(batch, scores)

    def score(self, batch: Batch) -> Array:
        """The model's score for each pair of `batch`."""
        if len(batch.queries) > 1 and self.embeddings:  # In one go, it can say how long it takes.
            self.embeddings.encode(batch.docs)
        scores = (ranker := self._ranker(batch)).score(self.index, self.features, batch)
        return scores if isinstance(ranker, GivenOrder) else self._exact_first(batch, scores)

    def fit(self, query: Query, docs: Array) -> Fit:
        """How well the results `docs`, best first, fit the `query`."""
        vocabulary = self.analyser.vocabulary
        return Fit(vocabulary, query, docs, self.synonyms, self._word_vectors, self.embeddings)

    def difficulty(self, docs: Array) -> Array:
        """The share of the site's questions that are easier than each of `docs`, or NaN."""
        for group in self.features.groups:
            if isinstance(group, RatingGroup):
                return group.difficulty(docs, self.features.states[group.name])
        return np.full(len(docs), np.nan)

    def warm_up(self) -> None:
        """Run one search, which loads or builds all that searches need."""
        terms = range(self.index.term_count // 100, self.index.term_count)[:3]
        self.search(" ".join(self.index.terms(terms)))
        self.analyser.vocabulary.warm_up()

    def _exact_first(self, batch: Batch, scores: Array) -> Array:
        if not any(query.exact for query in batch.queries):
            return scores
        lists = ((query, batch.docs[pairs], scores[pairs]) for query, pairs in batch.spans())
        return np.concatenate([exact_first(self.index, *one) for one in lists])

    def _ranker(self, batch: Batch) -> Scorer:
        """A model that is only BM25 scores with the variant of BM25 that was asked for."""
        ranker, retriever = self.model.ranker_for(batch), self.retrieval.retriever
        if (
            not self.model.depth
            and isinstance(ranker, Bm25Ranker)
            and isinstance(retriever, Bm25Retriever)
        ):
            return Bm25Ranker(retriever)
        return ranker

    def _contributions(self, batch: Batch, pairs: Array) -> list[dict[str, float]]:
        """For each of these pairs, each feature group's part of its score."""
        if not len(pairs):
            return []
        parts = self._ranker(batch).contributions(self.index, self.features, batch, pairs)
        rows = zip(*(part.tolist() for part in parts.values()), strict=True)
        return [dict(zip(parts, row, strict=True)) for row in rows]

    def _results(
        self, fit: Fit, explain: bool, highlight: bool, depth: int | None = None
    ) -> SearchResults:
        """The first `depth` of the docs that `fit` judges, without scores."""
        query, docs, details = fit.query, fit.docs[:depth], dict[str, Sequence[Any]]()
        if explain:
            details["matched"] = matched_words(self.index, query, docs)
        stored = self.index.rows(docs) if highlight else None
        if stored is not None:
            details["highlights"] = marks = highlights(self.index, query, docs, stored)
            vectors, encoder = (
                self._word_vectors,
                self.embeddings.encoder if self.embeddings else None,
            )
            details["passage"] = best_sentences(query, docs, stored, marks, vectors, encoder)
        scores, difficulty = np.full(len(docs), np.nan), self.difficulty(docs)
        return SearchResults(
            self.index,
            docs,
            scores,
            difficulty,
            fit.match,
            query.corrected,
            fit.missing_words,
            details,
            stored,
            query.did_you_mean,
        )


def _z_scores(values: Array) -> Array:
    return (values - values.mean()) / (values.std() or 1) if len(values) else np.empty(0)


def check_depth(depth: int | None) -> None:
    if depth is not None and depth < 1:
        raise InputError(f"the depth is {depth}; ask for at least 1 result")
