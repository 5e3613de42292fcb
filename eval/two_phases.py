"""Whether two phases order the best ten of 60 close runs more reliably than one, at equal cost.

    python eval/two_phases.py

The true order is that of PPM's credits over a very long single phase, a choice that favours one
phase. The offline order by nDCG@10 is a second yardstick.
"""

import argparse

import numpy as np
import pandas as pd
from close_runs import close_runs

from ltr.clicks.users import User
from ltr.compiled import map_threads
from ltr.offline.evaluate import evaluate
from ltr.offline.significance import mean_interval
from ltr.online.experiment import OPENLIVEQ2, Design, Visits
from ltr.online.pool import Rankings
from ltr.online.ppm import PairwisePreference
from ltr.online.traffic import Traffic
from ltr.report.text import print_table

RUNS, QUERIES, DEPTH, BEST = 60, 300, 50, 10
TRUE_IMPRESSIONS = 10_000_000
BATCH = 10_000


def credit_order(runs, rankings, traffic, impressions, random):
    """`runs` by their credit in one phase. The tests that `multileave` adds are not needed."""
    rankings = rankings.only(runs)
    method = PairwisePreference(rankings, 10)
    visits = Visits(method, traffic.behaviour(rankings, method.pool, 10), traffic, random)
    batches = (
        visits.credited(first, min(first + BATCH, impressions))
        for first in range(0, impressions, BATCH)
    )
    return runs[np.argsort(-sum(credits.sum(axis=0) for _, credits, _ in batches))]


def final_order(rankings, traffic, design, seed):
    order, random = np.arange(RUNS), np.random.default_rng(seed)
    for budget, runs in zip(design.budgets(RUNS), (RUNS, design.top_k), strict=False):
        order[:runs] = credit_order(order[:runs], rankings, traffic, budget, random)
    return order


def misordered(order, truth):
    """The share of the pairs among the true best ten that `order` reverses."""
    places = np.argsort(order)[truth[:BEST]]
    return np.greater.outer(places, places)[np.triu_indices(BEST, 1)].mean()


def one_world(seed, user, designs, repeats):
    qrels, runs = close_runs(RUNS, QUERIES, DEPTH, seed=seed)
    runs = [run for _, run in runs]
    rankings = Rankings.of_runs(runs, user.queries(qrels))
    traffic = Traffic.over(rankings, user, qrels, None)
    truth = final_order(rankings, traffic, Design(TRUE_IMPRESSIONS), [seed, repeats])
    offline = np.argsort([-evaluate(run, qrels, ["ndcg@10"]).mean().item() for run in runs])
    return [
        {
            "impressions": design.impressions,
            "finalists": design.top_k or RUNS,
            "misordered": misordered(order, truth),
            "by nDCG@10": misordered(order, offline),
            "best ten found": np.isin(order[:BEST], truth[:BEST]).mean(),
            "best found": order[0] == truth[0],
        }
        for design in designs
        for order in (
            final_order(rankings, traffic, design, [seed, repeat]) for repeat in range(repeats)
        )
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--worlds", type=int, default=5, help="sets of 60 runs")
    parser.add_argument("--repeats", type=int, default=20, help="experiments on each set")
    parser.add_argument("--user", default="openliveq")
    arguments = parser.parse_args()
    budgets = (OPENLIVEQ2.impressions // 10, OPENLIVEQ2.impressions)
    designs = [Design(budget, top_k) for budget in budgets for top_k in (None, 30, 15)]
    worlds = map_threads(
        lambda seed: one_world(seed, User(arguments.user), designs, arguments.repeats),
        range(arguments.worlds),
    )
    results = pd.DataFrame([row for world in worlds for row in world])
    groups = results.groupby(["impressions", "finalists"], sort=False)
    table = groups.mean()
    errors = {design: rows["misordered"].to_numpy() for design, rows in groups}
    changes = [
        errors[budget, finalists] - errors[budget, RUNS] for budget, finalists in table.index
    ]
    table.insert(
        1,
        "change from one phase",
        ["{:+.3f} ({:+.3f} to {:+.3f})".format(c.mean(), *mean_interval(c)) for c in changes],
    )
    print_table(
        table, title=f"Simulated user {arguments.user}; 60 finalists is one phase; 95% intervals"
    )


if __name__ == "__main__":
    main()
