"""Either click format as counts, and the click rates that need no click model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.formats.clicklogs import click_frame
from ltr.data.layouts import DEMOGRAPHICS, PAIR
from ltr.errors import InputError
from ltr.public import public
from ltr.storage import Array

# A rate such as 1, 0.5 or 0.333 more likely comes from a few impressions than from many.
_SIMPLE_FRACTION = 4


@dataclass(frozen=True)
class ClickCounts:
    """`pairs` holds each query and question once; the arrays have one cell per pair and rank."""

    pairs: pd.DataFrame
    pair: Array
    rank: Array
    shown: Array
    clicks: Array

    def per_pair(self, cells: Array) -> Array:
        return np.bincount(self.pair, cells, len(self.pairs))


def count_clicks(log: pd.DataFrame) -> ClickCounts:
    """Counts from a raw log, or from clickthrough rates, whose impressions are inferred."""
    if log.empty:
        raise InputError("the click log has no rows; collect or simulate some impressions first")
    query, _ = pd.factorize(log["query_id"])
    question, questions = pd.factorize(log["question_id"])
    pair, _ = pd.factorize(query.astype(np.int64) * len(questions) + question)
    pairs = log[PAIR][~pd.Index(pair).duplicated()].reset_index(drop=True)
    rank = log["rank"].to_numpy(np.int64)
    if rank.min() < 1:
        raise InputError(f"the click log has rank {rank.min()}; ranks start at 1")
    if "ctr" in log:
        rate = log["ctr"].to_numpy(np.float64)
        if not ((rate >= 0) & (rate <= 1)).all():
            raise InputError("the clickthrough has a rate outside 0 to 1; give rates as fractions")
        shown = _inferred_impressions(query, rank, rate)
        return ClickCounts(pairs, pair, rank, shown, rate * shown)
    depth = rank.max() + 1
    cell, cells = pd.factorize(pair * depth + rank)
    clicks = np.bincount(cell, log["clicked"].to_numpy(np.float64))
    return ClickCounts(pairs, cells // depth, cells % depth, np.bincount(cell) * 1.0, clicks)


def rank_bands(rank: Array) -> Array:
    """Ranks 1 to 10 are bands 0 to 9. Deeper ranks share bands, each 25% wider than the last."""
    deep = 9 + np.ceil(np.log(rank / 10) / np.log(1.25))
    return np.where(rank <= 10, rank - 1, deep).astype(np.int64)


def _inferred_impressions(query: Array, rank: Array, rate: Array) -> Array:
    """The fewest impressions that could have given these rates.

    For example, a rate of 0.013 needs at least 75 impressions, and the results ranked above that
    one must have been shown at least as often.
    """
    rows = pd.DataFrame({"query": query, "rank": rank, "band": rank_bands(rank)})
    rows["own"] = np.where(rate > 0, _fewest_impressions(rate), np.nan)
    typical = rows.groupby("band")["own"].median().reindex(range(rows["band"].max() + 1))
    typical = typical.ffill().bfill().fillna(1.0)

    rows = rows.sort_values(["query", "rank", "own"], ascending=[True, False, False])
    below = rows["own"].fillna(0).groupby(rows["query"]).cummax()
    # Below a query's last click the rates say nothing, so the usual count at that rank is used.
    last_bound = below.where(below > 0).groupby(rows["query"]).bfill()
    usual = np.fmin(typical.to_numpy()[rows["band"]], last_bound)
    shown = below.where(below > 0, usual)
    return (
        shown.mask(rows["own"] <= _SIMPLE_FRACTION, np.sqrt(rows["own"] * shown))
        .sort_index()
        .to_numpy()
    )


def _fewest_impressions(rate: Array) -> Array:
    """The smallest denominator of a fraction that rounds to each three-decimal rate."""
    rates, impressions = np.arange(1001)[:, None] / 1000, np.arange(1, 1001)
    fits = np.abs(np.round(rates * impressions) / impressions - rates) <= 0.0005 + 1e-9
    thousandths = np.maximum(np.round(rate * 1000), 1).astype(np.int64)
    fewest: Array = impressions[fits.argmax(axis=1)][thousandths]
    return fewest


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


@public
def to_clickthrough(clicks: pd.DataFrame | Path | str) -> pd.DataFrame:
    """The raw log `clicks` as OpenLiveQ reports it: each pair's most frequent rank, and its rate.

    A raw log has no demographics, so every group gets an equal share.
    """
    clicks = click_frame(clicks)
    if "clicked" not in clicks:
        raise InputError("these are click rates already; give a raw log")
    cells = clicks.groupby([*PAIR, "rank"])["clicked"].agg(["size", "sum"]).reset_index()
    pairs = cells.sort_values("size", ascending=False, kind="stable").groupby(PAIR, as_index=False)
    totals = pairs.agg(rank=("rank", "first"), shown=("size", "sum"), clicks=("sum", "sum"))
    shares = {group: round(1 / 7, 3) if group.startswith("age") else 0.5 for group in DEMOGRAPHICS}
    rates = totals[[*PAIR, "rank"]].assign(
        ctr=(totals["clicks"] / totals["shown"]).round(3), **shares
    )
    return rates.sort_values(["query_id", "rank"], kind="stable", ignore_index=True)
