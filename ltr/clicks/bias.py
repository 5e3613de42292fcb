"""Position bias: how often each rank is examined, relative to the first.

Click rates fall with rank for two reasons: users look less, and the results get worse. So the bias
explains some part of the fall, and we start from a guess of how large that part is. Only a question
that was shown at several ranks can tell the two reasons apart, so such questions correct the guess.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.clicks.rates import ClickCounts, count_clicks, rank_bands
from ltr.errors import InputError
from ltr.storage import Array

BIAS_SHAPES: dict[str, Callable[[Array], Array]] = {
    "power": lambda rank: 1 / rank,
    "exponential": lambda rank: np.exp((1 - rank) / 10),
    "logarithmic": lambda rank: 1 / np.log2(rank + 1),
}
# The prior is the fall of the click rate, raised to this power. The two deviations say how unsure
# we are of that power, and of each step from one band of ranks to the next.
PRIOR_SHARE = 0.55
_SHARE_DEVIATION = 0.25
_STEP_DEVIATION = 0.15
# Each band gets this many extra clicks at the rate of the band above, which steadies small bands.
_PRIOR_CLICKS = 3.0
_NEWTON_STEPS = 50
# Most pairs are seen only once, so each estimate is smoothed: the pair is treated as if it had also
# been examined this many times with the average attraction.
_PRIOR_LOOKS = 2.0
_MOST_ROUNDS = 500
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class PositionBias:
    by_band: Array
    identified: bool
    moved_pairs: int

    def at(self, rank: Array) -> Array:
        return self.by_band[np.minimum(rank_bands(rank), len(self.by_band) - 1)]


def chosen_bias(choice: str, rank: Array) -> Array:
    """Examination at each rank for `none`, a shape such as `power`, or `power:0.5`."""
    shape, _, strength = ("power:0" if choice == "none" else choice).partition(":")
    if shape not in BIAS_SHAPES or not re.fullmatch(r"(\d?\.\d+|\d)?", strength):
        raise InputError(
            f"{choice!r} is not a position bias; use none, {', '.join(BIAS_SHAPES)}, "
            "or a shape with its strength, such as power:0.5"
        )
    return BIAS_SHAPES[shape](rank) ** float(strength or 1)


def estimate_bias(counts: ClickCounts) -> PositionBias:
    band = rank_bands(counts.rank)
    log_fall = np.log(_fall_of_click_rate(counts, band))[1:]
    shown, clicks = _moved_pairs(counts, band)
    estimate, identified = PRIOR_SHARE * log_fall, False
    if len(shown):
        depth = np.arange(1, len(log_fall) + 1)
        prior = _SHARE_DEVIATION**2 * np.outer(log_fall, log_fall)
        prior += _STEP_DEVIATION**2 * np.minimum.outer(depth, depth)
        estimate, posterior = _posterior(shown, clicks, estimate, prior)
        # The bias counts as measured once the clicks halve our uncertainty about the first page.
        identified = bool(posterior.diagonal()[:9].sum() < prior.diagonal()[:9].sum() / 4)
    return PositionBias(np.exp(np.r_[0.0, estimate]), identified, len(shown))


def _fall_of_click_rate(counts: ClickCounts, band: Array) -> Array:
    """Each band's click rate over the first's, made to fall monotonically."""
    from scipy.optimize import isotonic_regression

    # Every query counts about equally, so that a few frequent ones do not set the curve.
    weight = 1 / np.sqrt(counts.shown)
    shown, clicks = (np.bincount(band, cells * weight) for cells in (counts.shown, counts.clicks))
    rates = np.empty(len(shown))
    first = np.flatnonzero(shown)[0]
    above = (clicks[first] + 0.5) / (shown[first] + 1)
    for position in range(len(rates)):
        above = (clicks[position] + _PRIOR_CLICKS) / (shown[position] + _PRIOR_CLICKS / above)
        rates[position] = above
    falling: Array = isotonic_regression(rates, weights=shown + 1, increasing=False).x
    return falling / float(falling[0])


def _moved_pairs(counts: ClickCounts, band: Array) -> tuple[Array, Array]:
    """Impressions and clicks of the clicked pairs that changed band: pairs by bands."""
    mean_band = counts.per_pair(band) / counts.per_pair(np.ones(len(band)))
    moved = counts.per_pair(band != mean_band[counts.pair]) > 0
    moved &= counts.per_pair(counts.clicks) > 0
    cells = moved[counts.pair]
    shape = (int(moved.sum()), int(band.max()) + 1)
    place = (np.cumsum(moved) - 1)[counts.pair[cells]] * shape[1] + band[cells]
    shown, clicks = (
        np.bincount(place, values[cells], shape[0] * shape[1]).reshape(shape)
        for values in (counts.shown, counts.clicks)
    )
    return shown, clicks


def _posterior(shown: Array, clicks: Array, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """The mode and covariance of log examination in the position-based model.

    A pair's clicks are spread over its ranks in proportion to impressions × examination, however
    attractive it is. So attraction need not be estimated, which would bias a fit on few clicks.
    """
    precision = np.linalg.inv(covariance)
    totals, estimate = clicks.sum(axis=1, keepdims=True), mean
    for _ in range(_NEWTON_STEPS):
        shares = shown * np.exp(np.r_[0.0, estimate])
        shares /= shares.sum(axis=1, keepdims=True)
        expected = totals * shares
        slope = (clicks - expected).sum(axis=0)[1:] - precision @ (estimate - mean)
        curvature = (np.diag(expected.sum(axis=0)) - expected.T @ shares)[1:, 1:] + precision
        step = np.linalg.solve(curvature, slope)
        estimate = estimate + step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return estimate, np.linalg.inv(curvature)


@dataclass(frozen=True)
class PositionModel:
    """The position-based click model: a click is a result that is examined and attractive.

    `pairs` has query_id, question_id and attraction. `examination` is indexed by rank.
    """

    pairs: pd.DataFrame
    examination: "pd.Series[float]"

    def examined(self, rank: Array) -> Array:
        chances: Array = np.interp(rank, self.examination.index, self.examination)
        return chances


def fit_position_model(log: pd.DataFrame) -> PositionModel:
    """Fit raw clicks or clickthrough rates, by EM, to imitate the log's users.

    If questions never change rank, the model explains the whole fall of clicks by position. That
    predicts clicks well but gives poor labels, so training uses `estimate_attraction`.
    """
    counts = count_clicks(log)
    if not counts.clicks.any():
        raise InputError("the click log has no click; a user cannot be fitted to it")
    ranks, rank = np.unique(counts.rank, return_inverse=True)
    skips = counts.shown - counts.clicks
    pair_shown, rank_shown = counts.per_pair(counts.shown), np.bincount(rank, counts.shown)
    attraction, examination = np.full(len(counts.pairs), 0.5), np.full(len(ranks), 0.5)
    for _ in range(_MOST_ROUNDS):
        attractive, examined = attraction[counts.pair], examination[rank]
        skip_weight = skips / (1 - attractive * examined)
        attracted = counts.per_pair(counts.clicks + skip_weight * attractive * (1 - examined))
        looked = np.bincount(rank, counts.clicks + skip_weight * examined * (1 - attractive))
        prior = _PRIOR_LOOKS * attraction.mean()
        attraction = (attracted + prior) / (pair_shown + _PRIOR_LOOKS)
        previous, examination = examination, (looked + 0.5) / (rank_shown + 1)
        if np.abs(examination / previous - 1).max() < _TOLERANCE:
            break
    return PositionModel(
        counts.pairs.assign(attraction=attraction),
        pd.Series(examination, pd.Index(ranks, name="rank"), name="examination"),
    )
