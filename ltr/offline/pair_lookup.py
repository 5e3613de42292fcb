"""Finding (query, question) pairs among many others, such as a run's among the judgments."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.offline.metrics import Integers

_PAIRS_A_BLOCK = 4096


class PairLookup:
    """Pairs of a query's number and a question's id.

    They are searched for a block of queries at a time, because a hash table that fits in the
    processor's cache is several times faster than one table of a million ids.
    """

    def __init__(self, queries: Integers, question_ids: "pd.Series[str]") -> None:
        order = np.argsort(queries, kind="stable")
        queries, ids = queries[order], texts_at(question_ids, order)
        self._first_queries = np.append(np.unique(queries[::_PAIRS_A_BLOCK]), queries[-1] + 1)
        self._blocks = []
        for start, stop in pairwise(np.searchsorted(queries, self._first_queries)):
            coded = ids[start:stop].combine_chunks().dictionary_encode()
            keys = _keys(queries[start:stop], coded.indices)
            self._blocks.append((np.append(order[start:stop], -1), coded.dictionary, keys))

    def find(self, queries: Integers, question_ids: "pd.Series[str]") -> Integers:
        """Each pair's first row among the known pairs, or -1."""
        order, found = np.argsort(queries, kind="stable"), np.full(len(queries), -1)
        queries, ids = queries[order], texts_at(question_ids, order)
        bounds = pairwise(np.searchsorted(queries, self._first_queries))
        for (start, stop), (rows, known_ids, known_keys) in zip(bounds, self._blocks, strict=True):
            codes = pc.index_in(ids[start:stop].combine_chunks(), known_ids)
            places = pc.index_in(_keys(queries[start:stop], codes), known_keys)
            found[order[start:stop]] = rows[places.fill_null(-1).to_numpy()]
        return found


def texts_at(texts: "pd.Series[str]", rows: Integers) -> Any:
    """Those rows in Arrow's form, which is searched without making Python strings."""
    chunks = pa.chunked_array(pa.array(texts, pa.large_string()))
    is_all = len(rows) == len(texts) and (rows[1:] > rows[:-1]).all()
    return chunks if is_all else chunks.take(rows)


def _keys(queries: Integers, codes: Any) -> Any:
    """One number for each pair; null where the code is."""
    return pc.add(pa.array(queries.astype(np.int64) << 32), codes)
