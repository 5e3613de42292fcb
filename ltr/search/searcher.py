"""Ranking with a model: the one path of `rank`, `search` and the server."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.bm25 import retrieval_scores
from ltr.features.catalogue import make_groups, saved_group
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.learn.model import Model
from ltr.learn.ranker import Ranker
from ltr.progress import log
from ltr.query.analysis import analyse, analyse_one
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, run_frame
from ltr.retrieve.given import match_given
from ltr.retrieve.retrieval import Retrieval, Retriever
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

DEFAULT_DEPTH = 100


@dataclass(frozen=True, eq=False)
class Searcher:
    """One index and one model, or none for BM25. Immutable, and safe to share between threads."""

    index: Index
    model: Model | None = None
    synonyms: Synonyms | None = None
    retriever: Retriever | None = None  # In place of the model's own.

    def rank(
        self,
        queries: pd.DataFrame,
        candidates: pd.DataFrame | None = None,
        *,
        listed: Collection[str] = (),
        depth: int | None = None,
        only: Filter | None = None,
    ) -> pd.DataFrame:
        """Reorder the `candidates` of the queries that have some, and retrieve for the others."""
        check_depth(depth)
        analysed = analyse(self.index, queries, self.synonyms)
        given = match_given(self.index, analysed, candidates, listed, only)
        runs = [run_frame(b, self.score(b), self.index.question_ids) for b in given.batches]
        runs += [_unindexed(given.unindexed)] if len(given.unindexed) else []
        if given.free:
            batch, scores = self.retrieve(given.free, depth or DEFAULT_DEPTH, only)
            runs.append(run_frame(batch, scores, self.index.question_ids, depth or DEFAULT_DEPTH))
            if missed := [query for query, pairs in batch.spans() if pairs.start == pairs.stop]:
                log.warning(
                    "Nothing matches %s of the queries (for example %s), so the run lacks them.",
                    *(f"{len(missed):,}", missed[0].query_id),
                )
        return _in_order(runs, queries["query_id"], depth)

    def warm_up(self) -> None:
        """Run one search, which loads or builds all that searches need."""
        text = " ".join(self.index.terms(range(min(self.index.term_count, 3))))
        self.retrieve([analyse_one(self.index, text)], DEFAULT_DEPTH)

    def retrieve(
        self, queries: Sequence[Query], depth: int, only: Filter | None = None
    ) -> tuple[Batch, Array]:
        """At least the best `depth` questions for each query, unsorted, and their scores."""
        if self.model is None or self.model.rankers["free"].system == "bm25":
            return self._retrieval.find(queries, depth, only)
        batch, _ = self._retrieval.find(
            queries, max(depth, self.model.settings["candidates"]), only
        )
        return batch, self.score(batch)

    def score(self, batch: Batch) -> Array:
        ranker = self.ranker_for(batch)
        if ranker is None or ranker.system == "bm25":
            return retrieval_scores(
                self.index, batch, "bm25f" if self.retriever == "bm25f" else "bm25"
            )
        if ranker.system == "given" and batch.ranks is not None:
            return -batch.ranks.astype(np.float64)
        return map_pairs(lambda part: ranker.score(self.matrix(part, ranker)), batch, "Ranking")

    def ranker_for(self, batch: Batch) -> Ranker | None:
        """The fullest ranker whose every input the batch has."""
        if self.model is None:
            return None
        has_inputs = batch.ranks is not None and (
            batch.listings is not None or not self._needs_snippets
        )
        return self.model.rankers[
            "given" if has_inputs and "given" in self.model.rankers else "free"
        ]

    def matrix(self, batch: Batch, ranker: Ranker) -> Array:
        return self.features.compute(batch).take(self._columns[id(ranker)], axis=1)

    @cached_property
    def features(self) -> FeatureSet:
        if self.model is None:
            return FeatureSet([], {})
        types = [saved_group(name, source) for name, source in self.model.groups.items()]
        return FeatureSet(
            make_groups(types, self.index, self.model.settings["semantic"]), self.model.states
        )

    @cached_property
    def _columns(self) -> dict[int, Array]:
        places = {feature.name: at for at, (_, feature) in enumerate(self.features.columns)}
        rankers = self.model.rankers.values() if self.model else ()
        if absent := [name for ranker in rankers for name in ranker.columns if name not in places]:
            raise InputError(
                f"no group computes the model's feature {absent[0]!r} now; run `ltr train`"
            )
        return {
            id(ranker): np.array([places[name] for name in ranker.columns]) for ranker in rankers
        }

    @cached_property
    def _needs_snippets(self) -> bool:
        used = (
            {name for ranker in self.model.rankers.values() for name in ranker.columns}
            if self.model
            else ()
        )
        return any(f.needs == "snippet" and f.name in used for _, f in self.features.columns)

    @cached_property
    def _retrieval(self) -> Retrieval:
        if self.model is None or self.model.rankers["free"].system == "bm25":
            return Retrieval(self.index, self.retriever or "bm25")
        retriever = self.retriever or self.model.settings["retriever"]
        return Retrieval.for_groups(self.index, self.features.groups, retriever)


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
