"""Queries with their candidates, as arrays: the input of every feature group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ltr.storage import Array, Arrays

LabelSource = Literal["qrels", "clicks", "collection"]


@dataclass(frozen=True, eq=False)
class Query:
    """An analysed query."""

    query_id: str
    text: str
    words: Sequence[str]  # Short units, in order, with repeats.
    terms: Array  # Their term ids; -1 where the collection lacks the word.
    compounds: Sequence[str] = ()  # The long units that were split.
    before: np.datetime64 | None = None
    memo: dict[str, Any] = field(default_factory=dict, repr=False)  # Work that groups share.

    @cached_property
    def bag(self) -> tuple[Array, Array]:
        """The distinct terms that the collection has, and how often the query holds each."""
        counts = Counter(term for term in self.terms.tolist() if term >= 0)
        return np.array(list(counts), np.int32), np.array(list(counts.values()), np.float64)


@dataclass(frozen=True, eq=False)
class Batch:
    """Query `i` has the candidates `docs[offsets[i]:offsets[i + 1]]`, numbered as in the index."""

    queries: Sequence[Query]
    offsets: Array
    docs: Array
    ranks: Array | None = None  # The present engine's, where the candidates were given.
    listings: Array | None = None  # Rows of the index's snippets, where every pair has one.
    memo: Arrays = field(default_factory=dict, repr=False)  # Work that groups share.

    @cached_property
    def query_of_pair(self) -> Array:
        return np.repeat(np.arange(len(self.queries)), np.diff(self.offsets))

    def spans(self) -> Iterator[tuple[Query, slice]]:
        """Each query with the slice of its pairs."""
        for query, (start, end) in zip(self.queries, pairwise(self.offsets), strict=True):
            yield query, slice(start, end)

    def pairs_of(self, queries: Array) -> Array:
        """The positions of the pairs of these queries, in the order given."""
        return ranges(self.offsets[queries], np.diff(self.offsets)[queries])

    def take(self, queries: Array) -> "Batch":
        pairs = self.pairs_of(queries)
        return Batch(
            [self.queries[position] for position in queries],
            offsets_of(np.diff(self.offsets)[queries]),
            self.docs[pairs],
            None if self.ranks is None else self.ranks[pairs],
            None if self.listings is None else self.listings[pairs],
        )

    def best_first(self, scores: Array) -> Array:
        """Positions that sort each query's pairs by falling score; ties keep their order."""
        order = np.empty(len(scores), np.int64)
        for _, pairs in self.spans():
            order[pairs] = pairs.start + np.argsort(-scores[pairs], kind="stable")
        return order

    @cached_property
    def places(self) -> Array:
        """Each pair's place in its query's list, from 0."""
        places: Array = np.arange(len(self.docs)) - self.offsets[self.query_of_pair]
        return places


@dataclass(frozen=True, eq=False)
class Labelled:
    """A batch with a label for each pair."""

    batch: Batch
    gains: Array  # From 0 to 1: the grade over the highest grade, or position-corrected clicks.
    weights: Array  # Confidence in each gain, about 1; 0 where nothing is known (never shown).
    source: LabelSource
    # Clickers' (male, female, seven age bands) shares for each pair, NaN where there are none.
    demographics: Array | None = None

    def take(self, queries: Array) -> "Labelled":
        pairs = self.batch.pairs_of(queries)
        return replace(
            self,
            batch=self.batch.take(queries),
            gains=self.gains[pairs],
            weights=self.weights[pairs],
            demographics=None if self.demographics is None else self.demographics[pairs],
        )


def offsets_of(sizes: Array | Sequence[int]) -> Array:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def ranges(starts: Array, sizes: Array) -> Array:
    """The ranges of these starts and sizes, end to end."""
    positions: Array = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return positions + np.arange(len(positions))
