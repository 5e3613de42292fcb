import json
import os
import subprocess
import sys

import ir_measures
import numpy as np
import pytest
from pyNTCIREVAL import Labeler
from pyNTCIREVAL import metrics as ntcir

from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.runs import read_run
from ltr.errors import InputError
from ltr.offline.evaluate import evaluate
from ltr.offline.metrics import Ideal, Metric, parse_metric

NAMES = [
    *("ndcg", "ndcg_original", "dcg", "dcg_original", "err", "nerr", "q"),
    *("map", "mrr", "precision", "recall", "success", "rbp", "bpref"),
]


@pytest.mark.parametrize(
    ("grades", "cutoff", "expected"),
    [
        ([0, 3, 0, 2], 1000, [0.3380, 0.2760, 0.4710, 0.0967, 0.4062]),
        ([0, 3, 0, 2], 2, [0.5000, 0.3869, 0.4444, 0.2500, 0.3750]),
        ([0, 3, 2], 1000, [0.3601, 0.2899, 0.4830, 0.1083, 0.4167]),
    ],
)
def test_ntcireval_example(grades, cutoff, expected):
    ideal = Ideal.of([1, 0, 3, 2, 1, 3, 2, 1, 3, 2, 1], [0, 11])
    scores = [
        Metric(name, cutoff).score(grades, [0, len(grades)], ideal)[0]
        for name in ("ndcg_original", "ndcg", "nerr", "q", "err")
    ]
    assert scores == pytest.approx(expected, abs=5.1e-5)


@pytest.mark.parametrize("condensed", [False, True])
@pytest.mark.parametrize("gains", [[1, 2, 3], [1, 3, 7], [0.5, 0.5, 4, 10]])
def test_equals_pyntcireval(random_task, gains, condensed):
    (run,), qrels = random_task(1)
    oracles = {
        "ndcg@10": lambda levels: ntcir.MSnDCG(levels, gains, 10),
        "ndcg": lambda levels: ntcir.MSnDCG(levels, gains, None),
        "ndcg_original@5": lambda levels: ntcir.nDCG(levels, gains, 2, 5),
        "err": lambda levels: ntcir.ERR(levels, gains),
        "nerr@10": lambda levels: ntcir.nERR(levels, gains, 10),
        "q": lambda levels: ntcir.QMeasure(levels, gains, 1.0),
        "q@7": lambda levels: ntcir.QMeasure(levels, gains, 1.0, 7),
        "map": lambda levels: ntcir.AP(levels, gains),
        "mrr": lambda _: ntcir.RR(),
        "precision@10": lambda _: ntcir.Precision(10),
    }
    scores = evaluate(run, qrels, list(oracles), gains=gains, condensed=condensed)
    for query, judged in qrels.groupby("query_id"):
        grades = judged.set_index("question_id")["grade"].astype(int).to_dict()
        labeler = Labeler(grades, is_condensed=condensed)
        ranked = labeler.label(run.loc[run["query_id"] == query, "question_id"].tolist())
        levels = labeler.compute_per_level_doc_num(len(gains) + 1)
        expected = {name: oracle(levels).compute(ranked) for name, oracle in oracles.items()}
        assert scores.loc[query].to_dict() == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("gains", "level"), [(None, 1), ([0, 1, 1], 2)])
def test_bpref_rbp_and_success_equal_ir_measures(random_task, gains, level):
    (run,), qrels = random_task(9, skills=[0.3])
    qrels = qrels[(qrels["query_id"] != "q1") | (qrels["grade"] > 1)]  # Nothing irrelevant.
    qrels = qrels.assign(grade=qrels["grade"].mask(qrels.index % 17 == 5, -1).astype(int))
    measures = {
        "bpref": ir_measures.Bpref(rel=level),
        "success@1": ir_measures.Success(rel=level) @ 1,
        "success@3": ir_measures.Success(rel=level) @ 3,
        "rbp": ir_measures.RBP(rel=level),
        "rbp.95": ir_measures.RBP(rel=level, p=0.95),
        "RBP(p=0.5)": ir_measures.RBP(rel=level, p=0.5),
    }
    names = {"question_id": "doc_id", "grade": "relevance"}
    run, qrels = run.rename(columns=names), qrels.rename(columns=names)
    ours = evaluate(run, qrels, list(measures), gains=gains)
    for name, measure in measures.items():
        theirs = {m.query_id: m.value for m in ir_measures.iter_calc([measure], qrels, run)}
        assert ours[name].to_dict() == pytest.approx(theirs, abs=1e-9), name


@pytest.mark.parametrize("text", ["rbp.0", "rbp(p=1.5)", "rbp(p=0.5", "ndcg.5"])
def test_a_persistence_is_for_rbp_and_between_0_and_1(text):
    with pytest.raises(InputError, match="not a metric"):
        parse_metric(text)


RANX_SCRIPT = """
import json, sys
import pandas as pd
import ranx
from ltr.offline import exchange
run, qrels, names = json.load(sys.stdin)
run = exchange.to_ranx_run(pd.DataFrame(run), "名前")
qrels = exchange.to_ranx_qrels(pd.DataFrame(qrels))
ranx.evaluate(qrels, run, names)
back = exchange.from_ranx_run(run), exchange.from_ranx_qrels(qrels)
json.dump([run.scores, back[0].attrs, *(frame.to_dict("list") for frame in back)], sys.stdout)
"""


def test_equals_ranx_and_converts_both_ways(random_task):
    (run,), qrels = random_task(2)
    run["score"] = run["score"].round()  # Ties, which ranx must not get to reorder.
    linear = ["ndcg@10", "ndcg", "dcg@5", "map", "map@5", "mrr", "mrr@2"]
    linear += ["precision@10", "precision", "recall@10", "recall"]
    finished = subprocess.run(
        [sys.executable, "-c", RANX_SCRIPT],
        input=json.dumps([run.to_dict("list"), qrels.to_dict("list"), [*linear, "ndcg_burges@10"]]),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    theirs, attrs, run_back, qrels_back = json.loads(finished.stdout)
    ours = evaluate(run, qrels, linear)
    ours["ndcg_burges@10"] = evaluate(run, qrels, "ndcg@10", gains="exponential")["ndcg@10"]
    for name in ours:
        assert ours[name].to_dict() == pytest.approx(theirs[name], abs=1e-10), name
    assert attrs == {"description": "名前"}
    for column in ("query_id", "question_id", "rank"):
        assert run_back[column] == run[column].tolist()
    assert set(zip(*qrels_back.values(), strict=True)) == set(qrels.itertuples(index=False))


@pytest.mark.parametrize(
    ("results", "output"), [("results.test", "out.test.aq"), ("results.trunc", "out.test.aqc")]
)
def test_equals_trec_eval_output(public_data, results, output):
    folder = public_data("trec-eval")
    names = {"map": "map", "recip_rank": "mrr", "ndcg": "ndcg"}
    names |= {"set_P": "precision", "set_recall": "recall"}
    families = {"P": "precision", "recall": "recall", "ndcg_cut": "ndcg", "map_cut": "map"}
    for theirs, ours in families.items():
        names |= {f"{theirs}_{k}": f"{ours}@{k}" for k in (5, 10, 20, 100, 1000)}
    run, qrels = read_run(folder / results), read_qrels(folder / "qrels.test")
    scores = evaluate(run, qrels, list(names.values()))
    scores.loc["all"] = scores.mean()
    rows = [line.split() for line in (folder / output).read_text().splitlines()]
    published = {(row[1], names[row[0]]): float(row[2]) for row in rows if row[0] in names}
    assert len(published) == scores.size
    assert {cell: scores.loc[cell] for cell in published} == pytest.approx(published, abs=5.1e-5)


@pytest.mark.parametrize("name", NAMES)
def test_nothing_relevant_or_nothing_listed_scores_zero(name):
    # LightGBM's own nDCG gives the first query 1.
    ideal = Ideal.of([0, -1, 2, 1], [0, 2, 3, 4, 4])
    scores = Metric(name).score([0, -1, 1], [0, 2, 2, 3, 3], ideal)
    assert (scores > 0).tolist() == [False, False, True, False]
    assert scores[[0, 1, 3]].tolist() == [0, 0, 0]


# Q lacks this property: a small gain shares in the credit of the large ones above it.
@pytest.mark.parametrize("name", [name for name in NAMES if name != "q"])
def test_moving_a_better_question_up_never_hurts(name):
    random = np.random.default_rng(0)
    grades = random.choice([0, 0, 0.5, 1, 40], (300, 12))
    offsets, rows = np.arange(301) * 12, np.arange(300)
    upper, lower = np.sort(random.integers(0, 12, (2, 300)), axis=0)
    swapped = grades.copy()
    pair = grades[rows, upper], grades[rows, lower]
    swapped[rows, upper], swapped[rows, lower] = np.maximum(*pair), np.minimum(*pair)
    ideal, metric = Ideal.of(grades.ravel(), offsets), Metric(name, 2 if name == "success" else 8)
    before, after = (metric.score(lists.ravel(), offsets, ideal) for lists in (grades, swapped))
    assert (after >= before - 1e-9).all()
    assert after.mean() > before.mean()


@pytest.mark.parametrize("name", ["ndcg@3", "ndcg_original", "nerr@3", "q", "q@3", "map", "mrr"])
def test_the_ideal_list_scores_one(name):
    ideal = Ideal.of([1, 0, 2, 3, 1], [0, 5])
    assert parse_metric(name).score([3, 2, 1, 1, 0], [0, 5], ideal) == pytest.approx([1])


def test_original_dcg_does_not_discount_rank_two():
    ideal = Ideal.of([2, 3, 1], [0, 3])
    assert Metric("dcg_original").score([2, 3, 0, 1], [0, 4], ideal) == pytest.approx([5.5])


def test_a_gain_of_zero_makes_a_grade_irrelevant():
    ideal = Ideal.of([1, 2], [0, 2], gains="0,1")
    assert Metric("map").score([1, 2], [0, 2], ideal) == pytest.approx([0.5])


@pytest.mark.parametrize("gains", ["3,1", "-1,2", "1,nan", "1,inf", "0,0", "square", "", [], [1]])
def test_unusable_gains_are_refused(gains):
    with pytest.raises(InputError, match="gains"):
        Ideal.of([1, 2], [0, 2], gains)


@pytest.mark.parametrize(("grade", "gains"), [(1.5, [1, 2]), (2000, "exponential")])
def test_a_grade_without_a_gain_is_named(grade, gains):
    with pytest.raises(InputError, match=f"grade {grade}"):
        Ideal.of([grade], [0, 1], gains)


def test_spellings():
    assert parse_metric(" MSnDCG@10") == parse_metric("ndcg@10") == Metric("ndcg", 10)
    assert [str(parse_metric(text)) for text in ("P@5", "AP")] == ["precision@5", "map"]


@pytest.mark.parametrize("text", ["", "ndgc@10", "ndcg@0", "ndcg@-1", "ndcg@", "q@1.5"])
def test_a_misspelt_metric_lists_the_metrics(text):
    with pytest.raises(InputError, match="nerr, q, map"):
        parse_metric(text)
