"""Intervals and tests that treat the judged queries as a sample of queries at large."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ltr.errors import InputError
from ltr.offline.gains import Floats

# Scores that differ by less than this differ by rounding alone.
TIE = 1e-9
_SHUFFLED_CELLS = 1 << 18


def mean_interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """Student's t interval for the mean of the population; NaN for fewer than two values."""
    if not 0 < confidence < 1:
        raise InputError(f"a confidence of {confidence} is impossible; give one such as 0.95")
    sample = np.asarray(values, dtype=np.float64)
    if len(sample) < 2:
        return math.nan, math.nan
    from scipy.special import stdtrit

    error = sample.std(ddof=1) / math.sqrt(len(sample))
    margin = stdtrit(len(sample) - 1, (1 + confidence) / 2) * error
    return float(sample.mean() - margin), float(sample.mean() + margin)


def paired_t(differences: Floats) -> tuple[Floats, Floats]:
    """Effect sizes and two-sided p-values for a query × pair matrix of score differences.

    The effect size is the mean difference over the differences' standard deviation. It is
    infinite for a constant difference, and both results are NaN for a single query.
    """
    queries, pairs = differences.shape
    if queries < 2 or pairs == 0:
        return np.full(pairs, np.nan), np.full(pairs, np.nan)
    from scipy.special import stdtr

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
    """Randomised Tukey HSD p-values, run × run, for a query × run matrix of scores.

    Each trial shuffles every query's scores among the runs. A pair's p-value is the share of
    trials whose best and worst means lie at least as far apart as the pair's. The observed matrix
    counts as one trial, which keeps the test valid for any number of them.
    """
    means = scores.mean(axis=0)
    gaps = np.abs(means[:, None] - means[None, :])
    ranges = np.sort(_shuffled_ranges(scores, trials, np.random.default_rng(seed)))
    return (1 + trials - np.searchsorted(ranges, gaps - TIE)) / (1 + trials)


def _shuffled_ranges(scores: Floats, trials: int, random: np.random.Generator) -> Floats:
    batch = max(_SHUFFLED_CELLS // scores.size, 1)
    ranges = []
    for done in range(0, trials, batch):
        copies = np.broadcast_to(scores, (min(batch, trials - done), *scores.shape))
        ranges.append(np.ptp(random.permuted(copies, axis=2).mean(axis=1), axis=1))
    return np.concatenate(ranges)
