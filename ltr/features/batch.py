"""Queries with their candidates, as arrays: the input of every feature group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from ltr.storage import Array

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


@dataclass(frozen=True, eq=False)
class Batch:
    """Query `i` has the candidates `docs[offsets[i]:offsets[i + 1]]`, numbered as in the index."""

    queries: Sequence[Query]
    offsets: Array
    docs: Array
    ranks: Array | None = None  # The present engine's, where the candidates were given.
    listings: Array | None = None  # Rows of the index's snippets, where every pair has one.

    @cached_property
    def query_of_pair(self) -> Array:
        return np.repeat(np.arange(len(self.queries)), np.diff(self.offsets))

    def spans(self) -> Iterator[tuple[Query, slice]]:
        """Each query with the slice of its pairs."""
        for query, (start, end) in zip(self.queries, pairwise(self.offsets), strict=True):
            yield query, slice(start, end)

    def pairs_of(self, queries: Array) -> Array:
        """The positions of the pairs of these queries, in the order given."""
        sizes = np.diff(self.offsets)[queries]
        shift = self.offsets[queries] - (np.cumsum(sizes) - sizes)
        positions: Array = np.repeat(shift, sizes) + np.arange(sizes.sum())
        return positions

    def take(self, queries: Array) -> "Batch":
        pairs = self.pairs_of(queries)
        return Batch(
            [self.queries[position] for position in queries],
            offsets_of(np.diff(self.offsets)[queries]),
            self.docs[pairs],
            None if self.ranks is None else self.ranks[pairs],
            None if self.listings is None else self.listings[pairs],
        )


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
