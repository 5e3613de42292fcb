"""Intervals and tests that treat the judged queries as a random sample of all likely queries."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ltr.errors import InputError
from ltr.offline.metrics import Floats
from ltr.progress import progress

# Scores that differ by less than this differ by rounding alone.
TIE = 1e-9
_TRIALS_AT_ONCE = 1000  # This many totals fit in the processor's cache.
_TESTS = ["difference", "low", "high", "effect", "wins", "ties", "losses", "p_t"]
PAIR_COLUMNS = ["metric", "run", "against", *_TESTS, "p_holm", "p_tukey"]


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """Student's t interval for the mean of the population; NaN for fewer than two values."""
    sample = np.asarray(values, dtype=np.float64)
    margin = margins(sample[:, None], confidence)[0]
    mean = sample.mean() if len(sample) else math.nan
    return float(mean - margin), float(mean + margin)


def margins(samples: Floats, confidence: float) -> Floats:
    """Half the width of `mean_interval` for each column."""
    from scipy.special import stdtrit

    size, columns = samples.shape
    if size < 2:
        return np.full(columns, np.nan)
    errors: Floats = samples.std(axis=0, ddof=1) / math.sqrt(size)
    return float(stdtrit(size - 1, (1 + confidence) / 2)) * errors


def paired_t(differences: Floats) -> tuple[Floats, Floats]:
    """Effect sizes and two-sided p-values for a query × pair matrix of score differences.

    The effect size is the mean difference over the differences' standard deviation. It is
    infinite for a constant difference, and both results are NaN for a single query.
    """
    from scipy.special import stdtr

    queries, pairs = differences.shape
    if queries < 2:
        return np.full(pairs, np.nan), np.full(pairs, np.nan)
    mean, spread = differences.mean(axis=0), differences.std(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        effect = np.where(np.abs(mean) < TIE, 0.0, mean / np.where(spread < TIE, 0.0, spread))
    return effect, 2 * stdtr(queries - 1, -np.abs(effect) * math.sqrt(queries))


def holm(p_values: Floats) -> Floats:
    """P-values adjusted so that a threshold bounds the chance of any false finding among them."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def tukey_hsd(scores: Floats, trials: int, seed: int) -> Floats:
    """Randomised Tukey HSD p-values, metric × run × run, for query × run × metric scores.

    Each trial shuffles every query's scores among the runs. A pair's p-value is the share of
    trials whose best and worst means lie at least as far apart as the pair's. The observed scores
    count as one trial, which keeps the test valid for any number of them.
    """
    queries, runs, metrics = scores.shape
    random, batches = np.random.default_rng(seed), []
    with progress("Tukey HSD", trials) as advance:
        for done in range(0, trials, _TRIALS_AT_ONCE):
            orders = np.tile(np.arange(runs), (min(_TRIALS_AT_ONCE, trials - done), 1))
            totals = np.zeros((len(orders), runs, metrics))
            for query in scores:  # The metrics share their shuffles, which are most of the cost.
                totals += query.take(random.permuted(orders, axis=1, out=orders), axis=0)
            batches.append(np.ptp(totals, axis=1) / queries)
            advance(len(orders))
    ranges = np.sort(np.concatenate(batches), axis=0)
    narrower = [
        np.searchsorted(metric_ranges, np.abs(means[:, None] - means) - TIE)
        for metric_ranges, means in zip(ranges.T, scores.mean(axis=0).T, strict=True)
    ]
    return (1 + trials - np.array(narrower, dtype=np.float64)) / (1 + trials)


@dataclass(frozen=True)
class Significance:
    """Intervals cover 1 - `alpha`; Tukey's test makes `trials` shuffles from `seed`."""

    alpha: float = 0.05
    trials: int = 5000
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.alpha <= 0.5:
            raise InputError(f"`alpha` {self.alpha:g} is no significance level; try 0.05")
        if (self.trials + 1) * self.alpha < 1:
            raise InputError(
                f"{self.trials} trials can never reach `alpha` {self.alpha:g}; "
                f"give `trials` {10 / self.alpha:.0f} or more"
            )


def by_mean(scores: Mapping[str, pd.DataFrame], metric: str) -> list[str]:
    return sorted(scores, key=lambda name: -scores[name][metric].mean())


def compare_pairs(
    scores: Mapping[str, pd.DataFrame], metrics: list[str], significance: Significance
) -> pd.DataFrame:
    """`PAIR_COLUMNS` for each metric and ordered pair, from each run's scores by query."""
    if len(scores) < 2:
        return pd.DataFrame(columns=PAIR_COLUMNS)
    # The runs are sorted by name, so that the shuffles do not depend on their given order.
    names = pd.Index(sorted(scores))
    cube = np.stack([scores[name].to_numpy() for name in names], axis=1)
    p_tukey = tukey_hsd(cube, significance.trials, significance.seed)
    tables = []
    for number, metric in enumerate(metrics):
        order, by_run = names.get_indexer(pd.Index(by_mean(scores, metric))), []
        for run in order.tolist():
            rivals = order[order != run]
            tests = _paired_tests(cube[:, [run], number] - cube[:, rivals, number], significance)
            tests = tests.assign(run=names[run], against=names[rivals])
            by_run.append(tests.assign(metric=metric, p_tukey=p_tukey[number, run, rivals]))
        table = pd.concat(by_run, ignore_index=True).sort_values("p_t")
        # A against B and B against A are one test, so Holm's correction counts them once.
        table["p_holm"] = holm(table["p_t"].to_numpy()[::2]).repeat(2)
        tables.append(table.sort_index())
    return pd.concat(tables, ignore_index=True)[PAIR_COLUMNS]


def _paired_tests(differences: Floats, significance: Significance) -> pd.DataFrame:
    """A row for each column of a query × pair matrix of score differences."""
    mean, margin = differences.mean(axis=0), margins(differences, 1 - significance.alpha)
    wins, losses = (differences > TIE).sum(axis=0), (differences < -TIE).sum(axis=0)
    ties, (effect, p_t) = len(differences) - wins - losses, paired_t(differences)
    columns = mean, mean - margin, mean + margin, effect, wins, ties, losses, p_t
    return pd.DataFrame(dict(zip(_TESTS, columns, strict=True)))
