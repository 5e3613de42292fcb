"""The position-based click model, fitted by EM: a click is an examined and attractive result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.clicks.counts import count_clicks
from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.storage import Array

# Most pairs are seen only once, so each estimate is smoothed: the pair is treated as if it had also
# been examined this many times with the average attraction.
_PRIOR_LOOKS = 2.0
_MOST_ROUNDS = 500
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class PositionModel:
    """`pairs`: query_id, question_id, attraction. `examination` is indexed by rank."""

    pairs: pd.DataFrame
    examination: "pd.Series[float]"
    mean_attraction: float

    def examined(self, rank: Array) -> Array:
        chances: Array = np.interp(rank, self.examination.index, self.examination)
        return chances

    def click_chances(self, shown: pd.DataFrame) -> Array:
        """For rows of query_id, question_id and rank; an unknown pair is an average one."""
        attraction = shown[PAIR].merge(self.pairs, how="left")["attraction"]
        return attraction.fillna(self.mean_attraction).to_numpy() * self.examined(
            shown["rank"].to_numpy()
        )


def fit_position_model(log: pd.DataFrame) -> PositionModel:
    """Fit raw clicks or clickthrough rates, to predict clicks or to imitate the log's users.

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
        float(attraction.mean()),
    )


def perplexity(log: pd.DataFrame, chances: Array) -> "pd.Series[float]":
    """How well `chances` predict a raw log's clicks, by rank: 1 is perfect, 2 is a coin toss."""
    surprise = pd.Series(-np.log2(np.where(log["clicked"], chances, 1 - chances)))
    return 2 ** surprise.groupby(log["rank"].to_numpy()).mean()
