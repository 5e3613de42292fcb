"""Runs and judgments from Python: checking them, ordering them and finding their pairs."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.runs import Nested, flat, read_run
from ltr.data.layouts import PAIR, QRELS, RUN, Layout
from ltr.data.tables.reader import with_our_names
from ltr.errors import InputError
from ltr.index.ragged import ranges
from ltr.offline.metrics import Integers
from ltr.public import as_frame

# A run or judgments: a frame, a file, or {query: {question: score or grade}}.
Pairs = pd.DataFrame | Path | str | Nested

_PAIRS_A_BLOCK = 4096


def conform_qrels(qrels: Pairs) -> pd.DataFrame:
    """The judgments with ids as text. Every grade must be a finite number."""
    qrels = _frame_of(qrels, read_qrels, QRELS, "grade", "the judgments")
    grades = pd.to_numeric(qrels["grade"], errors="coerce").astype(np.float64)
    if qrels.empty or not np.isfinite(grades).all():
        raise InputError("the judgments are empty or lack a grade; give each pair a number")
    return qrels[PAIR].assign(grade=grades)


class RankedRun(NamedTuple):
    frame: pd.DataFrame  # With text ids and a `rank`.
    queries: NDArray[np.intp]  # Each row's position in `query_ids`.
    query_ids: "pd.Index[str]"
    order: NDArray[np.intp]  # The rows by query and then by rank.

    def lists(self, positions: NDArray[np.intp], count: int) -> tuple[NDArray[np.intp], ...]:
        """The rows of `count` queries' lists, end to end, and the length of each list.

        `positions` says which of those each of `query_ids` is, or -1.
        """
        lengths, is_kept = np.bincount(self.queries, minlength=len(positions)), positions >= 0
        starts, sizes = np.zeros((2, count), np.intp)
        starts[positions[is_kept]] = (np.cumsum(lengths) - lengths)[is_kept]
        sizes[positions[is_kept]] = lengths[is_kept]
        return self.order[ranges(starts, sizes)], sizes


def conform_run(run: Pairs) -> pd.DataFrame:
    """The run with text ids and a `rank`.

    Without ranks, the order is by falling score as in TREC, and without scores it is by row.
    """
    return ranked_run(run).frame


def ranked_run(run: Pairs | RankedRun) -> RankedRun:
    """`conform_run`, together with the order of its rows."""
    if isinstance(run, RankedRun):
        return run
    run = _frame_of(run, read_run, RUN, "score", "the run")
    ordering = [name for name in ("rank", "score") if name in run and len(run)]
    for name in ordering:
        if run[name].dtype.kind not in "iuf" or (name == ordering[0] and run[name].hasnans):
            raise InputError(f"a {name} in the run is not a number; mend or drop that column")
    if ordering == ["score"]:
        run = run.sort_values(["query_id", "score", "question_id"], ascending=[True, False, False])
    if "rank" not in run:
        run = run.assign(rank=run.groupby("query_id").cumcount() + 1).reset_index(drop=True)
    queries, query_ids = pd.factorize(run["query_id"])
    ranked = RankedRun(run, queries, query_ids, order_within(queries, run["rank"].to_numpy()))
    if len(ordering) == 2:
        _check_scores_follow_ranks(ranked)
    return ranked


def order_within(queries: NDArray[Any], keys: NDArray[Any]) -> NDArray[np.intp]:
    """Rows by query and then by rising key; equal keys keep their order."""
    this, following = queries[:-1], queries[1:]
    if ((following > this) | ((following == this) & (keys[1:] >= keys[:-1]))).all():
        return np.arange(len(queries))  # The rows of a run file are usually in order already.
    # Complex numbers sort by their real part and then their imaginary part, faster than `lexsort`.
    pairs = queries.astype(np.complex128)
    pairs.imag = keys
    return np.argsort(pairs, kind="stable")


def repeated_pair(row: "pd.Series[str]", where: str) -> InputError:
    return InputError(
        f"question {row['question_id']} is repeated under query {row['query_id']} in {where}; "
        "keep one row for each pair"
    )


def _check_scores_follow_ranks(run: RankedRun) -> None:
    """Refuse a run whose scores were replaced while its old ranks were left in place."""
    scores = run.frame["score"].to_numpy(np.float64, na_value=np.nan)[run.order]
    rising = np.flatnonzero(scores[1:] > scores[:-1])
    above, below = run.queries[run.order[rising]], run.queries[run.order[rising + 1]]
    if len(queries := above[above == below]):
        raise InputError(
            f"rank and score disagree for query {run.query_ids[queries[0]]}: a lower place has a "
            "higher score; drop the column that is out of date, as in run.drop(columns='rank')"
        )


def _frame_of(
    pairs: Pairs, read: Callable[..., pd.DataFrame], layout: Layout, number: str, what: str
) -> pd.DataFrame:
    """The pairs under our column names, with ids as text."""
    frame = flat(pairs, number) if isinstance(pairs, Mapping) else as_frame(pairs, read, what)
    frame = as_frame(with_our_names(frame, layout), read, what, layout.required)
    if any(frame[name].hasnans for name in PAIR):
        raise InputError(f"a row of {what} has no id; drop or mend it")
    return frame.astype(dict.fromkeys(PAIR, "str"))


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
