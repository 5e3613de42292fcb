"""The top k by the rank-bm25 package, as a reference for our own BM25."""

from functools import lru_cache

from ltr.index.reader import Index
from ltr.index.reference import RankBm25
from ltr.index.search import Filter
from ltr.query.query import Query
from ltr.storage import Array


class ReferenceBm25:
    def __init__(self) -> None:
        self._okapi_for = lru_cache(maxsize=1)(RankBm25)

    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
        return self._okapi_for(index).top_k(*query.bag, depth, filter=only)
