"""A test that stays valid however often it is looked at: Robbins's normal mixture.

An ordinary test calls a z-score above 1.96 significant. If one looks every day, chance alone will
sooner or later give such a score. This test asks for about 3.1, and slowly more as the experiment
goes on, so that the chance of ever seeing a false difference is at most the stated level.
"""

import numpy as np
from scipy.special import ndtri

from ltr.storage import Array

# The test is most sensitive at about ten times this many observations, and loses little elsewhere.
_PRIOR_OBSERVATIONS = 50


def critical_score(observations: float, alpha: float) -> float:
    """The z-score that is significant at the two-sided level `alpha`."""
    growth = 1 + max(observations, 1) / _PRIOR_OBSERVATIONS
    return float(np.sqrt(growth / (growth - 1) * np.log(growth / alpha**2)))


def valid_at_any_time(p: Array, observations: int) -> Array:
    """Ordinary two-sided p-values, made large enough to allow for any number of looks."""
    growth = 1 + max(observations, 1) / _PRIOR_OBSERVATIONS
    evidence = np.log(growth) - ndtri(p / 2) ** 2 * (growth - 1) / growth
    corrected: Array = np.minimum(np.exp(evidence / 2), 1.0)
    return corrected
