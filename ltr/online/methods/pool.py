"""Runs as arrays: for each query, the questions that may be shown and every run's rank of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.errors import InputError
from ltr.jit import kernel
from ltr.offline.frames import RankedRun, ranked_run, texts_at
from ltr.storage import Array

_IDS_A_BLOCK = 4096


class Pool(NamedTuple):
    """One entry for each query and question that some run puts within the pool's depth.

    Query q owns entries `starts[q]:starts[q + 1]`, ordered by `best`, the best rank that any run
    gives them. `ranks[entry, run]` is the rank in the whole run; questions that a run leaves out
    tie just below the longest run. `tops[q, run]` lists the run's entries, padded with -1.
    """

    starts: Array
    queries: Array
    questions: Array
    best: Array
    ranks: Array
    tops: Array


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
        for run in map(ranked_run, runs):
            rows, size = run.lists(queries)
            ids = texts_at(run.frame["question_id"], rows)
            # Small hash tables are several times faster, so ids are coded block by block.
            known = known or [ids[:0].combine_chunks()] * (len(ids) // _IDS_A_BLOCK + 1)
            blocks = np.linspace(0, len(queries), len(known) + 1).astype(int)
            bounds, numbers = np.r_[0, np.cumsum(size)][blocks], np.empty(len(ids), np.int32)
            for block, (start, stop) in enumerate(pairwise(bounds)):
                both = pa.concat_arrays([known[block], *ids[start:stop].chunks])
                coded = both.dictionary_encode()
                numbers[start:stop] = coded.indices.to_numpy()[len(known[block]) :]
                known[block] = coded.dictionary
            codes.append((numbers, np.diff(bounds)))
            sizes.append(size)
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

    def only(self, runs: Array) -> "Rankings":
        return Rankings(self.ids, self.questions, self.starts[runs], self.lengths[runs])

    def pool(self, depth: int) -> Pool:
        runs, queries = self.lengths.shape
        # The runs are read rank by rank, so a question is first met at its best rank.
        query, place, run = np.nonzero(np.arange(depth)[:, None] < self.lengths.T[:, None])
        question = self.questions[self.starts[run, query] + place]
        entry, _ = pd.factorize(query * len(self.ids) + question)
        is_first = np.diff(np.maximum.accumulate(entry), prepend=-1) > 0
        tops = np.full((queries, runs, depth), -1, np.int32)
        tops[query, run, place] = entry
        query, question, best = query[is_first], question[is_first], place[is_first] + 1
        ranks = (self.lengths.max(axis=0) + 1).astype(np.int32)[query, None].repeat(runs, axis=1)
        pool = Pool(query.searchsorted(np.arange(queries + 1)), query, question, best, ranks, tops)
        entry_of = np.full(len(self.ids), -1, np.int32)
        if (repeated := _rank(self.questions, self.starts, self.lengths, entry_of, pool)) >= 0:
            raise InputError(f"a run lists {self.ids[repeated]} twice for one query; keep one row")
        return pool


@kernel
def _rank(listed: Array, firsts: Array, lengths: Array, entry_of: Array, pool: Pool) -> int:
    """Fill `pool.ranks`; return a question that a run repeats, or -1."""
    for query in range(lengths.shape[1]):
        for entry in range(pool.starts[query], pool.starts[query + 1]):
            entry_of[pool.questions[entry]] = entry
        for run in range(lengths.shape[0]):
            for place in range(lengths[run, query]):
                entry = entry_of[listed[firsts[run, query] + place]]
                if entry >= pool.starts[query]:
                    if pool.ranks[entry, run] <= place:
                        return int(pool.questions[entry])
                    pool.ranks[entry, run] = place + 1
    return -1
