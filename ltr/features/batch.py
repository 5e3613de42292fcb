"""Queries with their candidates, as arrays: the input of every feature group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd

from ltr.index.format.words import Words
from ltr.index.ragged import ranges, starts_of
from ltr.index.reader import Index
from ltr.query.query import Query
from ltr.storage import Array

LabelSource = Literal["qrels", "clicks", "collection"]
OF_BEST = "as a share of the best candidate's"  # For the descriptions of such features.


@dataclass(frozen=True, eq=False)
class Batch:
    """Queries with their candidates. Each query with one candidate is a pair.

    Attributes:
        queries, offsets, docs: Query `i` has the candidates `docs[offsets[i] : offsets[i + 1]]`.
        ranks: Each pair's rank in the present engine, where the candidates were given.
        listings: Each pair's row among the index's snippets, where every pair has one.
        memo: Work that the groups share.
    """

    queries: Sequence[Query]
    offsets: Array
    docs: Array
    ranks: Array | None = None
    listings: Array | None = None
    memo: dict[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def query_of_pair(self) -> Array:
        return np.repeat(np.arange(len(self.queries)), np.diff(self.offsets))

    def spans(self) -> Iterator[tuple[Query, slice]]:
        """Each query with the slice of its pairs."""
        for query, (start, end) in zip(self.queries, pairwise(self.offsets.tolist()), strict=True):
            yield query, slice(start, end)

    def words(self, index: Index, pairs: slice | Array = slice(None)) -> Words:
        """The words of these pairs' questions. They are read from the index once for all groups."""
        if "words" not in self.memo:
            self.memo["words"] = index.words(self.docs)
        terms, starts = self.memo["words"]
        return Words(terms, starts[pairs])

    def pairs_of(self, queries: Array) -> Array:
        """The positions of the pairs of these queries, in the order given."""
        return ranges(self.offsets[queries], np.diff(self.offsets)[queries])

    def take(self, queries: Array) -> "Batch":
        pairs = self.pairs_of(queries)
        return Batch(
            [self.queries[position] for position in queries],
            starts_of(np.diff(self.offsets)[queries]),
            self.docs[pairs],
            None if self.ranks is None else self.ranks[pairs],
            None if self.listings is None else self.listings[pairs],
        )

    def best_first(self, scores: Array) -> Array:
        """Positions that sort each query's pairs by falling score; ties keep their order."""
        order = np.empty(len(scores), np.int64)
        for _, pairs in self.spans():  # This is four times as quick as one sort of all pairs.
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
    gains: Array  # From 0 to 1: the grade divided by the highest, or position-corrected clicks.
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


def share_of_best(values: Array, batch: Batch) -> Array:
    """Non-negative values divided by their query's largest.

    Unlike a z-score, this does not change with the number of candidates.
    """
    shares = np.zeros(values.shape, np.float32)
    for _, pairs in batch.spans():
        best = values[pairs].max(axis=0, initial=0)
        shares[pairs] = values[pairs] / np.where(best > 0, best, 1)
    return shares


def run_frame(
    batch: Batch, scores: Array, ids_of: Callable[[Array], pd.Series], depth: int | None = None
) -> pd.DataFrame:
    kept = slice(None) if depth is None else batch.places < depth
    order = batch.best_first(scores)[kept]
    query_ids = pd.array([query.query_id for query in batch.queries], dtype="str")
    return pd.DataFrame(
        {
            "query_id": query_ids.take(batch.query_of_pair[kept]),
            "question_id": ids_of(batch.docs[order]).astype("str").array,
            "rank": batch.places[kept] + 1,
            "score": scores[order].astype(np.float64),
        }
    )
