"""Intervals and tests that treat the judged queries as a random sample of all likely queries."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ltr.errors import InputError
from ltr.offline.gains import Floats
from ltr.progress import progress

# Scores that differ by less than this differ by rounding alone.
TIE = 1e-9
_TRIALS_AT_ONCE = 1000  # This many totals fit in the processor's cache.


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """Student's t interval for the mean of the population; NaN for fewer than two values."""
    sample = np.asarray(values, dtype=np.float64)
    margin = margins(sample[:, None], confidence)[0]
    mean = sample.mean() if len(sample) else math.nan
    return float(mean - margin), float(mean + margin)


def margins(samples: Floats, confidence: float) -> Floats:
    """Half the width of `mean_interval` for each column."""
    from scipy.special import stdtrit

    if not 0 < confidence < 1:
        raise InputError(f"a confidence of {confidence} is impossible; give one such as 0.95")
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
    ranges = np.sort(_shuffled_ranges(scores, trials, np.random.default_rng(seed)), axis=0)
    narrower = [
        np.searchsorted(metric_ranges, np.abs(means[:, None] - means) - TIE)
        for metric_ranges, means in zip(ranges.T, scores.mean(axis=0).T, strict=True)
    ]
    return (1 + trials - np.array(narrower, dtype=np.float64)) / (1 + trials)


def _shuffled_ranges(scores: Floats, trials: int, random: np.random.Generator) -> Floats:
    """Trial × metric. The metrics share their shuffles, which are most of the cost."""
    queries, runs, metrics = scores.shape
    ranges = []
    with progress("Tukey HSD", trials) as advance:
        for done in range(0, trials, _TRIALS_AT_ONCE):
            orders = np.tile(np.arange(runs), (min(_TRIALS_AT_ONCE, trials - done), 1))
            totals = np.zeros((len(orders), runs, metrics))
            for query in scores:
                totals += query.take(random.permuted(orders, axis=1, out=orders), axis=0)
            ranges.append(np.ptp(totals, axis=1) / queries)
            advance(len(orders))
    return np.concatenate(ranges)
