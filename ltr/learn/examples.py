"""Labelled queries with their features, ready to be split without leaking a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.features.group import Feature
from ltr.features.labelled import Labelled
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.learn.folds import families, folds
from ltr.learn.rows import Rows
from ltr.offline.metrics import Ideal, parse_metric
from ltr.retrieve.batch import Batch, offsets_of
from ltr.storage import Array

METRICS = ("ndcg@10", "err@10", "q", "map")
_CROSS_FITS = 8


@dataclass(frozen=True)
class Judging:
    """What rankings of the labelled queries are scored against."""

    grades: Array  # One for each pair.
    ideal: Ideal  # From every judgment, retrieved or not.
    # The grades of a system that retrieves for itself, in its order, and their offsets.
    runs: Mapping[str, tuple[Array, Array]]
    # The scores of a system that orders the same candidates.
    orders: Mapping[str, Array]
    topics: Array  # A number for each query, shared by those with the same best question.


@dataclass(frozen=True, eq=False)
class Examples:
    labelled: Labelled
    judging: Judging
    fixed_columns: Sequence[tuple[str, Feature]]
    fixed: Array  # The features that owe nothing to labels.
    learners: FeatureSet  # The groups that do.

    @cached_property
    def columns(self) -> list[tuple[str, Feature]]:
        return [*self.fixed_columns, *self.learners.columns]

    @property
    def batch(self) -> Batch:
        return self.labelled.batch

    @cached_property
    def query_ids(self) -> pd.Index:
        return pd.Index([query.query_id for query in self.batch.queries], name="query_id")

    @cached_property
    def family(self) -> Array:
        return families(self.batch.queries)

    @cached_property
    def topic_family(self) -> Array:
        """Repeats of a query follow the topic of its first occurrence."""
        return pd.Series(self.judging.topics).groupby(self.family).transform("first").to_numpy()

    @cached_property
    def informative(self) -> Array:
        """Whether each query has known pairs that differ in gain: no other teaches an order."""
        known = self.labelled.weights > 0
        gains = pd.Series(self.labelled.gains[known]).groupby(self.batch.query_of_pair[known])
        counts = gains.nunique().reindex(range(len(self.batch.queries)), fill_value=0)
        return counts.to_numpy() > 1

    def cross_fitted(self, queries: Array, seed: int) -> Array:
        """The learned columns for the pairs of `queries`, none from its own query's labels."""
        labelled = self.labelled.take(queries)
        learned = np.empty((len(labelled.gains), len(self.learners.columns)), np.float32)
        if self.learners.groups:
            for others, own in folds(self.family[queries], _CROSS_FITS, seed):
                learned[labelled.batch.pairs_of(own)] = self._learned(queries[others], queries[own])
        return learned

    def training_rows(self, queries: Array, seed: int) -> Rows:
        pairs = self.batch.pairs_of(queries)
        learned = self.cross_fitted(queries, seed)
        return self._rows(pairs, learned, self.informative[self.batch.query_of_pair[pairs]])

    def held_out_rows(self, training: Array, held_out: Array) -> Rows:
        pairs = self.batch.pairs_of(held_out)
        return self._rows(pairs, self._learned(training, held_out), np.ones(len(pairs), bool))

    def quality(self, pairs: Array, scores: Array) -> pd.DataFrame:
        """METRICS for every query, when these pairs have these scores and no other is listed."""
        queries = self.batch.query_of_pair[pairs]
        ranked = pairs[np.lexsort((-scores, queries))]
        sizes = np.bincount(queries, minlength=len(self.batch.queries))
        return self._quality(self.judging.grades[ranked], offsets_of(sizes))

    @cached_property
    def baselines(self) -> dict[str, pd.DataFrame]:
        known, orders = np.flatnonzero(self.labelled.weights > 0), self.judging.orders
        return {
            **{name: self._quality(*run) for name, run in self.judging.runs.items()},
            **{name: self.quality(known, scores[known]) for name, scores in orders.items()},
        }

    def _quality(self, grades: Array, offsets: Array) -> pd.DataFrame:
        ideal = self.judging.ideal
        values = {name: parse_metric(name).score(grades, offsets, ideal) for name in METRICS}
        return pd.DataFrame(values, self.query_ids)

    def _learned(self, teachers: Array, queries: Array) -> Array:
        batch = self.batch.take(queries)
        if not self.learners.groups:
            return np.empty((len(batch.docs), 0), np.float32)
        taught = self.learners.learn(self.labelled.take(teachers))
        return map_pairs(taught.compute, batch, "Cross-fitting features")

    def _rows(self, pairs: Array, learned: Array, wanted: Array) -> Rows:
        kept = np.flatnonzero(wanted & (self.labelled.weights[pairs] > 0))
        queries = self.batch.query_of_pair[pairs[kept]]
        # Shuffled within each query, so that ties say nothing of the file's or the engine's order.
        kept = kept[np.lexsort((np.random.default_rng(0).random(len(kept)), queries))]
        pairs = pairs[kept]
        return Rows(
            [feature for _, feature in self.columns],
            np.hstack([self.fixed[pairs], learned[kept]]),
            pairs,
            self.labelled,
        )
