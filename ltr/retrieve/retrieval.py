"""From query text to candidates: those given, or those that the index finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from ltr.compiled import map_threads
from ltr.errors import InputError
from ltr.features.group import FeatureGroup
from ltr.features.lexical import LexicalGroup
from ltr.features.semantic import SemanticGroup
from ltr.index.reader import Index
from ltr.index.reference import RankBm25
from ltr.index.search import Filter, top_k
from ltr.progress import progress
from ltr.query.query import Query
from ltr.retrieve.batch import Batch, offsets_of
from ltr.retrieve.views import related_terms
from ltr.storage import Array

Retriever = Literal["blend", "bm25", "bm25f", "rank-bm25"]

_POOL = 3  # The blend chooses among this many times the candidates that it returns.
_QUERIES_A_TASK = 16


@dataclass(frozen=True)
class Retrieval:
    index: Index
    retriever: Retriever = "blend"
    semantic: SemanticGroup | None = None

    def __post_init__(self) -> None:
        if self.retriever not in get_args(Retriever):
            raise InputError(
                f"the retrievers are {', '.join(get_args(Retriever))}, not {self.retriever!r}"
            )

    @classmethod
    def for_groups(cls, index: Index, groups: Sequence[FeatureGroup], retriever: Retriever) -> Self:
        semantic = (group for group in groups if isinstance(group, SemanticGroup))
        return cls(index, retriever, next(semantic, None))

    def find(
        self, queries: Sequence[Query], depth: int, only: Filter | None = None
    ) -> tuple[Batch, Array]:
        """The best `depth` questions for each query, best first, and their scores."""
        tasks = [
            queries[at : at + _QUERIES_A_TASK] for at in range(0, len(queries), _QUERIES_A_TASK)
        ]
        with progress("Finding candidates", len(queries)) as advance:

            def run(task: Sequence[Query]) -> list[tuple[Array, Array]]:
                hits = [self._hits(query, depth, _for_query(only, query)) for query in task]
                advance(len(task))
                return hits

            # The first task goes alone, to fill caches before threads race for them.
            found = [*map(run, tasks[:1]), *map_threads(run, tasks[1:])]
        hits = [hit for task in found for hit in task]
        docs = np.concatenate([np.empty(0, np.int32), *(docs for docs, _ in hits)])
        scores = np.concatenate([np.empty(0), *(scores for _, scores in hits)])
        return Batch(queries, offsets_of([len(docs) for docs, _ in hits]), docs), scores

    def _hits(self, query: Query, depth: int, only: Filter | None) -> tuple[Array, Array]:
        index = self.index
        if self.retriever == "rank-bm25":
            return self._reference.top_k(*query.bag, depth, filter=only)
        if self.retriever != "blend":
            return top_k(index, *query.bag, depth, scoring=self.retriever, filter=only)
        docs, _ = top_k(
            index, *related_terms(index, query), _POOL * depth, scoring="bm25f", filter=only
        )
        if self.semantic and query.words:
            docs = np.union1d(docs, self.semantic.nearest(query, depth, only)).astype(np.int32)
        pool = Batch([query], np.array([0, len(docs)]), docs)
        scores = sum((group.blend(pool, {}) for group in self._blended), np.zeros(len(docs)))
        best = np.lexsort((index.id_order[docs], -scores))[:depth]
        return docs[best], scores[best]

    @cached_property
    def _blended(self) -> list[FeatureGroup]:
        return [LexicalGroup(self.index), *([self.semantic] if self.semantic else [])]

    @cached_property
    def _reference(self) -> RankBm25:
        return RankBm25(self.index)


def _for_query(only: Filter | None, query: Query) -> Filter | None:
    """A dated query finds only what was asked before it."""
    if query.before is None:
        return only
    only = only or Filter()
    return replace(only, before=min(query.before, np.datetime64(only.before or query.before)))
