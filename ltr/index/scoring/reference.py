"""The rank-bm25 package over an index's terms: slow, but the reference for our own BM25."""

import numpy as np

from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.index.scoring.search import K1, B, Filter, allowed, docs_with
from ltr.storage import Array

MAX_QUESTIONS = 250_000  # It keeps a Python dictionary for each.


class RankBm25:
    """Okapi BM25 with our k1 and b, and its own idf: ln((N - df + 0.5) / (df + 0.5)), floored."""

    def __init__(self, index: Index, k1: float = K1, b: float = B) -> None:
        from rank_bm25 import BM25Okapi

        if index.size > MAX_QUESTIONS or not index.field_totals.any():
            raise InputError(
                f"rank-bm25 takes up to {MAX_QUESTIONS:,} questions with some words, and this "
                f"index has {index.size:,} with {index.field_totals.sum():,}; use the default "
                "retriever"
            )
        self.index = index
        words = index.words(np.arange(index.size))
        self.okapi = BM25Okapi((words.of(doc).tolist() for doc in range(index.size)), k1=k1, b=b)

    def top_k(
        self, terms: Array, weights: Array, k: int, filter: Filter | None = None
    ) -> tuple[Array, Array]:
        """As `search.top_k`, but a frequent term may give a score of zero or less."""
        scores, matched = np.zeros(self.index.size), np.zeros(self.index.size, np.bool_)
        for term, weight in zip(map(int, terms), weights, strict=True):
            if term >= 0 and weight > 0:
                scores += weight * self.okapi.get_scores([term])
                matched[docs_with(self.index, term)] = True
        docs = np.flatnonzero(matched & allowed(self.index, filter, slice(None)))
        best = docs[np.lexsort((self.index.id_order[docs], -scores[docs]))[: max(k, 0)]]
        return best.astype(np.int32), scores[best]
