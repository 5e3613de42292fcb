"""The MQ2008 rows of Oosterhuis and de Rijke (CIKM 2017), beside the published ones.

    python -m eval.quality.ppm_paper DATA/mq2008

Rankers are single features. A cell is the share of ranker pairs that 10,000 simulated impressions
on the training queries order differently from nDCG@10 on the test queries. `by_wins` is
the error if each impression is reduced to wins and losses, as some implementations do.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.clicks.users import User
from ltr.data.formats.letor import read_letor
from ltr.offline.evaluate import Judge
from ltr.online.methods.optimized import Optimized
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import METHODS
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.online.statistics.tally import Tally
from ltr.parallel import map_threads
from ltr.report.render.text import print_table

FEATURES = [str(feature) for feature in (*range(11, 16), *range(21, 41))]
USERS = ["perfect", "navigational", "informational"]
IMPRESSIONS = 10_000
PUBLISHED = {
    (5, "team-draft"): (0.15, 0.17, 0.18),
    (5, "optimized"): (0.19, 0.21, 0.28),
    (5, "probabilistic"): (0.16, 0.17, 0.18),
    (5, "sample-only"): (0.18, 0.23, 0.23),
    (5, "ppm"): (0.14, 0.15, 0.17),
    (15, "team-draft"): (0.16, 0.19, 0.23),
    (15, "optimized"): (0.17, 0.21, 0.26),
    (15, "probabilistic"): (0.16, 0.16, 0.18),
    (15, "sample-only"): (0.15, 0.18, 0.20),
    (15, "ppm"): (0.15, 0.16, 0.15),
}


class EvenMixture(Optimized):
    """Optimized multileaving without its linear programme: each sampled list equally often."""

    def _mixture(self, worth):
        return np.full(worth.shape[:2], 1 / worth.shape[1])


class Part:
    """Some queries, ranked by single features with ties broken at random."""

    def __init__(self, rows):
        self.rows, self.qrels = rows, rows[["query_id", "question_id", "grade"]]
        self.query, self.queries = pd.factorize(rows["query_id"])
        self.questions, self.ids = pd.factorize(rows["question_id"])

    def order(self, column, random):
        return np.lexsort((random.random(len(self.rows)), -self.rows[column], self.query))

    def rankings(self, features, random):
        orders = np.concatenate([self.order(feature, random) for feature in features])
        lengths = np.tile(np.bincount(self.query), (len(features), 1))
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        return Rankings(self.ids, self.questions[orders].astype(np.int32), starts, lengths)

    def ndcg(self, features, random):
        judge, grades = (
            Judge(self.qrels, ["ndcg@10"], gains="exponential"),
            self.rows["grade"].to_numpy(),
        )
        offsets = judge.offsets(np.sort(self.query))
        ranked = (grades[self.order(feature, random)] for feature in features)
        return np.array([judge.score(order, offsets)["ndcg@10"].mean() for order in ranked])


def one_experiment(train, test, size, methods, seed):
    random = np.random.default_rng(seed)
    features = random.choice(FEATURES, size, replace=False)
    rankings, truth = train.rankings(features, random), test.ndcg(features, random)
    better = np.sign(np.subtract.outer(truth, truth))[np.triu_indices(size, 1)]
    users = [
        Traffic.over(rankings, User(name, stops_unclicked=True), train.qrels, None)
        for name in USERS
    ]
    rows, behaviours = [], {}
    for name, kind in methods.items():
        method = kind(rankings, 10)
        for traffic in users:
            key = method.depth, traffic.user.name
            if key not in behaviours:
                behaviours[key] = traffic.behaviour(rankings, method.pool, 10)
            credited = Visits(method, behaviours[key], traffic, random).credited(0, IMPRESSIONS)
            errors = []
            for counts_wins in (method.counts_wins, True):
                tally = Tally(size, len(train.queries), counts_wins)
                tally.add(*credited)
                errors.append((np.sign(tally.totals(tally.pairs)) != better).mean())
            rows.append((size, name, traffic.user.name, *errors))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of S1.txt to S5.txt")
    parser.add_argument("--repeats", type=int, default=25, help="for each fold and size")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--even-mixture", action="store_true", help=EvenMixture.__doc__)
    arguments = parser.parse_args()
    kinds = METHODS | ({"optimized": EvenMixture} if arguments.even_mixture else {})
    methods = {name: kinds[name] for name in arguments.methods}
    parts = [read_letor(next(arguments.data.glob(f"S{part}.txt*"))) for part in range(1, 6)]
    trains = [Part(pd.concat((parts * 2)[fold : fold + 3], ignore_index=True)) for fold in range(5)]
    tests = [Part(parts[(fold + 4) % 5]) for fold in range(5)]
    results = map_threads(
        lambda job: one_experiment(trains[job[0]], tests[job[0]], job[1], methods, job),
        itertools.product(range(5), (5, 15), range(arguments.repeats)),
    )
    columns = ["rankers", "method", "user", "error", "by_wins"]
    errors = pd.DataFrame([row for rows in results for row in rows], columns=columns)
    table = errors.groupby(columns[:3], sort=False).agg(
        error=("error", "mean"), standard_error=("error", "sem"), by_wins=("by_wins", "mean")
    )
    table["paper"] = [PUBLISHED[size, name][USERS.index(user)] for size, name, user in table.index]
    table["difference"] = table["error"] - table["paper"]
    print_table(table, title="Binary error on MQ2008, with simulated users")
    print(f"Within 0.03 of the paper: {(table['difference'].abs() <= 0.03).sum()} of {len(table)}")


if __name__ == "__main__":
    main()
