"""Features, trees and `ltr rank` beside their peers, on a folder from `make_openliveq.py`."""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import bm25s
import lightgbm
import numpy as np
import pandas as pd

import ltr
from ltr.index.format.words import FIELDS
from ltr.learn.learners.trees import Trees
from ltr.report.render.text import print_table
from ltr.retrieve.given import match_given
from tests.features.plain_letor import all_features

MODEL = "organisers"
THE_77 = ["letor", "question"]
DEPTH = 1000


def fastest(work, repeats=3):
    """The last result, and the shortest time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, min(times)


def statistics_of(index):
    means = dict(
        zip(
            ("title", "body", "best_answer"),
            (index.field_totals / index.size).tolist(),
            strict=True,
        )
    )
    return SimpleNamespace(
        size=index.size,
        vocabulary=int(index.field_cf.any(axis=1).sum()),
        tokens=int(index.field_totals.sum()),
        df=Counter(dict(enumerate(index.df.tolist()))),
        cf=Counter(dict(enumerate(index.field_cf.sum(axis=1).tolist()))),
        mean_length=means | {"snippet": index.snippet_total / index.listing_count},
    )


def facts_of(index):
    statuses = np.array([*index.statuses, ""], object)[index.status_codes]
    columns = (index.answer_count, index.view_count, statuses, index.updated_at)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def time_features(space, queries):
    """One core each. The oracle gets its texts as lists of term ids, ready in memory."""
    searcher = space.searcher(MODEL)
    index, analysed = searcher.index, searcher.analyser.analyse_all(queries[:20], widen=False)
    (batch,) = match_given(
        index, analysed, space.data.candidates(), set(queries["query_id"])
    ).batches
    statistics, facts, pairs = statistics_of(index), facts_of(index), []
    for query, rows in batch.spans():
        words = [t if t >= 0 else w for w, t in zip(query.words, query.terms.tolist(), strict=True)]
        for doc, listing in zip(batch.docs[rows].tolist(), batch.listings[rows], strict=True):
            pair = dict(zip(("answers", "views", "status", "updated"), facts[doc], strict=True))
            texts = index.words(np.array([doc]))
            pair |= {name: texts.of(0, field).tolist() for field, name in enumerate(FIELDS)}
            pair |= {
                "snippet": index.snippet_words(np.array([listing])).terms.tolist(),
                "rank": int(index.listing_ranks[listing]),
            }
            pairs.append((words, pair))
    expected, theirs = fastest(
        lambda: [all_features(words, pair, statistics) for words, pair in pairs]
    )
    matrix, ours = fastest(lambda: searcher.features.compute(batch), 7)
    np.testing.assert_allclose(matrix, expected, rtol=1e-5, atol=1e-5)
    return matrix, (f"77 features, {len(pairs):,} pairs, one core", theirs, ours)


def time_trees(matrix):
    random = np.random.default_rng(0)
    ranks = pd.DataFrame(matrix).rank(pct=True).to_numpy()
    target = np.sin(ranks @ random.normal(size=matrix.shape[1]))
    matrix = np.where(random.random(matrix.shape) < 0.05, np.float32("nan"), matrix)
    booster = lightgbm.train(
        {"num_leaves": 31, "verbosity": -1}, lightgbm.Dataset(matrix, target), 300
    )
    trees, rows = Trees.parse(booster.model_to_string()), matrix[:1000]
    expected, theirs = fastest(lambda: booster.predict(rows, num_threads=1), 20)
    scores, ours = fastest(lambda: trees.score(rows), 20)
    np.testing.assert_array_equal(scores, expected)
    return "300 trees of 31 leaves, 1,000 rows, one core", theirs, ours


def prepare_glue(space, folder):
    index, ranker = space.index(), space.searcher(MODEL).model.rankers["retrieve"]
    vocabulary = {word: term for term, word in enumerate(index.terms(range(index.term_count)))}
    ids = index.question_ids(np.arange(index.size)).tolist()
    (folder / "tables.pickle").write_bytes(
        pickle.dumps((vocabulary, statistics_of(index), ids, facts_of(index)))
    )
    words = index.words(np.arange(index.size))
    np.save(folder / "tokens.npy", words.terms)
    np.save(folder / "starts.npy", words.starts)
    retriever = bm25s.BM25(k1=1.2, b=0.75)
    texts = [words.of(doc).tolist() for doc in range(index.size)]
    retriever.index((texts, vocabulary), show_progress=False)
    retriever.save(folder / "bm25s")
    names = ltr.list_features(THE_77)["feature"].tolist()
    linear = {"columns": [names.index(name) for name in ranker.columns]}
    linear |= {
        name: getattr(ranker.learner.linear, name).tolist() for name in ("weights", "centres")
    }
    (folder / "linear.json").write_text(json.dumps(linear))
    (folder / "trees.txt").write_text(ranker.learner.forest.text)


def time_rank(space, queries, folder):
    """Free queries, so that both retrieve their own candidates."""
    # The peer adds no corrections or related words, so only queries that get none are timed.
    analysed = space.searcher(MODEL).analyse_all(queries)
    queries = queries[[not (query.related or query.corrected) for query in analysed]]
    queries = queries.iloc[np.arange(len(analysed)) % len(queries)]
    path, runs = folder / "queries.tsv", [folder / "glued.tsv", folder / "ltr.tsv"]
    free = queries.assign(query_id=[f"free-{number}" for number in range(len(queries))])
    free[["query_id", "text"]].to_csv(path, sep="\t", header=False, index=False)
    glue = ["-m", "eval.speed.glued_ranker", folder, path, runs[0], DEPTH]
    command = ["-m", "ltr", "rank", "--workspace", space.path, "--model", MODEL, "--queries", path]
    command += ["--depth", DEPTH, "--output", runs[1]]
    theirs, ours = (
        fastest(
            lambda words=words: subprocess.run(
                [sys.executable, *map(str, words)], check=True, capture_output=True
            ),
            2 if len(queries) < 1000 else 1,
        )[1]
        for words in (glue, command)
    )
    tops = [run[run["rank"] <= 10][["query_id", "question_id"]] for run in map(ltr.read_run, runs)]
    # Only questions that tie in BM25 at the last place may differ.
    if (shared := len(tops[0].merge(tops[1])) / len(tops[1])) < 0.98:
        sys.exit(f"the top tens agree on only {shared:.1%}")
    return f"ltr rank, {len(queries):,} queries × {DEPTH:,}, whole process, all cores", theirs, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--workspace", type=Path, default=Path("eval/out/speed"))
    options = parser.parse_args()
    space = ltr.Workspace(options.workspace, options.data)
    space.train(ltr.Recipe(features=THE_77, retriever="bm25", learner="lambdamart"), model=MODEL)
    queries = space.data.queries()
    matrix, features = time_features(space, queries)
    rows = [features, time_trees(matrix)]
    with tempfile.TemporaryDirectory() as folder:
        prepare_glue(space, Path(folder))
        many = pd.concat(
            [
                queries.assign(query_id=f"{n}-" + queries["query_id"])
                for n in range(-(-1000 // len(queries)))
            ]
        )
        rows += [time_rank(space, many[:count], Path(folder)) for count in (100, 1000)]
    table = pd.DataFrame(rows, columns=["work", "peer, s", "ltr, s"])
    print_table(table.assign(ratio=table["peer, s"] / table["ltr, s"]), title="The results agree")


if __name__ == "__main__":
    main()
