"""What real users found attractive, all of them or one demographic group."""

import numpy as np
import pandas as pd

from ltr.clicks.attraction import estimate_attraction
from ltr.clicks.counts import count_clicks
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.errors import InputError

# Each pair gets this many extra clicks at the group's overall share, which steadies rare pairs.
_PRIOR_CLICKS = 2.0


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
    lift = (own_clicks + _PRIOR_CLICKS * overall) / (clicks + _PRIOR_CLICKS) / overall
    return pairs.assign(attraction=np.minimum(pairs["attraction"] * lift, 1.0))
