"""One phase of an experiment: its runs' credits and pairs, and what follows from them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ltr.offline.significance import holm
from ltr.online.statistics.tally import ALPHA, Tally
from ltr.progress import progress
from ltr.storage import Array

_CHECKPOINTS = 20
_IMPRESSIONS_AT_ONCE = 8192

# A function that takes a range of impressions (first, stop), and returns their queries, their
# credits and their number of clicks.
Credited = Callable[[int, int], tuple[Array, Array, int]]
POWER = 0.8
_SCOPES = ("", "_at_large")  # The endings of the columns for these queries, and across queries.
_ENDS = ["low", "high", "low_at_large", "high_at_large"]
_SHARES = {"half of the pairs": 0.5, "90% of the pairs": 0.9, "every pair": 1.0}


@dataclass(frozen=True)
class Phase:
    """Tables in which runs go from most credit to least; docs/multileaving.md has the columns.

    runs: each run's `credit` and its `lead` over the average run, with intervals.
    pairs: each pair once, the preferred `run` first, with corrected p-values.
    growth: `impressions`, and the pairs `separated` by then.
    credited: the number of impressions that gave some run any credit.
    """

    impressions: int
    clicks: int
    queries: int
    runs: pd.DataFrame
    pairs: pd.DataFrame
    growth: pd.DataFrame
    credited: int

    @property
    def credits(self) -> dict[str, float]:
        return dict(zip(self.runs["run"], self.runs["credit"].tolist(), strict=True))

    def matrix(self, column: str = "preference") -> pd.DataFrame:
        """A column of `pairs`, run by run, negated where the row is not the preferred run."""
        names = self.runs["run"].tolist()
        cells = self.pairs.pivot(index="run", columns="against", values=column).astype(float)
        cells = cells.reindex(index=names, columns=names).fillna(0).rename_axis(columns="run")
        return cells - cells.T


def run_phase(
    names: Sequence[str], tally: Tally, impressions: int, credited: Credited, phases: int = 1
) -> Phase:
    """Tally the impressions in order. The `phases` of an experiment share one error rate."""

    def corrected(p: Array) -> Array:
        return np.minimum(holm(p) * phases, 1.0)

    separated = {}
    with progress("Crediting impressions", impressions) as advance:
        for number in range(1, _CHECKPOINTS + 1):
            stop = math.ceil(number * impressions / _CHECKPOINTS)
            advance(add_impressions(tally, credited, stop))
            separated[stop] = (corrected(tally.p_values(tally.pairs)) <= ALPHA).sum()
    growth = pd.DataFrame(list(separated.items()), columns=["impressions", "separated"])
    pairs = pair_table(np.array(names, object), tally, corrected)
    runs = _run_table(names, tally, pairs)
    return Phase(impressions, tally.clicks, tally.queries, runs, pairs, growth, tally.credited)


def add_impressions(tally: Tally, credited: Credited, stop: int) -> int:
    """Bring the tally up to `stop` impressions, and return how many were added."""
    start = tally.impressions
    for first in range(start, stop, _IMPRESSIONS_AT_ONCE):
        tally.add(*credited(first, min(first + _IMPRESSIONS_AT_ONCE, stop)))
    return stop - start


def _run_table(names: Sequence[str], tally: Tally, pairs: pd.DataFrame) -> pd.DataFrame:
    credits, leads = tally.estimates(tally.credits), tally.estimates(tally.leads)
    table = pd.DataFrame({"run": names, "credit": credits["total"]}).join(credits[_ENDS])
    table = table.assign(lead=leads["total"]).join(leads[_ENDS].add_prefix("lead_"))
    for scope in _SCOPES:
        wins = pairs["run"][pairs[f"significant{scope}"]].value_counts()
        table[f"beats{scope}"] = wins.reindex(list(names), fill_value=0).to_numpy()
    return table.sort_values("credit", ascending=False, kind="stable", ignore_index=True)


def pair_table(names: Array, tally: Tally, corrected: Callable[[Array], Array]) -> pd.DataFrame:
    """Each pair once, the preferred run first. `corrected` allows for the number of tests."""
    found = tally.estimates(tally.pairs)
    first, second = names[np.array(np.triu_indices(len(names), 1))]
    ahead = found["total"] >= 0
    run, against = np.where(ahead, [first, second], [second, first])
    table = {"run": run, "against": against, "preference": found["total"].abs()}
    for scope in _SCOPES:
        low, high, p = (found[name + scope].to_numpy() for name in ("low", "high", "p"))
        table[f"low{scope}"], table[f"high{scope}"] = np.where(ahead, [low, high], [-high, -low])
        table[f"p{scope}"] = corrected(p)
        table[f"significant{scope}"] = table[f"p{scope}"] <= ALPHA
    pairs = pd.DataFrame(table | {"deviation": found["deviation"]})
    return pairs.sort_values("preference", ascending=False, kind="stable", ignore_index=True)


def phase_agreement(first: Phase, second: Phase) -> dict[str, float]:
    """How far two phases agree on the pairs of runs that took part in both."""
    pairs = second.pairs
    places = pd.MultiIndex.from_frame(pairs[["run", "against"]])
    preference, significant = (
        first.matrix(column).stack().loc[places].to_numpy()
        for column in ("preference", "significant")
    )
    reversals = int((pairs["significant"] & (significant < 0)).sum())
    return _agreement(pairs, preference) | {"significant_in_both_and_opposed": reversals}


def offline_agreement(runs: pd.DataFrame, pairs: pd.DataFrame, means: pd.DataFrame) -> pd.DataFrame:
    """How far these tables agree with each metric of `means`, which is indexed by run."""
    rows = []
    for metric, scores in means.loc[runs["run"]].items():
        gaps = (pairs["run"].map(scores) - pairs["against"].map(scores)).round(12).to_numpy()
        best = {"best_offline": scores.idxmax(), "best_online": scores.index[0]}
        rows.append({"metric": metric, **_agreement(pairs, gaps), **best})
    return pd.DataFrame(rows)


def _agreement(pairs: pd.DataFrame, other: Array) -> dict[str, float]:
    """Kendall's τ-b with another measure of each pair's preference, and how often they differ."""
    own, other = np.sign(pairs["preference"].to_numpy()), np.sign(other)
    untied = math.sqrt(np.count_nonzero(own) * np.count_nonzero(other))
    return {
        "tau": float((own * other).sum() / untied) if untied else math.nan,
        "pairs": len(pairs),
        "opposed": int((own * other < 0).sum()),
        "significant_and_opposed": int((pairs["significant"] & (other < 0)).sum()),
    }


def impressions_needed(pilot: Phase) -> pd.DataFrame:
    """For each `goal`, the `impressions` that one phase needs to separate a pair with 80% power.

    `at_least` and `at_most` follow from the ends of the preferences' intervals. Infinity means
    that the pilot cannot tell the runs apart.
    """
    pairs = pilot.pairs
    # Bonferroni's level, a little stricter than the Holm correction that the experiment uses.
    score = ndtri(1 - ALPHA / 2 / len(pairs)) + ndtri(POWER)
    ends = {"preference": "impressions", "high": "at_least", "low": "at_most"}
    effects = pairs[list(ends)].rename(columns=ends)
    effects = effects.where(effects > 0) / pilot.impressions
    # The score test measures variance around zero and not around the mean, which adds the 1.
    needed = np.ceil(score**2 * (1 + effects.rdiv(pairs["deviation"], axis=0) ** 2))
    table = pd.DataFrame(needed).fillna(np.inf)

    has_best = pairs[["run", "against"]].eq(pilot.runs["run"][0]).any(axis=1)
    goals = {"the best run from all others": table[has_best].max()}
    if len(pairs) > 1:
        for goal, share in _SHARES.items():
            goals[goal] = table.apply(np.sort).iloc[int(np.ceil(share * len(pairs))) - 1]
    return pd.DataFrame(goals).T.rename_axis("goal").reset_index()
