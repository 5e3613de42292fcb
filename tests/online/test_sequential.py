"""The test under repeated looks, and the two experiments that use it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from ltr.clicks.users import User
from ltr.online.experiment import Design, multileave
from ltr.online.statistics.decision import decide
from ltr.online.statistics.phase import run_phase
from ltr.online.statistics.tally import Tally, critical_score, valid_at_any_time

ZIPF = 1 / np.arange(1, 101) / (1 / np.arange(1, 101)).sum()


def searches(random, count, lead, spread=0.3):
    """Recurring queries, on each of which the first model leads by about `lead`."""
    queries = random.choice(len(ZIPF), count, p=ZIPF)
    outcomes = random.normal(random.normal(lead, spread, len(ZIPF))[queries])
    return queries, np.outer(outcomes * (random.random(count) < 0.5), [1, -1])


def phase_of(queries, credits):
    tally = Tally(2, len(ZIPF), False, sequential=True)
    return run_phase(
        ["new", "old"], tally, len(queries), lambda a, b: (queries[a:b], credits[a:b], 0)
    )


def test_the_p_value_is_one_over_the_mixed_likelihood_ratio():
    total, size = 70.0, 400
    ratio, _ = integrate.quad(
        lambda mean: np.exp(mean * total - size * mean**2 / 2) * stats.norm.pdf(mean, 0, 50**-0.5),
        -2,
        2,
    )
    ordinary = 2 * stats.norm.sf([total / 20, critical_score(size, 0.05), 0])
    assert valid_at_any_time(ordinary, size) == pytest.approx([1 / ratio, 0.05, 1])


def test_daily_looks_at_equal_models_seldom_find_a_winner():
    random, winners, naive_winners = np.random.default_rng(0), 0, 0
    for _ in range(100):
        queries, credits = searches(random, 3000, lead=0)
        tally, p, scores = Tally(2, len(ZIPF), False, sequential=True), [], []
        for day in np.split(np.arange(3000), 30):
            tally.add(queries[day], credits[day], 0)
            p.append(tally.estimates(tally.pairs).p_at_large)
            scores.append(tally.scores(tally.pairs))
        winners += np.min(p) <= 0.05
        naive_winners += np.abs(scores).max() > 1.96
    assert winners <= 5
    assert naive_winners > 40


def test_the_decision_is_keep_switch_or_wait():
    random = np.random.default_rng(0)
    clear = phase_of(*searches(random, 3000, lead=0.4))
    assert decide(clear, "old").sentence().startswith("Switch to new")
    assert decide(clear, "new").sentence().startswith("Keep new")
    level = phase_of(*searches(random, 3000, lead=0))
    assert decide(level, "old").sentence().startswith("Wait about")
    assert "あと約" in decide(level, "old").sentence("ja")
    tie = decide(replace(level, credited=30_000), "old")
    assert (tie.action, tie.winner) == ("keep", None)


def test_the_advised_wait_is_about_right():
    random, waits, ends = np.random.default_rng(0), [], []
    for _ in range(30):
        queries, credits = searches(random, 20_000, lead=0.1, spread=0)
        waits.append(decide(phase_of(queries[:800], credits[:800]), "old").more_searches or 0)
        tally = Tally(2, len(ZIPF), False, sequential=True)
        for rows in np.split(np.arange(20_000), 50):
            tally.add(queries[rows], credits[rows], 0)
            if tally.estimates(tally.pairs).p_at_large[0] <= 0.05:
                break
        ends.append(tally.impressions - 800)
    assert 0.5 < np.median(waits) / np.median(ends) < 2


def test_one_query_clicked_by_a_script_decides_nothing():
    queries, credits = searches(np.random.default_rng(0), 2000, lead=0, spread=0)
    queries, credits = np.r_[queries, [99] * 2000], np.r_[credits, [[1, -1]] * 2000]
    phase = phase_of(queries, credits)
    assert phase.pairs["significant"].all()
    assert decide(phase, "old").action == "wait"


def test_a_tally_goes_on_among_fewer_runs():
    random = np.random.default_rng(0)
    queries, credits = random.integers(20, size=500), random.normal(size=(500, 5))
    kept = np.array([True, False, True, False, True])
    narrowed, direct = Tally(5, 20, False, sequential=True), Tally(3, 20, False, sequential=True)
    narrowed.add(queries[:300], credits[:300], 0)
    narrowed = narrowed.among(kept)
    narrowed.add(queries[300:], credits[300:, kept], 0)
    direct.add(queries, credits[:, kept], 0)
    expected = direct.estimates(direct.pairs).to_numpy()
    assert narrowed.estimates(direct.pairs).to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("method", ["ppm", "team-draft"])
def test_an_adaptive_experiment_stops_at_a_clear_winner(world, method):
    design = Design(48_000, method=method, adaptive=True)
    found = multileave(*world, "perfect", design, baseline="poor")
    assert (found.winner, found.ranking) == ("best", ["best", "good", "poor", "worst"])
    assert found.impressions < 24_000
    assert found.elimination.runs["outcome"].tolist() == ["winner", *["beaten"] * 3]
    assert np.sign(found.against("poor")["lead"].dropna()).tolist() == [1, 1, -1]


def test_equal_runs_are_halved_but_none_wins(world):
    _, qrels = world
    random = np.random.default_rng(0)
    runs = {
        f"run{number}": qrels.assign(score=qrels["grade"] + random.normal(size=len(qrels)))
        for number in range(40)
    }
    found = multileave(runs, qrels, User(), Design(5000, adaptive=True))
    table = found.elimination.runs
    assert table["impressions"].tolist() == [5000] * 15 + [2000] * 5 + [1000] * 20
    assert table["outcome"].tolist() == ["finalist"] * 15 + ["behind"] * 25
    assert len(found.elimination.pairs) == 40 * 39 / 2
    assert found.winner is None
    assert found.verdict.startswith("There is no clear winner")


@pytest.mark.parametrize("impressions", [1, 5])
def test_a_tiny_budget_ends_without_a_winner(world, impressions):
    found = multileave(*world, design=Design(impressions, adaptive=True))
    assert (found.winner, found.impressions, len(found.credits)) == (None, impressions, 4)
