"""The regularised 1PL, for items with a response or two: P(right) = σ(ability − difficulty)."""

from dataclasses import dataclass

import numpy as np

from ltr.compiled import kernel
from ltr.ratings.responses import Responses
from ltr.storage import Array

ABILITY_SPREAD = 0.5
DIFFICULTY_SPREAD = 2.0
TREND_SPREAD = 3.0
_MAX_ROUNDS = 100
_TOLERANCE = 5e-3


@dataclass(frozen=True)
class RaschFit:
    """Posterior modes, with standard errors that take the other side as known."""

    ability: Array
    ability_error: Array
    difficulty: Array
    difficulty_error: Array


@kernel
def _evidence(
    own: Array, other: Array, correct: Array, weights: Array, odds: Array, other_odds: Array
) -> Array:
    """For each of one side, the slope and the curvature of the log-likelihood."""
    evidence = np.zeros((len(odds), 2))
    for n in range(len(own)):
        wrong = 1 / (1 + odds[own[n]] * other_odds[other[n]])
        evidence[own[n], 0] += weights[n] * (correct[n] - 1 + wrong)
        evidence[own[n], 1] += weights[n] * wrong * (1 - wrong)
    return evidence


def fit_rasch(
    responses: Responses, weights: Array | None = None, traits: Array | None = None
) -> RaschFit:
    """Alternate Newton steps on abilities and difficulties, under normal priors.

    Abilities centre on a fitted line in `traits`, one number a respondent, so that someone with
    little evidence is taken to be like similar people. The line is 0 where the trait is 0.
    `weights` say how much each response tells of its respondent. `correct` may be a share.
    """
    respondent, item = (np.array(side, np.int32) for side in (responses.respondent, responses.item))
    correct, ones = np.array(responses.correct, np.float32), np.ones(len(item), np.float32)
    weights = ones if weights is None else np.array(weights, np.float32)
    design = np.vander(np.zeros(responses.respondents) if traits is None else traits, 2)
    tried = np.bincount(item, minlength=responses.items) > 0
    ability, ease = np.zeros(responses.respondents), np.zeros(responses.items)
    for _ in range(_MAX_ROUNDS):
        odds, before = np.exp(ease), ability
        slope, known = _evidence(respondent, item, correct, weights, np.exp(ability), odds).T
        line = _trend(design, known * ability + slope, known)
        ability_precision = known + ABILITY_SPREAD**-2
        step = (slope - (ability - design @ line) / ABILITY_SPREAD**2) / ability_precision
        ability = ability + step.clip(-1, 1)

        slope, known = _evidence(item, respondent, correct, ones, odds, np.exp(ability)).T
        ease_precision = known + DIFFICULTY_SPREAD**-2
        step = ((slope - ease / DIFFICULTY_SPREAD**2) / ease_precision).clip(-1, 1)
        # Moving both sides together leaves the likelihood alone, so alternation is slow at it.
        shift = (ease.sum() + step.sum()) / max(tried.sum(), 1)
        step -= shift * tried
        ease += step
        ability += shift
        if max(np.abs(ability - before).max(initial=0), np.abs(step).max(initial=0)) < _TOLERANCE:
            break
    return RaschFit(
        ability - line[1], ability_precision**-0.5, -ease - line[1], ease_precision**-0.5
    )


def _trend(design: Array, weighted_estimates: Array, precision: Array) -> Array:
    """The least-squares line through each respondent's own estimate, weighted by its precision."""
    shrink = 1 / (1 + precision * ABILITY_SPREAD**2)
    normal = design.T @ (design * (precision * shrink)[:, None]) + np.eye(2) / TREND_SPREAD**2
    return np.linalg.solve(normal, design.T @ (weighted_estimates * shrink))
