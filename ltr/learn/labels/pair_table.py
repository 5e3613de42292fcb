"""Values for (query, question) pairs, looked up by the pairs of a batch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ltr.features.batch import Batch
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.query.query import Query
from ltr.storage import Array


class PairTable:
    def __init__(self, index: Index, queries: Sequence[Query], table: pd.DataFrame) -> None:
        ids = pd.Index([query.query_id for query in queries])
        table = table.assign(query=ids.get_indexer(pd.Index(table["query_id"])))
        self.table = table[table["query"] >= 0]
        self._size = index.size
        docs = index.docs_of(self.table["question_id"])
        self._indexed = self.table[docs >= 0]
        self._keys = pd.Index(self._indexed["query"] * index.size + docs[docs >= 0])

    def values(self, columns: str | list[str], batch: Batch, absent: float) -> Array:
        rows = self._keys.get_indexer(pd.Index(batch.query_of_pair * self._size + batch.docs))
        known = self._indexed[columns].to_numpy(np.float64)
        values: Array = np.concatenate([known, np.full((1, *known.shape[1:]), absent)])[rows]
        return values

    def added_to(self, batch: Batch) -> Batch:
        """The batch, with this table's other pairs after each query's own."""
        keys = np.append(batch.query_of_pair * self._size + batch.docs, self._keys.to_numpy())
        keys = pd.unique(keys)
        queries, docs = np.divmod(keys[np.argsort(keys // self._size, kind="stable")], self._size)
        sizes = np.bincount(queries, minlength=len(batch.queries))
        return Batch(batch.queries, starts_of(sizes), docs.astype(np.int32))
