import numpy as np
import pytest
import trueskill
from scipy.special import erfcx

from ltr.errors import InputError
from ltr.ratings.trueskill import (
    Games,
    TrueSkillSettings,
    _play,
    play,
    update_factors,
)


def one_game(settings=None):
    return play(Games(np.array([0]), np.array([1]), 3), settings or TrueSkillSettings())


def test_first_game_has_the_known_result():
    skills = one_game()
    assert skills["mu"] == pytest.approx([29.205, 20.795, 25], abs=1e-3)
    assert skills["sigma"] == pytest.approx([7.194, 7.194, 25 / 3], abs=1e-3)
    assert skills["games"].tolist() == [1, 1, 0]
    assert skills["trueskill"][2] == pytest.approx(10)


@pytest.mark.parametrize(
    "settings",
    [
        TrueSkillSettings(),
        TrueSkillSettings(tau=25 / 300, draw_probability=0.1),
        TrueSkillSettings(1500, 350, 100, 3, 0.3),
    ],
)
def test_a_season_equals_the_trueskill_package(settings):
    random = np.random.default_rng(0)
    games = np.array([random.choice(12, 2, replace=False) for _ in range(150)])
    oracle = trueskill.TrueSkill(*vars(settings).values(), backend="scipy")
    ratings = [oracle.create_rating()] * 12
    for winner, loser in games:
        pair = trueskill.rate_1vs1(ratings[winner], ratings[loser], env=oracle)
        ratings[winner], ratings[loser] = pair
    skills = play(Games(*games.T, 12), settings)
    assert skills["mu"] == pytest.approx([rating.mu for rating in ratings], abs=1e-6)
    assert skills["sigma"] == pytest.approx([rating.sigma for rating in ratings], abs=1e-6)


def test_a_larger_beta_makes_a_smaller_update():
    assert (
        one_game(TrueSkillSettings(beta=20))["mu"][0] < one_game(TrueSkillSettings(beta=2))["mu"][0]
    )


@pytest.mark.parametrize("lead", [-1e8, -1e3, -39, -20.001, -19.999, -3, 0, 5, 30])
def test_factors_are_exact_far_into_the_tail(lead):
    v, w = update_factors(float(lead))
    assert v == pytest.approx(np.sqrt(2 / np.pi) / erfcx(-lead / np.sqrt(2)), rel=1e-9)
    assert 0 <= w <= 1
    if lead > -100:
        assert w == pytest.approx(v * (v + lead), rel=1e-9)


def test_an_upset_across_a_huge_gap_stays_finite():
    beliefs = np.array([[-1e6, 1.0, 0], [1e6, 1.0, 0]])  # Mean, variance, games.
    _play(np.array([0], np.int32), np.array([1], np.int32), beliefs, 2.0, 0.0, 0.0)
    # So far out, the game is an exact measurement that the two performed alike.
    assert beliefs == pytest.approx(np.array([[-5e5, 0.75, 1], [5e5, 0.75, 1]]))


@pytest.mark.parametrize(
    "wrong", [{"sigma": 0}, {"beta": -1}, {"tau": -1}, {"draw_probability": 1}, {"mu": np.nan}]
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(InputError):
        TrueSkillSettings(**wrong)
