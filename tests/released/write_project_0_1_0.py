"""Writes `project-0.1.0.tar.xz`: a site's folder as release 0.1.0 (commit 42eb132) left it.

Run it only with that release installed: `python write_project_0_1_0.py NEW_FOLDER`.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import pandas as pd

import ltr
from ltr.online.live import ExperimentLog

ARCHIVE = Path(__file__).resolve().with_name("project-0.1.0")


def write_data():
    sample, data = Path(ltr.__file__).parent / "sample", Path("data")
    data.mkdir()
    for name in ("questions.jsonl", "answers.csv"):
        shutil.copy(sample / name, data)
    queries, qrels = ltr.read_queries(sample / "queries.tsv"), ltr.read_qrels(sample / "qrels.tsv")
    for part, folder in ((queries[::2], data), (queries[1::2], Path())):
        part[["query_id", "text"]].to_csv(folder / "queries.tsv", sep="\t", index=False)
        ltr.write_qrels(qrels[qrels["query_id"].isin(part["query_id"])], folder / "qrels.tsv")
    Path("synonyms.txt").write_text("にゃんこ,猫\n", encoding="utf-8")
    Path("words.txt").write_text("あまっ子ステップ,アマッコステップ\n", encoding="utf-8")


def write_workspace():
    space = ltr.Workspace(".ltr", "data", synonyms="synonyms.txt", user_dictionary="words.txt")
    titles = {"added": "ペンギンの飼い方", "q010": "あまっ子ステップの日程"}
    added = pd.DataFrame({"question_id": list(titles), "title": list(titles.values())})
    space.update(add=added, remove=["q069", "q155"])
    space.train()
    space.train(ltr.Recipe(features=["bm25", "letor", "feedback", "memory"]), model="small")
    queries, qrels = ltr.read_queries("queries.tsv"), ltr.read_qrels("qrels.tsv")
    runs = {model: space.rank(queries, model=model) for model in ("default", "small", "bm25")}
    quality = {m: ltr.evaluate(run, qrels, ["ndcg@10"]).mean().item() for m, run in runs.items()}
    clicks, relevant = 0, qrels[qrels["grade"] > 0].groupby("query_id")["question_id"].agg(set)
    with ExperimentLog(space.log_path) as log:
        for query in queries.itertuples():
            shown = space.search(query.text)["question_id"].tolist()
            impression = log.record_impression(query.text, {"default": shown}, shown)
            wanted = relevant.get(query.query_id, ())
            clicks += sum(log.record_click(impression, q) for q in shown if q in wanted)
    expected = {"ndcg@10": quality, "searches": len(queries), "clicks": clicks}
    Path("expected.json").write_text(json.dumps(expected, indent=1))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        write_data()
        write_workspace()
        shutil.make_archive(str(ARCHIVE), "xztar")
