"""A site's loop, with simulated visitors over HTTP: serve BM25, collect clicks, train, compare.

    python -m eval.quality.live_loop [DATA/localgovfaq] [--user navigational]

The site has the questions and answers alone; only the visitors know the judgments. A third of the
queries are kept back while clicks are collected, to stand for new ones. A control, `no-clicks`,
learns from the collection alone, which shows how much of the gain is owed to the clicks.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from eval.speed.served import Served
from ltr.clicks.users import User
from ltr.data.folder import open_folder
from ltr.offline.evaluate import evaluate
from ltr.online.methods.method import PAGE_LENGTH
from ltr.report.render.text import print_table
from ltr.workspace import Workspace

MODELS = ["bm25", "no-clicks", "default"]
NEW_SHARE = 1 / 3


def run_ltr(*arguments):
    command = [sys.executable, "-m", "ltr", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


class Visitors:
    def __init__(self, user, qrels, random):
        pairs = list(zip(qrels["query_id"], qrels["question_id"], strict=True))
        self.numbers, self.random = {pair: at for at, pair in enumerate(pairs)}, random
        # The pair after the judged ones stands for every unjudged one.
        known = pd.DataFrame([*pairs, ("", "")], columns=["query_id", "question_id"])
        self.behaviour = user.facing(known, qrels, PAGE_LENGTH)

    def visit(self, server, queries, searches):
        """Search for random queries and click, and return the number of clicks that counted."""
        counted = 0
        for query in queries.sample(searches, replace=True, random_state=self.random).itertuples():
            page = server.search(query.text)
            ids = [result["question_id"] for result in page["results"]]
            shown = [self.numbers.get((query.query_id, id), len(self.numbers)) for id in ids]
            padded = np.array([shown + [-1] * (PAGE_LENGTH - len(shown))])
            for place in np.flatnonzero(self.behaviour.browse(padded, self.random)):
                counted += server.click(page["impression_id"], ids[place])
        return counted


def export_collection(data, folder):
    folder.mkdir()
    data.questions().to_parquet(folder / "questions.parquet")
    if (answers := data.answers()) is not None:
        answers.to_parquet(folder / "answers.parquet")


def compare(workspace, visitors, queries, searches, log):
    """The trained model's credit over each rival, for each 100 searches."""
    with Served("--workspace", workspace, "--model", ",".join(MODELS), "--log", log) as server:
        clicks = visitors.visit(server, queries, searches)
    (phase,) = json.loads(run_ltr("multileave", "--log", log, "--json"))["phases"]
    if phase["clicks"] != clicks:
        raise SystemExit(f"{clicks} clicks were acknowledged, but the report has {phase['clicks']}")
    for pair in phase["pairs"]:
        if "default" in (pair["run"], pair["against"]):
            scale = (100 if pair["run"] == "default" else -100) / phase["impressions"]
            low, high = sorted(scale * pair[end] for end in ("low_at_large", "high_at_large"))
            yield {
                "against": pair["against" if scale > 0 else "run"],
                "lead": scale * pair["preference"],
                "low": low,
                "high": high,
                "p": pair["p_at_large"],
            }


def judged_quality(workspace, queries, qrels):
    own, space = qrels[qrels["query_id"].isin(queries["query_id"])], Workspace(workspace)
    runs = {model: space.rank(queries[["query_id", "text"]], model=model) for model in MODELS}
    return {model: evaluate(run, own)["ndcg@10"].mean() for model, run in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", type=Path, default=Path(ltr.__file__).parent / "sample")
    parser.add_argument("--user", default="navigational")
    parser.add_argument("--collect", type=int, default=3000, help="searches before training")
    parser.add_argument("--compare", type=int, default=1000, help="searches in each comparison")
    parser.add_argument("--seed", type=int, default=0, help="the server's lists stay random")
    given = parser.parse_args()
    data, random = open_folder(given.data), np.random.default_rng(given.seed)
    queries, qrels = data.queries(), data.qrels()
    if queries is None or qrels is None:
        parser.error("the data needs queries and qrels, for the visitors to follow")
    queries = queries[queries["query_id"].isin(qrels["query_id"])].drop_duplicates("text")
    new = queries.sample(frac=NEW_SHARE, random_state=random)
    sets = {"recurring": queries.drop(new.index), "new": new}
    visitors, leads, quality = Visitors(User(given.user), qrels, random), [], []

    with tempfile.TemporaryDirectory() as scratch:
        site, workspace = Path(scratch) / "data", Path(scratch) / "workspace"
        export_collection(data, site)
        with Served("--data", site, "--workspace", workspace) as server:
            clicks = visitors.visit(server, sets["recurring"], given.collect)
            run_ltr("train", "--workspace", workspace, "--labels", "clicks")
            server.wait_until(lambda health: "default" in health["models"])
        run_ltr("train", "--workspace", workspace, "--labels", "collection", "--model", "no-clicks")
        for name, some in sets.items():
            label, log = {"queries": f"{len(some)} {name}"}, Path(scratch) / f"{name}.sqlite"
            leads += [label | row for row in compare(workspace, visitors, some, given.compare, log)]
            quality.append(label | judged_quality(workspace, some, qrels))

    print(
        f"Simulated {given.user} visitors: {given.collect:,} searches of BM25, {clicks:,} clicks."
    )
    print_table(
        pd.DataFrame(leads).round(dict.fromkeys(["lead", "low", "high"], 1)),
        title=f"The model trained on them, in {given.compare:,} live searches for each set of "
        "queries: its lead in credit for each 100 searches, with the 95% interval over queries",
    )
    print_table(pd.DataFrame(quality), title="nDCG@10 by the judgments")


if __name__ == "__main__":
    main()
