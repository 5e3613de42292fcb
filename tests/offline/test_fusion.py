import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ltr.errors import InputError
from ltr.offline.evaluate import evaluate
from ltr.offline.exchange import to_ranx_qrels
from ltr.offline.fusion import METHODS, NORMS, fuse
from ltr.offline.fusion_weights import fit_weights

PAIR = ["query_id", "question_id"]


def scores_by_pair(*runs):
    return pd.concat(runs).groupby(PAIR)["score"].sum().to_dict()


def test_reciprocal_rank_fusion_follows_our_ranks_through_tied_scores(random_task):
    runs, _ = random_task(5, skills=(1, 1, 0))
    expected = scores_by_pair(*(run.assign(score=1 / (60 + run["rank"])) for run in runs))
    fused = fuse([run.assign(score=0.0) for run in runs])
    assert scores_by_pair(fused) == pytest.approx(expected)
    assert (fused.groupby("query_id")["score"].diff().dropna() <= 0).all()
    assert (fused["rank"] == fused.groupby("query_id").cumcount() + 1).all()


RANX_SCRIPT = """
import json, sys
import ranx
runs, cases = json.load(sys.stdin)
fused = [
    ranx.fuse([ranx.Run(run) for run in runs], norm, method, params).to_dict()
    for method, norm, params in cases
]
json.dump(fused, sys.stdout)
"""


def test_every_method_and_normalisation_equals_ranx(random_task, tmp_path):
    runs, _ = random_task(8, skills=(1, 0.5, 0), queries=6)
    weights = {"wsum": {"weights": [0.5, 0.3, 0.2]}}
    cases = [(method, None, {}) for method in METHODS[:3]]
    cases += [(method, norm, weights.get(method, {})) for method in METHODS[3:] for norm in NORMS]
    nested = [
        {query: dict(rows[["question_id", "score"]].values) for query, rows in groups}
        for groups in (run.groupby("query_id") for run in runs)
    ]
    output = subprocess.check_output(
        [sys.executable, "-c", RANX_SCRIPT],
        input=json.dumps([nested, cases]),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "IR_DATASETS_HOME": str(tmp_path)},
        text=True,
    )
    shuffled = [run.sample(frac=1, random_state=0) for run in runs]
    for (method, norm, params), theirs in zip(cases, json.loads(output), strict=True):
        expected = {(q, d): score for q, scores in theirs.items() for d, score in scores.items()}
        ours = fuse(shuffled, method, norm=norm or "min-max", **params)
        assert scores_by_pair(ours) == pytest.approx(expected, abs=1e-9), (method, norm)


def test_tied_questions_are_ordered_by_falling_id():
    runs = [pd.DataFrame({"query_id": "q", "question_id": ids}) for ids in (["a"], ["年"], ["b"])]
    assert fuse(runs)["question_id"].tolist() == ["年", "b", "a"]


def test_a_repeated_pair_is_refused():
    run = pd.DataFrame({"query_id": "q", "question_id": list("aba")})
    with pytest.raises(InputError, match="a is repeated under query q"):
        fuse([run[:2], run])


def test_weighted_sum_scores_a_run_without_scores_by_rank():
    scored = pd.DataFrame({"query_id": "q", "question_id": list("abc"), "score": [10, 9, 0]})
    bare = pd.DataFrame({"query_id": "q", "question_id": list("cbd")})
    fused = fuse([scored, bare], weights=[3, 1])
    assert fused["question_id"].tolist() == list("bacd")
    assert fused["score"].tolist() == pytest.approx([0.8, 0.75, 0.25, 0])


@pytest.mark.parametrize(
    ("method", "norm"),
    [(method, "min-max") for method in METHODS] + [("wsum", n) for n in NORMS],
)
def test_every_pair_survives_when_a_run_lacks_a_query(random_task, method, norm, caplog):
    (first, second), _ = random_task(6, skills=(1, 1), queries=4)
    second = second[second["query_id"] != "q1"]
    fused = fuse([first, second], method, norm=norm)
    assert scores_by_pair(fused).keys() == scores_by_pair(first, second).keys()
    assert np.isfinite(fused["score"]).all()
    alone = [run.loc[run["query_id"] == "q1", "question_id"].tolist() for run in (fused, first)]
    assert alone[0] == alone[1]
    assert "some run lacks" in caplog.text


@pytest.mark.parametrize("norm", NORMS)
def test_fitted_weights_favour_the_good_runs_and_give_the_score_claimed(random_task, norm):
    runs, qrels = random_task(7, skills=(1, 1, -1))
    fit = fit_weights(runs, qrels, "q", norm=norm)
    assert fit.weights[2] < min(fit.weights[:2])
    assert fit.held_out_score > max(fit.run_scores)
    fused = fuse(runs, weights=fit.weights, norm=norm)
    assert evaluate(fused, qrels, "q")["q"].mean() == pytest.approx(fit.fitted_score)


def test_cross_validation_removes_the_gain_of_fitting_noise(random_task):
    fitted, held_out = [], []
    for seed in range(4):
        runs, qrels = random_task(seed, skills=[0] * 5)
        fit = fit_weights(runs, qrels)
        fitted.append(fit.fitted_score - np.mean(fit.run_scores))
        held_out.append(fit.held_out_score - np.mean(fit.run_scores))
    assert np.mean(fitted) > 0.04
    assert np.mean(held_out) < np.mean(fitted) / 2


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (1, {}, "two runs"),
        (2, {"method": "vote"}, "not a fusion method"),
        (2, {"norm": "l2"}, "not a normalisation"),
        (2, {"method": "rrf", "weights": [1, 2]}, "takes no weights"),
        (2, {"weights": [1]}, "one for each run"),
        (2, {"weights": [0, 0]}, "not all 0"),
        (2, {"weights": [1, float("nan")]}, "finite"),
    ],
)
def test_mistakes_are_refused(random_task, count, options, message):
    with pytest.raises(InputError, match=message):
        fuse(random_task(0, skills=[1] * count, queries=1)[0], **options)


def test_too_few_queries_to_fit(random_task):
    with pytest.raises(InputError, match="5 judged queries"):
        fit_weights(*random_task(0, skills=(1, 1), queries=4))


def test_ranx_is_not_given_grades_that_it_would_truncate():
    with pytest.raises(InputError, match="fractions"):
        to_ranx_qrels(pd.DataFrame({"query_id": ["q"], "question_id": ["d"], "grade": [0.5]}))


def test_runs_may_be_given_by_name():
    runs = {"a": {"q": {"x": 2.0, "y": 1.0}}, "b": {"q": {"y": 2.0, "z": 1.0}}}
    assert fuse(runs)["question_id"].tolist() == ["y", "x", "z"]
