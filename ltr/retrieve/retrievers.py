"""Retrievers find a query's candidates: BM25, the blend of a trained model, or a user's own."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.lexical import LexicalGroup, bm25_scores
from ltr.features.matrix import FeatureSet
from ltr.features.subfields import related_terms
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import K1, B, Filter, RankBm25, Scoring, allowed, top_k
from ltr.query.query import Query
from ltr.storage import Array

Hits = tuple[Array, Array]  # Docs, best first, and their scores.

_POOL = 3  # The blend's pool holds this many times the questions that it returns.
_MOST_POOL_WORDS = 24


@runtime_checkable
class Retriever(Protocol):
    """Finds candidates. Pass an object with a method `search` as `retriever=`."""

    def search(self, index: Index, query: Query, depth: int, only: Filter | None) -> Hits:
        """The best `depth` docs of `index` for `query` that pass `only`, and their scores.

        `index.docs_of(ids)` turns question ids into docs. Several threads call this at once.
        """


@dataclass(frozen=True)
class Bm25Retriever:
    """The exact top k by BM25 or BM25F."""

    scoring: Scoring = "bm25"
    k1: float = K1
    b: float = B

    def search(self, index: Index, query: Query, depth: int, only: Filter | None) -> Hits:
        return top_k(index, *query.bag, depth, **vars(self), filter=only)

    def score(self, index: Index, batch: Batch) -> Array:
        """The scores that `search` would give these pairs."""
        return bm25_scores(index, batch, self.scoring, self.k1, self.b)


class RankBm25Retriever:
    """The top k by the rank-bm25 package, as a reference for our own BM25."""

    def __init__(self, k1: float = K1, b: float = B) -> None:
        self._okapi_for = lru_cache(maxsize=1)(partial(RankBm25, k1=k1, b=b))

    def search(self, index: Index, query: Query, depth: int, only: Filter | None) -> Hits:
        return self._okapi_for(index).top_k(*query.bag, depth, filter=only)


@dataclass(frozen=True)
class BlendRetriever:
    """A wide pool from BM25F, narrowed by a score that also sees other spellings.

    Each group of `features` that searches by meaning adds its nearest questions. Those are kept
    even if they share no word with the query, and it is the model that ranks them.
    """

    features: FeatureSet

    def search(self, index: Index, query: Query, depth: int, only: Filter | None) -> Hits:
        terms, weights = related_terms(index, query)
        if len(own := query.own_bag[0]) > _MOST_POOL_WORDS:
            # The commonest words of a long query take most of the time, and change the pool little.
            kept = terms >= np.sort(own)[-_MOST_POOL_WORDS]  # Commoner terms have smaller ids.
            terms, weights = terms[kept], weights[kept]
        docs, _ = top_k(index, terms, weights, _POOL * depth, scoring="bm25f", filter=only)
        finders = [group for group in self.features.groups if group.candidate_share and query.words]
        least, states = (depth - len(docs)) // max(len(finders), 1), self.features.states
        nearest = [
            g.nearest(query, max(int(depth * g.candidate_share), least, 1), only, states[g.name])
            for g in finders
        ]
        docs, firsts = np.unique(
            np.concatenate([*nearest, docs], dtype=np.int32), return_index=True
        )
        scores = LexicalGroup(index).blend(Batch([query], starts_of([len(docs)]), docs))
        order = np.lexsort((index.id_order[docs], -scores))
        is_optional = firsts[order] >= sum(map(len, nearest))
        best = order[np.sort(np.argsort(is_optional, kind="stable")[:depth])]
        return docs[best], scores[best]


@dataclass(frozen=True)
class CheckedRetriever:
    """A retriever that a user wrote. Its answers are checked, as the kernels trust doc numbers."""

    retriever: Retriever

    def search(self, index: Index, query: Query, depth: int, only: Filter | None) -> Hits:
        """The user's answer, sorted and filtered, without repeats or unknown questions (-1)."""
        docs, scores = map(np.asarray, self.retriever.search(index, query, depth, only))
        are_docs = not docs.size or (docs.dtype.kind in "iu" and docs.max() < index.size)
        if not (are_docs and docs.shape == scores.shape and np.isfinite(scores).all()):
            raise InputError(
                f"{type(self.retriever).__name__}.search must return docs, as "
                "`index.docs_of(ids)` gives them, and a finite score for each"
            )
        order = np.argsort(-scores.astype(np.float64), kind="stable")
        docs, scores = docs[order].astype(np.int32), scores[order]
        kept = (docs >= 0) & ~pd.Index(docs).duplicated()
        kept[kept] = allowed(index, only, docs[kept])
        return docs[kept][:depth], scores[kept][:depth]
