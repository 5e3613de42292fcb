"""Latency and cost of each route that reads, while requests arrive at a steady rate.

    python -m eval.speed.serving WORKSPACE QUERIES [--rate 100] [--seconds 20] [--updates 5]

Arrivals are Poisson, each on a new loopback connection, and latency counts from the moment that a
search was due, so a stall is charged to every search that it delays. Searches are logged, in a
temporary file. This script shares the machine's cores with the server. A suggestion is asked for
with the first characters of a query. Drafts and ids are those of the queries' results. A server
that has just started is slower, because it has yet to touch the index's pages; `--warm-up 0`
includes that.

`--updates` adds so many questions to the workspace during one more round of searches, times how
soon each can be found, and removes them again.
"""

import argparse
import gc
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlencode

import numpy as np
import pandas as pd

from eval.speed.served import Served, wait_for, workers_of
from ltr.data.formats.queries import read_queries
from ltr.online.live import read_impressions
from ltr.parallel import cores, worker_pool
from ltr.report.render.text import print_table
from ltr.workspace import Workspace

MOST_SEARCHES, MOST_IN_FLIGHT = 100_000, 200
SECONDS_TO_GIVE_UP = 10  # A search that could not even be sent by then has failed.
CHECKED_QUERIES = 100
ROUTES = {"api": "/api/search", "page": "/", "suggest": "/api/suggest"}
ID_ROUTES = {
    "question": "/api/questions/{}",
    "related": "/api/questions/{}/similar",
    "question-page": "/question?id={}",
}
ALL_ROUTES = [*ROUTES, "similar", *ID_ROUTES]


def processor_seconds(process):
    """Linux's count of the time that the server and its workers have computed."""
    ticks = 0
    for pid in [process.pid, *workers_of(process.pid)]:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def load(server, requests, arrivals):
    """Each search's latency in seconds, infinite if it failed, and its answer."""

    def visit(request, due):
        if time.perf_counter() - due > SECONDS_TO_GIVE_UP:
            return np.inf, None
        try:
            answer = server.fetch(*request)
        except (OSError, RuntimeError):
            return np.inf, None
        return time.perf_counter() - due, answer

    start, visits = time.perf_counter(), []
    with ThreadPoolExecutor(MOST_IN_FLIGHT) as visitors:
        for request, arrival in zip(requests, arrivals, strict=True):
            time.sleep(max(start + arrival - time.perf_counter(), 0))
            visits.append(visitors.submit(visit, request, start + arrival))
    latencies, answers = zip(*(visit.result() for visit in visits), strict=True)
    return np.array(latencies), answers


def requests_of(route, texts, posts):
    """A path for each text, with the body if it is to be posted."""
    if route in ROUTES:
        if route == "suggest":
            texts = [text[: 1 + number % 6] for number, text in enumerate(texts)]
        return [(f"{ROUTES[route]}?{urlencode({'q': text})}",) for text in texts]
    posts = [posts[number % len(posts)] for number in range(len(texts))]
    if route == "similar":
        return [("/api/similar", {"title": p["title"], "body": p["body"]}) for p in posts]
    return [(ID_ROUTES[route].format(quote(post["question_id"], safe="")),) for post in posts]


def measure(server, route, texts, arrivals, posts=()):
    """A row of the table, and the answers."""
    requests = requests_of(route, texts, posts)
    before = processor_seconds(server.process)
    latencies, answers = load(server, requests, arrivals)
    busy, answered = processor_seconds(server.process) - before, int(np.isfinite(latencies).sum())
    p50, p90, p99, most = 1000 * np.quantile(latencies, [0.5, 0.9, 0.99, 1], method="higher")
    row = {"route": route, "requests": len(requests), "failed": len(requests) - answered}
    row |= {"p50 ms": p50, "p90 ms": p90, "p99 ms": p99, "max ms": most}
    return row | {"CPU ms each": 1000 * busy / max(answered, 1)}, answers


def check_against_search(workspace, model, answers):
    texts = [text for text, answer in answers.items() if answer][:CHECKED_QUERIES]
    searcher = Workspace(workspace).searcher(model)
    for text in texts:
        served = [result["question_id"] for result in json.loads(answers[text])["results"]]
        if served != searcher.search(text).question_ids:
            raise SystemExit(f"the server and `ltr search` disagree on {text!r}")
    print(f"The results of {len(texts)} queries equal those of `ltr search`.")


def time_updates(server, workspace, count, interval):
    """The seconds from the end of each update until a search finds its question."""
    delays, start = [], time.perf_counter()
    ids = [f"speedtest{'x' * number}" for number in range(count)]
    with worker_pool(1, processes=True) as writer:  # In this process it would hold up the visitors.
        try:
            for number, added in enumerate(ids):
                time.sleep(max(start + number * interval - time.perf_counter(), 0))
                table = pd.DataFrame({"question_id": [added], "title": [added]})
                writer.submit(update, workspace, add=table).result()
                ended = time.perf_counter()
                wait_for(lambda added=added: added in found_ids(server, added))
                delays.append(time.perf_counter() - ended)
        finally:
            writer.submit(update, workspace, remove=ids[: len(delays) + 1]).result()
    return delays


def update(workspace, **changes):
    Workspace(workspace).update(**changes)


def measure_updates(server, workspace, count, texts, arrivals):
    """A row of the table for searches that arrive meanwhile, and the delay of each update."""
    with ThreadPoolExecutor(1) as background:
        delays = background.submit(time_updates, server, workspace, count, arrivals[-1] / count)
        row, _ = measure(server, "api", texts, arrivals)
        return row | {"route": "api, during updates"}, delays.result()


def found_ids(server, text):
    return [post["question_id"] for post in found_posts(server, text)]


def found_posts(server, text):
    return server.search(text, log=False)["results"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("queries", type=Path)
    parser.add_argument("--model", default="default", help="several make a live experiment")
    parser.add_argument("--rate", type=float, default=100, help="searches a second")
    parser.add_argument("--seconds", type=float, default=15, help="for each route")
    parser.add_argument("--workers", help="as for `ltr serve`")
    parser.add_argument("--routes", nargs="*", choices=ALL_ROUTES, default=ALL_ROUTES)
    parser.add_argument("--warm-up", type=int, default=200, help="queries searched once, untimed")
    parser.add_argument("--updates", type=int, default=0, help="this changes the workspace")
    given = parser.parse_args()
    count = round(given.rate * given.seconds)
    if not (0 < count <= MOST_SEARCHES and 0 < given.seconds <= 600):
        parser.error(f"ask for 1 to {MOST_SEARCHES:,} searches within 600 seconds")

    gc.disable()  # A pause of this script would be charged to the server.
    random = np.random.default_rng(0)
    queries = [text for text in read_queries(given.queries)["text"].unique() if text]
    texts = [queries[at] for at in np.resize(random.permutation(len(queries)), count)]
    arrivals, rows, answers = np.sort(random.uniform(0, given.seconds, count)), [], {}
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch) / "clicks.sqlite"
        options = ["--workspace", given.workspace, "--model", given.model, "--log", log]
        options += ["--workers", given.workers] if given.workers else []
        with Served(*options) as server:
            questions = server.health()["questions"]
            for text in queries[: given.warm_up]:
                server.search(text, log=False, highlight=True)
            posts = [post for text in queries[:200] for post in found_posts(server, text)]
            for route in given.routes:
                row, answers[route] = measure(server, route, texts, arrivals, posts)
                rows.append(row)
            delays = []
            if given.updates:
                row, delays = measure_updates(
                    server, given.workspace, given.updates, texts, arrivals
                )
                rows.append(row)
        logged = sum(1 for _ in read_impressions(log))

    print_table(
        pd.DataFrame(rows).round(2),
        title=f"{given.rate:g} requests a second of {len(set(texts)):,} different queries; "
        f"{questions:,} questions, model {given.model}, {cores()} cores",
    )
    if delays:
        print(f"An update was found after {np.median(delays):.2f} s; at most {max(delays):.2f} s.")
    answered = sum(
        count - row["failed"] for row in rows if row["route"].startswith(("api", "page"))
    )
    if logged < answered:
        raise SystemExit(f"only {logged:,} of {answered:,} answered searches are in the log")
    if "api" in answers and "," not in given.model:
        found = dict(zip(texts, answers["api"], strict=True))
        check_against_search(given.workspace, given.model, found)


if __name__ == "__main__":
    main()
