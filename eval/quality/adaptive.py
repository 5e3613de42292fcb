"""Whether `multileave --adaptive` finds the best run as often as two phases, at half their cost.

    python -m eval.quality.adaptive [--mq2008 DATA/mq2008]

The best run is the one with the highest nDCG@10 on the queries asked, which depends on no design.
Two phases are OpenLiveQ-2's: 313,454 impressions, of which the second phase's go to the top 30.
The generated runs are 60 close ones. MQ2008's runs are its 40 features that are not constant, on
one of its five parts, with ties broken at random. All users are simulated.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from eval.data.close_runs import close_runs
from eval.quality.ppm_paper import Part
from eval.quality.two_phases import credit_order
from ltr.clicks.users import User
from ltr.data.formats.letor import read_letor
from ltr.offline.evaluate import Judge
from ltr.offline.significance import mean_interval
from ltr.online.experiment import OPENLIVEQ2
from ltr.online.methods.pool import Rankings
from ltr.online.methods.ppm import PairwisePreference
from ltr.online.simulation.adaptive import eliminate
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.report.render.text import print_table

RUNS, QUERIES, DEPTH = 60, 300, 50
FEATURES = [str(feature) for feature in range(1, 47) if feature not in (6, 7, 8, 9, 10, 43)]


def generated_runs(seed):
    qrels, runs = close_runs(RUNS, QUERIES, DEPTH, seed=seed)
    return qrels, [run for _, run in runs]


def feature_runs(part, seed):
    random = np.random.default_rng(seed)
    pairs = part.rows[["query_id", "question_id"]]
    return part.qrels, [pairs.take(part.order(feature, random)) for feature in FEATURES]


def adaptive(rankings, traffic, impressions, random):
    visits = Visits.of(PairwisePreference(rankings, 10), traffic, random)
    return eliminate(list(map(str, range(len(rankings.lengths)))), visits, impressions)


def compare_designs(qrels, runs, user, random):
    """For each design: whether it chose the best run, the nDCG@10 that it lost, and its cost."""
    judge = Judge(qrels, ["ndcg@10"])
    ndcg = np.array([judge.assess(run).scores.mean().item() for run in runs])
    rankings = Rankings.of_runs(runs, user.queries(qrels))
    traffic = Traffic.over(rankings, user, qrels, None)
    first, second = OPENLIVEQ2.budgets(len(runs))
    order = credit_order(np.arange(len(runs)), rankings, traffic, "ppm", first, random)
    order = credit_order(order[: OPENLIVEQ2.top_k], rankings, traffic, "ppm", second, random)
    found = adaptive(rankings, traffic, OPENLIVEQ2.impressions // 2, random)
    choices = {
        "two phases": (order[0], OPENLIVEQ2.impressions),
        "adaptive": (int(found.runs["run"][0]), found.impressions),
    }
    return [
        (design, ndcg[run] == ndcg.max(), ndcg.max() - ndcg[run], impressions)
        for design, (run, impressions) in choices.items()
    ]


def print_comparison(title, worlds, user, seeds):
    rows = [
        row
        for seed in seeds
        for row in compare_designs(*worlds(seed), user, np.random.default_rng([1, seed]))
    ]
    results = pd.DataFrame(rows, columns=["design", "finds the best", "nDCG lost", "impressions"])
    print_table(results.groupby("design").mean(), title=f"{title}; {len(seeds)} experiments")
    gain = np.diff(results["finds the best"].to_numpy(float).reshape(-1, 2)).ravel()
    low, high = mean_interval(pd.Series(gain))
    print(f"Adaptive minus two phases: {gain.mean():+.3f} (95% interval {low:+.3f} to {high:+.3f})")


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
    parser.add_argument("--mq2008", type=Path, help="the folder of S1.txt to S5.txt")
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--null-experiments", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--user", default="openliveq")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.experiments)
    user = User(arguments.user)
    print_comparison("Generated runs, simulated users", generated_runs, user, seeds)
    if arguments.mq2008:
        parts = [Part(read_letor(path)) for path in sorted(arguments.mq2008.glob("S?.txt*"))]
        title = "MQ2008's features, simulated users"
        print_comparison(title, lambda seed: feature_runs(parts[seed % 5], seed), user, seeds)
    if arguments.null_experiments:
        print_false_winners(arguments.null_experiments)


if __name__ == "__main__":
    main()
