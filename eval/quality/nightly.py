"""Training on a site's log, with simulated visitors: scripted clicks, and a month of nights.

    python -m eval.quality.nightly month [DATA] [--nights 30]
    python -m eval.quality.nightly scripted [DATA]

The site has only its questions and answers. The judgments are known to the visitors, and are used
to measure true nDCG@10. Everything here is simulated.
"""

import argparse
import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from ltr.offline.significance import mean_interval
from ltr.online.live import ExperimentLog
from ltr.report.render.text import print_table

SCRIPTED_CLICKS = 40


class Site:
    """A workspace without labels, and visitors who know what they want."""

    def __init__(self, source, folder, recipe=None, seed=0):
        data = ltr.open_folder(source)
        self.folder, self.recipe, self.random = Path(folder), recipe, np.random.default_rng(seed)
        self.queries, self.qrels = data.queries().drop_duplicates("text"), data.qrels()
        self.queries = self.queries[self.queries["query_id"].isin(self.qrels["query_id"])]
        self.publish(data.questions())
        self.space = ltr.Workspace(self.folder / "workspace", self.folder / "data")

    def publish(self, questions):
        self.questions = questions
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        questions.to_parquet(self.folder / "data" / "questions.parquet")

    def train(self):
        return self.space.train(self.recipe)

    def run(self, depth=10):
        model = "default" if self.space.models() else "bm25"
        return self.space.rank(self.queries, model=model, depth=depth)

    def quality(self):
        """True nDCG@10 by query, among the questions that are still published."""
        qrels = self.qrels[self.qrels["question_id"].isin(self.questions["question_id"])]
        qrels = qrels[qrels["query_id"].isin(self.queries["query_id"])]
        return ltr.evaluate(self.run(), qrels, ["ndcg@10"])["ndcg@10"]

    def record(self, searches):
        """Log searches: (query id, the questions shown, the questions clicked)."""
        texts = self.queries.set_index("query_id")["text"]
        with ExperimentLog(self.space.log_path) as log:
            for query_id, shown, clicked in searches:
                search = log.record_impression(
                    texts[query_id], {"default": shown}, shown, wait=False
                )
                for question_id in clicked:
                    log.record_click(search, question_id)

    def visit(self, searches, user="navigational"):
        seed = int(self.random.integers(2**31))
        clicks = ltr.simulate_clicks(
            self.run(), self.qrels, ltr.User(user), impressions=searches, seed=seed
        )
        self.record(
            (
                page["query_id"].iloc[0],
                list(page["question_id"]),
                page["question_id"][page["clicked"]],
            )
            for _, page in clicks.groupby("impression_id")
        )

    def script(self, queries):
        """Click one question, spread over this many of the queries for which it is wrong."""
        run = self.run(depth=100)
        wrong = run.merge(self.qrels, how="left").fillna({"grade": 0}).query("grade == 0")
        target = wrong.query("rank <= 20")["question_id"].value_counts().index[0]
        chosen = wrong[wrong["question_id"] == target].nsmallest(queries, "rank")
        lists = run.groupby("query_id")["question_id"].agg(list)
        turns = chosen.iloc[np.arange(SCRIPTED_CLICKS) % len(chosen)].itertuples()
        self.record((t.query_id, lists[t.query_id][: max(t.rank, 10)], [target]) for t in turns)

    def edit(self):
        """Delete one question, and reword another."""
        questions = self.questions.sample(frac=1, random_state=self.random)[1:]
        questions.loc[questions.index[0], "title"] += "（改訂）"
        self.publish(questions.sort_index())


def month(site, nights, searches, edit_every=3):
    """A row for each night: true nDCG@10 after training, and its change from just before."""
    site.train()
    for night in range(1, nights + 1):
        site.visit(searches)
        if night % edit_every == 0:
            site.edit()
        before, training = site.quality(), site.train()
        after = site.quality()
        low, high = mean_interval((after - before).to_numpy())
        yield {
            "night": night,
            "saved": "no" if training.refusal else training.record["labels"],
            "ndcg@10": after.mean(),
            "change": (after - before).mean(),
            "low": low,
            "high": high,
        }


def scripted(site, traffic, spreads):
    """A row for each amount of honest traffic: true nDCG@10, and what the script costs."""
    site.train()
    path, kept = site.space.path, site.folder / "kept"
    shutil.copytree(path, kept)
    for searches in traffic:
        row = {"honest searches": searches}
        for queries in (0, *spreads):
            shutil.rmtree(path)
            shutil.copytree(kept, path)
            site.random = np.random.default_rng(searches)
            if searches:
                site.visit(searches)
            if queries:
                site.script(queries)
            site.train()
            quality = site.quality().mean()
            row |= {f"on {queries}": quality - row["ndcg@10"]} if queries else {"ndcg@10": quality}
        yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=["month", "scripted"])
    parser.add_argument("data", nargs="?", type=Path, default=Path(ltr.__file__).parent / "sample")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--searches", type=int, default=100, help="in each day of the month")
    given = parser.parse_args()
    logging.getLogger("ltr").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(given.data, scratch)
        if given.study == "month":
            rows = month(site, given.nights, given.searches)
            title = "Simulated nights: true nDCG@10, and its change with the 95% interval"
        else:
            rows = scripted(site, (0, 200, 3000), (1, 2, 4, 8, 40))
            title = "Simulated: the change in true nDCG@10 from 40 scripted clicks on N queries"
        print_table(pd.DataFrame(rows), title=title)


if __name__ == "__main__":
    main()
