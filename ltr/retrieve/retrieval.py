"""The retriever that a recipe, a model or an option names, and how it is run for many queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ltr.errors import InputError
from ltr.features.batch import Batch
from ltr.features.matrix import FeatureSet
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter
from ltr.parallel import map_threads
from ltr.plugins import is_source, load_class, source_of
from ltr.progress import progress
from ltr.query.operators import hold_phrases, narrowed
from ltr.query.query import Query
from ltr.retrieve.retrievers import (
    BlendRetriever,
    Bm25Retriever,
    CheckedRetriever,
    Hits,
    RankBm25Retriever,
    Retriever,
)
from ltr.storage import Array

RetrieverChoice = Retriever | str  # An object, a built-in retriever's name, or FILE.py:Class.

_BUILT_IN: dict[str, Callable[..., Retriever]] = {
    "bm25": Bm25Retriever,
    "bm25f": partial(Bm25Retriever, "bm25f"),
    "rank-bm25": RankBm25Retriever,
}
_BLEND = "blend"
_QUERIES_A_TASK = 16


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

            def run(task: Sequence[Query]) -> list[Hits]:
                hits = [self._search(query, depth, only) for query in task]
                advance(len(task))
                return hits

            # The first task runs alone and fills the caches, so that threads do not race for them.
            found = [*map(run, tasks[:1]), *map_threads(run, tasks[1:])]
        hits = [hit for task in found for hit in task]
        docs = np.concatenate([np.empty(0, np.int32), *(docs for docs, _ in hits)])
        scores = np.concatenate([np.empty(0), *(scores for _, scores in hits)])
        return Batch(queries, starts_of([len(docs) for docs, _ in hits]), docs), scores

    def _search(self, query: Query, depth: int, only: Filter | None) -> Hits:
        index, only = self.index, narrowed(self.index, query, only)
        docs, scores = self.retriever.search(index, query, depth + (query.own_doc >= 0), only)
        kept = (docs != query.own_doc) & hold_phrases(index, query, docs)
        return docs[kept][:depth], scores[kept][:depth]


def retrieval_for(
    index: Index,
    choice: RetrieverChoice,
    features: FeatureSet,
    *,
    k1: float | None = None,
    b: float | None = None,
) -> Retrieval:
    """`features` are for the blend. `k1` and `b` are for BM25, and None is the default."""
    parameters = {name: value for name, value in (("k1", k1), ("b", b)) if value is not None}
    made = BlendRetriever(features) if choice == _BLEND else _make(choice, **parameters)
    return Retrieval(index, made)


def retriever_name(choice: RetrieverChoice) -> str:
    """What a model saves, so that any later process can make the same retriever."""
    if isinstance(choice, str) and choice in (_BLEND, *_BUILT_IN):
        return choice
    made = _make(choice)
    retriever = made.retriever if isinstance(made, CheckedRetriever) else made
    if (source := source_of(type(retriever))) is None:
        raise InputError(
            f"a model must be able to load the retriever {type(retriever).__name__} again; "
            "define it at the top level of a file of its own"
        )
    _make(source)
    return source


def _make(choice: RetrieverChoice, **parameters: float) -> Retriever:
    if isinstance(choice, str) and choice in _BUILT_IN:
        return _BUILT_IN[choice](**parameters)
    if isinstance(choice, str) and is_source(choice):
        retriever_class = load_class(choice, "retriever", ["search"])
        try:
            choice = retriever_class()
        except TypeError as error:
            raise InputError(f"{choice}: it is made without arguments, but {error}") from error
    if isinstance(choice, type) or not isinstance(choice, Retriever):
        raise InputError(
            f"{choice!r} is not a retriever; use {_BLEND}, {', '.join(_BUILT_IN)}, or "
            "FILE.py:Class for a class with the method search(index, query, depth, only)"
        )
    return choice if isinstance(choice, Bm25Retriever) else CheckedRetriever(choice)
