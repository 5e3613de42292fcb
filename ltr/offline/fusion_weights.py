"""Weights for a weighted sum of runs, fitted to judgments and cross-validated by query.

A grid search would try 11^runs weightings. Here the weights start at 0 and grow one unit at a
time, and each unit goes to the run that improves the metric most.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from ltr.data.formats.runs import Pairs, best_first
from ltr.errors import InputError
from ltr.offline.evaluate import Judge
from ltr.offline.files import Runs, named_runs
from ltr.offline.frames import conform_qrels, conform_run
from ltr.offline.fusion import RunUnion
from ltr.offline.metrics import Floats, Gains, Metric
from ltr.offline.significance import TIE
from ltr.progress import log, progress
from ltr.public import public
from ltr.storage import Array

FOLDS = 5
_UNITS = 20

_Units = tuple[int, ...]


@dataclass(frozen=True)
class FittedWeights:
    """Weights as whole numbers, and mean scores on the judged queries that the runs have.

    `fitted_score` is optimistic: the weights were chosen on the same queries. `held_out_score`
    scores each query with weights fitted without it, and is the one to report.
    """

    weights: list[int]
    run_scores: list[float]
    fitted_score: float
    held_out_score: float
    query_count: int


@public
def fit_weights(
    runs: Runs,
    qrels: Pairs,
    metric: str | Metric = "ndcg@10",
    *,
    norm: str = "min-max",
    gains: Gains = None,
    seed: int = 0,
) -> FittedWeights:
    """Find the weights for `fuse(runs, weights=..., norm=norm)` that maximise `metric`.

    `runs`, `qrels` and `gains` are as `compare` takes them, and `seed` splits the queries into
    folds. The result has the `weights`, and the `held_out_score` to report.
    """
    frames = [conform_run(run) for _, run in named_runs(runs)]
    judge = Judge(_judgments_of(frames, qrels), [metric], gains=gains)
    frames = [run[run["query_id"].isin(judge.query_ids)] for run in frames]
    union = RunUnion(frames, norm)
    queries = judge.query_ids.get_indexer(union.query_ids)[union.queries]
    grades, offsets = judge.grades_of(union.pairs, queries), judge.offsets(np.sort(queries))

    @cache  # The folds try the same weightings.
    def scores(units: _Units) -> Floats:
        order = best_first(queries, union.weighted_sum(units))
        return judge.score(grades[order], offsets)[str(metric)]

    folds = np.random.default_rng(seed).permutation(len(judge.query_ids)) % FOLDS
    held_out = np.zeros(len(folds))
    with progress("Fitting weights", FOLDS) as advance:
        for fold in range(FOLDS):
            units = _search(scores, len(frames), folds != fold)
            held_out[folds == fold] = scores(units)[folds == fold]
            advance(1)
    units = _search(scores, len(frames), folds >= 0)
    return FittedWeights(
        weights=[unit // math.gcd(*units) for unit in units],
        run_scores=[float(judge.assess(run).scores.to_numpy().mean()) for run in frames],
        fitted_score=float(scores(units).mean()),
        held_out_score=float(held_out.mean()),
        query_count=len(folds),
    )


def _judgments_of(runs: Sequence[pd.DataFrame], qrels: Pairs) -> pd.DataFrame:
    qrels = conform_qrels(qrels)
    listed = [qrels["query_id"].isin(run["query_id"].unique()) for run in runs]
    kept = qrels[np.any(listed, axis=0)]
    count = kept["query_id"].nunique()
    if count < FOLDS or not np.any(listed, axis=1).all():
        raise InputError(
            f"fitting needs {FOLDS} judged queries or more, and some in every run; "
            "give the judgments of the queries that were ranked"
        )
    if absent := qrels["query_id"].nunique() - count:
        log.warning("judged queries that no run has, left out of the fit: %d", absent)
    return kept


def _search(scores: Callable[[_Units], Floats], runs: int, queries: Array) -> _Units:
    """The best of the weightings tried, by their `scores` on `queries`. Equal weights win a tie."""

    def quality(units: _Units) -> int:
        return round(float(scores(units)[queries].mean()) / TIE)

    units, tried = (0,) * runs, [(1,) * runs]
    for _ in range(_UNITS):
        steps = [(*units[:run], units[run] + 1, *units[run + 1 :]) for run in range(runs)]
        units = max(steps, key=quality)
        tried.append(units)
    return max(tried, key=quality)
