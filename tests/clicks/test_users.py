import numpy as np
import pandas as pd
import pytest

from eval.quality.click_model import click_chances, perplexity
from ltr.clicks.attraction import group_attraction
from ltr.clicks.bias import fit_position_model
from ltr.clicks.users import User
from ltr.data.formats.clicklogs import read_clicks
from ltr.errors import InputError


def judged(*grades):
    ids = [str(number) for number in range(len(grades))]
    return pd.DataFrame({"query_id": "q", "question_id": ids, "grade": np.array(grades, float)})


def click_rates(user, qrels):
    behaviour = user.facing(qrels, qrels, len(qrels))
    shown = np.tile(np.arange(len(qrels)), (100_000, 1))
    return behaviour.browse(shown, np.random.default_rng(0)).mean(axis=0)


@pytest.mark.parametrize(
    ("grades", "clicks"),
    [
        ((0, 1), [0.05, 0.95]),
        ((-1, 0, 1, 2), [0.05, 0.05, 0.5, 0.95]),
        ((0, 1, 2, 3, 4), [0.05, 0.3, 0.5, 0.7, 0.95]),
        ((0, 1, 5), [0.05, 0.25, 0.95]),
        ((0, 0), [0.05, 0.05]),
    ],
)
def test_the_table_follows_the_scale_of_the_qrels(grades, clicks):
    qrels = judged(*grades)
    assert User("navigational").facing(qrels, qrels, 10).click == pytest.approx(clicks)


@pytest.mark.parametrize(
    ("user", "rates"),
    [
        (User("perfect"), [0.5, 1, 0]),
        (User("informational"), [0.7, 0.79 * 0.9, 0.79 * 0.55 * 0.4]),
        (User("informational", stops_unclicked=True), [0.7, 0.7 * 0.9, 0.7 * 0.5 * 0.4]),
        (User("position"), [0.5, 0.95 / 2, 0.05 / 3]),
        (User("position", bias_strength=0), [0.5, 0.95, 0.05]),
        (User("perfect", "logarithmic", 2), [0.5, np.log2(3) ** -2, 0]),
        (User("random"), [0.5, 0.5 / 2, 0.5 / 3]),
    ],
)
def test_users_click_at_the_rates_that_their_model_implies(user, rates):
    assert click_rates(user, judged(1, 2, 0)) == pytest.approx(rates, abs=0.006)


def test_a_group_likes_what_it_clicked_more_than_others_did():
    rates = judged(0, 0).assign(rank=1, ctr=0.203, male=[0.9, 0.1], female=[0.1, 0.9])
    everyone, men, women = (
        group_attraction(rates, g)["attraction"] for g in (None, "male", "female")
    )
    assert men[0] > everyone[0] > women[0]
    assert women[1] > everyone[1] > men[1]
    assert ((men + women) / 2).tolist() == pytest.approx(everyone.tolist())


def test_em_recovers_a_position_based_user_who_can_then_be_imitated():
    random, examination = np.random.default_rng(0), np.array([0.9, 0.6, 0.3, 0.15])
    attraction = np.linspace(0.1, 0.9, 30)
    question, rank = random.integers(30, size=80_000), random.integers(4, size=80_000)
    clicked = random.random(80_000) < attraction[question] * examination[rank]
    log = pd.DataFrame(
        {"query_id": "q", "question_id": question.astype(str), "rank": rank + 1, "clicked": clicked}
    )
    chances = click_chances(fit_position_model(log), log)
    assert np.abs(chances - attraction[question] * examination[rank]).mean() < 0.01
    rates = click_rates(User("fitted", fitted_to=log), judged(2, 0, 2, 2))
    assert rates == pytest.approx(examination * [0.9, 0.1, 0.9, 0.9], abs=0.03)


def test_the_fitted_model_predicts_a_real_log_better_than_rank_alone(public_data):
    train, test = (
        read_clicks(public_data("click-log") / f"{part}.tsv.gz") for part in ("train", "test")
    )
    by_rank = test["rank"].map(train.groupby("rank")["clicked"].mean()).to_numpy()
    fitted = click_chances(fit_position_model(train), test)
    assert perplexity(test, np.full(len(test), 0.5)).tolist() == [2] * 10
    assert perplexity(test, fitted).mean() < perplexity(test, by_rank).mean()


@pytest.mark.parametrize(
    "options",
    [
        {"name": "lazy"},
        {"bias": "cubic"},
        {"bias_strength": np.nan},
        {"name": "fitted"},
        {"group": "male"},
    ],
)
def test_impossible_users_are_refused(options):
    with pytest.raises(InputError):
        User(**options)
