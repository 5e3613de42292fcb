"""The researcher's guide, followed line by line on a SQuAD file made from the bundled sample."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr

GUIDE = (Path(__file__).parents[1] / "docs" / "researcher.md").read_text("utf-8")
FIRST_COMMANDS, *LATER_COMMANDS = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
FROM_A_FRAME, IN_PYTERRIER = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture(scope="module")
def frame(sample):
    """Each title is a query, and its answer is the passage to find."""
    rows = ltr.open_folder(sample).questions().query("best_answer != ''")[:40]
    rows = rows.assign(id=[f"q{number}" for number in range(len(rows))])
    return rows[["id", "title", "best_answer"]].set_axis(["id", "question", "context"], axis=1)


@pytest.fixture(scope="module")
def study(frame, cli, tmp_path_factory):
    """The folder in which the first three commands have run."""
    folder = tmp_path_factory.mktemp("study")
    paragraphs = [
        {
            "context": context,
            "qas": [
                {
                    "id": id,
                    "question": question,
                    "answers": [{"text": context[:4], "answer_start": 0}],
                }
            ],
        }
        for id, question, context in frame.to_numpy()
    ]
    squad = {"data": [{"title": "", "paragraphs": paragraphs}]}
    (folder / "squad.json").write_text(json.dumps(squad))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        follow(cli, FIRST_COMMANDS)
    return folder


def follow(cli, commands):
    for line in commands.splitlines():
        finished = cli(*shlex.split(line)[1:])
        assert finished.code == 0, (line, finished.err)
        if line.endswith("--output pool.csv"):
            table = pd.read_csv("pool.csv", dtype=str)
            assert table[["query", "body"]].notna().all().all()
            table.assign(grade="0").to_csv("pool.csv", index=False)


def ndcg_in_the_table(study):
    rows = [row.split(" & ") for row in (study / "table.tex").read_text("utf-8").splitlines()]
    return {
        row[0]: float(re.search(r"\d\.\d+", row[1])[0]) for row in rows if row[0] in ("BM25", "ltr")
    }


def test_three_commands_give_a_table_against_bm25(study):
    assert len(FIRST_COMMANDS.splitlines()) == 3
    for (_, shown), run in zip(
        ndcg_in_the_table(study).items(), ("first.run", "ours.run"), strict=True
    ):
        scores = ltr.evaluate(study / run, study / "squad.json")["ndcg@10"]
        assert len(scores) == 40
        assert 0.3 < shown == pytest.approx(scores.mean(), abs=1e-4)


def test_ten_lines_of_python_give_the_same_table(study, frame, monkeypatch):
    assert len(FROM_A_FRAME.splitlines()) <= 10
    monkeypatch.chdir(study)
    exec(FROM_A_FRAME, names := {"frame": frame.copy()})
    means = names["table"].means.set_index("run")["ndcg@10"].to_dict()
    # The passages have other ids, which break ties in another order.
    assert means == pytest.approx(ndcg_in_the_table(study), abs=0.02)


def test_the_other_commands(study, cli, monkeypatch):
    monkeypatch.chdir(study)
    # In place of a neural model, the first stage's pairs are scored by their grades plus noise.
    run = ltr.read_run("first.run").merge(ltr.read_qrels("squad.json"), how="left")
    run["score"] = run["grade"].fillna(0) + np.random.default_rng(0).normal(0, 0.2, len(run))
    run = run.sort_values(["query_id", "score"], ascending=[True, False])
    ltr.write_run(run.drop(columns="rank"), "neural.run", format="trec")
    follow(cli, "".join(LATER_COMMANDS))
    assert "Win: " in Path("report.html").read_text("utf-8")
    assert "simulated users" in Path("online.tex").read_text("utf-8")


def test_the_pipeline(study, monkeypatch):
    pt = pytest.importorskip("pyterrier", reason="pyterrier is not installed")
    monkeypatch.chdir(study)
    by_length = pt.apply.doc_score(lambda row: len(row["text"]))
    exec(IN_PYTERRIER, names := {"reranker": by_length})
    bm25, _, longest_first = names["table"]["ndcg_cut_10"]
    assert longest_first < bm25 == pytest.approx(ndcg_in_the_table(study)["BM25"], abs=0.02)
