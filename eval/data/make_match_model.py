"""Fit the model behind `match`, and score it on each collection with that collection left out.

    python -m eval.data.make_match_model DATA --write

A query is answered if a relevant question is among its first three results. The others that count
are known to have no answer: the collections' own lists, the model-written `unanswered.tsv` beside
this script, and queries whose answers were left out of a random part of their collection.
Workspaces are kept in --out, so that a second run need not encode the questions again.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import ltr
import ltr.search
from eval.quality.ranking import leave_out

SMALL_SITES = ("kosodate", "lex", "medad", "vaccine")
# The recipe for each kind of evidence. BM25 needs no training.
RECIPES = {
    "encoder": ltr.Recipe(semantic=True, adapt_seconds=0),
    "vectors": ltr.Recipe(semantic=False),
    "words": None,
}
# Doubting a right answer costs a visitor more than showing a wrong one, so this is below a half.
LEAST_PROBABILITY = 0.3


@dataclass
class Collection:
    name: str
    source: str  # A collection and its parts are left out together.
    questions: pd.DataFrame
    queries: pd.DataFrame  # kind, text, and the set of `relevant` ids, which may be empty.


def judged(kind, queries, qrels):
    grades = ltr.read_qrels(qrels).query("grade > 0")
    relevant = grades.groupby("query_id")["question_id"].agg(set)
    table = ltr.read_queries(queries)
    return table.assign(kind=kind, relevant=table["query_id"].map(relevant)).dropna(
        subset="relevant"
    )


def unanswered(kind, texts):
    return pd.DataFrame([{"kind": kind, "text": text, "relevant": set()} for text in texts])


def whole(name, folder, *more):
    questions = ltr.open_folder(folder).questions()
    queries = [judged("answered", folder / "queries.tsv", folder / "qrels.tsv"), *more]
    columns = ["question_id", "title", "body", "best_answer"]
    return Collection(name, name, questions[columns], pd.concat(queries, ignore_index=True))


def part(collection, size, seed):
    """Some of the questions. The queries that lose their answers are on topic but unanswered."""
    questions = collection.questions.sample(size, random_state=seed)
    queries = collection.queries[collection.queries["kind"] == "answered"]
    kept = queries["relevant"].map(set(questions["question_id"]).intersection)
    queries = queries.assign(relevant=kept, kind=np.where(kept.map(bool), "in part", "left out"))
    queries = queries.sample(frac=1, random_state=seed).groupby("kind").head(100)
    return Collection(f"{collection.name}-{size}-{seed}", collection.source, questions, queries)


def collections(data):
    def texts(path):
        return ltr.read_queries(data / path)["text"]

    written = pd.read_csv(Path(__file__).with_name("unanswered.tsv"), sep="\t").groupby("kind")
    off_topic = unanswered("off topic", written.get_group("off-topic")["text"])
    city = whole(
        "localgovfaq",
        data / "localgovfaq",
        judged("answered", data / "localgovfaq-short/queries.tsv", data / "localgovfaq/qrels.tsv"),
        unanswered("off-topic keywords", texts("localgovfaq-short/off-topic-keywords.tsv")),
        unanswered("off-topic sentences", texts("localgovfaq-short/off-topic-sentence.tsv")),
        off_topic,
    )
    yield from (city, part(city, 100, 0), part(city, 300, 1))
    for name in SMALL_SITES:
        own = unanswered("unanswered", texts(f"small-sites/{name}/unanswered.tsv"))
        site = whole(name, data / "small-sites" / name, own, off_topic)
        yield site
        yield from (part(site, len(site.questions) // 2, seed) for seed in range(2))
    own = unanswered("unanswered", written.get_group("sample")["text"])
    sample = whole("sample", Path(ltr.__file__).with_name("sample"), own)
    yield from (sample, part(sample, 80, 0))
    yield part(whole("jsquad", data / "jsquad"), 400, 0)


def searcher_for(collection, kind, out):
    folder = out / collection.name
    if not folder.exists():
        (folder / "data").mkdir(parents=True)
        rows = collection.questions.to_json(orient="records", lines=True)
        (folder / "data" / "questions.jsonl").write_text(rows, encoding="utf-8")
    space = ltr.Workspace(folder / "workspace", folder / "data")
    if RECIPES[kind]:
        space.train(RECIPES[kind], model=kind, replace=True)
    return space.searcher(kind if RECIPES[kind] else "bm25")


def examples(collection, searcher):
    """A row for each query that is answered or has no answer. One with no results is blank."""
    for kind, text, relevant in collection.queries[["kind", "text", "relevant"]].to_numpy():
        query = searcher.analyse(text)
        batch, scores = searcher.retrieve([query], 100)
        fit = searcher.fit(query, batch.docs[batch.best_first(scores)])
        is_answered = not relevant.isdisjoint(searcher.index.question_ids(fit.docs[:3]))
        if is_answered or not relevant:
            row = {"source": collection.source, "kind": kind, "text": text, "fits": is_answered}
            yield row | (fit.evidence()[1] if len(fit.docs) and query.words else {})


def fitted(table):
    """The weights and the threshold. Both classes weigh the same, and large sets weigh less."""
    table = table.dropna()
    weights = table.groupby(["source", "kind"])["fits"].transform("size") ** -0.5
    weights *= len(table) / 2 / weights.groupby(table["fits"]).transform("sum")
    figures = table.select_dtypes("number")
    means, spreads = figures.mean(), figures.std()
    model = LogisticRegression(C=0.3).fit((figures - means) / spreads, table["fits"], weights)
    slopes = model.coef_[0] / spreads
    odds = np.log(LEAST_PROBABILITY / (1 - LEAST_PROBABILITY))
    return {**slopes, "threshold": odds - model.intercept_[0] + slopes @ means}


def doubted_when_left_out(table):
    figures, doubted = table.select_dtypes("number"), pd.Series(True, table.index)
    for source, rows in figures.groupby(table["source"]):
        weights = pd.Series(fitted(table[table["source"] != source]))
        doubted[rows.index] = ~(rows @ weights[figures.columns] >= weights["threshold"])
    sources = table["source"].replace(dict.fromkeys(SMALL_SITES, "small sites"))
    return doubted.groupby([sources, table["kind"]]).agg(queries="size", doubted="mean")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="holds localgovfaq, small-sites and the others")
    parser.add_argument("--out", type=Path, default=Path("eval/out/match"))
    parser.add_argument("--write", action="store_true", help="replace ltr/search/match.json")
    options = parser.parse_args()
    rows = {kind: [] for kind in RECIPES}
    for collection in collections(options.data):
        leave_out(collection.source)  # The ranking must not have seen these queries either.
        for kind in RECIPES:
            rows[kind] += examples(collection, searcher_for(collection, kind, options.out))
    tables = {kind: pd.DataFrame(some) for kind, some in rows.items()}
    pd.concat(tables).to_csv(options.out / "examples.csv")
    report = {kind: doubted_when_left_out(table) for kind, table in tables.items()}
    print(pd.concat(report, axis=1).round(3).to_string())
    if options.write:
        weights = {
            kind: {name: round(float(value), 3) for name, value in fitted(table).items()}
            for kind, table in tables.items()
        }
        path = Path(ltr.search.__file__).with_name("match.json")
        path.write_text(json.dumps(weights, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
