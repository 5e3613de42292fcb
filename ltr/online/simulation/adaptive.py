"""An experiment that drops runs as it goes, so that most impressions go to the best runs.

The method is successive halving: after each fifth of the budget, the half of the runs with less
credit is dropped. The sequential test is also applied at regular intervals, and each such time is
called a look. A run that another one significantly beats is dropped at once. If only one run is
left, it is the winner and the experiment stops. Differences between two runs add up throughout.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.online.simulation.traffic import Visits
from ltr.online.statistics.phase import add_impressions, pair_table
from ltr.online.statistics.tally import Tally
from ltr.progress import progress
from ltr.storage import Array

_LOOKS, _LOOKS_A_ROUND = 25, 5
# Halving stops here. Among few runs, credits are noisier and depend more on who the rivals are, so
# in simulations, halving down to four named the best run less often.
_FINALISTS = 15


@dataclass(frozen=True)
class Elimination:
    """What happened to each run, best first. docs/multileaving.md has the tables' columns."""

    budget: int
    impressions: int
    clicks: int
    queries: int
    runs: pd.DataFrame
    pairs: pd.DataFrame

    @property
    def winner(self) -> str | None:
        return str(self.runs["run"][0]) if self.runs["outcome"][0] == "winner" else None


def eliminate(names: Sequence[str], visits: Visits, budget: int) -> Elimination:
    remaining, all_pairs = np.array(names, object), math.comb(len(names), 2)
    queries, counts_wins = len(visits.traffic.queries), visits.method.counts_wins
    tally = Tally(len(names), queries, counts_wins, sequential=True)
    run_tables, pair_tables = [], []
    with progress("Crediting impressions", budget) as advance:
        for stop, places in _looks(len(names), budget):
            advance(add_impressions(tally, visits.credited, stop))
            # The p-values allow for every pair of the first round.
            pairs = pair_table(remaining, tally, lambda p: np.minimum(p * all_pairs, 1))
            pairs, credits = pairs.assign(impressions=stop), tally.totals(tally.credits)
            beaten = _beaten(remaining, pairs)
            order = np.lexsort((-credits, beaten))
            stays = np.isin(np.arange(len(remaining)), order[:places]) & ~beaten
            outcome = np.where(beaten, "beaten", "behind").astype(object)
            is_over = stop == budget or stays.sum() == 1
            if is_over:
                outcome[~beaten] = "winner" if (~beaten).sum() == 1 else "finalist"
                stays[:] = False
            if stays.all():
                continue
            runs = {"run": remaining, "outcome": outcome, "impressions": stop, "credit": credits}
            run_tables.append(pd.DataFrame(runs).iloc[order[~stays[order]]])
            pair_tables.append(pairs[~pairs[["run", "against"]].isin(remaining[stays]).all(axis=1)])
            if is_over:
                break
            remaining, tally, visits = remaining[stays], tally.among(stays), visits.among(stays)
    tables = (pd.concat(parts[::-1], ignore_index=True) for parts in (run_tables, pair_tables))
    return Elimination(budget, tally.impressions, tally.clicks, tally.queries, *tables)


def _looks(runs: int, budget: int) -> Iterator[tuple[int, int]]:
    """For each look, the impressions used by then and the most runs that may go on."""
    for look in range(1, _LOOKS + 1):
        places = math.ceil(runs / 2 ** (look // _LOOKS_A_ROUND))
        yield math.ceil(budget * look / _LOOKS), max(places, _FINALISTS)


def _beaten(remaining: Array, pairs: pd.DataFrame) -> Array:
    beaten: Array = pd.Index(remaining).isin(pairs["against"][pairs["significant_at_large"]])
    # Wins can form a circle (A beats B, B beats C, C beats A). If every run is beaten, none is
    # dropped.
    return beaten if not beaten.all() else ~beaten
