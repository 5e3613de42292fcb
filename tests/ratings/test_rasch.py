import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

from ltr.ratings.items import Responses, discriminations
from ltr.ratings.rasch import ABILITY_SPREAD, DIFFICULTY_SPREAD, fit_rasch


def test_it_finds_the_posterior_mode():
    random = np.random.default_rng(0)
    traits = random.uniform(0, 2, 40)
    matrix = (random.logistic(size=(40, 60)) < traits[:, None] - random.normal(1, 1, 60)) * 1.0
    matrix[random.random(matrix.shape) < 0.6] = np.nan
    responses = Responses.from_matrix(matrix)

    def cost(parameters):
        ability, difficulty, (slope, centre) = np.split(parameters, [40, 100])
        logits = ability[responses.respondent] - difficulty[responses.item]
        return (
            -log_expit(np.where(responses.correct, logits, -logits)).sum()
            + ((ability - slope * traits) ** 2).sum() / (2 * ABILITY_SPREAD**2)
            + slope**2 / 2
            + ((difficulty - centre) ** 2).sum() / (2 * DIFFICULTY_SPREAD**2)
        )

    mode = minimize(cost, np.zeros(102), method="L-BFGS-B").x
    fit = fit_rasch(responses, traits=traits)
    assert np.append(fit.ability, fit.difficulty) == pytest.approx(mode[:100], abs=0.03)


def test_thin_evidence_is_shrunk_and_absence_is_not_failure():
    matrix = np.full((7, 4), np.nan)
    matrix[:6, 0], matrix[:6, 1], matrix[0, 2] = 1, 0, 1
    fit = fit_rasch(Responses.from_matrix(matrix))
    all_right, all_wrong, one_right, untried = fit.difficulty
    assert -4 < all_right < one_right < untried < all_wrong < 4
    assert fit.difficulty_error[0] < fit.difficulty_error[2] < DIFFICULTY_SPREAD
    assert (fit.ability[6], fit.ability_error[6]) == pytest.approx((0, ABILITY_SPREAD), abs=0.01)


def test_no_responses_leave_the_prior():
    fit = fit_rasch(Responses.from_matrix(np.full((2, 3), np.nan)))
    assert fit.difficulty.tolist() == [0, 0, 0]


def test_discrimination_is_given_only_where_identified():
    abilities = np.linspace(-2, 2, 8)
    few = [0, 1, 1, *[np.nan] * 5]
    matrix = np.column_stack([abilities > 0, abilities < 0, np.ones(8), few])
    rising, falling, *unknown = discriminations(Responses.from_matrix(matrix), abilities)
    assert rising > 1
    assert falling < 0
    assert np.isnan(unknown).all()
