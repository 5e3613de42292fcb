"""Time and peak memory of every command, as whole processes, on a folder from `make_openliveq.py`.

Memory is the highest sum of the resident sets of a command and its workers. It is given with and
without mapped files, whose pages the system takes back when it needs them.
"""

import argparse
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import ltr
from ltr.report.text import print_table

COMMANDS = {
    "help": "--help",
    "index": "index --data {data}",
    "train": "train",
    "rank": "rank --queries {test_queries} --output run.tsv",
    "rank, BM25": "rank --queries {test_queries} --model bm25 --output bm25.tsv",
    "search": "search {query}",
    "search --explain": "search {query} --explain",
    "validate": "validate run.tsv --candidates {data}/OpenLiveQ-questions-test.tsv",
    "eval": "eval run.tsv bm25.tsv --qrels qrels.tsv",
    "multileave": "multileave run.tsv bm25.tsv --qrels qrels.tsv",
    "simulate": "simulate run.tsv --qrels qrels.tsv --output clicks.tsv",
    "fuse": "fuse run.tsv bm25.tsv --output fused.tsv",
    "ratings": "ratings --output ratings",
    "features": "features --features letor,question --output features.txt",
    "index --add": "index --add more.tsv",
}


def measure(arguments, folder):
    start, peaks = time.perf_counter(), np.zeros(2)
    with (folder / "log.txt").open("a") as log:
        command = [sys.executable, "-m", "ltr", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        parent, waiter = psutil.Process(process.pid), threading.Thread(target=process.wait)
        waiter.start()
        while waiter.is_alive():
            with suppress(psutil.Error):
                family = [parent, *parent.children(recursive=True)]
                used = [member.memory_info() for member in family]
                peaks = np.maximum(peaks, np.sum([(m.rss, m.rss - m.shared) for m in used], axis=0))
            waiter.join(0.2)
    if process.returncode:
        sys.exit(f"ltr {arguments[0]} failed; see {folder / 'log.txt'}")
    return time.perf_counter() - start, *peaks / 1e9


def search_milliseconds(folder, texts):
    space, times = ltr.Workspace(folder / ".ltr"), []
    for text in texts:
        start = time.perf_counter()
        space.search(text)
        times.append(1000 * (time.perf_counter() - start))
    return np.percentile(times[1:], [50, 99])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, help="a new folder for the workspace and the results")
    parser.add_argument("--only", nargs="+", choices=list(COMMANDS), default=list(COMMANDS))
    options = parser.parse_args()
    data, folder = options.data.resolve(), options.folder
    folder.mkdir(parents=True, exist_ok=True)
    test_queries = data / "OpenLiveQ-queries-test.tsv"
    queries = ltr.read_queries(test_queries)
    judged = ltr.read_candidates(data / "OpenLiveQ-questions-test.tsv")[::10]
    ltr.write_qrels(judged.assign(grade=np.arange(len(judged)) % 3), folder / "qrels.tsv")
    (folder / "more.tsv").write_text("question_id\ttitle\nnew\t年金の手続き\n", encoding="utf-8")
    places = {"data": data, "test_queries": test_queries, "query": queries["text"][0]}
    rows = []
    for name in options.only:
        arguments = [word.format(**places) for word in shlex.split(COMMANDS[name])]
        rows.append((name, *measure(arguments, folder)))
        print(f"{name}: {rows[-1][1]:.2f} s, {rows[-1][2]:.2f} GB", file=sys.stderr, flush=True)
    print_table(pd.DataFrame(rows, columns=["command", "seconds", "GB", "GB unmapped"]))
    median, p99 = search_milliseconds(folder, queries["text"][:300])
    print(f"Workspace.search in a running process: median {median:.1f} ms, p99 {p99:.1f} ms")


if __name__ == "__main__":
    main()
