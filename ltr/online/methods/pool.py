"""Runs as arrays: for each query, the questions that may be shown and every run's rank of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.errors import InputError
from ltr.jit import kernel
from ltr.offline.frames import RankedRun, ranked_run, texts_at
from ltr.storage import Array

_IDS_A_BLOCK = 4096


@dataclass(frozen=True)
class Pool:
    """One entry for each query and question that some run puts within the pool's depth.

    Query q owns entries `starts[q]:starts[q + 1]`, ordered by `best`, the best rank that any run
    gives them. `ranks[entry, run]` is the rank in the whole run; questions that a run leaves out
    tie just below the longest run. `tops[q, run]` lists the run's entries, padded with -1.
    """

    starts: Array
    questions: Array
    best: Array
    ranks: Array
    tops: Array

    @property
    def queries(self) -> Array:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@dataclass(frozen=True)
class Rankings:
    """Run r's list for query q is `questions[starts[r, q]:][:lengths[r, q]]`, coded by `ids`."""

    ids: "pd.Index[str]"
    questions: Array
    starts: Array
    lengths: Array

    @classmethod
    def of_runs(
        cls, runs: Iterable[pd.DataFrame | RankedRun], queries: "pd.Index[str]"
    ) -> "Rankings":
        """From run frames. Only their question ids for `queries` are kept in memory."""
        known: list[Any] = []  # For each block of queries, the question ids seen so far.
        codes, sizes = [], []
        for run in runs:
            ids, size = _listed(ranked_run(run), queries)
            # Small hash tables are several times faster, so ids are coded block by block.
            known = known or [ids[:0].combine_chunks()] * (len(ids) // _IDS_A_BLOCK + 1)
            blocks = np.linspace(0, len(queries), len(known) + 1).astype(int)
            bounds, numbers = np.r_[0, np.cumsum(size)][blocks], np.empty(len(ids), np.int32)
            for block, (start, stop) in enumerate(pairwise(bounds)):
                coded = pa.concat_arrays(
                    [known[block], *ids[start:stop].chunks]
                ).dictionary_encode()
                numbers[start:stop] = coded.indices.to_numpy()[len(known[block]) :]
                known[block] = coded.dictionary
            codes.append((numbers, np.diff(bounds)))
            sizes.append(size)
        if not sizes:
            raise InputError("no run is given; name some run files or a folder of them")
        lengths = np.array(sizes)
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        firsts = np.cumsum([0, *map(len, known[:-1])], dtype=np.int32)
        questions = np.empty(lengths.sum(), np.int32)
        for start in starts[::-1, 0]:  # Each run's own codes are freed as soon as they are copied.
            numbers, block_sizes = codes.pop()
            questions[start:][: len(numbers)] = numbers + np.repeat(firsts, block_sizes)
        return cls(pd.Index(pd.array(pa.concat_arrays(known), "str")), questions, starts, lengths)

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[Sequence[str]]]) -> "Rankings":
        """From `lists[query][run]`, question ids best first."""
        codes: dict[str, int] = {}
        questions = [codes.setdefault(q, len(codes)) for runs in lists for r in runs for q in r]
        lengths = np.array([[len(run) for run in runs] for runs in lists], np.int64)
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        ids = pd.Index(list(codes), dtype="str")
        return cls(ids, np.array(questions, np.int32), starts.T.copy(), lengths.T.copy())

    def pairs(self, pool: Pool, queries: "pd.Index[str]") -> pd.DataFrame:
        """The ids of the pool's entries."""
        return pd.DataFrame(
            {"query_id": queries[pool.queries], "question_id": self.ids[pool.questions]}
        )

    def only(self, runs: Array) -> "Rankings":
        return Rankings(self.ids, self.questions, self.starts[runs], self.lengths[runs])

    def pool(self, depth: int) -> Pool:
        runs, queries = self.lengths.shape
        most = np.minimum(self.lengths, depth).sum()
        questions, best = np.empty(most, np.int32), np.empty(most, np.int32)
        starts, tops = (
            np.zeros(queries + 1, np.int64),
            np.full((queries, runs, depth), -1, np.int32),
        )
        entry_of = np.full(len(self.ids), -1, np.int32)
        _gather(self.questions, self.starts, self.lengths, entry_of, starts, questions, best, tops)
        ranks = np.empty((starts[-1], runs), np.int32)
        ranks[:] = np.repeat(self.lengths.max(axis=0) + 1, np.diff(starts))[:, None]
        entry_of[:] = -1
        repeated = _rank(
            self.questions, self.starts, self.lengths, entry_of, starts, questions, ranks
        )
        if repeated >= 0:
            raise InputError(f"a run lists {self.ids[repeated]} twice for one query; keep one row")
        return Pool(starts, questions[: starts[-1]], best[: starts[-1]], ranks, tops)


def _listed(run: RankedRun, queries: "pd.Index[str]") -> tuple[Any, Array]:
    """The run's question ids by query and rank, and how many each of the `queries` has."""
    rows, sizes = run.lists(queries.get_indexer(run.query_ids), len(queries))
    return texts_at(run.frame["question_id"], rows), sizes


@kernel
def _gather(
    listed: Array,
    firsts: Array,
    lengths: Array,
    entry_of: Array,
    starts: Array,
    questions: Array,
    best: Array,
    tops: Array,
) -> None:
    """Fill a `Pool`'s `starts`, `questions`, `best` and `tops`, reading the runs rank by rank."""
    entries = 0
    for query in range(tops.shape[0]):
        for place in range(tops.shape[2]):
            for run in range(tops.shape[1]):
                if place < lengths[run, query]:
                    question = listed[firsts[run, query] + place]
                    if entry_of[question] < starts[query]:
                        entry_of[question] = entries
                        questions[entries], best[entries] = question, place + 1
                        entries += 1
                    tops[query, run, place] = entry_of[question]
        starts[query + 1] = entries


@kernel
def _rank(
    listed: Array,
    firsts: Array,
    lengths: Array,
    entry_of: Array,
    starts: Array,
    questions: Array,
    ranks: Array,
) -> int:
    """Fill `ranks`; return a question that a run repeats, or -1."""
    for query in range(lengths.shape[1]):
        for entry in range(starts[query], starts[query + 1]):
            entry_of[questions[entry]] = entry
        for run in range(lengths.shape[0]):
            for place in range(lengths[run, query]):
                entry = entry_of[listed[firsts[run, query] + place]]
                if entry >= starts[query]:
                    if ranks[entry, run] <= place:
                        return int(questions[entry])
                    ranks[entry, run] = place + 1
    return -1
