"""Exact BM25 top-k beside bm25s and tantivy, on the same terms and one thread each.

    python -m eval.speed.bm25 DATA/chiebukuro-text/questions.jsonl.gz

Queries are analysed beforehand for all. The peers get their fastest settings: bm25s its numba
backend and the whole batch in one call, tantivy one segment, no positions and no count of hits.
`ltr` has 100 updates pending, while the peers index the same questions afresh. "ltr, first use"
is one pass over a newly opened index, so that nothing of it is in the processor's caches.
"""

import argparse
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import bm25s
import numpy as np
import pandas as pd
import tantivy

from eval.data.make_openliveq import Source, make_folder
from ltr.data.folder import open_folder
from ltr.index.reader import open_index
from ltr.index.scoring.search import K1, MAX_QUESTIONS, B, RankBm25, top_k
from ltr.index.writing.build import build_index
from ltr.index.writing.update import update_index
from ltr.text.analyser import AnalyserSettings

QUERIES, ROUNDS, RANK_BM25_QUERIES, UPDATES = 300, 5, 3, 100


def texts_of(index):
    words = index.words(np.arange(index.size))
    return map(words.of, range(index.size))


class Ours:
    def __init__(self, index):
        self.index = index

    def search(self, queries, k):
        """A function that runs all the queries; each engine's is all that is timed."""
        weighted = [(terms, np.ones(len(terms))) for terms in queries]
        return lambda: [top_k(self.index, terms, weights, k) for terms, weights in weighted]


class Bm25s:
    def __init__(self, index):
        self.engine = bm25s.BM25(k1=K1, b=B, method="lucene", backend="numba")
        numbers = np.arange(index.term_count).astype(object)  # Shared, to spare memory.
        corpus = [numbers[text].tolist() for text in texts_of(index)]
        self.engine.index((corpus, {str(n): n for n in numbers}), show_progress=False)

    def search(self, queries, k):
        words = [list(map(str, terms)) for terms in queries]
        return lambda: self.engine.retrieve(words, k=k, n_threads=1, show_progress=False)


class Tantivy:
    def __init__(self, index):
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("text", tokenizer_name="whitespace", index_option="freq")
        self.schema = builder.build()
        engine = tantivy.Index(self.schema)
        writer = engine.writer(heap_size=3_000_000_000, num_threads=1)
        names = np.arange(index.term_count).astype(str).astype(object)
        for text in texts_of(index):
            writer.add_document(tantivy.Document(text=" ".join(names[text])))
        writer.commit()
        writer.wait_merging_threads()
        engine.reload()
        self.searcher = engine.searcher()
        if self.searcher.num_segments != 1:
            raise SystemExit("tantivy made several segments, which would slow it; use fewer rows")

    def search(self, queries, k):
        parsed = [tantivy.Query.boolean_query(list(map(self._should, q))) for q in queries]
        return lambda: [self.searcher.search(query, k, count=False) for query in parsed]

    def _should(self, term):
        return tantivy.Occur.Should, tantivy.Query.term_query(
            self.schema, "text", str(term), "freq"
        )


def check_agreement(results):
    """Scores must equal bm25s's. Returns the overlap with tantivy, which rounds lengths."""
    shared = []
    for (docs, scores), exact, rounded in zip(
        results["ltr"], results["bm25s"].scores, results["tantivy"], strict=True
    ):
        np.testing.assert_allclose(scores, (K1 + 1) * exact[exact > 0], rtol=1e-4)
        shared.append(np.isin(docs, [address.doc for _, address in rounded.hits]).mean())
    if np.mean(shared) < 0.9:
        raise SystemExit(f"tantivy finds only {np.mean(shared):.0%} of the same questions")
    return np.mean(shared)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def analysed_queries(index, source, style):
    random = np.random.default_rng(1)  # Not the seed of the queries that shaped the collection.
    queries = []
    while len(queries) < QUERIES:
        terms = np.unique(index.term_ids(index.analyser.analyse(source.query(style, random)).words))
        terms = terms[terms >= 0]
        if index.field_df[terms].any():
            queries.append(terms)
    return queries


def measure(index, source):
    engines = {"ltr": Ours(index), "bm25s": Bm25s(index), "tantivy": Tantivy(index)}
    reference = RankBm25(index) if index.size <= MAX_QUESTIONS else None
    for style in ("short", "long"):
        queries = analysed_queries(index, source, style)
        for k in (10, min(1000, index.size)):
            runs = {name: engine.search(queries, k) for name, engine in engines.items()}
            shared = check_agreement({name: run() for name, run in runs.items()})
            times = pd.DataFrame(
                {n: seconds(run) for n, run in runs.items()} for _ in range(ROUNDS)
            )
            rates = (len(queries) / times.min()).round().astype(int).to_dict()
            unused = Ours(open_index(index.folder))
            unused.search([[index.term_count - 1]], k)()  # This applies the pending updates.
            first_use = round(len(queries) / seconds(unused.search(queries, k)))
            if reference:
                few = queries[:RANK_BM25_QUERIES]
                spent = sum(seconds(partial(reference.top_k, q, np.ones(len(q)), k)) for q in few)
                rates["rank-bm25"] = round(len(few) / spent, 1)
            peer = max(rates["bm25s"], rates["tantivy"])
            yield {
                "queries": f"{style}, {np.mean([len(terms) for terms in queries]):.1f} terms",
                "top": k,
                **rates,
                "ratio": round(rates["ltr"] / peer, 1),
                "ltr, first use": first_use,
                "first use ratio": round(first_use / peer, 1),
                "shared with tantivy": f"{shared:.1%}",
            }


def with_updates(index):
    """Each update removes one question, and adds the text of another under a new id."""
    random = np.random.default_rng(2)
    for number, pair in enumerate(random.choice(index.size, (UPDATES, 2), replace=False)):
        added = index.questions(pair[:1]).assign(question_id=f"added-{number}")
        update_index(index.folder, add=[added], remove=list(index.question_ids(pair[1:])))
    return open_index(index.folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a table of questions: body, best_answer")
    parser.add_argument("--rows", type=int, default=50_000, help="of the generated collection")
    parser.add_argument("--index", type=Path, help="use a copy of this WORKSPACE/index instead")
    options = parser.parse_args()
    source = Source(options.text)
    with tempfile.TemporaryDirectory() as scratch:
        if options.index:
            index = open_index(shutil.copytree(options.index, Path(scratch, "index")))
        else:
            make_folder(source, Path(scratch), max(options.rows // 1000, 1))
            index = build_index(open_folder(scratch), Path(scratch, "index"), AnalyserSettings())
        table = pd.DataFrame(measure(with_updates(index), source))
    print(f"Queries per CPU second on {index.size:,} questions; scores equal bm25s's.")
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
