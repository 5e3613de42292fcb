"""`ltr eval` beside `ir_measures` on a simulated run of a million lines, as whole processes.

Usage: python -m eval.speed.evaluation [--repeats N]

Both read the same TREC files and compute nDCG@10, MAP and MRR; their means must agree. The last
row is `ltr eval` with its default metrics on the same run in NTCIR's format, which ir_measures
cannot read. Times are medians of alternating repeats, after one untimed round.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.report.render.text import print_table

QUERIES, DEPTH, JUDGED = 1000, 1000, 100
METRICS = {"ndcg@10": "nDCG@10", "map": "AP", "mrr": "RR"}


def write_files(folder):
    random = np.random.default_rng(0)
    with (
        (folder / "run.trec").open("w") as trec,
        (folder / "run.tsv").open("w") as ntcir,
        (folder / "qrels.txt").open("w") as qrels,
    ):
        ntcir.write("A simulated run\n")
        for number in range(QUERIES):
            query = f"OLQ-{1001 + number}"
            questions = (10**10 + random.choice(2_000_000, DEPTH, replace=False)).tolist()
            scores = np.cumsum(random.uniform(0.001, 0.03, DEPTH))[::-1].tolist()
            for rank, (question, score) in enumerate(zip(questions, scores, strict=True), 1):
                trec.write(f"{query} Q0 q{question} {rank} {score:.6f} simulated\n")
                ntcir.write(f"{query}\tq{question}\n")
            for place in random.choice(3 * JUDGED, JUDGED, replace=False):
                qrels.write(f"{query} 0 q{questions[place]} {random.integers(4)}\n")


def timed(arguments, folder):
    """Output, elapsed seconds and processor seconds."""

    def processor_seconds():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    # Both programs get a bytecode cache, as installed packages have, whatever the shell's setting.
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    command = [sys.executable, "-m", *arguments]
    start, processor_start = time.perf_counter(), processor_seconds()
    output = subprocess.check_output(command, cwd=folder, env=os.environ | settings, text=True)
    return output, time.perf_counter() - start, processor_seconds() - processor_start


def check_agreement(peer, trec, ntcir):
    expected = dict(line.split() for line in peer.splitlines())
    ours = [json.loads(trec)["mean"]["run.trec"], json.loads(ntcir)["mean"]["run.tsv"]]
    for means in ours:
        for name in means.keys() & METRICS.keys():
            if abs(means[name] - float(expected[METRICS[name]])) > 1e-7:
                sys.exit(f"{name} is {means[name]}, but ir_measures says {expected[METRICS[name]]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    ltr = ["ltr", "eval", "--qrels", "qrels.txt", "--json"]
    commands = {
        "ir_measures": ["ir_measures", "qrels.txt", "run.trec", *METRICS.values(), "-p", "8"],
        "ltr eval": [*ltr, "run.trec", "--metrics", ",".join(METRICS)],
        "ltr eval, NTCIR run": [*ltr, "run.tsv"],
    }
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        check_agreement(*(timed(command, folder)[0] for command in commands.values()))
        rows = [
            (name, *timed(command, folder)[1:])
            for _ in range(repeats)
            for name, command in commands.items()
        ]
    times = pd.DataFrame(rows, columns=["program", "seconds", "CPU seconds"])
    medians = times.groupby("program").median()
    medians["times as fast"] = medians.loc["ir_measures", "seconds"] / medians["seconds"]
    print_table(medians, title=f"{QUERIES * DEPTH:,} lines; the means agree to seven places")


if __name__ == "__main__":
    main()
