"""Similar questions and `ltr duplicates` on travel.stackexchange.com's marked duplicates.

    python -m eval.quality.similar DATA/travel SCRATCH [--development]

The model has no labels. The design was chosen on every other draft, and the rest are reported.
The peers need the semantic extra.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

import ltr
from eval.quality.ranking import leave_out
from ltr.embeddings.encoder import DEFAULT
from ltr.report.render.text import print_table

FIRST, PAIRS = 5, 1_000


def first_five(space, drafts, vectors, ids):
    """Each system's first results for each draft. The drafts' vectors follow the questions'."""
    from sentence_transformers.util import semantic_search

    ours, bm25 = space.searcher(), space.searcher("bm25")
    hits = semantic_search(vectors[drafts.index + len(ids)], vectors[: len(ids)], top_k=FIRST)
    return {
        "BM25": [bm25.search(t, depth=FIRST, as_typed=True).question_ids for t in drafts["text"]],
        "sentence-transformers": [[ids[hit["corpus_id"]] for hit in own] for own in hits],
        "ltr": [ours.similar(text, depth=FIRST).question_ids for text in drafts["text"]],
    }


def first_pairs(space, questions, vectors):
    """Each system's likeliest pairs."""
    from sentence_transformers.util import paraphrase_mining_embeddings

    ids, words = questions["question_id"].tolist(), TfidfVectorizer().fit_transform(questions.title)
    by_words = []
    for start in range(0, len(ids), 1_000):
        cosines = (words[start : start + 1_000] @ words.T).tocoo()
        kept = (cosines.data > 0.4) & (cosines.row + start < cosines.col)
        by_words += zip(
            cosines.data[kept], cosines.row[kept] + start, cosines.col[kept], strict=True
        )
    peers = {
        "tf-idf cosine": sorted(by_words, reverse=True),
        "paraphrase_mining": paraphrase_mining_embeddings(vectors, top_k=20, max_pairs=10 * PAIRS),
    }
    found = {name: [(ids[a], ids[b]) for _, a, b in pairs] for name, pairs in peers.items()}
    start, table = time.perf_counter(), space.searcher().duplicates()
    print(f"ltr lists {len(table):,} pairs in {time.perf_counter() - start:.1f} s.")
    return found | {"ltr": table[["question_id", "other_id"]].to_numpy()}


def main():
    from sentence_transformers import SentenceTransformer

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--development", action="store_true")
    given = parser.parse_args()
    leave_out("travel")
    data = ltr.open_folder(given.data)
    questions, drafts, qrels = data.questions(), data.queries(), data.qrels()
    added = drafts.set_axis(["question_id", "title", "created_at"], axis=1)
    everything = pd.concat([questions, added], ignore_index=True)
    given.scratch.mkdir(parents=True, exist_ok=True)
    if not (saved := given.scratch / "vectors.npy").exists():
        peer = SentenceTransformer(DEFAULT.model, revision=DEFAULT.revision).float()
        np.save(saved, peer.encode(everything["title"].tolist()))
    vectors, drafts = np.load(saved), drafts[0 if given.development else 1 :: 2]
    originals = qrels.groupby("query_id")["question_id"].agg(set)[drafts["query_id"]]

    space = ltr.Workspace(given.scratch / "workspace", given.data)
    space.train(ltr.Recipe(labels="collection"))
    found = first_five(space, drafts, vectors, questions["question_id"].tolist())
    shares = {
        name: np.mean([not own.isdisjoint(ids) for own, ids in zip(originals, lists, strict=True)])
        for name, lists in found.items()
    }
    title = f"Of {len(drafts)} drafts, the share whose original is in the first five"
    print_table(pd.Series(shares, name="share").rename_axis("system").to_frame(), title=title)

    everything.to_parquet(path := given.scratch / "questions.parquet")
    space = ltr.Workspace(given.scratch / "with-duplicates", path)
    space.train()
    marked = qrels[qrels["query_id"].isin(drafts["query_id"])][["query_id", "question_id"]]
    marked = set(map(frozenset, marked.to_numpy()))
    counts = {
        name: len(marked & set(map(frozenset, pairs[:PAIRS])))
        for name, pairs in first_pairs(space, everything, vectors).items()
    }
    title = f"Of their {len(marked)} marked pairs, those among the first {PAIRS:,}"
    print_table(pd.Series(counts, name="pairs").rename_axis("system").to_frame(), title=title)


if __name__ == "__main__":
    main()
