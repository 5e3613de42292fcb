"""Eight clients write to `ltr serve` over loopback while searches go on.

    python -m eval.speed.writes WORKSPACE

It works on a copy, with the workspace's default model. Of ten writes, eight add a question, one
replaces an old one and one removes one. A further client asks for one write of each kind in
every ten until it shows; asking for all would more than double the searches. Then the server is
killed and started again. Its answers are compared with those of an index that is merged anew
without any cache, and with `--reanalyse` is read and analysed anew as well.
"""

import argparse
import secrets
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
import numpy as np
import pandas as pd

import ltr
from eval.speed.served import Served, wait_for
from ltr.index.reader import open_index

CLIENTS, VISITORS, LONGEST_RUN, COMPARED = 8, 20, 300, 100


class Write(NamedTuple):
    question_id: str
    word: str  # No other question has it.
    post: dict | None


def plan(index, count):
    """The writes, whose texts are those of other questions, and as many queries."""
    random = np.random.default_rng(0)
    sources = index.rows(random.choice(index.size, count))
    old = iter(index.question_ids(random.permutation(index.size)[:count]))
    writes = []
    for number, row in enumerate(sources):
        word = "zq" + "".join(random.choice(list("bcdfghjklmnpvwx"), 8))
        post = {name: row[name] for name in ("body", "best_answer", "category")}
        post["title"] = f"{word} {row['title']}"
        question_id = next(old) if number % 10 >= 8 else f"written-{number}"
        writes.append(Write(question_id, word, None if number % 10 == 9 else post))
    return writes, [(row["title"] or row["body"])[:20] for row in sources]


def shows(client, write):
    if write.post is None:
        return client.get(f"/api/questions/{write.question_id}").status_code == 404
    asked = {"q": write.word, "as_typed": True, "log": False}
    results = client.get("/api/search", params=asked).json()["results"]
    return write.question_id in (result["question_id"] for result in results)


def load(client, writes, queries, rate):
    """Seconds from when each request was due, so a server that falls behind is not spared."""
    start, acknowledged = time.monotonic() + 0.5, SimpleQueue()
    watched = {number for number in range(len(writes)) if number % 10 >= 7}

    def when_due(number, method, path, **options):
        due = start + number / rate
        time.sleep(max(due - time.monotonic(), 0))
        client.request(method, path, **options).raise_for_status()
        return due

    def write(number):
        one = writes[number]
        path = f"/api/questions/{one.question_id}"
        due = when_due(number, "PUT" if one.post else "DELETE", path, json=one.post)
        if number in watched:
            acknowledged.put((one, due, time.monotonic()))
        return "write acknowledged", time.monotonic() - due

    def search(number):
        due = when_due(number, "GET", "/api/search", params={"q": queries[number]})
        return "search answered", time.monotonic() - due

    with ThreadPoolExecutor(CLIENTS) as writers, ThreadPoolExecutor(VISITORS) as visitors:
        numbers = range(len(writes))
        sent = writers.map(write, numbers), visitors.map(search, numbers)
        for _ in watched:
            one, due, answered = acknowledged.get(timeout=60)
            wait_for(lambda one=one: shows(client, one))
            if one.post:
                yield "question found", time.monotonic() - due
            else:
                yield "removal shown, after its answer", time.monotonic() - answered
        for times in sent:
            yield from times


def answers(workspace, queries):
    """A new server's results, corrections and suggestions. Half of the queries have a slip."""
    with Served("--workspace", workspace, "--no-log") as server:
        slips = [text[:2] + text[3:8] for text in queries]
        requests = [("search", text) for text in queries + slips]
        requests += [("suggest", text[:3]) for text in queries]
        return {
            (route, text): server.fetch(f"/api/{route}?{urlencode({'q': text})}").decode()
            for route, text in requests
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--seconds", type=int, default=60, help=f"at most {LONGEST_RUN}")
    parser.add_argument("--rate", type=int, default=20, help="writes a second, and searches too")
    parser.add_argument("--reanalyse", action="store_true", help="takes as long as indexing")
    options = parser.parse_args()
    original = ltr.Workspace(options.workspace)
    count = options.rate * min(options.seconds, LONGEST_RUN)
    writes, queries = plan(original.current_index(), count)
    compared = queries[:COMPARED] + [write.word[:-1] for write in writes[:COMPARED:10]]
    with tempfile.TemporaryDirectory() as scratch:
        workspace, token = Path(scratch, "workspace"), Path(scratch, "token")
        shutil.copytree(options.workspace, workspace)
        ltr.Workspace(workspace, original.data.path).index()
        token.write_text(secrets.token_hex())
        with Served("--workspace", workspace, "--write-token-file", token) as server:
            headers = {"Authorization": f"Bearer {token.read_text()}"}
            client = httpx.Client(base_url=server.url, headers=headers, timeout=60, trust_env=False)
            loaded = load(client, writes, queries, options.rate)
            times = pd.DataFrame(loaded, columns=["seconds", "value"])
            server.process.kill()
        print("".join(server.output))
        spread = times.groupby("seconds")["value"].describe(percentiles=[0.5, 0.99])
        print(spread[["count", "50%", "99%", "max"]].round(3).to_string())

        docs = open_index(workspace / "index").docs_of(write.question_id for write in writes)
        rows = iter(open_index(workspace / "index").rows(docs[docs >= 0]))
        titles = [next(rows)["title"] if doc >= 0 else None for doc in docs]
        lost = sum(
            write.word not in (title or "") if write.post else title is not None
            for write, title in zip(writes, titles, strict=True)
        )
        print(f"After the kill, {lost} of {len(writes):,} writes are lost.")

        updated = answers(workspace, compared)
        for folder in ("generations", "derived", *["segments"] * options.reanalyse):
            shutil.rmtree(workspace / "index" / folder)
        ltr.Workspace(workspace).index()
        fresh = answers(workspace, compared)
        differing = [request for request in updated if updated[request] != fresh[request]]
        print(f"{len(differing)} of {len(updated)} answers differ from those of a new build.")
        for request in differing[:5]:
            pair = updated[request], fresh[request]
            start = next(n for n, (a, b) in enumerate(zip(*pair, strict=False)) if a != b)
            print(request, *(f"\n  {text[max(start - 40, 0) :][:100]}" for text in pair))


if __name__ == "__main__":
    main()
