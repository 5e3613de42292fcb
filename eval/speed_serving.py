"""Latency of `ltr serve` while searches arrive at a steady rate, answered or not.

    python eval/speed_serving.py WORKSPACE QUERIES [--rate 100] [--seconds 30]

Arrivals are Poisson, each on a new loopback connection, and latency counts from the moment that a
search was due, so a stall is charged to every search that it delays. Searches are logged, in a
temporary file. This script shares the machine's cores with the server.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from served import Served, workers_of

from ltr.data.queries import read_queries
from ltr.online.live import read_impressions
from ltr.parallel import cores
from ltr.report.text import print_table
from ltr.workspace import Workspace

MOST_SEARCHES, MOST_IN_FLIGHT = 100_000, 200
SECONDS_TO_GIVE_UP = 10  # A search that could not even be sent by then has failed.
CHECKED_QUERIES = 100
GOAL_MS = 100


def processor_seconds(process):
    """Linux's count of the time that the server and its workers have computed."""
    ticks = 0
    for pid in [process.pid, *workers_of(process.pid)]:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def load(server, paths, arrivals):
    """Each search's latency in seconds, infinite if it failed, and its answer."""

    def visit(path, due):
        if time.perf_counter() - due > SECONDS_TO_GIVE_UP:
            return np.inf, None
        try:
            answer = server.fetch(path)
        except (OSError, RuntimeError):
            return np.inf, None
        return time.perf_counter() - due, answer

    start, visits = time.perf_counter(), []
    with ThreadPoolExecutor(MOST_IN_FLIGHT) as visitors:
        for path, arrival in zip(paths, arrivals, strict=True):
            time.sleep(max(start + arrival - time.perf_counter(), 0))
            visits.append(visitors.submit(visit, path, start + arrival))
    latencies, answers = zip(*(visit.result() for visit in visits), strict=True)
    return np.array(latencies), answers


def check_against_rank(workspace, model, answers):
    texts = list(answers)[:CHECKED_QUERIES]
    run = Workspace(workspace).rank(texts, model=model)
    ranked = run[run["rank"] <= 10].groupby("query_id")["question_id"].agg(list)
    for number, text in enumerate(texts, 1):
        served = [result["question_id"] for result in json.loads(answers[text])["results"]]
        if served != ranked.get(str(number), []):
            raise SystemExit(f"the server and `ltr rank` disagree on {text!r}")
    print(f"The results of {len(texts)} queries equal those of `ltr rank`.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--model", default="default", help="several make a live experiment")
    parser.add_argument("--rate", type=float, default=100, help="searches a second")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--workers", help="as for `ltr serve`")
    parser.add_argument("--page", action="store_true", help="fetch the page, not the JSON")
    given = parser.parse_args()
    count = round(given.rate * given.seconds)
    if not (0 < count <= MOST_SEARCHES and 0 < given.seconds <= 600):
        parser.error(f"ask for 1 to {MOST_SEARCHES:,} searches within 600 seconds")

    random = np.random.default_rng(0)
    queries = [text for text in read_queries(given.queries)["text"].unique() if text]
    texts = [queries[at] for at in np.resize(random.permutation(len(queries)), count)]
    paths = [("/?" if given.page else "/api/search?") + urlencode({"q": text}) for text in texts]
    arrivals = np.sort(random.uniform(0, given.seconds, count))
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "clicks.sqlite"
        options = ["--workspace", given.workspace, "--model", given.model, "--log", log]
        options += ["--workers", given.workers] if given.workers else []
        with Served(*options) as server:
            questions, before = server.health()["questions"], processor_seconds(server.process)
            latencies, answers = load(server, paths, arrivals)
            busy = processor_seconds(server.process) - before
        logged = sum(1 for _ in read_impressions(log))

    answered = int(np.isfinite(latencies).sum())
    p50, p90, p99, most = 1000 * np.quantile(latencies, [0.5, 0.9, 0.99, 1], method="higher")
    row = {"searches": count, "failed": count - answered, "p50 ms": p50, "p90 ms": p90}
    row |= {"p99 ms": p99, "max ms": most, f"p99 / {GOAL_MS} ms": p99 / GOAL_MS}
    row |= {"CPU ms each": 1000 * busy / max(answered, 1)}
    print_table(
        pd.DataFrame([row]).round(2),
        title=f"{given.rate:g} searches a second of {len(set(texts)):,} different queries; "
        f"{questions:,} questions, model {given.model}, {cores()} cores",
    )
    if logged < answered:
        raise SystemExit(f"only {logged:,} of {answered:,} answered searches are in the log")
    if answered and not given.page and "," not in given.model:
        found = {text: answer for text, answer in zip(texts, answers, strict=True) if answer}
        check_against_rank(given.workspace, given.model, found)


if __name__ == "__main__":
    main()
