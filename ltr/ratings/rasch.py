"""The regularised 1PL, for items with a response or two: P(right) = σ(ability − difficulty)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltr.jit import kernel
from ltr.ratings.items import Responses
from ltr.storage import Array

ABILITY_SPREAD = 0.5
DIFFICULTY_SPREAD = 2.0
_TREND_SPREADS = np.array([1.0, 3.0])  # Of the line's slope and its intercept.
_MAX_ROUNDS = 100
_TOLERANCE = 5e-3


@dataclass(frozen=True)
class RaschFit:
    """Posterior modes, with standard errors. Those of abilities take difficulties as known,
    and the reverse."""

    ability: Array
    ability_error: Array
    difficulty: Array
    difficulty_error: Array


@kernel
def _evidence(
    own: Array, other: Array, correct: Array, weights: Array, odds: Array, other_odds: Array
) -> Array:
    """The log-likelihood's slope and curvature for each respondent, or for each item."""
    evidence = np.zeros((len(odds), 2))
    for n in range(len(own)):
        wrong = 1 / (1 + odds[own[n]] * other_odds[other[n]])
        evidence[own[n], 0] += weights[n] * (correct[n] - 1 + wrong)
        evidence[own[n], 1] += weights[n] * wrong * (1 - wrong)
    return evidence


def fit_rasch(
    responses: Responses,
    weights: Array | None = None,
    traits: Array | None = None,
    further: Sequence[Array] = (),
) -> RaschFit:
    """Alternate Newton steps on abilities and difficulties, under normal priors.

    Abilities centre on a fitted line in `traits`, one number a respondent, so that someone with
    little evidence is taken to be like similar people. The line is 0 where the trait is 0.
    `weights` say how much each response tells of its respondent. `correct` may be a share.
    `further` marks the same responses by other standards, each with difficulties of its own.
    """
    respondent, item = (np.array(side, np.int32) for side in (responses.respondent, responses.item))
    standards = [np.array(correct, np.float32) for correct in (responses.correct, *further)]
    ones = np.ones(len(item), np.float32)
    # Several marks of one response are not independent evidence.
    weights = np.array(ones if weights is None else weights, np.float32) / len(standards) ** 0.5
    design = np.vander(np.zeros(responses.respondents) if traits is None else traits, 2)
    tried = np.bincount(item, minlength=responses.items) > 0
    ability, eases = np.zeros(responses.respondents), np.zeros((len(standards), responses.items))
    for _ in range(_MAX_ROUNDS):
        odds, before = np.exp(ability), ability
        evidence = np.zeros((responses.respondents, 2))
        for correct, ease in zip(standards, eases, strict=True):
            evidence += _evidence(respondent, item, correct, weights, odds, np.exp(ease))
        slope, known = evidence.T
        line = _trend(design, known * ability + slope, known)
        precision = known + ABILITY_SPREAD**-2
        step = (slope - (ability - design @ line) / ABILITY_SPREAD**2) / precision
        ability = ability + step.clip(-1, 1)

        odds, eases_moved = np.exp(ability), 0.0
        # The main standard is fitted last, because its precision is the one that is returned.
        for correct, ease in zip(standards[::-1], eases[::-1], strict=True):
            slope, known = _evidence(item, respondent, correct, ones, np.exp(ease), odds).T
            ease_precision = known + DIFFICULTY_SPREAD**-2
            step = ((slope - ease / DIFFICULTY_SPREAD**2) / ease_precision).clip(-1, 1)
            ease += step
            # A step common to all items is undone below, so only the steps' range counts.
            eases_moved = max(eases_moved, np.ptp(step[tried]) if len(item) else 0)
        # Shifting abilities and difficulties together does not change the likelihood. Alternating
        # steps would find the best shift only slowly, so it is applied directly.
        shift = eases.sum() / max(len(eases) * tried.sum(), 1)
        eases -= shift * tried
        ability += shift
        if max(eases_moved, np.abs(ability - before).max(initial=0)) < _TOLERANCE:
            break
    origin = line[1] + shift
    return RaschFit(ability - origin, precision**-0.5, -eases[0] - origin, ease_precision**-0.5)


def _trend(design: Array, weighted_estimates: Array, precision: Array) -> Array:
    """The least-squares line through each respondent's own estimate, weighted by its precision."""
    shrink = 1 / (1 + precision * ABILITY_SPREAD**2)
    normal = design.T @ (design * (precision * shrink)[:, None]) + np.diag(_TREND_SPREADS**-2)
    return np.linalg.solve(normal, design.T @ (weighted_estimates * shrink))
