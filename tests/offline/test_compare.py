import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ltr.errors import InputError
from ltr.offline.compare import compare, verdict
from ltr.offline.evaluate import evaluate


@pytest.fixture(scope="module")
def task(random_task):
    runs, qrels = random_task(4, skills=(0, 3, 3, -1))
    return dict(zip(["chance", "good", "twin", "bad"], runs, strict=True)), qrels


def test_each_pair_agrees_with_scipy(task):
    runs, qrels = task
    pairs = compare(runs, qrels).pairs
    assert len(pairs) == 3 * 4 * 3
    scores = {name: evaluate(run, qrels) for name, run in runs.items()}
    for pair in pairs.itertuples():
        ours, theirs = scores[pair.run][pair.metric], scores[pair.against][pair.metric]
        test = stats.ttest_rel(ours, theirs)
        assert (pair.low, pair.high) == pytest.approx(test.confidence_interval())
        assert (pair.difference, pair.p_t) == pytest.approx(((ours - theirs).mean(), test.pvalue))
        signs = np.sign((ours - theirs).round(9))
        assert [pair.wins, pair.ties, pair.losses] == [(signs == s).sum() for s in (1, 0, -1)]


def test_corrections_count_each_pair_once_and_follow_their_runs(task):
    pairs = compare(*task, "ndcg@10").pairs
    assert pairs["p_holm"].min() == pytest.approx(6 * pairs["p_t"].min(), rel=1e-9, abs=0)
    by_gap = pairs.sort_values("difference", key=abs)
    assert by_gap["p_tukey"].is_monotonic_decreasing
    assert by_gap["p_tukey"].iloc[0] > 0.05 > by_gap["p_tukey"].iloc[-1]


def test_the_order_of_runs_changes_only_the_baseline(task):
    runs, qrels = task
    forwards, backwards = compare(runs, qrels), compare(reversed(runs.items()), qrels)
    pd.testing.assert_frame_equal(forwards.pairs, backwards.pairs)
    assert set(forwards.against_baseline["against"]) == {"chance"}
    assert set(backwards.against_baseline["against"]) == {"bad"}
    assert forwards.means["run"].tolist()[2:] == ["chance", "bad"]


def test_verdicts(task):
    runs, qrels = task

    def said(*names, **more):
        return verdict(compare({name: runs[name] for name in names} | more, qrels), "ndcg@10")

    assert "good is significantly the best: it leads chance" in said("bad", "good", "chance")
    assert "no clear winner" in said(*runs)
    assert "ahead of 2 of the 3 other runs, but not of" in said(*runs)
    assert "good ties with copy" in said("good", copy=runs["good"])


def test_identical_runs_do_not_differ(task):
    runs, qrels = task
    pairs = compare({"a": runs["good"], "b": runs["good"]}, qrels).pairs
    assert (pairs[["p_t", "p_holm", "p_tukey"]] == 1).all(axis=None)
    assert (pairs[["difference", "effect", "wins", "losses"]] == 0).all(axis=None)


def test_a_gap_that_many_runs_share_is_noted_once(task, caplog):
    runs, qrels = task
    comparison = compare({name: run[run["query_id"] != "q3"] for name, run in runs.items()}, qrels)
    assert caplog.messages == [
        "chance, good, twin and 1 more: 1 judged query missing from the run, scored 0 "
        "(for example q3)"
    ]
    assert comparison.coverage["missing_queries"].tolist() == [1] * 4


def test_the_wrong_judgments_or_baseline_are_refused(task):
    runs, qrels = task
    with pytest.raises(InputError, match="no run has any of the judged queries"):
        compare(runs, qrels.assign(query_id="other" + qrels["query_id"]))
    with pytest.raises(InputError, match="not among the runs"):
        compare(runs, qrels, baseline="absent")
