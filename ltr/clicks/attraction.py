"""How attractive each question is for its query, once position is accounted for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.clicks.bias import PRIOR_SHARE, PositionBias, estimate_bias
from ltr.clicks.counts import count_clicks
from ltr.storage import Array

# The prior on attraction is worth this many clicks, so a lone click at most doubles an estimate.
_PRIOR_CLICKS = 1.0
_PRIOR_ROUNDS = 30


@dataclass(frozen=True)
class Attraction:
    """`pairs`: query_id, question_id, attraction (the click rate at rank 1) and confidence.

    `examination` is indexed by the ranks in the log. `identified` says whether the log measured it.
    """

    pairs: pd.DataFrame
    examination: "pd.Series[float]"
    identified: bool
    summary: str


def estimate_attraction(log: pd.DataFrame) -> Attraction:
    """Correct a raw click log, or clickthrough rates, for position."""
    counts = count_clicks(log)
    bias = estimate_bias(counts)
    examined = counts.per_pair(counts.shown * bias.at(counts.rank))
    attraction, reliability = _shrink(counts.per_pair(counts.clicks), examined)
    pairs = counts.pairs.assign(attraction=attraction, confidence=reliability / reliability.mean())
    ranks = np.unique(counts.rank)
    examination = pd.Series(bias.at(ranks), pd.Index(ranks, name="rank"), name="examination")
    return Attraction(pairs, examination, bias.identified, _summary(bias, min(ranks[-1], 10)))


def _shrink(clicks: Array, examined: Array) -> tuple[Array, Array]:
    """Posterior means, and the share of each that is evidence rather than prior.

    All ranks share one prior: a prior by rank would hand the present order back as labels.
    """
    mean = (clicks.sum() + _PRIOR_CLICKS) / (examined.sum() + 1)
    for _ in range(_PRIOR_ROUNDS):
        weight = 1 / (examined + _PRIOR_CLICKS / mean)
        mean = max((weight * clicks).sum() / (weight * examined).sum(), 1e-6)
    looks = examined + _PRIOR_CLICKS / mean
    return np.minimum((clicks + _PRIOR_CLICKS) / looks, 1.0), examined / looks


def _summary(bias: PositionBias, rank: int) -> str:
    found = f"rank {rank} is examined {bias.at(np.array([rank]))[0]:.0%} as often as rank 1"
    if bias.identified:
        return f"Position bias, measured on {bias.moved_pairs:,} pairs that changed rank: {found}."
    return (
        "Too few pairs changed rank to measure position bias; taking it as the fall of the click "
        f"rate to the power {PRIOR_SHARE}, {found}."
    )
