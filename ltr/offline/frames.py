"""Runs and judgments from Python: checking them, ordering them and finding their pairs."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.runs import Pairs, best_first, by_score, pair_frame, read_run, rows_at
from ltr.data.layouts import PAIR, QRELS, RUN
from ltr.errors import InputError
from ltr.index.ragged import ranges
from ltr.offline.metrics import Integers

_PAIRS_A_BLOCK = 4096


def conform_qrels(qrels: Pairs) -> pd.DataFrame:
    """The judgments with ids as text. Every grade must be a finite number."""
    qrels = pair_frame(qrels, read_qrels, QRELS, "the judgments")
    grades = qrels["grade"].astype(np.float64)
    if qrels.empty or not np.isfinite(grades).all():
        raise InputError("the judgments are empty or lack a grade; give each pair a number")
    return qrels[PAIR].assign(grade=grades)


class RankedRun(NamedTuple):
    frame: pd.DataFrame  # With text ids and a `rank`.
    queries: Integers  # Each row's position in `query_ids`.
    query_ids: "pd.Index[str]"
    order: Integers  # The rows by query and then by rank.

    def lists(self, wanted: "pd.Index[str]") -> tuple[Integers, Integers]:
        """The rows of the `wanted` queries' lists, end to end, and the length of each list."""
        positions = self.query_ids.get_indexer(wanted)
        # A query that the run lacks is at -1, which picks the extra length of 0.
        lengths = np.bincount(self.queries, minlength=len(self.query_ids) + 1)
        starts, sizes = (np.cumsum(lengths) - lengths)[positions], lengths[positions]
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
    run = pair_frame(run, read_run, RUN, "the run")
    ordering = [name for name in ("rank", "score") if name in run and len(run)]
    if ordering and run[ordering[0]].hasnans:
        raise InputError(f"a {ordering[0]} in the run is not a number; mend or drop that column")
    if ordering == ["score"]:
        run = by_score(run)
    if "rank" not in run:
        run = run.assign(rank=run.groupby("query_id").cumcount() + 1).reset_index(drop=True)
    queries, query_ids = pd.factorize(run["query_id"])
    order = best_first(queries, -run["rank"].to_numpy(np.float64))
    if len(ordering) == 2:  # The scores may have been replaced, and the old ranks left in place.
        scores = run["score"].to_numpy(np.float64, na_value=np.nan)[order]
        rising = np.flatnonzero(scores[1:] > scores[:-1])
        above, below = queries[order[rising]], queries[order[rising + 1]]
        if len(wrong := query_ids[above[above == below]]):
            raise InputError(
                f"rank and score disagree for query {wrong[0]}: a lower place has a higher score; "
                "drop the column that is out of date, as in run.drop(columns='rank')"
            )
    return RankedRun(run, queries, query_ids, order)


def repeated_pair(row: "pd.Series[str]", where: str) -> InputError:
    return InputError(
        f"question {row['question_id']} is repeated under query {row['query_id']} in {where}; "
        "keep one row for each pair"
    )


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
    return rows_at(pa.chunked_array(pa.array(texts, pa.large_string())), rows)


def _keys(queries: Integers, codes: Any) -> Any:
    """One number for each pair; null where the code is."""
    return pc.add(pa.array(queries.astype(np.int64) << 32), codes)
