"""The encoder's speed beside its peers. meaning.md has the commands.

A WORKSPACE is one that `ltr train` has trained. A model `no-semantic` is added to it.
"""

import argparse
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np
import pandas as pd
import psutil

import ltr
from eval.quality.ranking import leave_out
from eval.speed.served import HOST, Served, wait_for
from ltr.embeddings import granite
from ltr.embeddings.encoder import DEFAULT, encoder_for, load_network
from ltr.embeddings.questions import Embeddings, texts_of
from ltr.embeddings.words import unit

PEER = Path(__file__).with_name("glued_hybrid.py")
PLAIN, OPENLIVEQ_SIZE = "no-semantic", 1_967_274


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def compare(title, searches, queries, rounds=3):
    """Each one's median milliseconds, in the best of a few rounds that they take in turns."""
    medians = {name: [] for name in searches}
    for _ in range(rounds):
        for name, search in searches.items():
            medians[name].append(1_000 * np.median([seconds(search, text) for text in queries]))
    ours = min(medians["ltr"])
    print(title)
    for name, times in medians.items():
        print(f"  {name:12} {min(times):9.2f} ms  {min(times) / ours:6.2f} times ltr's")


def queries_from(index, count):
    """Two to four neighbouring words of a question, leaving out the commonest."""
    random, queries = np.random.default_rng(0), []
    words = index.words(random.integers(index.size, size=count))
    for row in range(count):
        terms = words.of(row)[index.df[words.of(row)] < 0.05 * index.size + 2]
        queries.append(" ".join(index.terms(terms[: random.integers(2, 5)])))
    return [query for query in queries if query]


def plain_searcher(space):
    space.train(ltr.Recipe(labels="collection", semantic=False), model=PLAIN)
    return space.searcher(PLAIN)


def encoding(options):
    """Both read the same texts up to the same token, on all cores."""
    index, encoder = ltr.Workspace(options.workspace).current_index(), encoder_for(DEFAULT)
    docs = np.random.default_rng(0).permutation(index.size)[: options.size]
    texts = list({text: None for row in index.rows(docs) for text in texts_of(row, encoder)})
    encoder.query("")
    ours = min(seconds(encoder.documents, texts) for _ in range(2))
    network = load_network(DEFAULT)
    network.encode(texts[:32])
    theirs = seconds(network.encode, texts)
    print(f"{len(docs):,} questions: ltr {ours:.1f} s, sentence-transformers {theirs:.1f} s")
    print(f"  {theirs / ours:.2f} times its speed")
    hours, size = ours / len(docs) * OPENLIVEQ_SIZE / 3_600, len(encoder.query(""))
    print(f"Estimate for {OPENLIVEQ_SIZE:,} such questions: {hours:.1f} hours,")
    print(f"  {OPENLIVEQ_SIZE * (4 * size + 8) / 1e9:.1f} GB on disk (mapped), and")
    print(f"  {OPENLIVEQ_SIZE * (size + 16) / 1e9:.1f} GB of memory in a process that retrieves")


@contextmanager
def peer_of(searcher, *, own_vectors):
    """Encoding does not change a search's time, so the peer may take ltr's vectors."""
    from eval.speed import glued_hybrid

    docs = np.arange(searcher.index.size)
    table = searcher.index.questions(docs)
    texts = (table["title"] + " " + table["body"] + " " + table["best_answer"]).tolist()
    vectors = None if own_vectors else unit(np.add(*searcher.embeddings.vectors(docs)))
    with tempfile.TemporaryDirectory() as folder:
        model, ids = str(granite.original()), table["question_id"].tolist()
        glued_hybrid.prepare(Path(folder), model, ids, texts, vectors)
        yield folder, glued_hybrid.Hybrid(Path(folder))


def fetcher(url):
    return lambda text: urlopen(f"{url}/api/search?{urlencode({'q': text})}", timeout=60).read()


@contextmanager
def served_peer(folder):
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    fetch = fetcher(f"http://{HOST}:{port}")

    def answers():
        with suppress(OSError):
            return fetch("a")

    with subprocess.Popen([sys.executable, PEER, folder, "--port", str(port)]) as process:
        try:
            wait_for(answers, 300)
            yield fetch
        finally:
            process.terminate()


def search(options):
    path, space = options.workspace, ltr.Workspace(options.workspace)
    plain, ours = plain_searcher(space), space.searcher()
    queries = queries_from(ours.index, options.size)
    with peer_of(ours, own_vectors=False) as (folder, peer):
        searches = {
            "ltr": lambda text: ours.search(text).rows,
            PLAIN: lambda text: plain.search(text).rows,
            "peer": peer.search,
        }
        compare(f"A search of {ours.index.size:,} questions, in a process", searches, queries)
        with (
            Served("--workspace", path, "--no-log") as server,
            Served("--workspace", path, "--no-log", "--model", PLAIN) as without,
            served_peer(folder) as fetch,
        ):
            searches = {"ltr": fetcher(server.url), PLAIN: fetcher(without.url), "peer": fetch}
            compare("Over HTTP", searches, queries)
            parent = psutil.Process(server.process.pid)
            held = [p.memory_full_info() for p in [parent, *parent.children(recursive=True)]]
            for kind in ("pss", "rss"):  # RSS counts a shared page once for each process.
                print(f"The server's {kind}: {sum(getattr(m, kind) for m in held) / 1e6:.0f} MB")

        def command(*words):
            return lambda text: subprocess.run(
                [sys.executable, *words, text], check=True, capture_output=True
            )

        ltr_search = "-m", "ltr", "search", "--workspace", path
        commands = {"ltr": command(*ltr_search), PLAIN: command(*ltr_search, "--model", PLAIN)}
        compare("A whole process", commands | {"peer": command(PEER, folder)}, queries[:1])


def quality(options):
    """It trains a workspace of LocalgovFAQ again, from weights that were not fitted on it."""
    space = ltr.Workspace(options.workspace)
    leave_out("localgovfaq")
    space.train(ltr.Recipe(labels="collection"))
    queries, qrels = space.data.queries(), space.data.qrels()
    with peer_of(space.searcher(), own_vectors=True) as (_, peer):
        rows = [
            (query.query_id, found["question_id"], -place)
            for query in queries.itertuples()
            for place, found in enumerate(peer.search(query.text))
        ]
    theirs = pd.DataFrame(rows, columns=["query_id", "question_id", "score"])
    for name, run in {"ltr": space.rank(queries, depth=10), "peer": theirs}.items():
        print(f"{name}: nDCG@10 {ltr.evaluate(run, qrels)['ndcg@10'].mean():.3f}")


class Simulated:
    """Stands in for the encoder. A vector is a random mix of two real ones, with some noise."""

    def __init__(self, real):
        self.real, self.pin, self.query = real, DEFAULT, encoder_for(DEFAULT).query

    def documents(self, texts):
        random = np.random.default_rng(list(texts[0].encode()))
        first, second = self.real[random.integers(len(self.real), size=(2, len(texts)))]
        noise = random.normal(0, 0.01, first.shape).astype(np.float32)
        return unit(first + random.random((len(texts), 1), np.float32) * second / 2 + noise)


def recall(embeddings, queries):
    """The share of the exact top 100 that `nearest` finds."""
    vectors = np.array([embeddings.encoder.query(text) for text in queries])
    parts = np.array_split(np.arange(embeddings.index.size), 20)
    exact = np.hstack([vectors @ (q + a / 2).T for q, a in map(embeddings.vectors, parts)])
    tops = zip(vectors, np.argpartition(-exact, 100)[:, :100], strict=True)
    return np.mean([np.isin(top, embeddings.nearest(vector, 100)).mean() for vector, top in tops])


def large(options):
    """Queries are really encoded, but the questions' vectors are simulated: the ranking is void."""
    real = ltr.Workspace(options.workspace).searcher().embeddings
    queries = queries_from(real.index, options.size)
    print(f"Of the exact top 100 among real vectors, {recall(real, queries):.1%} are found")
    space = ltr.Workspace(options.scratch, options.data)
    simulated = Simulated(np.vstack(real.vectors(np.arange(real.index.size))))
    Embeddings(space.current_index(), simulated).encode()
    space.train(ltr.Recipe(labels="collection", semantic=True, adapt_seconds=0))
    plain, ours = plain_searcher(space), space.searcher()
    searches = {"ltr": lambda t: ours.search(t).rows, PLAIN: lambda t: plain.search(t).rows}
    title = f"A search of {ours.index.size:,} questions with SIMULATED vectors"
    compare(title, searches, queries_from(ours.index, options.size))
    print(f"Of the exact top 100 among those, {recall(ours.embeddings, queries):.1%} are found")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for work, size in {encoding: 1_500, search: 200, quality: 0, large: 100}.items():
        command = commands.add_parser(work.__name__, description=work.__doc__)
        command.add_argument("workspace", type=Path)
        command.add_argument("--size", type=int, default=size, help="questions, or queries")
        command.set_defaults(work=work)
    command.add_argument("data", type=Path, help="the large collection")
    command.add_argument("scratch", type=Path, help="a workspace for it, of no use afterwards")
    options = parser.parse_args()
    options.work(options)


if __name__ == "__main__":
    main()
