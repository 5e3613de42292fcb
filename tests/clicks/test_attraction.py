import numpy as np
import pandas as pd
import pytest

from ltr.clicks.attraction import estimate_attraction
from ltr.clicks.rates import count_clicks, organisers_grades, raw_rates
from ltr.errors import InputError

RANKS = np.arange(1, 11)


def raw_log(examination, shuffled, queries=150, repeats=40):
    """A log from an engine that puts attractive questions first, and the true attractions."""
    random = np.random.default_rng(0)
    attraction = -np.sort(-random.beta(1, 2, (queries, 10)), axis=1)
    query = np.repeat(np.arange(queries), repeats)
    shown = np.tile(np.arange(10), (len(query), 1))
    moved = random.random(len(query)) < shuffled
    shown[moved] = random.permuted(shown[moved], axis=1)
    clicked = random.random(shown.shape) < attraction[query[:, None], shown] * examination
    log = pd.DataFrame(
        {
            "impression_id": np.repeat(np.arange(len(query)), 10).astype(str),
            "query_id": np.repeat(query, 10).astype(str),
            "question_id": shown.ravel().astype(str),
            "rank": np.tile(RANKS, len(query)),
            "clicked": clicked.ravel(),
        }
    )
    return log, attraction


def clickthrough(rates):
    queries, depth = np.shape(rates)
    rank = np.tile(np.arange(1, depth + 1), queries)
    query = np.repeat(np.arange(queries), depth).astype(str)
    return pd.DataFrame(
        {"query_id": query, "question_id": rank.astype(str), "rank": rank, "ctr": np.ravel(rates)}
    )


@pytest.mark.parametrize("examination", [RANKS**-0.3, 1 / RANKS, np.exp((1 - RANKS) / 4)])
def test_bias_and_attraction_are_recovered_where_pairs_change_rank(examination):
    log, truth = raw_log(examination, shuffled=0.5)
    found = estimate_attraction(log)
    assert found.identified
    np.testing.assert_allclose(found.examination, examination, rtol=0.15)
    pairs = found.pairs
    true = truth[pairs["query_id"].astype(int), pairs["question_id"].astype(int)]
    assert np.corrcoef(pairs["attraction"], true)[0, 1] > 0.8
    assert pairs["confidence"].mean() == pytest.approx(1)


def test_a_fixed_order_gets_the_stated_prior_between_no_bias_and_the_fall_of_clicks():
    log, _ = raw_log(1 / RANKS, shuffled=0)
    found = estimate_attraction(log)
    rates = log.groupby("rank")["clicked"].mean()
    assert not found.identified
    assert "Too few pairs" in found.summary
    assert rates[10] / rates[1] < found.examination[10] < found.examination[2] < 1


def test_a_few_moved_pairs_do_not_count_as_a_measurement():
    assert not estimate_attraction(raw_log(1 / RANKS, 0.002, queries=20)[0]).identified


def test_one_stray_click_deep_down_is_not_the_best_label():
    random = np.random.default_rng(0)
    rank = np.arange(1, 301)
    shown = np.where(rank <= 10, 200, 5)
    rates = np.round(random.binomial(shown, 0.3 / rank**1.3, (100, 300)) / shown, 3)
    rates[0, 10:], rates[0, 249] = 0, 0.2
    pairs = estimate_attraction(clickthrough(rates)).pairs
    assert pairs["attraction"][249] < pairs["attraction"][0]
    assert pairs["attraction"][249] > pairs["attraction"][248]
    assert pairs["confidence"][249] < pairs["confidence"][0] / 3


def test_unclicked_pairs_do_not_inherit_the_present_order():
    rates = np.tile([0.305, 0.105, 0, 0, 0.015, 0, 0, 0.005], (5, 1))
    attraction = estimate_attraction(clickthrough(rates)).pairs["attraction"]
    assert attraction[2] <= attraction[3] <= attraction[5] <= attraction[6]


def test_impressions_are_inferred_from_the_decimals():
    counts = count_clicks(clickthrough([[0.4, 0, 0.013, 0.1, 0]]))
    assert counts.shown[:4].tolist() == [75, 75, 75, 10]


@pytest.mark.parametrize("rates", [[[0.0, 0.0]], [[1.0]], [[1.0, 1.0, 1.0]], [[0.0, 0.0001]]])
def test_degenerate_logs_give_finite_estimates(rates):
    pairs = estimate_attraction(clickthrough(rates)).pairs
    assert pairs["attraction"].between(0, 1).all()
    assert (pairs["confidence"] > 0).all()


def test_impossible_logs_are_refused():
    log = clickthrough([[0.5, 0.1]])
    for bad in (log[:0], log.assign(ctr=12.5), log.assign(rank=0)):
        with pytest.raises(InputError):
            estimate_attraction(bad)


def test_a_chosen_bias_replaces_the_estimate():
    log, _ = raw_log(1 / RANKS, shuffled=0)
    for choice, expected in (("none", RANKS**0), ("power", 1 / RANKS), ("power:.5", RANKS**-0.5)):
        found = estimate_attraction(log, bias=choice)
        np.testing.assert_allclose(found.examination, expected)
        np.testing.assert_allclose(found.pairs["examined"][:10], 40 * expected)
    for choice in ("steep", "power:-1", "power:nan"):
        with pytest.raises(InputError, match="its strength"):
            estimate_attraction(log, bias=choice)


def test_raw_rates_are_clicks_over_impressions():
    log, _ = raw_log(1 / RANKS, shuffled=0.5)
    expected = log.groupby(["query_id", "question_id"], sort=False)["clicked"].mean()
    np.testing.assert_allclose(raw_rates(log)["attraction"], expected)


def test_the_organisers_grades():
    # Corrected, the first row is 0.553, 0.244, 1 (capped) and 0.272; rank 11 is dropped.
    rates = clickthrough([[0.5, 0.2, 0.9, *[0] * 6, 0.1, 0.9], [0] * 11])
    assert organisers_grades(rates)["grade"].tolist() == [2, 0, 4, *[0] * 6, 1, *[0] * 10]
