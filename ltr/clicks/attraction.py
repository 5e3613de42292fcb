"""How attractive each question is for its query, once position is accounted for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.clicks.bias import PRIOR_SHARE, PositionBias, chosen_bias, estimate_bias
from ltr.clicks.rates import count_clicks
from ltr.data.formats.clicklogs import click_frame
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.errors import InputError
from ltr.public import notebook_html, public
from ltr.storage import Array

# The prior on attraction is worth this many clicks, so a lone click at most doubles an estimate.
_PRIOR_CLICKS = 1.0
_PRIOR_ROUNDS = 30
# Each pair gets this many extra clicks at the group's overall share, which steadies rare pairs.
_GROUP_PRIOR_CLICKS = 2.0


@dataclass(frozen=True)
class Attraction:
    """`pairs` has query_id, question_id, attraction (the click rate at rank 1) and confidence.

    It also has the evidence: `clicks`, and how often the pair was probably `examined`.
    `examination` is indexed by the ranks in the log. `identified` says whether the log measured it.
    """

    pairs: pd.DataFrame
    examination: "pd.Series[float]"
    identified: bool
    summary: str

    def _repr_html_(self) -> str:
        return notebook_html(self.summary, self.pairs)


@public
def estimate_attraction(log: pd.DataFrame | Path | str, *, bias: str | None = None) -> Attraction:
    """Correct a raw click `log`, or click rates, for position.

    The bias is estimated from the log, unless `bias` names one, such as `power` or `power:0.5`.
    """
    counts = count_clicks(click_frame(log))
    ranks, places = np.unique(counts.rank, return_inverse=True)
    if bias is None:
        found = estimate_bias(counts)
        by_rank, identified = found.at(ranks), found.identified
        summary = _summary(found, min(ranks[-1], 10))
    else:
        by_rank, identified = chosen_bias(bias, ranks), False
        summary = f"Position bias was chosen, not measured: {bias}."
    clicks = counts.per_pair(counts.clicks)
    examined = counts.per_pair(counts.shown * by_rank[places])
    attraction, reliability = _shrink(clicks, examined)
    pairs = counts.pairs.assign(
        attraction=attraction,
        confidence=reliability / reliability.mean(),
        clicks=clicks,
        examined=examined,
    )
    examination = pd.Series(by_rank, pd.Index(ranks, name="rank"), name="examination")
    return Attraction(pairs, examination, identified, summary)


def _shrink(clicks: Array, examined: Array) -> tuple[Array, Array]:
    """Click rates drawn towards their mean, and how much of each comes from the pair's own clicks.

    All ranks share one mean. With a mean for each rank, the labels would repeat the order shown.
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


def group_attraction(log: pd.DataFrame, group: str | None = None) -> pd.DataFrame:
    """query_id, question_id and attraction: the click rate at rank 1, of all users or a group."""
    pairs = estimate_attraction(log).pairs[[*PAIR, "attraction"]]
    if group is None:
        return pairs
    if group not in DEMOGRAPHICS:
        raise InputError(f"{group!r} is not a demographic group; use {', '.join(DEMOGRAPHICS)}")
    if "ctr" not in log or group not in log:
        raise InputError("this click log has no demographics; give an OpenLiveQ clickthrough file")
    counts = count_clicks(log)
    shares = log[group].to_numpy(np.float64)
    clicks = counts.per_pair(counts.clicks * ~np.isnan(shares))
    own_clicks = counts.per_pair(counts.clicks * np.nan_to_num(shares))
    if not own_clicks.any():
        raise InputError(f"no click in the log is from the group {group}; choose another")
    overall = own_clicks.sum() / clicks.sum()
    # Bayes' rule: P(click | group) = P(click) · P(group | click) / P(group).
    lift = (own_clicks + _GROUP_PRIOR_CLICKS * overall) / (clicks + _GROUP_PRIOR_CLICKS) / overall
    return pairs.assign(attraction=np.minimum(pairs["attraction"] * lift, 1.0))
