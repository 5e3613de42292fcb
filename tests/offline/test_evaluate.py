import pandas as pd
import pytest

from ltr.errors import InputError
from ltr.offline.evaluate import Judge, evaluate


def qrels_of(*rows):
    return pd.DataFrame(rows, columns=["query_id", "question_id", "grade"])


def run_of(*rows):
    return pd.DataFrame(rows, columns=["query_id", "question_id"])


def test_missing_queries_score_zero_and_unjudged_ones_are_left_out(caplog):
    qrels = qrels_of(("a", "x", 1), ("missing", "x", 1), ("all zero", "x", 0))
    run = run_of(("a", "x"), ("extra", "x"), ("more", "x"), ("all zero", "x"))
    scores = evaluate(run, qrels, ["nDCG@10"])
    assert scores.to_dict() == {"nDCG@10": {"a": 1, "missing": 0, "all zero": 0}}
    assert caplog.messages == [
        "1 judged query missing from the run, scored 0 (for example missing)",
        "2 queries of the run without judgments, left out (for example extra)",
    ]


def test_a_run_of_other_question_ids_is_named(caplog):
    assert evaluate(run_of(("a", "doc-7")), qrels_of(("a", "7", 1)), ["map"])["map"].tolist() == [0]
    assert "check that the ids are the same" in caplog.text


def test_an_empty_run_scores_zero():
    assert evaluate(run_of(), qrels_of(("a", "x", 1))).to_numpy().tolist() == [[0, 0, 0]]


def test_a_judgment_belongs_to_its_own_query():
    qrels = qrels_of(("a", "x", 1), ("b", "y", 1))
    run = run_of(("a", "y"), ("a", "x"), ("b", "x"))
    assert evaluate(run, qrels, "mrr")["mrr"].tolist() == [0.5, 0]


def test_the_order_of_rows_does_not_matter(random_task):
    (run,), qrels = random_task(3)
    expected = evaluate(run, qrels).sort_index()
    run, qrels = run.sample(frac=1, random_state=0), qrels.sample(frac=1, random_state=0)
    for variant in (run, run.drop(columns="rank"), run.assign(rank=run["rank"] * 7)):
        pd.testing.assert_frame_equal(evaluate(variant, qrels).sort_index(), expected)


@pytest.mark.parametrize(("relevant", "expected"), [("c", 1), ("b", 1 / 2), ("a", 1 / 3)])
def test_tied_scores_fall_by_id_whatever_the_labels(relevant, expected):
    run = run_of(("q", "b"), ("q", "a"), ("q", "c")).assign(score=1.0)
    assert evaluate(run, qrels_of(("q", relevant, 1)), "mrr").iloc[0, 0] == expected


def test_new_scores_beside_stale_ranks_are_refused(random_task):
    (run,), qrels = random_task(3)
    rescored = run.assign(score=-run["score"]).sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="rank and score disagree"):
        evaluate(rescored, qrels)
    by_score = evaluate(rescored.drop(columns="rank"), qrels)
    assert by_score["q"].mean() < evaluate(run, qrels)["q"].mean()


def test_pyterriers_column_names_are_accepted(random_task):
    (run,), qrels = random_task(3)
    names = {"query_id": "qid", "question_id": "docno", "grade": "label"}
    theirs = run.assign(rank=run["rank"] - 1, query="text", docid=0).rename(columns=names)
    scores = evaluate(theirs, qrels.rename(columns=names))
    pd.testing.assert_frame_equal(scores, evaluate(run, qrels))
    with pytest.raises(InputError, match="no column grade"):
        evaluate(qrels, run)


def test_numbers_as_ids_match_text():
    assert evaluate(run_of((1, 7)), qrels_of(("1", "7", 1)), "mrr").iloc[0, 0] == 1


def test_judged_share_counts_the_top_ten_before_condensing():
    run = run_of(*[("a", f"d{n}") for n in range(1, 13)], ("b", "d1"), ("b", "d2"), ("c", "d1"))
    qrels = qrels_of(("a", "d1", 0), ("a", "d10", 1), ("a", "d11", 1), ("b", "d2", 1))
    assert Judge(qrels, condensed=True).assess(run).judged_share == 3 / 12


def test_condensing_without_negative_judgments_is_cautioned(caplog):
    evaluate(run_of(("a", "y"), ("a", "x")), qrels_of(("a", "x", 1)), condensed=True)
    assert "flatter" in caplog.text


@pytest.mark.parametrize(
    ("run", "qrels", "message"),
    [
        (run_of(("a", "x"), ("a", "x")), qrels_of(("a", "x", 1)), "x is repeated .* the run"),
        (run_of(("a", "x")), qrels_of(("a", "x", 1), ("a", "x", 2)), "repeated .* the judgments"),
        (run_of(("a", "x")), qrels_of(("a", "x", None)), "lack a grade"),
        (run_of(("a", "x")), qrels_of(), "empty"),
        (run_of(("a", None)), qrels_of(("a", "x", 1)), "no id"),
        (run_of(("a", "x")), run_of(("a", "x")), "no column grade"),
        (run_of(("a", "x")).assign(rank="top"), qrels_of(("a", "x", 1)), "rank"),
    ],
)
def test_frames_that_would_mislead_are_refused(run, qrels, message):
    with pytest.raises(InputError, match=message):
        evaluate(run, qrels)


def test_ids_that_a_join_made_into_floats_still_match():
    run = pd.DataFrame({"qid": 1.0, "docno": [8.0, 7.0]})
    assert evaluate(run, {1: {7: 1}}, "mrr")["mrr"].to_dict() == {"1": 0.5}
