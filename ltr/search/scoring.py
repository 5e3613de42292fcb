"""The scores of a batch's pairs, by a trained model or by BM25, and what they are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ltr.errors import InputError
from ltr.features.catalogue import make_groups, saved_group
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.features.ratings import RatingGroup
from ltr.index.reader import Index
from ltr.index.search import Filter
from ltr.learn.model import Model
from ltr.learn.ranker import Ranker
from ltr.learn.retrieval import RetrieverChoice, retrieval_for
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.retrieve.bm25 import Bm25
from ltr.retrieve.retrieval import Retrieval
from ltr.storage import Array


class Bm25Scorer:
    """No model: what is retrieved keeps the retriever's order, and what is given gets BM25's."""

    def __init__(self, index: Index, retriever: RetrieverChoice | None) -> None:
        self._retrieval = retrieval_for(index, retriever or "bm25")
        chosen = self._retrieval.retriever
        self._index, self._bm25 = index, chosen if isinstance(chosen, Bm25) else Bm25()

    def retrieve(
        self, queries: Sequence[Query], depth: int, only: Filter | None
    ) -> tuple[Batch, Array]:
        return self._retrieval.find(queries, depth, only)

    def score(self, batch: Batch) -> Array:
        return self._bm25.score(self._index, batch)

    def contributions(self, batch: Batch, pairs: Array) -> dict[str, Array]:
        return {"bm25": self.score(batch)[pairs]}

    def difficulty(self, docs: Array) -> Array:
        return np.full(len(docs), np.nan)


@dataclass(frozen=True, eq=False)
class ModelScorer:
    index: Index
    model: Model
    retriever: RetrieverChoice | None  # In place of the model's own.

    def retrieve(
        self, queries: Sequence[Query], depth: int, only: Filter | None
    ) -> tuple[Batch, Array]:
        """At least the best `depth` questions for each query, unsorted, and their scores."""
        if self.model.rankers["free"].system == "bm25":
            return self._bm25.retrieve(queries, depth, only)
        depth = max(depth, self.model.settings["candidates"])
        batch, _ = self._retrieval.find(queries, depth, only)
        return batch, self.score(batch)

    def score(self, batch: Batch) -> Array:
        ranker = self.ranker_for(batch)
        if ranker.system == "bm25":
            return self._bm25.score(batch)
        if ranker.system == "given" and batch.ranks is not None:
            return -batch.ranks.astype(np.float64)
        return map_pairs(lambda part: ranker.score(self.matrix(part, ranker)), batch, "Ranking")

    def contributions(self, batch: Batch, pairs: Array) -> dict[str, Array]:
        """Each feature group's part of these pairs' scores, against an average training pair."""
        ranker = self.ranker_for(batch)
        if ranker.system in ("bm25", "given"):
            return {ranker.system: self.score(batch)[pairs]}
        parts = ranker.contributions(self.matrix(batch, ranker)[pairs])
        groups = {feature.name: group for group, feature in self.features.columns}
        owners = np.array([groups[name] for name in ranker.columns])
        return {group: parts[:, owners == group].sum(1) for group in dict.fromkeys(owners.tolist())}

    def difficulty(self, docs: Array) -> Array:
        """The share of the site's questions that are easier, or NaN without ratings."""
        for group in self.features.groups:
            if isinstance(group, RatingGroup):
                return group.difficulty(docs, self.features.states[group.name])
        return np.full(len(docs), np.nan)

    def ranker_for(self, batch: Batch) -> Ranker:
        """The ranker for another engine's lists if the batch has its inputs, else the other."""
        has_snippets = batch.listings is not None or not self._needs_snippets
        reranks = "given" in self.model.rankers and batch.ranks is not None and has_snippets
        return self.model.rankers["given" if reranks else "free"]

    def matrix(self, batch: Batch, ranker: Ranker) -> Array:
        return self.features.compute(batch).take([self._places[c] for c in ranker.columns], axis=1)

    @cached_property
    def features(self) -> FeatureSet:
        types = [saved_group(name, source) for name, source in self.model.groups.items()]
        groups = make_groups(types, self.index, self.model.settings["semantic"])
        return FeatureSet(groups, self.model.states)

    @cached_property
    def _used(self) -> set[str]:
        return {name for ranker in self.model.rankers.values() for name in ranker.columns}

    @cached_property
    def _places(self) -> dict[str, int]:
        places = {feature.name: at for at, (_, feature) in enumerate(self.features.columns)}
        if absent := self._used - places.keys():
            raise InputError(
                f"no group computes the model's feature {min(absent)!r} now; run `ltr train`"
            )
        return places

    @cached_property
    def _needs_snippets(self) -> bool:
        return any(f.needs == "snippet" and f.name in self._used for _, f in self.features.columns)

    @cached_property
    def _bm25(self) -> Bm25Scorer:
        return Bm25Scorer(self.index, self.retriever)

    @cached_property
    def _retrieval(self) -> Retrieval:
        choice = self.retriever or self.model.settings["retriever"]
        return retrieval_for(self.index, choice, self.features)
