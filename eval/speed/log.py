"""Time the log: writing to it, and `ltr log` as a whole process on a generated month.

    python -m eval.speed.log [--searches 300000]

Queries follow Zipf's law, one search in seven finds nothing, and half of them mix two models.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.online.live import ExperimentLog
from ltr.online.log import file as log_file
from ltr.online.log.file import Impression
from ltr.report.render.text import print_table

MONTH, WRITES = 30 * 86_400, 500


def generate(path, searches, page_of=None):
    """`page_of(topic)` gives a query and its results. By default both are made up."""
    random, start = np.random.default_rng(0), int(time.time()) - MONTH
    words = ["".join(map(chr, random.integers(0x4E00, 0x5200, 3))) for _ in range(5000)]

    def made_up(topic):
        query = f"{words[topic % 5000]} {words[topic // 7 % 5000]}"
        return query, [f"q{(topic * 31 + place) % 20_000}" for place in range(10)]

    with log_file.writing(path) as database:
        for number, topic in enumerate(random.zipf(1.2, searches) % 10**6):
            when = start + MONTH * number // searches
            query, shown = (page_of or made_up)(topic)
            search = Impression(when, query, (("default", "1"),), shown)
            if topic % 7 == 3:
                search = search._replace(shown=[], match="none", missing_words=query.split()[:1])
            elif number >= searches / 2:
                models = (("bm25", ""), ("default", "1"))
                search = search._replace(models=models, rankings=[shown[::-1], shown])
            if search.shown and random.random() < 0.6:
                rank = min(random.geometric(0.5), len(shown))
                search = search._replace(clicked=[shown[rank - 1]])
            log_file.store(database, f"{when:09x}{number:022}", search)


def write_ubi(path, searches):
    """The searches as another engine logs them: a line for each query, result and click."""
    with path.open("w", encoding="utf-8") as file:
        for number, search in enumerate(searches):
            stamp = datetime.fromtimestamp(search.time, UTC).isoformat()
            about = {"query_id": f"{number:032x}", "user_query": search.query, "timestamp": stamp}
            records = [{"query_response_hit_ids": search.shown}]
            for action, questions in (("impression", search.shown), ("click", search.clicked)):
                for question in questions:
                    position = {"ordinal": search.shown.index(question) + 1}
                    attributes = {"object": {"object_id": question}, "position": position}
                    records.append({"action_name": action, "event_attributes": attributes})
            file.writelines(json.dumps(about | one, ensure_ascii=False) + "\n" for one in records)


def time_command(*arguments):
    """Seconds on the clock and of processor time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "ltr", "log", *map(str, arguments)]
    subprocess.run(command, capture_output=True, check=True)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_write_times(path):
    with ExperimentLog(path) as log:
        start = time.perf_counter()
        ids = [log.record_impression("年金", {"a": "12"}, "12", wait=False) for _ in range(WRITES)]
        middle = time.perf_counter()
        clicks = sum(log.record_click(impression, "1") for impression in ids)
        end = time.perf_counter()
    search, click = 1000 * (middle - start) / WRITES, 1000 * (end - middle) / clicks
    print(f"A search waits {search:.3f} ms for the log, and a click {click:.2f} ms.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--searches", type=int, default=300_000)
    searches = parser.parse_args().searches
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "clicks.sqlite")
        generate(path, searches)
        title = f"Whole process; {searches:,} searches, {path.stat().st_size / 1e6:,.0f} MB"
        commands = {
            "summary": (),
            "--report": ("--report", path.with_name("report.html")),
            "--backup": ("--backup", path.with_name("backup.sqlite")),
            "--purge-before": ("--purge-before", date.fromtimestamp(time.time() - MONTH / 2)),
        }
        times = {name: time_command("--log", path, *more) for name, more in commands.items()}
        table = pd.DataFrame(times, ["seconds", "processor seconds"]).T.rename_axis("ltr log")
        print_table(table, title=title)
        print_write_times(path)


if __name__ == "__main__":
    main()
