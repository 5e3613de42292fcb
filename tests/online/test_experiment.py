import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

from ltr.clicks.attraction import estimate_attraction
from ltr.clicks.rates import to_clickthrough
from ltr.clicks.users import User
from ltr.errors import InputError
from ltr.online.experiment import OPENLIVEQ2, Design, multileave, simulate_phases
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import METHODS
from ltr.online.simulation.traffic import Traffic, Visits, simulate_clicks


@pytest.mark.parametrize("method", METHODS)
def test_every_method_orders_clearly_different_runs(world, method):
    found = multileave(*world, "perfect", Design(8000, method=method))
    assert found.ranking == ["best", "good", "poor", "worst"]
    assert (
        found.phases[0].growth["separated"].iloc[-1]
        == found.phases[0].pairs["significant"].sum()
        > 3
    )


def test_the_second_phase_has_only_finalists_and_credits_are_not_added(world):
    found = multileave(*world, design=Design(10_000, top_k=2))
    first, second = found.phases
    assert first.impressions + second.impressions == 10_000
    assert list(second.credits) == ["best", "good"]
    assert found.credits == multileave(*world, design=Design(first.impressions)).credits
    assert found.phase_agreement["tau"] == 1
    assert OPENLIVEQ2.budgets(61) == [164_478, 148_976]
    assert OPENLIVEQ2.budgets(30) == [313_454]


def test_agreement_is_kendalls_tau(world):
    found = multileave(*world, "random", Design(500), seed=3)
    expected = kendalltau(found.offline["q"], [found.credits[run] for run in found.offline.index])
    assert abs(expected.statistic) < 1
    assert found.offline_agreement.set_index("metric")["tau"]["q"] == pytest.approx(
        expected.statistic
    )


@pytest.mark.parametrize("top_k", [None, 2])
def test_clicks_that_ignore_relevance_seldom_separate_runs(world, top_k):
    (runs, qrels), user = world, User("random")
    rankings = Rankings.of_runs(runs.values(), user.queries(qrels))
    traffic = Traffic.over(rankings, user, qrels, None)
    alarms = 0
    for seed in range(60):
        visits = Visits.of(METHODS["ppm"](rankings, 10), traffic, np.random.default_rng(seed))
        phases = simulate_phases(list(runs), visits, Design(1500, top_k))
        alarms += any(phase.pairs["significant"].any() for phase in phases)
    assert alarms <= 7  # The 99th percentile at a rate of 5%.


def test_users_who_like_other_things_disagree_with_the_judgments(world):
    runs, qrels = world
    rates = qrels.assign(rank=1, ctr=np.where(qrels["grade"] > 0, 0.013, 0.417))
    found = multileave(runs, qrels, User("position", attraction=rates), Design(8000))
    assert found.ranking[-1] == "best"
    assert (found.offline_agreement["significant_and_opposed"] > 0).all()
    assert multileave(runs, None, User(attraction=rates), Design(100)).offline_agreement is None


def test_gaps_in_runs_judgments_and_frequencies_are_stated(world):
    runs, qrels = world
    short = runs["good"][(runs["good"]["query_id"] != "0") & (runs["good"]["score"] > 1)]
    found = multileave(
        {"best": runs["best"], "short": short},
        qrels[qrels["grade"] > 0],
        design=Design(500, method="team-draft"),
        frequencies={"0": 3, "1": 1, "2": 0},
    )
    assert found.phases[0].queries == 2
    for words in ("short: no results", "shorter list", "unjudged", "frequency: 38", "can favour"):
        assert any(words in note for note in found.notes), words


def test_identical_runs_are_never_separated(world):
    runs, qrels = world
    found = multileave({"a": runs["good"], "b": runs["good"]}, qrels, design=Design(500))
    assert found.verdict.startswith("No run is ahead")
    assert np.isinf(found.impressions_needed["impressions"]).all()


def test_mistakes_are_refused(world):
    runs, qrels = world
    repeated = pd.DataFrame({"query_id": "0", "question_id": ["new", "new"]})
    with pytest.raises(InputError, match="two or more"):
        multileave({"a": runs["good"]}, qrels)
    with pytest.raises(InputError, match="no run has them"):
        multileave(runs, qrels.assign(query_id="x" + qrels["query_id"]))
    with pytest.raises(InputError, match="twice"):
        multileave({"a": runs["good"], "b": repeated}, qrels)


@pytest.mark.parametrize(
    ("bias", "strength", "tenth"), [("power", 0.5, 0.316), ("exponential", 2, 0.165)]
)
def test_a_shuffled_log_reveals_the_simulated_bias(world, bias, strength, tenth):
    runs, qrels = world
    user = User("position", bias, strength)
    found = estimate_attraction(
        simulate_clicks(runs["good"], qrels, user, impressions=20_000, shuffle=0.5)
    )
    assert found.identified
    assert found.examination[10] == pytest.approx(tenth, rel=0.12)


def test_clickthrough_has_the_most_frequent_rank_and_the_rate(world):
    runs, qrels = world
    clicks = simulate_clicks(runs["good"][:-15], qrels, shuffle=0.2)
    assert clicks["impression_id"].nunique() == 4000
    assert (clicks.groupby("impression_id").cumcount() + 1 == clicks["rank"]).all()
    rates = to_clickthrough(clicks).set_index(["query_id", "question_id"]).sort_index()
    pairs = clicks.groupby(["query_id", "question_id"])
    assert rates["rank"].tolist() == pairs["rank"].agg(lambda ranks: ranks.mode()[0]).tolist()
    assert rates["ctr"].tolist() == pairs["clicked"].mean().round(3).tolist()
