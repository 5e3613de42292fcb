"""How often one phase, two phases and `--adaptive` name the best run, at equal budgets.

    python -m eval.quality.adaptive spread|close|equal [--experiments N] [--budgets 10000,20000]

All users are simulated. The best run is the one with the highest nDCG@10 on the queries asked,
which depends on no design. Each experiment generates 60 new runs, and gives them to every design.
`equal` counts the winners that `--adaptive` declares among runs that are equally good.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from eval.data.close_runs import close_runs, team_runs
from ltr.clicks.users import User
from ltr.offline.evaluate import Judge
from ltr.offline.frames import ranked_run
from ltr.offline.significance import mean_interval
from ltr.online.experiment import Design
from ltr.online.methods.pool import Rankings
from ltr.online.methods.ppm import PairwisePreference
from ltr.online.simulation.adaptive import eliminate
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.parallel import map_threads
from ltr.report.render.text import print_table

RUNS, QUERIES, DEPTH, TOP_K = 60, 300, 50, 30


def adaptive(rankings, traffic, impressions, random):
    visits = Visits.of(PairwisePreference(rankings, 10), traffic, random)
    return eliminate(list(map(str, range(len(rankings.lengths)))), visits, impressions)


def compare_designs(generate, budgets, user, seed):
    """For each budget and design: whether it named the best run, the nDCG@10 lost, and its cost."""
    qrels, named = generate(RUNS, QUERIES, DEPTH, seed=seed)
    runs, judge = [ranked_run(run) for _, run in named], Judge(qrels, ["ndcg@10"])
    ndcg = np.array([judge.assess(run).scores.mean().item() for run in runs])
    rankings = Rankings.of_runs(runs, user.queries(qrels))
    traffic, random = Traffic.over(rankings, user, qrels, None), np.random.default_rng([1, seed])
    visits, rows = Visits.of(PairwisePreference(rankings, 10), traffic, random), []
    for budget in budgets:
        # One phase goes on from the first of the two, which halves the cost of the simulation.
        first, second = Design(budget, TOP_K).budgets(RUNS)
        early = total_credit(visits, first)
        finalists = np.argsort(-early)[:TOP_K]
        found = eliminate(list(map(str, range(RUNS))), visits, budget)
        choices = {
            "one phase": ((early + total_credit(visits, second)).argmax(), budget),
            "two phases": (
                finalists[total_credit(visits.among(finalists), second).argmax()],
                budget,
            ),
            "adaptive": (int(found.runs["run"][0]), found.impressions),
        }
        rows += [
            (seed, budget, design, ndcg[run] == ndcg.max(), ndcg.max() - ndcg[run], used)
            for design, (run, used) in choices.items()
        ]
    return rows


def total_credit(visits, impressions):
    return sum(
        visits.credited(first, min(first + 8192, impressions))[1].sum(axis=0)
        for first in range(0, impressions, 8192)
    )


def print_comparison(generate, budgets, user, seeds):
    rows = map_threads(lambda seed: compare_designs(generate, budgets, user, seed), seeds)
    columns = ["seed", "budget", "design", "names the best", "nDCG lost", "impressions"]
    results = pd.DataFrame([row for one in rows for row in one], columns=columns)
    means = results.drop(columns="seed").groupby(["budget", "design"], sort=False).mean()
    print_table(means, title=f"Simulated users; {len(seeds)} experiments")
    hits = results.pivot(index="seed", columns=["budget", "design"], values="names the best") * 1.0
    gains = [
        (
            budget,
            *rival,
            (gain := hits[budget, "adaptive"] - hits[rival]).mean(),
            *mean_interval(gain),
        )
        for budget in budgets
        for rival in [(budget, "one phase"), (budget, "two phases"), (2 * budget, "two phases")]
        if rival in hits
    ]
    columns = ["adaptive's budget", "rival's budget", "rival", "lead", "low", "high"]
    print_table(
        pd.DataFrame(gains, columns=columns), title="The lead of adaptive, with 95% intervals"
    )


def print_false_winners(repeats):
    """Equal runs differ by chance on any one set of queries, so each experiment draws a new set."""
    rows = []
    for runs, user, spread, share in (
        (2, "navigational", 0, 1),
        (10, "navigational", 0, 2),
        (60, "navigational", 0, 5),
        (10, "random", 2, 2),
    ):
        winners, count = 0, max(repeats // share, 1)
        for seed in range(count):
            qrels, generated = close_runs(runs, 50, 20, spread=spread, seed=seed)
            queries = User(user).queries(qrels)
            rankings = Rankings.of_runs((run for _, run in generated), queries)
            traffic = Traffic.over(rankings, User(user), qrels, None)
            found = adaptive(rankings, traffic, 30_000, np.random.default_rng([2, seed]))
            winners += found.winner is not None
        rows.append((runs, user, count, winners, binomtest(winners, count).proportion_ci().high))
    columns = ["equal runs", "user", "experiments", "winners", "rate at most"]
    print_table(pd.DataFrame(rows, columns=columns), title="False winners; simulated users")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", choices=["spread", "close", "equal"])
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--budgets", default="10000,20000,40000")
    parser.add_argument("--user", default="openliveq")
    arguments = parser.parse_args()
    if arguments.runs == "equal":
        print_false_winners(arguments.experiments)
        return
    generate = team_runs if arguments.runs == "spread" else close_runs
    budgets = [int(budget) for budget in arguments.budgets.split(",")]
    print_comparison(generate, budgets, User(arguments.user), range(arguments.experiments))


if __name__ == "__main__":
    main()
