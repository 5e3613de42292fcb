"""How often the live comparison names a winner if it is looked at every day for 30 days.

    python -m eval.quality.live_looks

Simulated visitors repeat a fixed set of queries, the most popular far more often than the rest.
Two equal models are equally good across queries, and each experiment draws new queries.
The ordinary test, stopped at its first significant look, is shown for comparison.
"""

import argparse

import numpy as np
import pandas as pd

from eval.data.close_runs import close_runs
from ltr.clicks.users import User
from ltr.online.methods.pool import Rankings
from ltr.online.methods.ppm import PairwisePreference
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.online.statistics.tally import ALPHA, Tally
from ltr.report.render.text import print_table

DAYS = 30
# The models, their difference in noise, the user, the queries, and the searches each day.
CASES = [
    ("equal", 0, "navigational", 300, 200),
    ("equal", 0, "navigational", 30, 200),
    ("equal", 0, "navigational", 300, 2000),
    ("unequal, but clicks are blind", 1, "random", 300, 200),
    ("one is better", 1, "navigational", 300, 200),
]


def first_significant_days(spread, user, queries, daily, seed):
    """The day on which each test first names a winner, or NaN."""
    qrels, runs = close_runs(2, queries, 20, spread=spread, seed=seed)
    ids = user.queries(qrels)
    rankings = Rankings.of_runs((run for _, run in runs), ids)
    zipf = {query: 1 / place for place, query in enumerate(ids, 1)}
    traffic = Traffic.over(rankings, user, qrels, zipf)
    visits = Visits.of(PairwisePreference(rankings, 10), traffic, np.random.default_rng([1, seed]))
    tally, days = Tally(2, queries, False, sequential=True), {}
    for day in range(1, DAYS + 1):
        tally.add(*visits.credited(0, daily))
        if abs(tally.scores(tally.pairs)[0]) > 1.96:
            days.setdefault("ordinary", day)
        if tally.estimates(tally.pairs).p_at_large[0] <= ALPHA:
            days.setdefault("ltr", day)
    return days.get("ordinary", np.nan), days.get("ltr", np.nan)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--experiments", type=int, default=500)
    seeds, rows = range(parser.parse_args().experiments), []
    for models, spread, user, queries, daily in CASES:
        days = pd.DataFrame(
            [first_significant_days(spread, User(user), queries, daily, seed) for seed in seeds]
        )
        rows.append((models, queries, daily, *days.notna().mean(), days[1].dropna().median()))
    columns = ["models", "queries", "searches a day", "ordinary test", "ltr", "ltr's median day"]
    title = f"Share of {len(seeds)} simulated experiments with a winner"
    print_table(pd.DataFrame(rows, columns=columns), title=title)


if __name__ == "__main__":
    main()
