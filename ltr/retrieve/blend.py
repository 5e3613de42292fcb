"""A wide pool of questions from BM25F, narrowed by scores that also see other spellings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, top_k
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.retrieve.views import related_terms
from ltr.storage import Array

_POOL = 3  # The pool holds this many times the questions that are returned.
_MOST_POOL_WORDS = 24


@dataclass(frozen=True)
class Blend:
    """The sum of `scorers` chooses from the pool, to which each of `neighbours` adds questions."""

    scorers: Sequence[Callable[[Batch], Array]]
    neighbours: Sequence[Callable[[Query, int, Filter | None], Array]] = ()

    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
        terms, weights = related_terms(index, query)
        if len(own := query.own_bag[0]) > _MOST_POOL_WORDS:
            # The commonest words of a long query take most of the time, and change the pool little.
            kept = terms >= np.sort(own)[-_MOST_POOL_WORDS]  # Commoner terms have smaller ids.
            terms, weights = terms[kept], weights[kept]
        docs, _ = top_k(index, terms, weights, _POOL * depth, scoring="bm25f", filter=only)
        for nearest in self.neighbours if query.words else ():
            docs = np.union1d(docs, nearest(query, depth, only)).astype(np.int32)
        pool = Batch([query], starts_of([len(docs)]), docs)
        scores = sum((scorer(pool) for scorer in self.scorers), np.zeros(len(docs)))
        best = np.lexsort((index.id_order[docs], -scores))[:depth]
        return docs[best], scores[best]
