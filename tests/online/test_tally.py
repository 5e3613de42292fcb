import numpy as np
import pytest
from scipy import stats

from ltr.online.statistics.phase import impressions_needed, run_phase
from ltr.online.statistics.tally import Tally


def phase_of(queries, credits, *, counts_wins=False, phases=1):
    tally = Tally(credits.shape[1], queries.max() + 1, counts_wins)
    names = list("abcdef")[: credits.shape[1]]
    return run_phase(
        names, tally, len(queries), lambda a, b: (queries[a:b], credits[a:b], 0), phases
    )


def test_intervals_and_tests_equal_scipys():
    random = np.random.default_rng(0)
    queries = np.tile(np.arange(20), 500)
    credits = random.normal(size=(10_000, 2)) + random.normal([0.2, 0], 0.4, (20, 2))[queries]
    phase, gaps = phase_of(queries, credits), credits[:, 0] - credits[:, 1]
    pair, first = phase.pairs.iloc[0], phase.runs.set_index("run").loc["a"]
    interval = np.multiply(stats.ttest_1samp(credits[:, 0], 0).confidence_interval(), 10_000)
    assert [first["low"], first["high"]] == pytest.approx(interval, rel=1e-4)
    assert first["lead"] == pytest.approx(gaps.sum() / 2)
    by_query = stats.ttest_1samp(np.bincount(queries, gaps) * np.sign(gaps.sum()), 0)
    assert pair["p_at_large"] == pytest.approx(by_query.pvalue)
    at_large = np.multiply(by_query.confidence_interval(), 20)
    assert [pair["low_at_large"], pair["high_at_large"]] == pytest.approx(at_large)


def test_wins_are_counted_by_sign_and_two_phases_share_the_error_rate():
    credits = np.array([[1.0, 0]] * 60 + [[0, 100.0]] * 40 + [[0.1 + 0.2, 0.3]] * 5)
    queries = np.zeros(len(credits), int)
    pair = phase_of(queries, credits, counts_wins=True).pairs.iloc[0]
    assert (pair["run"], pair["preference"]) == ("a", 20)
    assert pair["p"] == pytest.approx(stats.chisquare([60, 40]).pvalue)
    assert pair["significant"]
    assert not pair["significant_at_large"]
    assert not phase_of(queries, credits, counts_wins=True, phases=2).pairs["significant"].any()


def test_two_equal_outcomes_are_not_significant():
    assert not phase_of(np.arange(2), np.array([[1.0, 0], [1.0, 0]])).pairs["significant"].any()


def test_the_estimated_impressions_give_the_promised_power():
    random = np.random.default_rng(0)

    def experiment(impressions):
        return phase_of(np.zeros(impressions, int), random.normal([0.2, 0], 1, (impressions, 2)))

    needed = impressions_needed(experiment(200_000)).iloc[0]
    assert needed["at_least"] < needed["impressions"] < needed["at_most"]
    gaps = random.normal(0.2, np.sqrt(2), (2000, int(needed["impressions"])))
    assert (stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.04)
