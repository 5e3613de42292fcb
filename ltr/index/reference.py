"""The rank-bm25 package over an index's terms: slow, but the reference for our own BM25."""

from itertools import pairwise

import numpy as np

from ltr.errors import InputError
from ltr.index.postings import K1, B
from ltr.index.reader import Index
from ltr.index.search import Filter, allowed
from ltr.storage import Array

MAX_QUESTIONS = 250_000  # It keeps a Python dictionary for each.


class RankBm25:
    """Okapi BM25 with our k1 and b, and its own idf: ln((N - df + 0.5) / (df + 0.5)), floored."""

    def __init__(self, index: Index) -> None:
        from rank_bm25 import BM25Okapi

        if index.size > MAX_QUESTIONS or not len(index.tokens):
            raise InputError(
                f"rank-bm25 takes up to {MAX_QUESTIONS:,} questions with some words, and this "
                f"index has {index.size:,} with {len(index.tokens):,}; use the default retriever"
            )
        self.index = index
        texts = (index.tokens[start:end].tolist() for start, end in pairwise(index.starts[::3]))
        self.okapi = BM25Okapi(texts, k1=K1, b=B)

    def top_k(
        self, terms: Array, weights: Array, k: int, filter: Filter | None = None
    ) -> tuple[Array, Array]:
        """As `search.top_k`, but a frequent term may give a score of zero or less."""
        scores, matched = np.zeros(self.index.size), np.zeros(self.index.size, np.bool_)
        starts, posted = (self.index.arrays[name] for name in ("posting_starts", "posting_docs"))
        for term, weight in zip(map(int, terms), weights, strict=True):
            if term >= 0 and weight > 0:
                scores += weight * self.okapi.get_scores([term])
                matched[posted[starts[term] : starts[term + 1]]] = True
        docs = np.flatnonzero(matched & allowed(self.index, filter, slice(None)))
        best = docs[np.lexsort((self.index.id_order[docs], -scores[docs]))[: max(k, 0)]]
        return best.astype(np.int32), scores[best]
