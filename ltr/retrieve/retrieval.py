"""What a retriever must do, and how one is run for many queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter
from ltr.parallel import map_threads
from ltr.progress import progress
from ltr.query.operators import hold_phrases, narrowed
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.storage import Array

_QUERIES_A_TASK = 16


@runtime_checkable
class Retriever(Protocol):
    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
        """The best `depth` docs that pass the filter, best first, and their scores.

        Several threads call this at once.
        """


@dataclass(frozen=True)
class Retrieval:
    """A retriever at work on one index."""

    index: Index
    retriever: Retriever

    def find(
        self, queries: Sequence[Query], depth: int, only: Filter | None = None
    ) -> tuple[Batch, Array]:
        """The best `depth` questions for each query, best first, and their scores."""
        tasks = [
            queries[at : at + _QUERIES_A_TASK] for at in range(0, len(queries), _QUERIES_A_TASK)
        ]
        with progress("Finding candidates", len(queries)) as advance:

            def run(task: Sequence[Query]) -> list[tuple[Array, Array]]:
                hits = [self._search(query, depth, only) for query in task]
                advance(len(task))
                return hits

            # The first task runs alone and fills the caches, so that threads do not race for them.
            found = [*map(run, tasks[:1]), *map_threads(run, tasks[1:])]
        hits = [hit for task in found for hit in task]
        docs = np.concatenate([np.empty(0, np.int32), *(docs for docs, _ in hits)])
        scores = np.concatenate([np.empty(0), *(scores for _, scores in hits)])
        return Batch(queries, starts_of([len(docs) for docs, _ in hits]), docs), scores

    def _search(self, query: Query, depth: int, only: Filter | None) -> tuple[Array, Array]:
        index, only = self.index, narrowed(self.index, query, only)
        docs, scores = self.retriever.search(index, query, depth + (query.own_doc >= 0), only)
        kept = (docs != query.own_doc) & hold_phrases(index, query, docs)
        return docs[kept][:depth], scores[kept][:depth]
