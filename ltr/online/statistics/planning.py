"""How many impressions it takes to separate runs, extrapolated from a pilot."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ltr.online.statistics.phase import Phase
from ltr.online.statistics.tally import ALPHA

POWER = 0.8
_SHARES = {"half of the pairs": 0.5, "90% of the pairs": 0.9, "every pair": 1.0}


def impressions_needed(pilot: Phase) -> pd.DataFrame:
    """For each `goal`, the `impressions` that one phase needs to separate a pair with 80% power.

    `at_least` and `at_most` follow from the ends of the preferences' intervals. Infinity means
    that the pilot cannot tell the runs apart.
    """
    pairs = pilot.pairs
    # Bonferroni's level, a little stricter than the Holm correction that the experiment uses.
    score = ndtri(1 - ALPHA / 2 / len(pairs)) + ndtri(POWER)
    effects = pairs[["preference", "high", "low"]].set_axis(
        ["impressions", "at_least", "at_most"], axis=1
    )
    effects = effects.where(effects > 0) / pilot.impressions
    # The score test measures variance around zero and not around the mean, which adds the 1.
    needed = np.ceil(score**2 * (1 + effects.rdiv(pairs["deviation"], axis=0) ** 2))
    table = pd.DataFrame(needed).fillna(np.inf)

    best = pilot.runs["run"][0]
    goals = {
        "the best run from all others": table[
            (pairs["run"] == best) | (pairs["against"] == best)
        ].max()
    }
    if len(pairs) > 1:
        for goal, share in _SHARES.items():
            goals[goal] = table.apply(np.sort).iloc[int(np.ceil(share * len(pairs))) - 1]
    return pd.DataFrame(goals).T.rename_axis("goal").reset_index()
