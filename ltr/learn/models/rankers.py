"""Rankers put a batch of candidates in order: a fitted learner, BM25, or the given order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.index.reader import Index
from ltr.learn.learners.learner import Learner
from ltr.retrieve.retrievers import Bm25Retriever
from ltr.storage import Array

# A feature can be missing for a few questions. If it is missing for this many, its input is gone.
_MANY_QUESTIONS = 1_000


class Scorer(Protocol):
    @property
    def system(self) -> str:
        """Its name in the table of `ltr train`."""

    @property
    def columns(self) -> Sequence[str]:
        """The names of the features that it reads."""

    def score(self, index: Index, features: FeatureSet, batch: Batch) -> Array:
        """A score for each pair; higher is better."""

    def contributions(
        self, index: Index, features: FeatureSet, batch: Batch, rows: Array
    ) -> dict[str, Array]:
        """Each feature group's part of the scores of these pairs."""
        return {self.system: self.score(index, features, batch)[rows]}


@dataclass(frozen=True)
class Bm25Ranker(Scorer):
    bm25: Bm25Retriever = field(default_factory=Bm25Retriever)
    system: str = "bm25"
    columns: Sequence[str] = ()

    def score(self, index: Index, features: FeatureSet, batch: Batch) -> Array:
        return self.bm25.score(index, batch)


@dataclass(frozen=True)
class GivenOrder(Scorer):
    """Keeps the order in which another engine listed the candidates."""

    system: str = "given"
    columns: Sequence[str] = ()

    def score(self, index: Index, features: FeatureSet, batch: Batch) -> Array:
        return -(batch.places + 1 if batch.ranks is None else batch.ranks).astype(np.float64)


BASELINES: Mapping[str, Scorer] = {"bm25": Bm25Ranker(), "given": GivenOrder()}


@dataclass(frozen=True, eq=False)
class LearnedRanker(Scorer):
    learner: Learner
    system: str = ""
    columns: Sequence[str] = ()
    required: Sequence[str] = ()  # The columns that had a value in nearly every training query.

    def score(self, index: Index, features: FeatureSet, batch: Batch) -> Array:
        places, required = self._places(features), self._is_required

        def score_and_gaps(part: Batch) -> Array:
            matrix = features.compute(part).take(places, axis=1)
            missing = required & np.isnan(matrix).all(axis=0)
            gap = missing.argmax() if missing.any() else -1
            return np.column_stack([self.learner.score(matrix), np.full(len(matrix), gap)])

        scores, gaps = map_pairs(score_and_gaps, batch, "Ranking").T
        if len(gaps) and gaps.min() >= 0:
            self._refuse_gap(index, features, batch, int(gaps[0]))
        return np.asarray(scores)

    def contributions(
        self, index: Index, features: FeatureSet, batch: Batch, rows: Array
    ) -> dict[str, Array]:
        places = self._places(features)
        matrix, explain = features.compute(batch).take(places, axis=1), self.learner.contributions
        # The default compares the rows that it is given, so it needs all the candidates.
        is_default = type(self.learner).contributions is Learner.contributions
        parts = explain(matrix)[rows] if is_default else explain(matrix[rows])
        groups = np.array([features.columns[place][0] for place in places])
        return {g: parts[:, groups == g].sum(axis=1) for g in dict.fromkeys(groups.tolist())}

    @cached_property
    def _is_required(self) -> Array:
        return np.isin(self.columns, self.required)

    def _places(self, features: FeatureSet) -> Array:
        places = {feature.name: place for place, (_, feature) in enumerate(features.columns)}
        return np.array([places[name] for name in self.columns])

    def _refuse_gap(self, index: Index, features: FeatureSet, batch: Batch, column: int) -> None:
        name = features.columns[self._places(features)[column]][0]
        group = next(group for group in features.groups if group.name == name)
        is_ours = type(group).__module__.startswith("ltr.")
        if not is_ours or len(pd.unique(batch.docs)) >= min(_MANY_QUESTIONS, index.size / 2):
            raise InputError(missing_feature(self.columns[column]))


def as_typed(batch: Batch) -> Batch:
    """The batch without corrections to its queries, as `rank --model bm25` reads them."""
    return replace(batch, queries=[query.plain for query in batch.queries])


def missing_feature(name: str) -> str:
    return (
        f"the model was trained with the feature {name!r}, which none of these candidates has; "
        "supply what it is computed from, or train without it"
    )
