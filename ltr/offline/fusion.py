"""One run from several. The methods and normalisations are defined as in ranx."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.formats.runs import best_first, places_within
from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.offline.files import Runs, named_runs
from ltr.offline.frames import conform_run, repeated_pair
from ltr.offline.metrics import Floats, Integers
from ltr.progress import log
from ltr.public import public
from ltr.storage import Array

METHODS = ("rrf", "isr", "bordafuse", "wsum", "sum", "mnz", "max", "med")
# None of these changes when scores are shifted or scaled, so ranks can replace missing scores.
NORMS = ("min-max", "zmuv", "sum", "rank")
# Scores are rounded, so that sums that differ only in the order of addition are tied.
_SCORE_DECIMALS = 12


@public
def fuse(
    runs: Runs,
    method: str | None = None,
    *,
    weights: Sequence[float] | None = None,
    norm: str = "min-max",
) -> pd.DataFrame:
    """One run of every pair that any of the runs lists.

    runs: two or more, as `compare` takes them.
    method: by rank `rrf`, `isr` or `bordafuse`; by score `wsum`, `sum`, `mnz`, `max` or `med`.
        The default is `rrf`, or `wsum` if there are weights.
    weights: one for each run, for `wsum`. `fit_weights` finds them.
    norm: how each query's scores are scaled first: `min-max`, `zmuv`, `sum` or `rank`. A run
        without scores is scored by its ranks.
    """
    method = method or ("rrf" if weights is None else "wsum")
    frames = [conform_run(run) for _, run in named_runs(runs)]
    _check_method(len(frames), method, weights)
    union = RunUnion(frames, norm)
    if partial := (union.lengths == 0).any(axis=0).sum():
        log.warning("queries that some run lacks, fused from the other runs: %d", partial)
    if method == "wsum":
        scores = union.weighted_sum([1.0] * len(frames) if weights is None else weights)
    else:
        scores = _METHODS[method](union).round(_SCORE_DECIMALS)
    order = best_first(union.queries, scores)
    fused = union.pairs.take(order).reset_index(drop=True)
    fused = fused.assign(rank=places_within(union.queries), score=scores[order])
    fused.attrs["description"] = f"{method} fusion of {len(frames)} runs"
    return fused


def _check_method(run_count: int, method: str, weights: Sequence[float] | None) -> None:
    if method not in METHODS:
        raise InputError(f"{method!r} is not a fusion method; use {', '.join(METHODS)}")
    if weights is None:
        return
    if method != "wsum":
        raise InputError(f"{method} takes no weights; use `method` wsum")
    if len(weights) != run_count:
        raise InputError(f"{len(weights)} weights for {run_count} runs; give one for each run")
    if not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
        raise InputError("weights must be finite, not negative and not all 0; try 0.7,0.3")


class RunUnion:
    """The distinct pairs of several runs, and where each run lists them.

    `pairs` is sorted by query and then by falling question id, which is how ties are broken.
    `run`, `pair`, `rank` and `score` have one entry for each row of each run.
    """

    def __init__(self, runs: Sequence[pd.DataFrame], norm: str) -> None:
        if len(runs) < 2:
            raise InputError("there is nothing to fuse; give two runs or more")
        if any(run.empty for run in runs):
            raise InputError("one of the runs is empty; leave it out")
        if norm not in NORMS:
            raise InputError(f"{norm!r} is not a normalisation; use {', '.join(NORMS)}")
        rows = pd.concat([run[PAIR] for run in runs], ignore_index=True)
        query, query_ids = pd.factorize(rows["query_id"], sort=True)
        first, pair = _distinct_pairs(query, rows["question_id"])
        self.pairs, self.queries, self.query_ids = rows.take(first), query[first], query_ids

        self.run = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        lists = self.run * len(query_ids) + query
        order = best_first(lists, -np.concatenate([run["rank"] for run in runs], dtype=np.float64))
        lists, self.pair = lists[order], pair[order]
        scores = np.concatenate([_scores_of(run) for run in runs])[order]
        for listed in np.split(self.pair, np.cumsum([len(run) for run in runs[:-1]])):
            if (listings := np.bincount(listed)).max() > 1:
                raise repeated_pair(self.pairs.iloc[listings.argmax()], "a run")
        self.rank = places_within(lists)
        self.lengths = np.bincount(lists, minlength=len(runs) * len(query_ids))
        self.lengths = self.lengths.reshape(len(runs), len(query_ids))
        by_rank = np.isnan(scores) | (norm == "rank")
        self.score = _normalised(np.where(by_rank, -self.rank, scores), lists, norm)

    def total(self, values: Floats | None = None) -> Floats:
        """For each pair, the sum of `values` over the runs that list it, or else their number."""
        return np.bincount(self.pair, values).astype(np.float64)

    def weighted_sum(self, weights: Sequence[float]) -> Floats:
        shares = np.array(weights) / sum(weights)
        return self.total(self.score * shares[self.run]).round(_SCORE_DECIMALS)


def _distinct_pairs(queries: Integers, question_ids: "pd.Series[str]") -> tuple[Integers, Integers]:
    """A row for each distinct pair, and the number of each row's pair."""
    # Sorting within each query is twice as fast as hashing all the ids together.
    ids = pa.chunked_array(pa.array(question_ids))
    order = best_first(queries, np.zeros(len(ids), np.int8), ids)
    ids = ids.take(order)
    is_new = np.append(True, np.asarray(pc.not_equal(ids[1:], ids[:-1])))
    is_new[1:] |= np.diff(queries[order]) != 0
    pairs = np.empty(len(order), np.intp)
    pairs[order] = np.cumsum(is_new) - 1
    return order[is_new], pairs


def _scores_of(run: pd.DataFrame) -> Floats:
    """The run's scores, or NaN throughout unless every row has a finite one."""
    usable = "score" in run and np.isfinite(run["score"].astype(np.float64)).all()
    return run["score"].to_numpy(np.float64) if usable else np.full(len(run), np.nan)


def _normalised(scores: Floats, lists: Integers, norm: str) -> Array:
    """Scores scaled within each list. For the norm `rank`, they are minus the ranks."""

    def of_list(summary: Literal["size", "mean", "min", "max", "sum"], values: Floats) -> Floats:
        return pd.Series(values).groupby(lists).transform(summary).to_numpy()

    if norm == "rank":
        return 1 + (scores + 1) / of_list("size", scores)
    if norm == "zmuv":
        shifted = scores - of_list("mean", scores)
        scale = np.sqrt(of_list("mean", shifted**2))
    else:
        shifted = scores - of_list("min", scores)
        scale = of_list("sum" if norm == "sum" else "max", shifted)
    return shifted / np.maximum(scale, 1e-9)


def _borda(union: RunUnion) -> Floats:
    """Borda count. Among n candidates, a run gives n points to its first, n - 1 to the next, etc.

    The candidates that a run omits share its remaining points equally.
    """
    candidates, query = np.bincount(union.queries), union.queries[union.pair]
    if_omitted = (candidates - union.lengths + 1) / 2
    extra = candidates[query] + 1 - union.rank - if_omitted[union.run, query]
    return np.asarray(if_omitted.sum(axis=0)[union.queries] + union.total(extra))


_METHODS: dict[str, Callable[[RunUnion], Array]] = {
    "rrf": lambda union: union.total(1 / (60 + union.rank)),
    "isr": lambda union: union.total(1 / union.rank**2) * union.total(),
    "bordafuse": _borda,
    "sum": lambda union: union.total(union.score),
    "mnz": lambda union: union.total(union.score) * union.total(),
    "max": lambda union: pd.Series(union.score).groupby(union.pair).max().to_numpy(),
    "med": lambda union: pd.Series(union.score).groupby(union.pair).median().to_numpy(),
}
