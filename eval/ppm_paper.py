"""The MQ2008 rows of Oosterhuis and de Rijke (CIKM 2017), beside the published ones.

    python eval/ppm_paper.py DATA/mq2008

Rankers are single features. A cell is the share of ranker pairs that 10,000 simulated impressions
on the training queries order differently from nDCG@10 on the test queries.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.clicks.users import User
from ltr.compiled import map_threads
from ltr.data.letor import read_letor
from ltr.online.experiment import Visits
from ltr.online.multileaving import METHODS
from ltr.online.pool import Rankings
from ltr.online.tally import Tally
from ltr.online.traffic import Traffic
from ltr.report.text import print_table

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


def expected_ndcg(rows, feature):
    """Mean nDCG@10 with gain 2^grade - 1, averaged over every way of breaking tied scores."""

    def discounted(order):
        rank = order.groupby("query_id").cumcount() + 1
        return ((rank <= 10) / np.log2(rank + 1)).reindex(rows.index)

    gain = 2 ** rows["grade"] - 1
    discount = discounted(rows.sort_values(feature, ascending=False))
    discount = discount.groupby([rows["query_id"], rows[feature]]).transform("mean")
    ideal = (gain * discounted(rows.sort_values("grade", ascending=False))).groupby(
        rows["query_id"]
    )
    return ((gain * discount).groupby(rows["query_id"]).sum() / ideal.sum()).mean()


class Fold:
    def __init__(self, parts, number):
        self.train = pd.concat([parts[(number + step) % 5] for step in range(3)], ignore_index=True)
        self.truth = {
            feature: expected_ndcg(parts[(number + 4) % 5], feature) for feature in FEATURES
        }
        self.query, self.queries = pd.factorize(self.train["query_id"])
        self.questions, self.ids = pd.factorize(self.train["question_id"])

    def rankings(self, features, random):
        orders = [
            np.lexsort((random.random(len(self.train)), -self.train[feature], self.query))
            for feature in features
        ]
        lengths = np.tile(np.bincount(self.query), (len(features), 1))
        starts = np.cumsum(lengths).reshape(lengths.shape) - lengths
        return Rankings(
            self.ids, self.questions[np.concatenate(orders)].astype(np.int32), starts, lengths
        )

    def errors(self, size, methods, seed):
        random = np.random.default_rng(seed)
        features = random.choice(FEATURES, size, replace=False)
        truth = np.array([self.truth[feature] for feature in features])
        better = np.sign(np.subtract.outer(truth, truth))[np.triu_indices(size, 1)]
        rankings, qrels = (
            self.rankings(features, random),
            self.train[["query_id", "question_id", "grade"]],
        )
        users = [
            Traffic.over(rankings, User(name, stops_unclicked=True), qrels, None) for name in USERS
        ]
        rows = []
        for name in methods:
            method = METHODS[name](rankings, 10)
            for traffic in users:
                behaviour = traffic.behaviour(rankings, method.pool, 10)
                tally = Tally(size, len(self.queries), method.counts_wins)
                tally.add(*Visits(method, behaviour, traffic, random).credited(0, IMPRESSIONS))
                error = (np.sign(tally.totals(tally.pairs)) != better).mean()
                rows.append((size, name, traffic.user.name, error))
        return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of S1.txt to S5.txt")
    parser.add_argument("--repeats", type=int, default=25, help="for each fold and size")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    parts = [read_letor(next(arguments.data.glob(f"S{part}.txt*"))) for part in range(1, 6)]
    folds = [Fold(parts, number) for number in range(5)]
    jobs = [
        (fold, size, repeat)
        for fold in range(5)
        for size in (5, 15)
        for repeat in range(arguments.repeats)
    ]
    results = map_threads(lambda job: folds[job[0]].errors(job[1], arguments.methods, job), jobs)
    errors = pd.DataFrame(
        [row for rows in results for row in rows], columns=["rankers", "method", "user", "error"]
    )
    table = errors.groupby(["rankers", "method", "user"], sort=False)["error"].agg(
        error="mean", standard_error="sem"
    )
    table["paper"] = [PUBLISHED[size, name][USERS.index(user)] for size, name, user in table.index]
    table["difference"] = table["error"] - table["paper"]
    print_table(table, title="Binary error on MQ2008, with simulated users")
    print(f"Within 0.03 of the paper: {(table['difference'].abs() <= 0.03).sum()} of {len(table)}")


if __name__ == "__main__":
    main()
