"""Ranking quality on the public data sets, with one set of defaults.

Each collection is ranked from a starting model that was fitted without it. The defaults for
training with labels were chosen on the development queries: the first, third, fifth... of
localgovfaq and semeval, and the first 70% of travel. Those rows score the other queries.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

import ltr
from eval.data.make_starting_model import LEFT_OUT, SMALL_SITES, folder_of
from ltr.learn import starting
from ltr.offline.significance import mean_interval
from ltr.report.render.text import print_table

Row = tuple[str, str, pd.Series, pd.Series]  # Setting, measure, ours by query, and the baseline's.

RECIPES = {
    "default": ltr.Recipe(semantic=True, adapt_seconds=0),  # It fails if the encoder is missing.
    "no-semantic": ltr.Recipe(semantic=False),
    "adapted": ltr.Recipe(semantic=True),
}
SIMULATED_USERS = {
    "steep exponential bias, top 10, rates": (ltr.User("position", "exponential", 1.5), 10, True),
    "weak logarithmic bias, top 50, raw log": (ltr.User("position", "logarithmic", 0.7), 50, False),
    "cascade, top 20, raw log": (ltr.User("navigational"), 20, False),
}


def scores(space, queries, qrels, metric="ndcg@10", model="default") -> pd.Series:
    judged = qrels[qrels["query_id"].isin(queries["query_id"])]
    return ltr.evaluate(space.rank(queries, model=model), judged, [metric])[metric]


def without_labels(space: ltr.Workspace, recipe: ltr.Recipe, development: bool) -> Iterator[Row]:
    space.train(replace(recipe, labels="collection"))
    sets, short = {"no labels": space.data.queries()}, Path(f"{space.data.path}-short")
    if short.exists():
        keywords = ltr.read_queries(short / "queries.tsv")
        sets = {"no labels, sentences": sets["no labels"], "no labels, keywords": keywords}
    for setting, queries in sets.items():
        both = (scores(space, queries, space.data.qrels(), model=m) for m in ("default", "bm25"))
        yield setting, "ndcg@10", *both


def localgovfaq(space: ltr.Workspace, recipe: ltr.Recipe, development: bool) -> Iterator[Row]:
    queries, qrels = space.data.queries()[int(not development) :: 2], space.data.qrels()
    space.train(replace(recipe, labels="collection"))
    for metric in ("ndcg@10", "recall@100"):
        both = (scores(space, queries, qrels, metric, model) for model in ("default", "bm25"))
        yield "no labels", metric, *both
    bm25 = scores(space, queries, qrels, model="bm25")
    for setting, by in (("new topics", "topic"), ("repeated topics", "query")):
        ours = space.train(recipe, folds=5, by=by).quality["model"]["ndcg@10"]
        yield f"{setting}: five folds by {by}", "ndcg@10", ours[bm25.index], bm25


def localgovfaq_clicks(
    space: ltr.Workspace, recipe: ltr.Recipe, development: bool
) -> Iterator[Row]:
    if development:  # Its training queries have the only clicks, so none are left to score.
        return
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
            "ndcg@10 beside judgments",
            scores(space, queries, test),
            judged,
        )


def travel(space: ltr.Workspace, recipe: ltr.Recipe, development: bool) -> Iterator[Row]:
    queries, qrels = space.data.queries(), space.data.qrels()
    if development:
        queries = queries[: int(0.7 * len(queries))]
    earlier, later = queries[: int(0.7 * len(queries))], queries[int(0.7 * len(queries)) :]
    recipe = replace(recipe, qrels=qrels[qrels["query_id"].isin(earlier["query_id"])])
    bm25 = scores(space, later, qrels, model="bm25")
    # Views and votes were counted on the day of the dump, which is after every query.
    settings = {
        "nothing from the future": ["question", "popularity", "trueskill", "irt"],
        "with the dump's views and votes": [],
    }
    for setting, without in settings.items():
        space.train(replace(recipe, without=without))
        yield setting, "ndcg@10", scores(space, later, qrels), bm25


def semeval(space: ltr.Workspace, recipe: ltr.Recipe, development: bool) -> Iterator[Row]:
    quality = space.train(recipe, folds=5).quality
    ours = quality["model"]["map"][int(not development) :: 2]
    yield "five folds", "map beside the given order", ours, quality["given"]["map"]


# Each study's function and collections. The queries of several collections are pooled.
STUDIES = {
    "small-sites": (without_labels, SMALL_SITES),
    "city": (without_labels, ["localgovfaq"]),
    "jsquad": (without_labels, ["jsquad"]),
    "localgovfaq": (localgovfaq, ["localgovfaq"]),
    "localgovfaq-clicks": (localgovfaq_clicks, ["localgovfaq-clicks"]),
    "travel": (travel, ["travel"]),
    "semeval": (semeval, ["semeval"]),
}


def leave_out(collection: str) -> None:
    """From now on, training in this process starts from weights that never saw this collection."""
    starting.WEIGHTS.update(json.loads(LEFT_OUT.read_bytes())[collection.removesuffix("-clicks")])


def margin(values: pd.Series) -> float:
    return mean_interval(values)[1] - values.mean()


def summaries(study: str, options: argparse.Namespace, root: Path) -> Iterator[dict]:
    (function, collections), found = STUDIES[study], defaultdict(lambda: defaultdict(list))
    for name in collections:
        leave_out(name)
        space = ltr.Workspace(root / name, folder_of(options.data, name))
        for model in options.models:
            rows = function(space, RECIPES[model], options.development)
            for setting, measure, ours, baseline in rows:
                found[setting, measure][model].append(
                    pd.DataFrame({"ours": ours, "baseline": baseline[ours.index]})
                )
    for (setting, measure), by_model in found.items():
        for model, parts in by_model.items():
            ours, baseline = (column for _, column in pd.concat(parts, ignore_index=True).items())
            yield {
                **{"data": study, "setting": setting, "measure": measure, "model": model},
                **{"queries": len(ours), "ltr": ours.mean(), "±": margin(ours)},
                **{"baseline": baseline.mean(), "lead": (ours - baseline).mean()},
                "lead ±": margin(ours - baseline),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--only", nargs="+", choices=list(STUDIES), default=list(STUDIES))
    parser.add_argument("--models", nargs="+", choices=list(RECIPES), default=list(RECIPES)[:2])
    parser.add_argument("--workspaces", type=Path, help="keep indexes and embeddings here")
    parser.add_argument("--development", action="store_true", help="score the development queries")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = options.workspaces or Path(scratch)
        rows = [row for study in options.only for row in summaries(study, options, root)]
    print_table(pd.DataFrame(rows), title="95% intervals; the baseline is BM25 unless named")


if __name__ == "__main__":
    main()
