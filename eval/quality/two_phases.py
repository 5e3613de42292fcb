"""Whether two phases order the best ten of 60 close runs more reliably than one, at equal cost.

    python -m eval.quality.two_phases

The best ten are those by nDCG@10. Their true order is measured in two ways, neither of which
belongs to a design: by nDCG@10, and by a very long experiment among those ten alone.
"""

import argparse

import numpy as np
import pandas as pd

from eval.data.close_runs import close_runs
from ltr.clicks.users import User
from ltr.offline.evaluate import Judge
from ltr.offline.significance import mean_interval
from ltr.online.experiment import OPENLIVEQ2, Design
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import method_named
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.parallel import map_threads
from ltr.report.render.text import print_table

RUNS, QUERIES, DEPTH, BEST = 60, 300, 50, 10
METHODS = ("ppm", "team-draft")
LONG, BATCH = 3_000_000, 10_000


def credit_order(runs, rankings, traffic, method, impressions, random):
    """`runs` by their credit in one phase. The tests that `multileave` adds are not needed."""
    visits = Visits.of(method_named(method)(rankings.only(runs), 10), traffic, random)
    credits = sum(
        visits.credited(first, min(first + BATCH, impressions))[1].sum(axis=0)
        for first in range(0, impressions, BATCH)
    )
    return runs[np.argsort(-credits)]


def misordered(order, truth):
    """The share of the pairs in `truth` that `order` reverses."""
    places = np.argsort(order)[truth]
    return np.greater.outer(places, places)[np.triu_indices(len(truth), 1)].mean()


def one_world(seed, arguments):
    user, random = User(arguments.user), np.random.default_rng([1, seed])
    qrels, runs = close_runs(RUNS, QUERIES, DEPTH, seed=seed)
    runs, judge = [run for _, run in runs], Judge(qrels, ["ndcg@10"])
    best = np.argsort([-judge.assess(run).scores.mean().item() for run in runs])[:BEST]
    rankings = Rankings.of_runs(runs, user.queries(qrels))
    world = rankings, Traffic.over(rankings, user, qrels, None)
    rows = []
    for method in METHODS:
        long_run = credit_order(best, *world, method, LONG, random)
        for top_k in (RUNS, 30, 15) * arguments.repeats:
            order, budgets = np.arange(RUNS), Design(arguments.impressions, top_k).budgets(RUNS)
            for budget, count in zip(budgets, (RUNS, top_k), strict=False):
                order[:count] = credit_order(order[:count], *world, method, budget, random)
            errors = {"long run": misordered(order, long_run), "nDCG@10": misordered(order, best)}
            rows.append({"method": method, "finalists": top_k, "world": seed, **errors})
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--worlds", type=int, default=12, help="sets of 60 runs")
    parser.add_argument("--repeats", type=int, default=4, help="experiments on each set")
    parser.add_argument("--impressions", type=int, default=OPENLIVEQ2.impressions)
    parser.add_argument("--user", default="openliveq")
    arguments = parser.parse_args()
    worlds = map_threads(lambda seed: one_world(seed, arguments), range(arguments.worlds))
    errors = pd.concat(worlds).groupby(["method", "finalists", "world"]).mean()
    table = errors.groupby(["method", "finalists"]).mean()
    for truth in errors:
        changes = (errors[truth][design] - errors[truth][design[0], RUNS] for design in table.index)
        table[f"change by {truth}"] = [
            "{:+.3f} ({:+.3f} to {:+.3f})".format(change.mean(), *mean_interval(change))
            for change in changes
        ]
    print_table(table, title="Share of the best ten's pairs misordered; simulated users")
    print("60 finalists is one phase. Changes are from that, with 95% intervals over sets of runs.")


if __name__ == "__main__":
    main()
