"""The top k by the rank-bm25 package, as a reference for our own BM25."""

from functools import lru_cache, partial

from ltr.index.reader import Index
from ltr.index.scoring.reference import RankBm25
from ltr.index.scoring.search import K1, B, Filter
from ltr.query.query import Query
from ltr.storage import Array


class ReferenceBm25:
    def __init__(self, k1: float = K1, b: float = B) -> None:
        self._okapi_for = lru_cache(maxsize=1)(partial(RankBm25, k1=k1, b=b))

    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
        return self._okapi_for(index).top_k(*query.bag, depth, filter=only)
