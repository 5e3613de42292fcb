"""Click rates that use no click model: raw, or graded by the rule of OpenLiveQ's organisers."""

import numpy as np
import pandas as pd

from ltr.clicks.counts import count_clicks
from ltr.data.layouts import DEMOGRAPHICS, PAIR


def raw_rates(log: pd.DataFrame) -> pd.DataFrame:
    """Each pair's `clicks`, its impressions as `examined`, and their ratio as `attraction`."""
    counts = count_clicks(log)
    clicks, shown = counts.per_pair(counts.clicks), counts.per_pair(counts.shown)
    return counts.pairs.assign(attraction=clicks / shown, clicks=clicks, examined=shown)


def organisers_grades(log: pd.DataFrame) -> pd.DataFrame:
    """Grades from 0 to 4 for the pairs in the top ten, as the organisers' toolkit gives them.

    A rate is divided by exp(-rank / 10), capped at 1, and scaled by its query's highest.
    """
    rates = log if "ctr" in log else to_clickthrough(log)
    rates = rates[rates["rank"] <= 10].reset_index(drop=True)
    corrected = (rates["ctr"] / np.exp(-rates["rank"] / 10)).clip(upper=1)
    highest = corrected.groupby(rates["query_id"]).transform("max")
    return rates[PAIR].assign(grade=np.floor((4 * corrected / highest).fillna(0)))


def to_clickthrough(clicks: pd.DataFrame) -> pd.DataFrame:
    """A raw log as OpenLiveQ reports it: each pair's most frequent rank and three-decimal rate.

    A raw log has no demographics, so every group gets an equal share.
    """
    cells = clicks.groupby([*PAIR, "rank"])["clicked"].agg(["size", "sum"]).reset_index()
    pairs = cells.sort_values("size", ascending=False, kind="stable").groupby(PAIR, as_index=False)
    totals = pairs.agg(rank=("rank", "first"), shown=("size", "sum"), clicks=("sum", "sum"))
    shares = {group: round(1 / 7, 3) if group.startswith("age") else 0.5 for group in DEMOGRAPHICS}
    rates = totals[[*PAIR, "rank"]].assign(
        ctr=(totals["clicks"] / totals["shown"]).round(3), **shares
    )
    return rates.sort_values(["query_id", "rank"], kind="stable", ignore_index=True)
