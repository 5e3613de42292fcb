"""Each code block of the released manuals runs, on the sample under the names that it uses."""

import gzip
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr
from eval.speed.log import write_ubi
from ltr.cli.main import program
from ltr.online.live import ExperimentLog, read_impressions

MANUALS = "".join(map(Path.read_text, sorted(Path(__file__).parent.glob("manual-*.txt"))))
BLOCKS = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", MANUALS)
# These wait for visitors, a download or a cluster. Other tests run them; here they must parse.
ONLY_PARSED = re.compile("^ltr serve|--semantic|--scheduler")


def write_log(path, space, queries, qrels):
    runs = {model: space.rank(queries, model=model, depth=10) for model in ("bm25", "default")}
    lists = {m: run.groupby("query_id")["question_id"].agg(list) for m, run in runs.items()}
    with ExperimentLog(path) as log:
        for query in queries.itertuples():
            rankings = {model: ids.get(query.query_id, []) for model, ids in lists.items()}
            page = ltr.MultileavedList(rankings, seed=query.query_id).question_ids
            impression = log.record_impression(query.text, rankings, page)
            relevant = qrels[(qrels["query_id"] == query.query_id) & (qrels["grade"] > 0)]
            for question_id in relevant["question_id"]:
                log.record_click(impression, question_id)


@pytest.fixture(scope="module")
def files(trained, split_sample, tmp_path_factory):
    """A folder with every file that the blocks name."""
    folder = tmp_path_factory.mktemp("manual")
    for name in ("data", "ltr-demo/data", "DATA/localgovfaq", "DATA/travel"):
        shutil.copytree(split_sample.folder, folder / name)
    shutil.copytree(split_sample.folder, folder / "DATA", dirs_exist_ok=True)
    shutil.copytree(Path(__file__).parents[2] / "features", folder / "features")
    space = ltr.Workspace(shutil.copytree(trained.path, folder / ".ltr"), folder / "data")
    queries, qrels = space.data.queries()[["query_id", "text"]], space.data.qrels()
    for name in ("q.tsv", "ltr-demo/q.tsv"):
        queries.to_csv(folder / name, sep="\t", header=False, index=False)
    for name in ("qrels.tsv", "train-qrels.tsv", "ltr-demo/test-qrels.tsv"):
        ltr.write_qrels(qrels, folder / name)
    old, new = (space.rank(queries, model=model, depth=20) for model in ("bm25", "default"))
    for name, run in {"a": old, "b": new, "run": new, "runs/a": old, "runs/b": new}.items():
        ltr.write_run(run, folder / f"{name}.tsv")
    for name, run in {"first": old, "neural": new, "cv": new}.items():
        for file in (f"{name}.run", f"{name}.trec", f"{name}-test.trec"):
            ltr.write_run(run, folder / file, format="trec")
    shutil.copy(folder / "q.tsv", folder / "test.tsv")
    neural = ltr.Recipe(["bm25"], first_stage=old, scores={"neural": new}, learner="linear")
    space.train(neural, model="mine")
    space.train(ltr.Recipe(["bm25"], learner="linear"), model="trial")
    space.store.save(replace(space.store.load("default"), version=""), "default")
    pool = ltr.pool([old, new], qrels, depth=3)
    pool.assign(grade=0).to_csv(folder / "pool.csv", index=False)
    new.iloc[:, :2].to_csv(folder / "candidates.tsv", sep="\t", header=False, index=False)
    for name in (".ltr/clicks.sqlite", "live.db"):
        write_log(folder / name, space, queries, qrels)
    write_ubi(folder / "ubi.ndjson", read_impressions(folder / "live.db"))
    (folder / "ubi.ndjson.gz").write_bytes(gzip.compress((folder / "ubi.ndjson").read_bytes()))

    faq = space.data.questions()[["question_id", "title", "best_answer"]]
    faq.columns = ["ID", "質問", "回答"]
    faq.to_excel(folder / "faq.xlsx", index=False)
    faq.to_csv(folder / "faq.csv", index=False)
    (folder / "export.csv").write_text("お悩み\n年金\n", encoding="cp932")
    (folder / "new.tsv").write_text("id\ttitle\nnew\tペンギン\n", encoding="utf-8")
    (folder / "gone.txt").write_text("q001\n")
    random = np.random.default_rng(0)
    answers = random.normal(size=(60, 1)) + random.normal(size=(60, 5))
    pd.DataFrame(answers > 0, columns=list("abcde"), dtype=int).to_csv(
        folder / "responses.csv", index=False
    )
    table = pd.DataFrame(answers, columns=list("abcde")).assign(**{"class": answers[:, 0] > 0})
    table.to_csv(folder / "table.csv", index=False)
    features = space.features(ltr.Recipe(features=["bm25"], candidates=20))
    part = pd.factorize(features["query_id"])[0] % 5 + 1
    for number, rows in features.groupby(part):
        ltr.write_letor(rows, folder / f"DATA/mq2008/S{number}.txt.gz")
    return folder


@pytest.mark.parametrize(("language", "code"), BLOCKS, ids=[f"{n}" for n in range(len(BLOCKS))])
def test_a_block_runs(language, code, files, openliveq, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "project"))
    if re.search("--data faq|data/OpenLiveQ-queries|organisers", code):
        shutil.rmtree("data")
        shutil.rmtree(".ltr/index")
        shutil.copytree(openliveq, "data")
    if "--output pool.csv" in code:
        Path("pool.csv").unlink()
    # The manual's five minutes of tuning are cut to one trial, and its five folds to two.
    code = re.sub("(folds[ =])5", r"\g<1>2", code).replace("--seconds 300", "--seconds 0")
    if language == "python":
        old, new = ltr.read_run("a.tsv"), ltr.read_run("b.tsv")
        runs = {"run": new, "old": old, "new": new, "bm25_run": old, "new_run": new}
        exec(code, {**runs, "qrels": ltr.read_qrels("qrels.tsv"), "space": ltr.Workspace()})
        return
    for line in re.findall("(?m)^ltr .*", code.replace("\\\n", " ")):
        _, command, *words = shlex.split(line, True)
        words = [str(p) for w in words for p in (sorted(Path().glob(w)) if "[" in w else [w])]
        if ONLY_PARSED.search(line):
            program().commands[command].make_context(command, words)
        else:
            done = cli(command, *words)
            assert done.code == 0, (line, done.err)
