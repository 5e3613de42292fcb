"""Queries as people type them, on LocalgovFAQ without labels: what each form keeps, and `match`."""

import argparse
import shutil
from pathlib import Path

import pandas as pd

import ltr
from eval.quality.ranking import leave_out
from ltr.report.render.text import print_table

FORMS = ("keywords", "kana", "romaji", "slips", "unfinished")


def half_of(queries, all_ids, development):
    """Every other query was used for choices, as in `quality.py`. The rest are reported."""
    return queries[queries["query_id"].isin(all_ids[int(not development) :: 2])]


def ndcg(space, queries, qrels, model):
    judged = qrels[qrels["query_id"].isin(queries["query_id"])]
    return ltr.evaluate(space.rank(queries, model=model, depth=10), judged, ["ndcg@10"]).iloc[:, 0]


def share_kept(space, typed, ids, development):
    """Each form beside the same queries as clean keywords."""
    qrels, rows = ltr.read_qrels(typed / "qrels.tsv"), []
    for form in FORMS:
        queries = half_of(ltr.read_queries(typed / f"{form}.tsv"), ids, development)
        scores = ndcg(space, queries, qrels, "default")
        if form == "keywords":
            clean = scores
        kept = scores.mean() / clean[scores.index].mean()
        rows.append(
            (form, len(queries), ndcg(space, queries, qrels, "bm25").mean(), scores.mean(), kept)
        )
    return pd.DataFrame(rows, columns=["form", "queries", "plain BM25", "nDCG@10", "share kept"])


def not_good(space, faq, typed, ids, development):
    off_topic, qrels = ltr.read_queries(typed / "off-topic.tsv"), ltr.read_qrels(faq / "qrels.tsv")
    sentences = half_of(ltr.read_queries(faq / "queries.tsv"), ids, development)
    sets = {
        "off-topic": half_of(off_topic, off_topic["query_id"], development),
        "answerable sentences": sentences[
            sentences["query_id"].isin(qrels["query_id"][qrels["grade"] == 2])
        ],
    } | {form: half_of(ltr.read_queries(typed / f"{form}.tsv"), ids, development) for form in FORMS}
    searcher, rows = space.searcher(), []
    for name, queries in sets.items():
        results = [searcher.search(text) for text in queries["text"]]
        counts = [sum(r.match != "good" for r in results), sum(bool(r.corrected) for r in results)]
        rows.append((name, len(results), *(count / len(results) for count in counts)))
    return pd.DataFrame(rows, columns=["set", "queries", "not good", "corrected"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds localgovfaq and localgovfaq-typed")
    parser.add_argument("--out", type=Path, default=Path("eval/out/typed"))
    parser.add_argument("--development", action="store_true", help="score the other half")
    options = parser.parse_args()
    faq, typed = options.data / "localgovfaq", options.data / "localgovfaq-typed"
    (options.out / "data").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(faq / "questions.jsonl", options.out / "data" / "questions.jsonl")
    space = ltr.Workspace(options.out / "workspace", options.out / "data")
    leave_out("localgovfaq")
    space.train()
    ids = ltr.read_queries(faq / "queries.tsv")["query_id"]
    print_table(share_kept(space, typed, ids, options.development), title="Quality")
    print_table(not_good(space, faq, typed, ids, options.development), title="match")


if __name__ == "__main__":
    main()
