"""Writes `project-0.2.0.tar.xz`: a site's folder as release 0.2.0 (commit 60021e7) left it.

Run it only with that release installed: `python write_project_0_2_0.py NEW_FOLDER`.
"""

import json
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from ltr.online.live import ExperimentLog

ARCHIVE = Path(__file__).resolve().with_name("project-0.2.0")
SAMPLE = ltr.open_folder(Path(ltr.__file__).parent / "sample")
QUESTIONS = SAMPLE.questions().query("best_answer != ''")[:120]
# The table has no ids. Its last rows are two wordings of one question, and two withheld rows.
LAST_ROWS = [
    ("ラッコの餌は何ですか", "貝やウニを毎日たくさん食べます。", "公開", ""),
    ("カワウソの食事について", "貝やウニを毎日たくさん食べます。", "公開", ""),
    ("パンダの公開予定", "来年の春を予定しています。", "下書き", ""),
    ("シマウマの名前", "職員の投票で決めます。", "公開", "非公開"),
]


def write_table(table):
    table.to_csv("faq.csv", index=False)


def write_index():
    columns = {"title": "質問", "best_answer": "回答", "category": "カテゴリ"}
    table = QUESTIONS[list(columns)].rename(columns=columns).assign(ステータス="公開")
    last = pd.DataFrame(LAST_ROWS, columns=["質問", "回答", "ステータス", "備考"])
    table = pd.concat([table, last], ignore_index=True).fillna("")
    table["担当課"] = np.resize(["市民課", "環境課", "福祉課", "税務課"], len(table))
    table["おすすめ"] = np.resize(["○", "", ""], len(table))  # A flag that 0.2.0 passed over.
    table.loc[120:121, ["担当課", "おすすめ"]] = "環境課", ""
    write_table(table)
    Path("synonyms.txt").write_text("にゃんこ,猫\n", encoding="utf-8")
    space = ltr.Workspace(".ltr", "faq.csv", synonyms="synonyms.txt", columns={"担当課": "show"})
    index = space.index()
    ids = dict(zip(QUESTIONS["question_id"], index.question_ids(np.arange(120)), strict=True))
    table.loc[0, "質問"] = "キリンの首はなぜ長いのですか"  # It keeps the id of its old wording.
    write_table(table)
    space.index()
    added = pd.DataFrame({"質問": ["ペンギンの飼い方"], "回答": ["涼しい部屋で飼います。"]})
    removed = list(ids.values())[1:3]
    space.update(add=added, remove=removed)
    return space, ids, removed


def write_workspace():
    space, ids, removed = write_index()
    qrels = SAMPLE.qrels().assign(question_id=lambda t: t["question_id"].map(ids)).dropna()
    qrels = qrels[(qrels["grade"] > 0) & ~qrels["question_id"].isin(removed)]
    queries = SAMPLE.queries()[["query_id", "text"]]
    queries = queries[queries["query_id"].isin(qrels["query_id"])]
    queries.to_csv("queries.tsv", sep="\t", index=False)
    ltr.write_qrels(qrels, "qrels.tsv")
    space.train()
    labelled = qrels[qrels["query_id"].isin(queries["query_id"][::2])]
    space.train(ltr.Recipe(qrels=labelled, queries=queries[::2], trees=20), model="judged")
    runs = {model: space.rank(queries, model=model) for model in ("default", "judged", "bm25")}
    quality = {m: ltr.evaluate(run, qrels, ["ndcg@10"]).mean().item() for m, run in runs.items()}
    clicks, relevant = 0, qrels.groupby("query_id")["question_id"].agg(set)
    with ExperimentLog(space.log_path) as log:
        for query in queries.itertuples():
            shown = space.search(query.text)["question_id"].tolist()
            impression = log.record_impression(query.text, {"default": shown}, shown)
            wanted = relevant[query.query_id]
            clicks += sum(log.record_click(impression, q) for q in shown if q in wanted)
    index = space.current_index()
    indexed = index.questions(np.arange(index.size))
    expected = {"ndcg@10": quality, "searches": len(queries), "clicks": clicks, "removed": removed}
    expected["titles"] = dict(zip(indexed["question_id"], indexed["title"], strict=True))
    Path("expected.json").write_text(json.dumps(expected, ensure_ascii=False, indent=1), "utf-8")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    with chdir(sys.argv[1]):
        write_workspace()
        shutil.make_archive(str(ARCHIVE), "xztar")
