"""`ltr fuse` beside ranx on two simulated runs of a million lines, as whole processes.

Usage: python -m eval.speed.fusion [--repeats N]

Both read two TREC runs that share half of their pairs, fuse them by reciprocal rank, and write a
TREC run. Their scores must agree. ranx is timed on its second run, when its code is compiled.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from eval.speed.evaluation import timed, write_files
from ltr.report.render.text import print_table

RANX = """
import sys, ranx
runs = [ranx.Run.from_file(name, kind="trec") for name in sys.argv[1:]]
ranx.fuse(runs, norm=None, method="rrf").save("theirs.trec", kind="trec")
"""


def write_second_run(folder):
    run, random = ltr.read_run(folder / "run.trec"), np.random.default_rng(1)
    ids = run["question_id"].where(random.random(len(run)) < 0.5, run["question_id"] + "x")
    run = run.assign(question_id=ids, score=run["score"] + random.normal(0, 3, len(run)))
    run = run.sort_values(["query_id", "score"], ascending=[True, False])
    ltr.write_run(run, folder / "other.trec", format="trec")
    ltr.write_run(run[:5], folder / "tiny.trec", format="trec")


def check_agreement(folder):
    ours, theirs = (ltr.read_run(folder / name) for name in ("ours.trec", "theirs.trec"))
    both = ours.merge(theirs, "outer", ["query_id", "question_id"])
    if not np.allclose(both["score_x"], both["score_y"], rtol=1e-5, atol=0):
        sys.exit("ltr and ranx give different scores")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=3)
    repeats, runs = parser.parse_args().repeats, ["run.trec", "other.trec"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["IR_DATASETS_HOME"] = scratch  # Importing ranx makes folders there.
        write_files(folder)
        write_second_run(folder)
        (folder / "fuse_with_ranx.py").write_text(RANX)
        timed(["fuse_with_ranx", "tiny.trec", "tiny.trec"], folder)
        command = ["ltr", "fuse", *runs, "--format", "trec", "--output", "ours.trec"]
        ours = statistics.median([timed(command, folder)[1] for _ in range(1 + repeats)][1:])
        theirs = timed(["fuse_with_ranx", *runs], folder)[1]
        check_agreement(folder)
    table = pd.DataFrame({"program": ["ranx", "ltr fuse"], "seconds": [theirs, ours]})
    print_table(table.assign(**{"times as fast": theirs / table["seconds"]}))


if __name__ == "__main__":
    main()
