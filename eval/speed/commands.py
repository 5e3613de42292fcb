"""Time and peak memory of every command, as whole processes, on a folder from `make_openliveq.py`.

Memory is the highest sum of the resident sets of a command and its workers. It is given with and
without mapped files, whose pages the system takes back when it needs them.

With `--runs-and-logs`, the commands are those that read many runs, another system's run or a log.
Any data folder with queries will do. Their inputs are generated once, and kept in the folder.
"""

import argparse
import os
import shlex
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import ltr
from eval.speed.log import generate, write_ubi
from ltr.online.live import read_impressions
from ltr.report.render.text import print_table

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
WITH_TEXT = "runs --qrels judged.tsv --queries queries.tsv"
OWN_RUNS = "--candidates first.trec --scores other=other.trec"
LEARNING = f"--qrels judged.tsv {OWN_RUNS}"
# The generated clicks follow BM25's order, so BM25 would be chosen, and it costs less to check.
FROM_A_LOG = "train --learner lambdamart --log"
RUNS_AND_LOGS = {
    "pool": f"pool {WITH_TEXT} --output pool.tsv",
    "eval --report": f"eval {WITH_TEXT} --report report.html --latex table.tex",
    "multileave --adaptive": "multileave runs --qrels judged.tsv --adaptive",
    "multileave --log": "multileave --log live.sqlite",
    "train --learner linear": f"train {LEARNING} --learner linear --model linear",
    "rank --scores": f"rank --queries queries.tsv {OWN_RUNS} --model linear --output run.tsv",
    "features --scores": f"features {LEARNING} --output features.txt",
    "train --scores": f"train {LEARNING} --model whole",
    "train --folds": f"train {LEARNING} --folds 5 --model folds --output folds.trec",
    "ablate --scores": f"ablate {LEARNING} --groups scores_other",
    "train --log": f"{FROM_A_LOG} live.sqlite --model live",
    "train --log, again": f"{FROM_A_LOG} live.sqlite --model live",  # It meets the model in use.
    "train --log, UBI": f"{FROM_A_LOG} ubi.jsonl --model ubi",
}
RUNS, DEPTH = 61, 1000


def write_runs_and_logs(space, folder, searches):
    """The queries are the data's, and as many again that join two of those."""
    random, own = np.random.default_rng(0), space.data.queries()[["query_id", "text"]]
    texts = own["text"].tolist()
    joined = own.assign(query_id="joined-" + own["query_id"], text=own["text"] + " ")
    joined["text"] += random.permutation(texts)
    queries = pd.concat([own, joined], ignore_index=True)
    queries.to_csv(folder / "queries.tsv", sep="\t", header=False, index=False)

    first = space.rank(queries, model="bm25", depth=DEPTH)
    ltr.write_run(first, folder / "first.trec", format="trec")
    quality = random.normal(size=len(first)) - np.log(first["rank"]) / 2
    is_judged = (first["rank"] <= 50) | (random.random(len(first)) < 0.05)
    qrels = first.assign(grade=np.digitize(quality, [-1, -0.3, 0.4]))[is_judged]
    ltr.write_qrels(qrels, folder / "judged.tsv")
    (folder / "runs").mkdir(exist_ok=True)
    owners = pd.factorize(first["query_id"])[0]
    for number, noise in enumerate(np.linspace(2, 1, RUNS)):
        run = first.assign(score=quality + noise * random.normal(size=len(first)))
        run = run.iloc[np.lexsort((-run["score"], owners))]
        ltr.write_run(run, folder / "runs" / f"run{number:02}.tsv")
    ltr.write_run(run, folder / "other.trec", format="trec")

    tops = first[first["rank"] <= 10].merge(queries).groupby("text", sort=False)["question_id"]
    pages = [(text, top.unique()[:10].tolist()) for text, top in tops]

    def page_of(topic):
        """A rare topic is a common query with further words."""
        further, (text, shown) = topic // len(pages), pages[topic % len(pages)]
        return f"{text} {texts[further % len(texts)]}" if further else text, shown

    generate(live := folder / "live.sqlite", searches, page_of)
    write_ubi(folder / "ubi.jsonl", islice(read_impressions(live), searches // 3))


def measure(arguments, folder):
    start, before, peaks = time.perf_counter(), os.times(), np.zeros(2)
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
    spent = sum(os.times()[2:4]) - sum(before[2:4])  # The user and system time of children.
    return time.perf_counter() - start, spent, *peaks / 1e9


def print_times(commands, names, folder, **places):
    rows = []
    for name in names or commands:
        arguments = [word.format(**places) for word in shlex.split(commands[name])]
        rows.append((name, *measure(arguments, folder)))
        print(f"{name}: {rows[-1][1]:.2f} s, {rows[-1][3]:.2f} GB", file=sys.stderr, flush=True)
    columns = ["command", "seconds", "processor seconds", "GB", "GB unmapped"]
    print_table(pd.DataFrame(rows, columns=columns))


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
    parser.add_argument("--only", nargs="+", choices=[*COMMANDS, *RUNS_AND_LOGS])
    parser.add_argument("--runs-and-logs", action="store_true")
    parser.add_argument("--searches", type=int, default=300_000, help="a third of them for UBI")
    options = parser.parse_args()
    if not set(options.only or ()) <= set(RUNS_AND_LOGS if options.runs_and_logs else COMMANDS):
        parser.error(f"--runs-and-logs goes with these commands alone: {'; '.join(RUNS_AND_LOGS)}")
    data, folder = options.data.resolve(), options.folder
    folder.mkdir(parents=True, exist_ok=True)
    if options.runs_and_logs:
        measure(["index", "--data", data], folder)
        if not (folder / "ubi.jsonl").exists():
            write_runs_and_logs(ltr.Workspace(folder / ".ltr"), folder, options.searches)
        (folder / "pool.tsv").unlink(missing_ok=True)
        print_times(RUNS_AND_LOGS, options.only, folder)
        return
    test_queries = data / "OpenLiveQ-queries-test.tsv"
    queries = ltr.read_queries(test_queries)
    judged = ltr.read_candidates(data / "OpenLiveQ-questions-test.tsv")[::10]
    ltr.write_qrels(judged.assign(grade=np.arange(len(judged)) % 3), folder / "qrels.tsv")
    (folder / "more.tsv").write_text("question_id\ttitle\nnew\t年金の手続き\n", encoding="utf-8")
    places = {"data": data, "test_queries": test_queries, "query": queries["text"][0]}
    print_times(COMMANDS, options.only, folder, **places)
    median, p99 = search_milliseconds(folder, queries["text"][:300])
    print(f"Workspace.search in a running process: median {median:.1f} ms, p99 {p99:.1f} ms")


if __name__ == "__main__":
    main()
