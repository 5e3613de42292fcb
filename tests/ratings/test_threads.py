import numpy as np
import pandas as pd
import pytest

from ltr.errors import InputError
from ltr.ratings.community import RatingSettings, rate_threads, threads_of


def frames(askers, answers, days=None):
    """`answers` are (question, user, accepted, votes); questions are named q0, q1, ..."""
    dates = pd.to_datetime(days or [None] * len(askers), unit="D")
    ids = [f"q{number}" for number in range(len(askers))]
    questions = pd.DataFrame({"question_id": ids, "asker_id": askers, "created_at": dates})
    table = pd.DataFrame(answers, columns=["question_id", "user_id", "accepted", "score"])
    return questions, table.assign(created_at=pd.NaT)


def named_games(*arguments):
    questions, answers = frames(*arguments)
    threads = threads_of(questions, answers)
    unsigned = [f"?{n}" for n in range(threads.people - len(threads.user_ids))]
    names, games = [*threads.user_ids, *unsigned, *questions["question_id"]], threads.games()
    return [f"{names[w]}>{names[x]}" for w, x in zip(games.winners, games.losers, strict=True)]


def test_four_kinds_of_game_in_time_order():
    answers = [("q0", "x", 0, 9), ("q1", "x", 1, 0), ("q0", "b", 1, 1), ("q0", "y", 0, 0)]
    answers += [("q2", "b", 0, 5), ("deleted", "b", 1, 5)]
    assert named_games(["a", "c", "d"], answers, [2, 1, 0]) == [
        *("q1>c", "x>q1", "x>c"),
        *("q0>a", "b>q0", "b>a", "b>x", "b>y"),
    ]


def test_nobody_plays_themselves_or_the_same_rival_twice():
    own = [("q0", "a", 1, 0), ("q0", "x", 0, 0), ("q0", "x", 0, 0)]
    assert named_games(["a"], own) == ["q0>a", "a>q0", "a>x"]
    twice = [("q0", "b", 0, 0), ("q0", "b", 1, 0), ("q0", "a", 0, 0)]
    assert named_games(["a"], twice) == ["q0>a", "b>q0", "b>a"]


def test_a_thread_has_one_winner():
    assert named_games(["a"], [("q0", "b", 1, 0), ("q0", "c", 1, 0)])[1:] == ["b>q0", "b>a", "b>c"]


def test_unknown_authors_are_never_pooled():
    answers = [("q0", "", 1, 0), ("q0", "", 0, 0), ("q0", "-1", 0, 0), ("q0", "-1", 0, 0)]
    assert named_games([""], answers) == ["q0>?0", "?1>q0", "?1>?0", "?1>?2", "?1>?3", "?1>?4"]
    assert rate_threads(*frames([""], answers))[0].empty


def test_each_answer_is_judged_by_itself():
    answers = [("q0", "b", 1, 0), ("q0", "c", 0, 6), ("q0", "d", 0, 5), ("q0", "e", 0, np.nan)]
    answers += [("q0", "f", 0, 0), ("q0", "f", 0, 7)]
    responses = threads_of(*frames(["a"], answers)).responses(vote_threshold=5)
    assert responses.correct.tolist() == [True, True, False, False, True]


def test_a_repeated_question_is_refused():
    questions, answers = frames(["a", "b"], [("q0", "c", 1, 0)])
    with pytest.raises(InputError, match="once"):
        threads_of(questions.assign(question_id="q0"), answers)


@pytest.fixture(scope="module")
def simulated():
    """600 threads of three answers, among 30 users of known skill."""
    random = np.random.default_rng(0)
    skill, answers = random.normal(size=30), []
    for question in range(600):
        users = random.choice(30, 3, replace=False)
        merit = skill[users] + random.normal(size=3)
        answers += [
            (f"q{question}", f"u{user}", own == merit.max(), round(np.exp(own)))
            for user, own in zip(users, merit, strict=True)
        ]
    askers = [f"asker{number}" for number in range(600)]
    return skill, *frames(askers, answers, list(range(600)))


@pytest.mark.parametrize("column", ["trueskill", "irt_ability"])
def test_known_skills_are_recovered(simulated, column):
    skill, questions, answers = simulated
    users = rate_threads(questions, answers)[0].set_index("user_id")
    assert np.corrcoef(users.loc[[f"u{n}" for n in range(30)], column], skill)[0, 1] > 0.85


def test_the_order_of_dated_rows_does_not_matter(simulated):
    _, questions, answers = simulated
    shuffled = (
        questions.sample(frac=1, random_state=0),
        answers.sort_values("question_id", kind="stable"),
    )
    for given, other in zip(rate_threads(questions, answers), rate_threads(*shuffled), strict=True):
        key = given.columns[0]
        pd.testing.assert_frame_equal(*(t.set_index(key).sort_index() for t in (given, other)))


def test_the_placebo_keeps_who_took_part(simulated):
    threads = threads_of(*simulated[1:])
    placebo = threads.placebo(np.random.default_rng(0))
    assert (placebo.author == threads.author).all()
    assert (np.bincount(placebo.question, placebo.accepted) == 1).all()
    assert (placebo.winners() == threads.winners()).mean() == pytest.approx(1 / 3, abs=0.06)
    assert abs(np.corrcoef(placebo.votes, threads.votes)[0, 1]) < 0.1


def test_recent_answers_count_for_more():
    answers = [
        (f"q{n}", user, (n < 10) == (user == "was"), 0) for n in range(20) for user in ("was", "is")
    ]
    tables = frames(["a"] * 20, answers, list(range(20)))

    def lead(half_life):
        users = rate_threads(*tables, RatingSettings(half_life=half_life))[0].set_index("user_id")
        return users["irt_ability"]["is"] - users["irt_ability"]["was"]

    assert lead(0.25) > 0.5
    assert lead(np.inf) == pytest.approx(0, abs=1e-6)
