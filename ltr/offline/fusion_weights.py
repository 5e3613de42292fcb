"""Weights for a weighted sum of runs, fitted to judgments and cross-validated by query.

A grid search would try 11^runs weightings. Here the weights start at 0 and grow one unit at a
time, and each unit goes to the run that improves the metric most.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltr.errors import InputError
from ltr.offline.evaluate import Judge
from ltr.offline.frames import Pairs, conform_qrels, conform_run, order_within
from ltr.offline.fusion import RunUnion, check_fusion
from ltr.offline.metrics import Floats, Gains, Metric, parse_metric
from ltr.offline.significance import TIE
from ltr.progress import log, progress
from ltr.public import public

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
    runs: Sequence[Pairs],
    qrels: Pairs,
    metric: str | Metric = "ndcg@10",
    *,
    norm: str = "min-max",
    gains: Gains = None,
    seed: int = 0,
) -> FittedWeights:
    """Find the weights for `fuse(runs, weights=..., norm=norm)` that maximise `metric`.

    `runs`, `qrels` and `gains` are as `evaluate` takes them, and `seed` splits the queries into
    folds. The result has the `weights`, and the `held_out_score` to report.
    """
    check_fusion(len(runs), "wsum", None, norm)
    frames = [conform_run(run) for run in runs]
    judge = Judge(_judgments_of(frames, qrels), [parse_metric(str(metric))], gains=gains)
    frames = [run[judge.queries_of(run) >= 0] for run in frames]
    blend = _Blend(frames, judge, norm)

    folds = np.random.default_rng(seed).permutation(len(judge.query_ids)) % FOLDS
    held_out = np.zeros(len(folds))
    with progress("Fitting weights", FOLDS) as advance:
        for fold in range(FOLDS):
            held_out[folds == fold] = blend.scores(blend.best(folds != fold))[folds == fold]
            advance(1)
    units = blend.best(folds >= 0)
    return FittedWeights(
        weights=[unit // math.gcd(*units) for unit in units],
        run_scores=[float(judge.assess(run).scores.to_numpy().mean()) for run in frames],
        fitted_score=float(blend.scores(units).mean()),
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


class _Blend:
    """The runs and their grades, prepared so that trying a weighting costs one sort."""

    def __init__(self, runs: Sequence[pd.DataFrame], judge: Judge, norm: str) -> None:
        self._judge, self._union = judge, RunUnion(runs, norm)
        self._queries = judge.queries_of(self._union.pairs)
        self._grades = judge.grades_of(self._union.pairs, self._queries)
        self._offsets = judge.offsets(np.sort(self._queries))
        self._tried: dict[_Units, Floats] = {}

    def scores(self, units: _Units) -> Floats:
        """The metric for every query. It is cached, because the folds try the same weightings."""
        if units not in self._tried:
            blended = self._union.weighted_sum(units)
            grades = self._grades[order_within(self._queries, -blended)]
            (self._tried[units],) = self._judge.score(grades, self._offsets).values()
        return self._tried[units]

    def best(self, queries: NDArray[np.bool_]) -> _Units:
        """The best of the weightings tried on `queries`. Equal weights win a tie."""

        def quality(units: _Units) -> int:
            return round(float(self.scores(units)[queries].mean()) / TIE)

        runs = len(self._union.lengths)
        units = (0,) * runs
        tried = [(1,) * runs]
        for _ in range(_UNITS):
            steps = [(*units[:run], units[run] + 1, *units[run + 1 :]) for run in range(runs)]
            units = max(steps, key=quality)
            tried.append(units)
        return max(tried, key=quality)
