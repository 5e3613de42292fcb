"""The exact top k by BM25 or BM25F."""

from dataclasses import dataclass

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import K1, B, Filter, Scoring, score, top_k
from ltr.mapping import release_now_and_then
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.storage import Array


@dataclass(frozen=True)
class Bm25:
    scoring: Scoring = "bm25"
    k1: float = K1
    b: float = B

    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
        return top_k(index, *query.bag, depth, **vars(self), filter=only)

    def score(self, index: Index, batch: Batch) -> Array:
        """The scores that `search` would give these pairs."""
        scores = np.zeros(len(batch.docs))
        for query, pairs in batch.spans():
            scores[pairs] = score(index, *query.bag, batch.docs[pairs], **vars(self))
            release_now_and_then(pairs.start, pairs.stop)
        return scores
