"""The researcher's guide, followed line by line on the bundled sample."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr

GUIDE = (Path(__file__).parents[1] / "docs" / "researcher.md").read_text("utf-8")


def write_outside_scores():
    """Stands in for a neural model: the first stage's pairs, scored by their grades plus noise."""
    run = ltr.read_run("first.run").merge(ltr.read_qrels("data/qrels.tsv"), how="left")
    run["score"] = run["grade"].fillna(0) + np.random.default_rng(0).normal(0, 0.4, len(run))
    run = run.sort_values(["query_id", "score"], ascending=[True, False])
    ltr.write_run(run.drop(columns="rank"), "neural.run", format="trec")


def fill_in_the_pool():
    table = pd.read_csv("pool.csv", dtype=str)
    assert table[["query", "title"]].notna().all().all()
    table.loc[:20, "grade"] = "0"
    table.to_csv("pool.csv", index=False)


def test_its_commands_give_a_tested_table(cli, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    shutil.copy(sample / "questions.jsonl", "data")
    queries, qrels = (
        ltr.read_queries(sample / "queries.tsv")[::4],
        ltr.read_qrels(sample / "qrels.tsv"),
    )
    queries[["query_id", "text"]].to_csv("data/queries.tsv", sep="\t", index=False)
    ltr.write_qrels(qrels[qrels["query_id"].isin(queries["query_id"])], "data/qrels.tsv")
    by_the_reader = {"first.run": write_outside_scores, "pool.csv": fill_in_the_pool}
    for line in re.findall(r"^ltr (.*)", GUIDE, re.MULTILINE):
        finished = cli(*shlex.split(line))
        assert finished.code == 0, (line, finished.err)
        if step := by_the_reader.get(line.partition("--output ")[2]):
            step()

    table = Path("table.tex").read_text("utf-8").splitlines()
    rows = {row.split(" & ")[0]: row.split(" & ")[1] for row in table if " & " in row}
    score = ltr.evaluate(ltr.read_run("cv.run"), ltr.read_qrels("data/qrels.tsv"))["ndcg@10"].mean()
    assert f"{score:.4f}" in rows["cv"]
    assert r"\dag" in rows["cv"]
    assert "Win: " in Path("report.html").read_text("utf-8")


def test_its_pipeline_ranks(trained):
    pytest.importorskip("pyterrier", reason="pyterrier is not installed")
    (code,) = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
    names = {}
    exec(code.replace('".ltr"', repr(str(trained.path))), names)
    assert (
        "散歩"
        in trained.index().rows(trained.index().docs_of(names["results"]["docno"]))[0]["title"]
    )
