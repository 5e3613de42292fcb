"""Ranking quality on the public data sets, with one set of defaults.

The defaults were chosen on the first, third, fifth... query of localgovfaq and semeval and on the
first 70% of travel. Every figure here is for the other queries.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

import ltr
from ltr.features.semantic import DEFAULT_MODEL
from ltr.offline.significance import mean_interval
from ltr.report.text import print_table

Row = tuple[str, str, pd.Series, pd.Series]  # Setting, measure, ours by query, and the baseline's.

SIMULATED_USERS = {
    "steep exponential bias, top 10, rates": (ltr.User("position", "exponential", 1.5), 10, True),
    "weak logarithmic bias, top 50, raw log": (ltr.User("position", "logarithmic", 0.7), 50, False),
    "cascade, top 20, raw log": (ltr.User("navigational"), 20, False),
}


def scores(space, queries, qrels, metric="ndcg@10", model="default") -> pd.Series:
    judged = qrels[qrels["query_id"].isin(queries["query_id"])]
    return ltr.evaluate(space.rank(queries, model=model), judged, [metric])[metric]


def localgovfaq(space: ltr.Workspace, recipe: ltr.Recipe) -> Iterator[Row]:
    queries, qrels = space.data.queries()[1::2], space.data.qrels()
    for by in ("query", "topic"):
        quality = space.train(recipe, folds=5, by=by).quality
        ours, bm25 = (quality[name]["ndcg@10"] for name in ("model", "bm25"))
        yield f"five folds by {by}", "nDCG@10", ours[ours.index.isin(queries["query_id"])], bm25
    space.train(replace(recipe, labels="collection"))
    for metric in ("ndcg@10", "recall@100"):
        both = (scores(space, queries, qrels, metric, model) for model in ("default", "bm25"))
        yield "no queries or qrels", metric, *both


def localgovfaq_clicks(space: ltr.Workspace, recipe: ltr.Recipe) -> Iterator[Row]:
    folder = space.data.path
    train, test = (ltr.read_qrels(folder / f"judgments/{name}.tsv") for name in ("train", "test"))
    queries = ltr.read_queries(folder / "OpenLiveQ-queries-test.tsv")
    space.train(replace(recipe, qrels=train))
    judged = scores(space, queries, test)
    shown = space.data.candidates()
    shown = shown[shown["query_id"].isin(train["query_id"])]
    logs = {"its own clicks": None}
    for name, (user, depth, as_rates) in SIMULATED_USERS.items():
        clicks = ltr.simulate_clicks(shown, train, user, depth=depth, seed=1)
        logs[name] = ltr.to_clickthrough(clicks) if as_rates else clicks
    for name, clicks in logs.items():
        space.train(replace(recipe, labels="clicks", clicks=clicks))
        yield (
            f"{name} (simulated)",
            "nDCG@10 beside judgments",
            scores(space, queries, test),
            judged,
        )


def travel(space: ltr.Workspace, recipe: ltr.Recipe) -> Iterator[Row]:
    queries, qrels = space.data.queries(), space.data.qrels()
    later = queries[int(0.7 * len(queries)) :]
    recipe = replace(recipe, qrels=qrels[~qrels["query_id"].isin(later["query_id"])])
    bm25 = scores(space, later, qrels, model="bm25")
    of_the_dump = ["question", "popularity", "trueskill", "irt"]
    for name, without in (("later queries", []), ("the same, no views or votes", of_the_dump)):
        space.train(replace(recipe, without=without))
        yield name, "nDCG@10", scores(space, later, qrels), bm25


def semeval(space: ltr.Workspace, recipe: ltr.Recipe) -> Iterator[Row]:
    quality = space.train(recipe, folds=5).quality
    yield (
        "five folds",
        "MAP beside the given order",
        quality["model"]["map"][1::2],
        quality["given"]["map"],
    )


STUDIES = {
    study.__name__.replace("_", "-"): study
    for study in (localgovfaq, localgovfaq_clicks, travel, semeval)
}


def summary(data: str, setting: str, measure: str, ours: pd.Series, baseline: pd.Series) -> dict:
    baseline = baseline[ours.index]
    return {
        "data": data,
        "setting": setting,
        "measure": measure,
        "queries": len(ours),
        "ltr": ours.mean(),
        "±": mean_interval(ours)[1] - ours.mean(),
        "baseline": baseline.mean(),
        "lead": (ours - baseline).mean(),
        "lead ±": mean_interval(ours - baseline)[1] - (ours - baseline).mean(),
        "ratio": ours.mean() / baseline.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    parser.add_argument("--semantic", action="store_true", help=f"with {DEFAULT_MODEL}")
    parser.add_argument("--workspaces", type=Path, help="keep indexes and embeddings here")
    options = parser.parse_args()
    recipe = ltr.Recipe(semantic=DEFAULT_MODEL if options.semantic else None)
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            summary(name, *row)
            for name in options.only
            for space in [
                ltr.Workspace((options.workspaces or Path(scratch)) / name, options.data / name)
            ]
            for row in STUDIES[name](space, recipe)
        ]
    print_table(pd.DataFrame(rows), title="95% intervals; the baseline is BM25 unless named")


if __name__ == "__main__":
    main()
