"""A retriever that a user wrote. Its answers are checked, as the kernels trust doc numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.query.query import Query
from ltr.retrieve.retrieval import Retriever
from ltr.storage import Array


@dataclass(frozen=True)
class Custom:
    retriever: Retriever

    def search(
        self, index: Index, query: Query, depth: int, only: Filter | None
    ) -> tuple[Array, Array]:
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
