"""One run from several, through ranx."""

import math
from collections.abc import Sequence

import pandas as pd

from ltr.errors import InputError
from ltr.offline import ranx_worker
from ltr.offline.exchange import flatten, nest, ranked, run_of, with_rank_scores
from ltr.offline.ranx_worker import Nested
from ltr.progress import log

RANK_METHODS = ("rrf", "isr", "bordafuse")
SCORE_METHODS = ("wsum", "sum", "mnz", "max", "med")
# All are blind to a shift or a scaling of the scores, so ranks may stand in for missing scores.
NORMS = ("min-max", "zmuv", "sum", "rank")
# Sums that differ only by the order of addition must tie.
SCORE_DECIMALS = 12


def fuse(
    runs: Sequence[pd.DataFrame],
    method: str | None = None,
    *,
    weights: Sequence[float] | None = None,
    norm: str = "min-max",
) -> pd.DataFrame:
    """A run of every pair that any of `runs` lists.

    The method is `rrf`, or `wsum` if there are weights. `norm` scales each query's scores for the
    methods that read scores; a run without scores is scored by its ranks.
    """
    method = method or ("rrf" if weights is None else "wsum")
    check_fusion(len(runs), method, weights, norm)
    by_rank = method in RANK_METHODS
    weights = [1.0] * len(runs) if weights is None else list(weights)
    # Scaled to sum to 1, so that rounding means the same for weights of any size.
    params = {"weights": [weight / sum(weights) for weight in weights]} if method == "wsum" else {}
    inputs = fusion_inputs(runs, ranks_only=by_rank or norm == "rank")
    if partial := sum(not all(run[query] for run in inputs) for query in inputs[0]):
        log.warning("queries that some run lacks, fused from the other runs: %d", partial)
    scores = ranx_worker.fused(inputs, method, None if by_rank else norm, params)
    fused = run_of(flatten(scores, "score").round({"score": SCORE_DECIMALS}))
    fused.attrs["description"] = f"{method} fusion of {len(runs)} runs"
    return fused


def check_fusion(run_count: int, method: str, weights: Sequence[float] | None, norm: str) -> None:
    if run_count < 2:
        raise InputError("there is nothing to fuse; give two runs or more")
    if method not in RANK_METHODS + SCORE_METHODS:
        known = ", ".join(RANK_METHODS + SCORE_METHODS)
        raise InputError(f"{method!r} is not a fusion method; use {known}")
    if norm not in NORMS:
        raise InputError(f"{norm!r} is not a normalisation; use {', '.join(NORMS)}")
    if weights is None:
        return
    if method != "wsum":
        raise InputError(f"{method} takes no weights; use --method wsum")
    if len(weights) != run_count:
        raise InputError(f"{len(weights)} weights for {run_count} runs; give one for each run")
    if not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
        raise InputError("weights must be finite, not negative and not all 0; try 0.7,0.3")


def fusion_inputs(runs: Sequence[pd.DataFrame], *, ranks_only: bool) -> list[Nested]:
    """Scores as ranx wants them: every run with the same queries, even if it has none for one.

    ranx reorders tied scores, so whatever reads only ranks is given scores that cannot tie.
    """
    nested = []
    for run in map(ranked, runs):
        if run.empty:
            raise InputError("one of the runs is empty; leave it out")
        nested.append(nest(with_rank_scores(run) if ranks_only or "score" not in run else run))
    queries = sorted(set().union(*nested))
    return [{query: run.get(query, {}) for query in queries} for run in nested]
