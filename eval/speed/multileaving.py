"""Time `ltr multileave` on OpenLiveQ-2's budget: 313,454 impressions, 61 runs, 1,000 queries.

    python -m eval.speed.multileaving [--depth 1000]

The yardstick is the plain Python PPM of the tests, which only credits lists that ltr made.
"""

import argparse
import json
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from eval.data.close_runs import close_runs
from ltr.data.formats.qrels import write_qrels
from ltr.data.formats.runs import write_run
from ltr.online.experiment import OPENLIVEQ2
from ltr.online.multileaving import MultileavedList
from ltr.report.render.text import print_table

RUNS, PLAIN_IMPRESSIONS = 61, 200
PLAIN = runpy.run_path(str(Path(__file__).parents[2] / "tests/online/plain_ppm.py"))


def time_command(arguments):
    """Seconds on the clock and of processor time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "ltr", "multileave", *map(str, arguments), "--json"]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if (len(result["credits"]), result["impressions"]) != (RUNS, OPENLIVEQ2.impressions):
        raise SystemExit("the command did not run the whole experiment")
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def plain_rate(rankings):
    random, seconds = np.random.default_rng(0), 0.0
    for seed in range(PLAIN_IMPRESSIONS):
        page = MultileavedList(rankings, seed=seed)
        clicked = [question for question in page.question_ids if random.random() < 0.15]
        start = time.perf_counter()
        expected = PLAIN["credits"](list(rankings.values()), page.question_ids, clicked)
        seconds += time.perf_counter() - start
        np.testing.assert_allclose(list(page.credit(clicked).values()), expected, atol=1e-9)
    return PLAIN_IMPRESSIONS / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--depth", type=int, default=1000, help="questions a query in each run")
    arguments = parser.parse_args()
    qrels, runs = close_runs(RUNS, arguments.queries, arguments.depth)
    with tempfile.TemporaryDirectory() as scratch:
        folder, first_query = Path(scratch), {}
        write_qrels(qrels, folder / "qrels.txt", format="trec")
        for name, run in runs:
            write_run(run, folder / f"{name}.tsv", description=name)
            first_query[name] = run["question_id"][: arguments.depth].tolist()
        plain = plain_rate(first_query)
        inputs = [folder, "--qrels", folder / "qrels.txt"]
        warm_up = [sys.executable, "-m", "ltr", "multileave", *sorted(folder.glob("run0[12].tsv"))]
        subprocess.run([*warm_up, *inputs[1:]], capture_output=True, check=True)  # It compiles.
        times = {
            "ltr, two phases": time_command([*inputs, "--preset", "openliveq2"]),
            "plain Python, extrapolated": (OPENLIVEQ2.impressions / plain,) * 2,
        }
    table = pd.DataFrame(times, ["seconds", "processor seconds"]).T.rename_axis("PPM")
    table["impressions/s"] = OPENLIVEQ2.impressions / table["seconds"]
    table["ratio"] = table["impressions/s"] / plain
    print_table(table, title=f"Whole process; {RUNS} runs of {len(qrels):,} lines; credits agree")


if __name__ == "__main__":
    main()
