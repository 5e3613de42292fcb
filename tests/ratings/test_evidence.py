"""Crowds and contests: the evidence that needs no user ids."""

import numpy as np

from ltr.ratings.community import Crowds, RatingSettings, rate_by_irt, rate_by_trueskill
from ltr.ratings.evidence import Contests


def test_an_unanswered_question_is_harder_where_others_get_answers():
    crowd = np.tile([0, 1], 100)
    answers = np.where(crowd == 0, 5.0, 0.0)
    answers[-2:] = 0
    crowds = Crowds.of(["busy", "quiet"], crowd, np.arange(200.0), answers, np.sign(answers))
    for rate, column in ((rate_by_trueskill, "mu"), (rate_by_irt, "irt_difficulty")):
        answered, unanswered_if_busy, unanswered_if_quiet = rate(crowds, RatingSettings())[1][
            column
        ][[-4, -2, -1]]
        assert unanswered_if_busy > max(answered, unanswered_if_quiet)


def test_unknown_and_constant_outcomes_are_no_games():
    crowds = Crowds.of(
        ["all"], np.zeros(3, int), np.array([3.0, 2, 1]), np.array([1, np.nan, 3]), np.ones(3)
    )
    games = crowds.games()  # Only "three answers" tells them apart. The crowd is player 0.
    assert (games.winners.tolist(), games.losers.tolist()) == ([0, 1], [3, 0])


def test_neighbours_in_one_list_play_unless_they_tie():
    contests = Contests(
        np.array([0] * 5 + [1] * 2), np.arange(7), np.array([0, 0, 0, 0, 1, 0.5, 0.2]), 7
    )
    games = contests.games()
    assert list(zip(games.winners, games.losers, strict=True)) == [(4, 1), (4, 2), (4, 3), (5, 6)]


def test_rankers_are_right_to_find_the_relevant_and_reject_the_rest():
    contests = Contests(np.repeat([0, 1], [4, 2]), np.arange(6), np.array([0, 1, 0, 0, 0, 0.0]), 6)
    assert contests.examined.tolist() == [0, 1, 2, 3]
    good, bad, flat, blind = [0, 9, 1, 2], [9, 0, 1, 2], [1] * 4, [np.nan] * 4
    finding, rejecting = contests.responses(np.column_stack([good, bad, flat, blind]))
    assert (finding.respondent.tolist(), finding.correct.tolist()) == ([0, 1], [True, False])
    wrong = rejecting.where(~rejecting.correct)
    assert (wrong.respondent.tolist(), wrong.item.tolist()) == ([1], [0])


def test_the_placebo_deals_gains_within_each_list():
    query, gain = np.repeat(np.arange(50), 10), np.arange(500.0)
    placebo = Contests(query, np.arange(500), gain, 500).placebo(np.random.default_rng(0))
    assert (placebo.gain // 10 == query).all()
    assert (placebo.gain == gain).mean() < 0.2
