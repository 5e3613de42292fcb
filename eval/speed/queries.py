"""What corrections, suggestions, highlights and explanations cost, on one core.

Give a trained workspace of Japanese questions, and keyword queries that its questions hold.
"""

import argparse
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from ltr.query.spelling.bigram_model import BigramModel
from ltr.query.spelling.lexicon import Lexicon
from ltr.report.render.text import print_table

TO_HIRAGANA = {code + 0x60: code for code in range(ord("ぁ"), ord("ゖ") + 1)}
FIRST_TIME = "a correct query, the first time"  # The rows after it are first times too.


def milliseconds(work, text):
    start = time.thread_time()
    work(text)
    return 1000 * (time.thread_time() - start)


def unhandled(searcher, text):
    """A search of the typed words alone: no check for mistakes, no related words, no `match`."""
    batch, scores = searcher.retrieve([searcher.analyser.plain(text)], 100)
    docs = batch.docs[batch.best_first(scores)[:10]]
    return searcher.index.rows(docs), searcher.difficulty(docs)


def mistyped(searcher, texts, choose):
    """The texts in hiragana, with a character dropped, and unfinished."""
    reading = searcher.index.analyser.reading
    kana = [
        " ".join(reading(word) for word in text.split()).translate(TO_HIRAGANA) for text in texts
    ]
    places = [choose.randrange(1, len(text)) if len(text) > 1 else 0 for text in texts]
    return {
        "kana": kana,
        "a slip": [text[:at] + text[at + 1 :] for text, at in zip(texts, places, strict=True)],
        "unfinished": [t[:-1] + reading(t[-1]).translate(TO_HIRAGANA)[:1] for t in texts],
    }


def tables_seconds(index):
    """Building the tables that corrections need, without the cache on disk."""
    uncached = ltr.Workspace(index.folder.parent).current_index()
    uncached.cache = lambda name, build, **_: build()
    start = time.process_time()
    Lexicon(uncached), BigramModel(uncached)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("queries", type=Path)
    options = parser.parse_args()
    searcher, choose = ltr.Workspace(options.workspace).searcher(), random.Random(0)
    texts = ltr.read_queries(options.queries)["text"].tolist()[:200]
    searcher.warm_up()

    def search(text, **options):
        return searcher.search(text, **options).rows

    works = {
        "without query handling": partial(unhandled, searcher),
        "a correct query": search,
        "with highlights": partial(search, highlight=True),
        "with explanations": partial(search, explain=True),
    }
    # Each query runs once first, or whichever way came first would pay for cold memory.
    times = {name: [] for name in [*works, FIRST_TIME]}
    for text in texts:
        times[FIRST_TIME].append(milliseconds(search, text))
        for name in choose.sample(list(works), len(works)):
            times[name].append(milliseconds(works[name], text))
    forms = mistyped(searcher, texts, choose)
    for name, typed in forms.items():
        timed = [(milliseconds(search, text), searcher.analyse(text).corrected) for text in typed]
        times[f"corrected: {name}"] = [spent for spent, corrected in timed if corrected]
    prefixes = [text[: choose.randint(1, len(text))] for text in texts + forms["kana"]]
    times["a suggestion"] = [milliseconds(searcher.suggest, text) for text in prefixes]
    posts = searcher.index.questions(np.arange(min(searcher.index.size, 2000)))
    pasted = "".join(posts["body"] + posts["best_answer"])
    for size in (200, 10_000):
        starts = choose.sample(range(len(pasted) - size), 10)
        times[f"{size:,} characters"] = [
            milliseconds(search, pasted[at : at + size]) for at in starts
        ]

    rows = [(name, len(ms), np.mean(ms), np.percentile(ms, 99)) for name, ms in times.items()]
    table = pd.DataFrame(rows, columns=["search", "queries", "mean, ms", "p99, ms"])
    print_table(table, title=f"{searcher.index.size:,} questions")
    print(f"Building the tables of words and bigrams: {tables_seconds(searcher.index):.1f} s")


if __name__ == "__main__":
    main()
