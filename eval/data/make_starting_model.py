"""Fit the starting model on several collections, and score it on each one left out of the fit.

It writes ltr/learn/starting.json, and beside this script the weights without each collection,
which eval.quality.ranking uses. Run it again after a change to the analysis or to a feature.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, minimize

import ltr
from ltr.learn import starting
from ltr.learn.learners.lambdamart import import_lightgbm
from ltr.report.render.text import print_table

LEFT_OUT = Path(__file__).with_name("starting_left_out.json")
SMALL_SITES = ("vaccine", "lex", "medad", "kosodate")
# How much each collection counts. One with more queries counts more, but not in proportion.
COLLECTIONS = {
    **dict.fromkeys(SMALL_SITES, 1),
    **{"sample": 1, "localgovfaq": 3, "jsquad": 1.5, "travel": 1, "semeval": 0.5, "excerpts": 0.5},
}
SOURCES = {"excerpts": "localgovfaq"}  # These are left out together.
OF_WORDS = ["all_evidence", "all_coverage", "synonym_strength", "kanji_strength"]
OF_VECTORS = [
    "vectors_scaled",
    "closest_all",
    "closest_sum",
    "closest_title",
    "latent_question",
]
OF_ENCODER = ["semantic_question_lead", "semantic_answer_lead", "semantic_support"]
# Each model's feature groups, and the features that it may use.
MODELS = {
    "semantic": (
        ["lexical", "latent", "vectors", "semantic"],
        [*OF_WORDS, *OF_VECTORS, *OF_ENCODER],
    ),
    "vectors": (["lexical", "latent", "vectors"], [*OF_WORDS, *OF_VECTORS]),
    "lexical": (
        ["bm25", "lexical"],
        [*OF_WORDS, "bm25", "all_strength", "all_bm25f", "all_title_cosine"],
    ),
}
DEPTH = 40  # The fit sees this many of a query's candidates: the best by a first, rough fit.
RIDGE = 0.05
SCALE = 0.5  # From log odds to the scale of `Feature.prior`, on which a full match is about 4.


def folder_of(data: Path, name: str) -> Path:
    if name == "sample":
        return Path(ltr.__file__).with_name("sample")
    name = SOURCES.get(name, name)
    return data / "small-sites" / name if name in SMALL_SITES else data / name


def excerpts(questions: pd.DataFrame, count: int = 250) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Queries for which words are enough: a sentence of one answer, with a part asked for."""
    table = questions.assign(text=questions["best_answer"].str.split("。")).explode("text")
    table = table[table["text"].str.len().between(30, 70)].drop_duplicates("text", keep=False)
    table, random, texts = table.sample(count, random_state=0), np.random.default_rng(0), []
    for text in table["text"]:
        start = random.integers(len(text) * 6 // 10)
        texts.append(text[:start] + "何" + text[start + len(text) * 4 // 10 :])
    table = table.assign(query_id=[str(n) for n in range(count)], text=texts, grade=1)
    return table[["query_id", "text"]], table[["query_id", "question_id", "grade"]]


def pairs_of(space: ltr.Workspace, data: Path, name: str, groups: list[str]) -> pd.DataFrame:
    """The candidates of a collection's queries, with their grades and features."""
    queries, qrels = space.data.queries(), space.data.qrels()
    if name == "excerpts":
        queries, qrels = excerpts(space.data.questions())
    sets = {name: queries}
    if name == "localgovfaq":  # The same needs as keywords. They are left out together.
        sets["localgovfaq-short"] = ltr.read_queries(data / "localgovfaq-short/queries.tsv")
    if name == "travel":  # The latest 30% are kept for training with labels to be scored on.
        sets[name] = queries[: int(0.7 * len(queries))][-400:]
    options = {"semantic": True, "adapt_seconds": 0} if "semantic" in groups else {}
    recipe = ltr.Recipe(groups, labels="collection", **options)
    asked = pd.concat(q.assign(query_id=f"{s}:" + q["query_id"]) for s, q in sets.items())
    judged = pd.concat(qrels.assign(query_id=f"{s}:" + qrels["query_id"]) for s in sets)
    lists = space.data.candidates()
    if lists is not None:
        lists = lists.assign(query_id=f"{name}:" + lists["query_id"])
    table = space.features(recipe, queries=asked, candidates=lists).drop(columns="grade")
    table = table.merge(judged, how="left").fillna({"grade": 0})
    table.attrs["qrels"] = judged[judged["query_id"].isin(asked["query_id"])].to_dict("list")
    return table


@dataclass
class Lists:
    """The top candidates of the queries that have a relevant one among them."""

    matrix: np.ndarray
    grades: np.ndarray
    owners: np.ndarray
    firsts: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame, columns: list[str], weights: np.ndarray) -> "Lists":
        matrix, grades = table[columns].to_numpy(np.float64), table["grade"].to_numpy()
        queries = pd.factorize(table["query_id"])[0]
        kept = pd.Series(-matrix @ weights).groupby(queries).rank("first").to_numpy() <= DEPTH
        kept &= np.bincount(queries, grades * kept)[queries] > 0
        _, firsts, owners = np.unique(queries[kept], return_index=True, return_inverse=True)
        return cls(matrix[kept], grades[kept], owners, firsts)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over its query."""
        return np.add.reduceat(values, self.firsts)[self.owners]

    def variances(self) -> np.ndarray:
        sizes = self.sums(np.ones((len(self.matrix), 1)))
        return (self.matrix - self.sums(self.matrix) / sizes).var(axis=0)


def fit(lists: dict[str, Lists]) -> np.ndarray:
    """Softmax regression with a ridge. No weight is negative, so no match ever counts against."""
    spreads = np.sqrt(np.mean([one.variances() for one in lists.values()], axis=0)) + 1e-9
    total = sum(COLLECTIONS[name] for name in lists)

    def loss(weights):
        value, gradient = RIDGE * weights @ weights / 2, RIDGE * weights
        for name, one in lists.items():
            share = COLLECTIONS[name] / total / len(one.firsts)
            scores, targets = one.matrix @ (weights / spreads), one.grades / one.sums(one.grades)
            scores -= np.maximum.reduceat(scores, one.firsts)[one.owners]
            scores -= np.log(one.sums(np.exp(scores)))
            value -= share * targets @ scores
            gradient = gradient + share * (np.exp(scores) - targets) @ one.matrix / spreads
        return value, gradient

    return minimize(loss, np.zeros(len(spreads)), jac=True, bounds=Bounds(0)).x / spreads


def fit_on(tables: dict[str, pd.DataFrame], columns: list[str]):
    """The weights, and the lists that they were fitted on."""
    weights = 1 / np.mean([table[columns].std() for table in tables.values()], axis=0)
    for _ in range(2):
        lists = {name: Lists.of(table, columns, weights) for name, table in tables.items()}
        weights = fit(lists)
    return weights, lists


def boosted(lists: dict[str, Lists], weights: np.ndarray):
    """LambdaMART's trees, grown from the linear model's scores."""
    lightgbm, parts = import_lightgbm(), lists.values()
    matrix = np.vstack([one.matrix for one in parts])
    counts = [np.full(len(o.grades), COLLECTIONS[n] / len(o.firsts)) for n, o in lists.items()]
    rows = lightgbm.Dataset(
        matrix,
        np.concatenate([np.round(2 * one.grades / one.grades.max()) for one in parts]),
        group=np.concatenate([np.bincount(one.owners) for one in parts]),
        weight=(200 * np.concatenate(counts)) ** 0.7,
        init_score=matrix @ weights,
    )
    settings = {"objective": "lambdarank", "label_gain": [0, 1, 2], "verbosity": -1, "seed": 0}
    settings |= {"num_leaves": 6, "learning_rate": 0.05, "min_data_in_leaf": 100, "num_threads": 1}
    settings |= {"extra_trees": True, "monotone_constraints": [1] * len(weights)}
    return lightgbm.train(settings, rows, 150)


def quality(table: pd.DataFrame, scores: np.ndarray) -> pd.Series:
    """Mean nDCG@10 for each set of queries."""
    run = table[["query_id", "question_id"]].assign(score=scores)
    run.attrs = {}
    ndcg = ltr.evaluate(run, pd.DataFrame(table.attrs["qrels"]), ["ndcg@10"])["ndcg@10"]
    return ndcg.groupby(ndcg.index.str.split(":").str[0]).mean()


def named(columns: list[str], weights: np.ndarray) -> dict[str, float]:
    return {c: round(SCALE * w, 4) for c, w in zip(columns, weights, strict=True) if w > 1e-3}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--workspaces", type=Path, help="keep indexes and embeddings here")
    parser.add_argument("--trees", action="store_true", help="also score LambdaMART on top")
    options = parser.parse_args()
    shipped, left_out, scores = {}, {name: {} for name in COLLECTIONS}, {}
    with tempfile.TemporaryDirectory() as scratch:
        root = options.workspaces or Path(scratch)
        spaces = {
            n: ltr.Workspace(root / SOURCES.get(n, n), folder_of(options.data, n))
            for n in COLLECTIONS
        }
        for model, (groups, columns) in MODELS.items():
            tables = {n: pairs_of(space, options.data, n, groups) for n, space in spaces.items()}
            shipped[model], linear, trees = named(columns, fit_on(tables, columns)[0]), [], []
            for name, table in tables.items():
                others = [n for n in tables if SOURCES.get(n, n) != SOURCES.get(name, name)]
                weights, lists = fit_on({n: tables[n] for n in others}, columns)
                left_out[name][model], matrix = named(columns, weights), table[columns].to_numpy()
                linear.append(quality(table, matrix @ weights))
                if options.trees:
                    gains = boosted(lists, weights).predict(matrix, num_threads=1)
                    trees.append(quality(table, matrix @ weights + gains))
            scores[model] = pd.concat(linear)
            scores |= {f"{model} + trees": pd.concat(trees)} if trees else {}
    for path, weights in ((starting.FILE, shipped), (LEFT_OUT, left_out)):
        path.write_text(json.dumps(weights, indent=1) + "\n")
    table = pd.DataFrame(scores).rename_axis("left out")
    print_table(table, title="nDCG@10, with each collection left out of its own fit")


if __name__ == "__main__":
    main()
