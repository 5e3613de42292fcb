"""Labelled (query, candidate) pairs with their features: what a learner is fitted on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature
from ltr.features.matrix import FeatureSet, chunks_of, map_pairs
from ltr.index.ragged import ranges, starts_of
from ltr.learn.starting import with_starting_weights
from ltr.offline.metrics import Ideal, Metric, parse_metric
from ltr.storage import Array

METRICS = ("ndcg@10", "err@10", "q", "map")
_ROWS_A_COPY = 1_024  # This many rows fit in the processor's cache.
_PAIRS_A_BLOCK = 100_000


@dataclass(frozen=True, eq=False)
class RankingDataset:
    """A row for each pair. The rows of one query stand together.

    A learner reads `matrix`, `features`, `gains`, `weights` and `sizes`. Choosing rows or columns
    copies no features: they are gathered when `matrix` is first read.
    """

    # These describe every labelled query, and all parts of a dataset share them.
    labelled: Labelled
    grades: Array  # What rankings are scored by, for each pair.
    ideal: Ideal  # The best list of each query, with judged questions that are not candidates.
    topics: Array  # A number for each query, shared by queries with the same best question.
    # These say which of the queries and pairs are in this dataset.
    queries: Array
    pairs: Array
    places: Array  # Each pair's row in `stored` and `learned`, or -1 if it has none.
    # Each baseline's candidates for every query, and the scores that it gives them.
    baselines: Mapping[str, tuple["RankingDataset", Array]] = field(default_factory=dict)
    trust: float = 1.0  # The share of the weights that labels decide. The blend gives the rest.
    all_columns: Sequence[tuple[str, Feature]] = ()  # The stored columns, then the learned ones.
    stored: Array | None = None  # The features that owe nothing to labels.
    learning_groups: FeatureSet = field(default_factory=lambda: FeatureSet([], {}))
    learned: Array | None = None  # Their features. `splits` fills these in.
    chosen: Array | None = None  # The columns in use, if not all.

    @classmethod
    def of(cls, labelled: Labelled, grades: Array, judged: pd.DataFrame) -> "RankingDataset":
        """`judged` has a row for each judgment: `query` (its position), `question_id`, `grade`."""
        queries = np.arange(len(labelled.batch.queries))
        judged = judged.sort_values(["query", "grade"], ascending=[True, False], kind="stable")
        sizes = np.bincount(judged["query"], minlength=len(queries))
        best, topics = judged.drop_duplicates("query"), -1 - queries
        topics[best["query"]] = pd.factorize(best["question_id"])[0]
        ideal = Ideal.of(judged["grade"], starts_of(sizes))
        pairs = np.arange(len(grades))
        return cls(labelled, grades, ideal, topics, queries, pairs, pairs)

    def with_baselines(self, **scores: Array) -> "RankingDataset":
        """Add systems that give these scores to the same candidates."""
        return replace(self, baselines={name: (self, scores[name]) for name in scores})

    def baseline(self, name: str) -> tuple["RankingDataset", Array]:
        """That baseline's candidates for this dataset's queries, and its scores."""
        whole, scores = self.baselines[name]
        pairs = whole.labelled.batch.pairs_of(self.queries)
        return replace(whole, queries=self.queries, pairs=pairs), scores[pairs]

    def baseline_quality(self) -> dict[str, pd.DataFrame]:
        return {name: RankingDataset.quality(*self.baseline(name)) for name in self.baselines}

    def with_features(
        self, features: FeatureSet, scheduler: str | None = None, *, known_only: bool = False
    ) -> "RankingDataset":
        """Most candidates are never shown, so under click labels `known_only` saves most memory.

        Their features are still computed, because some features compare a query's candidates.
        """
        fixed = features.where(lambda group: not group.learns_from_labels)
        learning = features.where(lambda group: group.learns_from_labels)
        batch, is_stored = self.labelled.batch, (self.labelled.weights > 0) | (not known_only)
        places = np.where(is_stored, np.cumsum(is_stored) - 1, -1)
        return replace(
            self,
            pairs=np.flatnonzero(is_stored),
            all_columns=with_starting_weights([*fixed.columns, *learning.columns]),
            places=places,
            stored=_extracted(fixed, batch, places, scheduler),
            learning_groups=learning,
        )

    @property
    def columns(self) -> list[tuple[str, Feature]]:
        """Each column's group and feature."""
        return [self.all_columns[column] for column in self._chosen]

    @cached_property
    def features(self) -> list[Feature]:
        return [feature for _, feature in self.columns]

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def matrix(self) -> Array:
        """(rows, features), in single precision. NaN is unknown."""
        matrix = np.empty((len(self.pairs), len(self._chosen)), np.float32)
        for rows, part in self.blocks():
            matrix[rows] = part
        return matrix

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """`matrix` a few rows at a time, for work that need not hold all of it."""
        parts = [part for part in (self.stored, self.learned) if part is not None]
        for first in range(0, len(self.pairs), _ROWS_A_COPY):
            rows = slice(first, first + _ROWS_A_COPY)
            places = self.places[self.pairs[rows]]
            block = np.hstack([part.take(places, axis=0) for part in parts])
            yield rows, block if self.chosen is None else block.take(self.chosen, axis=1)

    def scored_by(self, score: Callable[[Array], Array]) -> Array:
        """`score(matrix)` without making the matrix. A row's score must depend on it alone."""
        return np.concatenate([np.empty(0), *(score(part) for _, part in self.blocks())])

    @cached_property
    def gains(self) -> Array:
        """Each row's label, from 0 to 1."""
        return np.asarray(self.labelled.gains[self.pairs], np.float64)

    @property
    def weights(self) -> Array:
        """How far each row's label can be trusted; about 1."""
        return np.asarray(self.labelled.weights[self.pairs])

    @cached_property
    def offsets(self) -> Array:
        queries = self.labelled.batch.query_of_pair[self.pairs]
        return np.append(np.flatnonzero(np.diff(queries, prepend=-1)), len(queries))

    @cached_property
    def sizes(self) -> Array:
        """The number of rows of each query: LightGBM's and XGBoost's `group`."""
        return np.diff(self.offsets)

    @cached_property
    def query_of_row(self) -> Array:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @property
    def batch(self) -> Batch:
        """The rows as a batch of candidates."""
        whole = self.labelled.batch
        owners = whole.query_of_pair[self.pairs[self.offsets[:-1]]].tolist()
        return Batch(
            [whole.queries[owner] for owner in owners], self.offsets, whole.docs[self.pairs]
        )

    def keep(self, rows: Array) -> "RankingDataset":
        return replace(self, pairs=self.pairs[rows])

    def only(self, columns: Array) -> "RankingDataset":
        return replace(self, chosen=self._chosen[columns])

    def named(self, names: Sequence[str]) -> "RankingDataset":
        return self.only(pd.Index(self.names).get_indexer(pd.Index(names)))

    def sample(self, most_rows: float, random: np.random.Generator) -> "RankingDataset":
        """Random whole queries, until they hold `most_rows`."""
        queries = random.permutation(len(self.sizes))
        queries = queries[starts_of(self.sizes[queries])[:-1] < most_rows]
        return self.keep(ranges(self.offsets[queries], self.sizes[queries]))

    def learnable(self) -> Array:
        """The columns that vary, and those that the untrained blend needs.

        Where labels are clicks, the present rank is left out, because it caused those clicks.
        """
        lowest = highest = np.full(len(self._chosen), np.nan)
        has_gaps = np.zeros(len(lowest), bool)
        for _, part in self.blocks():
            lowest = np.fmin(lowest, np.fmin.reduce(part))
            highest = np.fmax(highest, np.fmax.reduce(part))
            has_gaps |= np.isnan(part).any(axis=0)
        varies = (lowest < highest) | (np.isfinite(lowest) & has_gaps)
        biased = [f.needs == "rank" and self.labelled.source == "clicks" for f in self.features]
        blended = np.array([feature.prior != 0 for feature in self.features])
        return np.flatnonzero((varies | blended) & ~np.array(biased))

    def centred(self, values: Array) -> Array:
        """Each row's values less their mean over its query."""
        means = (np.add.reduceat(values, self.offsets[:-1], dtype=np.float64).T / self.sizes).T
        return np.asarray(values - means.repeat(self.sizes, axis=0))

    def ndcg(self, scores: Array) -> Array:
        """nDCG@10 by query, with the best order of these rows as the ideal."""
        ranked = self.gains[np.lexsort((-scores, self.query_of_row))]
        return Metric("ndcg", 10).score(ranked, self.offsets, self._best_order)

    def quality(self, scores: Array) -> pd.DataFrame:
        """METRICS by query, as `ltr eval` would give them for a run of the known rows."""
        batch, known = self.labelled.batch, self.weights > 0
        owners = batch.query_of_pair[self.pairs[known]]
        grades = self.grades[self.pairs[known][np.lexsort((-scores[known], owners))]]
        offsets = starts_of(np.bincount(owners, minlength=len(batch.queries)))
        values = {name: parse_metric(name).score(grades, offsets, self.ideal) for name in METRICS}
        ids = pd.Index([query.query_id for query in batch.queries], name="query_id")
        return pd.DataFrame(values, ids).iloc[self.queries]

    @cached_property
    def _best_order(self) -> Ideal:
        return Ideal.of(self.gains, self.offsets)

    @property
    def _chosen(self) -> Array:
        return np.arange(len(self.all_columns)) if self.chosen is None else self.chosen


def _extracted(
    features: FeatureSet, batch: Batch, places: Array, scheduler: str | None = None
) -> Array:
    """Each pair's features in the row that `places` gives it. A pair at -1 is left out."""
    matrix = np.empty((np.count_nonzero(places >= 0), len(features.columns)), np.float32)
    for queries in chunks_of(batch, _PAIRS_A_BLOCK):
        block = map_pairs(features.compute, batch.take(queries), "Extracting features", scheduler)
        rows = places[batch.pairs_of(queries)]
        matrix[rows[rows >= 0]] = block[rows >= 0]
    return matrix
