"""Labelled rows of a feature matrix, grouped by query: what a learner is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ltr.features.group import Feature
from ltr.features.labelled import Labelled
from ltr.offline.metrics import Ideal, Metric
from ltr.retrieve.batch import offsets_of, ranges
from ltr.storage import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Row `i` is the pair `pairs[i]` of `labelled`. A query's rows stand together."""

    features: Sequence[Feature]
    matrix: Array
    pairs: Array
    labelled: Labelled

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """The rows of several parts, for scoring: without their features."""
        pairs = np.concatenate([part.pairs for part in parts])
        return cls([], np.empty((len(pairs), 0), np.float32), pairs, parts[0].labelled)

    @cached_property
    def gains(self) -> Array:
        gains: Array = self.labelled.gains[self.pairs].astype(np.float64)
        return gains

    @property
    def weights(self) -> Array:
        weights: Array = self.labelled.weights[self.pairs]
        return weights

    @cached_property
    def offsets(self) -> Array:
        queries = self.labelled.batch.query_of_pair[self.pairs]
        return np.append(np.flatnonzero(np.diff(queries, prepend=-1)), len(queries))

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def query_of_row(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def ideal(self) -> Ideal:
        return Ideal.of(self.gains, self.offsets)

    def keep(self, rows: Array) -> "Rows":
        return replace(self, matrix=self.matrix[rows], pairs=self.pairs[rows])

    def only(self, columns: Array) -> "Rows":
        features = [self.features[column] for column in columns]
        return replace(self, features=features, matrix=self.matrix.take(columns, axis=1))

    def named(self, names: Sequence[str]) -> "Rows":
        places = {feature.name: column for column, feature in enumerate(self.features)}
        return self.only(np.array([places[name] for name in names]))

    def varying(self) -> Array:
        """The columns that can be learned from, and those that the untrained blend needs.

        The present rank is not among them where labels are clicks: it caused those clicks.
        """
        lowest, highest = np.fmin.reduce(self.matrix), np.fmax.reduce(self.matrix)
        varies = (lowest < highest) | (np.isfinite(lowest) & np.isnan(self.matrix).any(axis=0))
        biased = [f.needs == "rank" and self.labelled.source == "clicks" for f in self.features]
        blended = np.array([feature.prior != 0 for feature in self.features])
        return np.flatnonzero((varies | blended) & ~np.array(biased))

    def sample(self, most_rows: float, random: np.random.Generator) -> "Rows":
        """Random whole queries, until they hold `most_rows`."""
        queries = random.permutation(len(self.sizes))
        queries = queries[offsets_of(self.sizes[queries])[:-1] < most_rows]
        return self.keep(ranges(self.offsets[queries], self.sizes[queries]))

    def best_first(self, scores: Array) -> Array:
        return np.lexsort((-scores, self.query_of_row))

    def centred(self, values: Array) -> Array:
        """Values less their query's mean."""
        means = (np.add.reduceat(values, self.offsets[:-1], dtype=np.float64).T / self.sizes).T
        centred: Array = values - means[self.query_of_row]
        return centred

    def unit_gains(self, cutoff: int) -> Array:
        """Gains scaled so that each query's ideal DCG is 1."""
        ideal_order = self.gains[self.best_first(self.gains)]
        best = Metric("dcg", cutoff).score(ideal_order, self.offsets, self.ideal)
        return self.gains / np.maximum(best, 1e-12)[self.query_of_row]

    def ndcg(self, scores: Array, cutoff: int = 10) -> Array:
        """By query, over these rows alone."""
        ranked = self.gains[self.best_first(scores)]
        return Metric("ndcg", cutoff).score(ranked, self.offsets, self.ideal)
