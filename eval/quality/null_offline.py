"""How often `ltr eval` calls some pair of runs different when none is. All data is simulated.

Usage: python -m eval.quality.null_offline [--experiments N] [--seed N]

Every run orders the same graded candidates by grade plus its own noise, so the runs are
exchangeable. Queries differ in how many questions are relevant and in how hard they are.
"""

import argparse
import math

import numpy as np
import pandas as pd

from ltr.offline.metrics import Ideal, parse_metric
from ltr.offline.significance import Significance, compare_pairs
from ltr.progress import progress
from ltr.report.render.text import print_table

METRIC = "ndcg@10"
CANDIDATES = 20
RUNS_AND_QUERIES = [(2, 100), (5, 10), (10, 100), (60, 50)]


def exchangeable_scores(runs, queries, random):
    grades = random.binomial(3, random.beta(1, 6, (queries, 1)), (queries, CANDIDATES))
    noise = random.lognormal(0.5, 1, (queries, 1))
    offsets = np.arange(queries + 1) * CANDIDATES
    ideal, metric = Ideal.of(grades.ravel(), offsets), parse_metric(METRIC)
    for run in range(runs):
        order = np.argsort(-grades + noise * random.normal(size=grades.shape), axis=1)
        ranked = np.take_along_axis(grades, order, axis=1)
        yield str(run), pd.DataFrame({METRIC: metric.score(ranked.ravel(), offsets, ideal)})


def false_alarms(runs, queries, experiments, significance):
    """The share of experiments with any significant pair, by test, and of intervals that hold 0."""
    random = np.random.default_rng(significance.seed)
    outcomes = []
    with progress(f"{runs} runs", experiments) as advance:
        for _ in range(experiments):
            settings = Significance(significance.alpha, significance.trials, random.integers(2**31))
            scores = dict(exchangeable_scores(runs, queries, random))
            pairs = compare_pairs(scores, [METRIC], settings)
            found = pairs[["p_tukey", "p_holm", "p_t"]].min() <= significance.alpha
            outcomes.append([*found, ((pairs["low"] <= 0) & (pairs["high"] >= 0)).mean()])
            advance(1)
    columns = ["tukey", "holm", "uncorrected", "covered"]
    return pd.DataFrame(outcomes, columns=columns).mean().to_dict()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--experiments", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    significance = Significance(trials=199, seed=options.seed)
    rows = [
        {"runs": runs, "queries": queries}
        | false_alarms(runs, queries, options.experiments, significance)
        for runs, queries in RUNS_AND_QUERIES
    ]
    error = math.sqrt(0.05 * 0.95 / options.experiments)
    print_table(
        pd.DataFrame(rows),
        title=f"Simulated: share of {options.experiments:,} experiments with any pair significant "
        f"at 5% (standard error {error:.3f})",
    )
    print("covered: the share of 95% intervals for a difference that hold the true one, 0.")


if __name__ == "__main__":
    main()
