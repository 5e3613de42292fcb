"""One phase of an experiment: its runs' credits and pairs, and what follows from them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ltr.offline.significance import holm
from ltr.online.statistics.tally import ALPHA, Estimates, Tally
from ltr.progress import progress
from ltr.storage import Array

_CHECKPOINTS = 20
_IMPRESSIONS_AT_ONCE = 8192

# A function that takes a range of impressions (first, stop), and returns their queries, their
# credits and their number of clicks.
Credited = Callable[[int, int], tuple[Array, Array, int]]
POWER = 0.8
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
        names = pd.Index(self.runs["run"])
        cells = np.zeros((len(names), len(names)))
        better, worse = (
            names.get_indexer(pd.Index(self.pairs[side])) for side in ("run", "against")
        )
        cells[better, worse] = self.pairs[column]
        return pd.DataFrame(cells - cells.T, names, names)


def run_phase(
    names: Sequence[str], tally: Tally, impressions: int, credited: Credited, phases: int = 1
) -> Phase:
    """Tally the impressions in order. The `phases` of an experiment share one error rate."""
    checkpoints = np.unique(
        np.ceil(np.arange(1, _CHECKPOINTS + 1) * impressions / _CHECKPOINTS)
    ).astype(int)
    separated = []
    with progress("Crediting impressions", impressions) as advance:
        for checkpoint in checkpoints:
            advance(add_impressions(tally, credited, checkpoint))
            separated.append(int((_corrected(tally.p_values(tally.pairs), phases) <= ALPHA).sum()))
    pairs = pair_table(np.array(names, object), tally, partial(_corrected, phases=phases))
    return Phase(
        impressions,
        tally.clicks,
        tally.queries,
        _run_table(names, tally, pairs),
        pairs,
        pd.DataFrame({"impressions": checkpoints, "separated": separated}),
        tally.credited,
    )


def add_impressions(tally: Tally, credited: Credited, stop: int) -> int:
    """Bring the tally up to `stop` impressions, and return how many were added."""
    start = tally.impressions
    for first in range(start, stop, _IMPRESSIONS_AT_ONCE):
        tally.add(*credited(first, min(first + _IMPRESSIONS_AT_ONCE, stop)))
    return stop - start


def _corrected(p: Array, phases: int) -> Array:
    return np.minimum(holm(p) * phases, 1.0)


def _intervals(found: Estimates, prefix: str = "", signs: Array | int = 1) -> dict[str, Array]:
    """Columns for the intervals' ends, mirrored where `signs` is -1."""
    columns: dict[str, Array] = {}
    for scope, ends in (
        ("", (found.low, found.high)),
        ("_at_large", (found.low_at_large, found.high_at_large)),
    ):
        low, high = np.sort(np.multiply(ends, signs), axis=0)
        columns |= {f"{prefix}low{scope}": low, f"{prefix}high{scope}": high}
    return columns


def _run_table(names: Sequence[str], tally: Tally, pairs: pd.DataFrame) -> pd.DataFrame:
    credits, leads = tally.estimates(tally.credits), tally.estimates(tally.leads)
    table = pd.DataFrame(
        {"run": names, "credit": credits.total, **_intervals(credits)}
        | {"lead": leads.total, **_intervals(leads, "lead_")}
    )
    for column, test in (("beats", "significant"), ("beats_at_large", "significant_at_large")):
        wins = pairs["run"][pairs[test]].value_counts()
        table[column] = wins.reindex(list(names), fill_value=0).to_numpy()
    return table.sort_values("credit", ascending=False, kind="stable", ignore_index=True)


def pair_table(names: Array, tally: Tally, corrected: Callable[[Array], Array]) -> pd.DataFrame:
    """Each pair once, the preferred run first. `corrected` allows for the number of tests."""
    found = tally.estimates(tally.pairs)
    first, second = np.triu_indices(len(names), 1)
    ahead, preference = found.total >= 0, np.abs(found.total)
    p, p_at_large = corrected(found.p), corrected(found.p_at_large)
    table = pd.DataFrame(
        {
            "run": names[np.where(ahead, first, second)],
            "against": names[np.where(ahead, second, first)],
            "preference": preference,
            **_intervals(found, signs=np.where(ahead, 1, -1)),
            "deviation": found.deviation,
            "p": p,
            "significant": p <= ALPHA,
            "p_at_large": p_at_large,
            "significant_at_large": p_at_large <= ALPHA,
        }
    )
    return table.sort_values("preference", ascending=False, kind="stable", ignore_index=True)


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
