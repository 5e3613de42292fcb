import itertools

import numpy as np
import pytest
from scipy import stats

from eval.quality.null_offline import false_alarms
from ltr.errors import InputError
from ltr.offline.significance import Significance, holm, mean_interval, paired_t, tukey_hsd


@pytest.mark.parametrize("size", [2, 3, 10, 145, 146, 5000, 300_000])
@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.9999])
def test_interval_equals_scipy(size, confidence):
    values = np.random.default_rng(size).normal(size=size)
    values -= values.mean()
    expected = stats.ttest_1samp(values, 0).confidence_interval(confidence)
    assert mean_interval(values + 1, confidence) == pytest.approx(np.add(expected, 1), rel=1e-6)


def test_one_value_has_no_interval():
    assert np.isnan(mean_interval([0.5])).all()


def test_paired_t_equals_scipy():
    first, second = np.random.default_rng(0).random((2, 30, 4))
    effect, p_values = paired_t(first - second)
    expected = stats.ttest_rel(first, second)
    assert p_values == pytest.approx(expected.pvalue)
    assert effect * np.sqrt(30) == pytest.approx(expected.statistic)


def test_rounding_is_no_difference_and_a_constant_one_is_certain():
    effect, p_values = paired_t(np.array([[1e-16, 0.1, -0.1]] * 7))
    assert effect.tolist() == [0, np.inf, -np.inf]
    assert p_values.tolist() == [1, 0, 0]


def test_holm_steps_down_and_never_falls():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.6, 0.9])).tolist() == [1, 1]


def test_tukey_equals_exact_enumeration():
    scores = np.array([[0.9, 0.5, 0.1], [0.7, 0.7, 0.2], [0.4, 0.6, 0.0], [1.0, 0.3, 0.4]])
    shuffles = np.array(list(itertools.product(*map(itertools.permutations, scores))))
    ranges, means = np.ptp(shuffles.mean(axis=1), axis=1), scores.mean(axis=0)
    exact = [[np.mean(ranges >= abs(a - b) - 1e-12) for a in means] for b in means]
    both_metrics = tukey_hsd(np.stack([scores, 100 * scores], axis=2), 40_500, seed=0)
    assert both_metrics == pytest.approx(np.array([exact, exact]), abs=0.01)


def test_tukey_of_two_runs_is_fishers_randomisation_test():
    scores = np.random.default_rng(1).random((10, 2)) + np.array([0.2, 0])
    exact = stats.permutation_test(
        tuple(scores.T), lambda a, b: np.mean(a - b), permutation_type="samples"
    )
    assert tukey_hsd(scores[..., None], 40_000, 0)[0, 0, 1] == pytest.approx(exact.pvalue, abs=0.01)


def test_exchangeable_runs_are_rarely_told_apart():
    rates = false_alarms(runs=6, queries=30, experiments=250, significance=Significance(trials=199))
    # 0.08 is about two standard errors above 0.05.
    assert 0.02 < rates["tukey"] < 0.08
    assert rates["holm"] < 0.08
    assert rates["uncorrected"] > 0.25
    assert 0.92 < rates["covered"] < 0.98


@pytest.mark.parametrize("settings", [{"alpha": 0}, {"alpha": 0.95}, {"trials": 10}])
def test_settings_that_can_find_nothing_are_refused(settings):
    with pytest.raises(InputError, match="alpha"):
        Significance(**settings)
