"""What adding and removing one question costs, whole process, in a large and a small workspace.

    python -m eval.speed.updates WORKSPACE

It works on a copy. The small workspace holds the first 300 questions of the large one. It also
times how long after the end of `ltr index --add` a running server finds the new question.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from eval.speed.served import Served, wait_for

SMALL, ROUNDS = 300, 7
TEXT = ["question_id", "title", "body", "best_answer"]


def seconds(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "ltr", "index", *map(str, arguments)]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def measure(large, scratch):
    workspace = ltr.Workspace(large)
    questions = workspace.current_index().questions(np.arange(SMALL))[TEXT]
    size, data = workspace.current_index().size, workspace.data.path.resolve()
    questions.to_json(scratch / "small.jsonl", orient="records", lines=True)
    shutil.copytree(large, scratch / "large")
    seconds("--workspace", scratch / "large", "--data", data)
    seconds("--workspace", scratch / "small", "--data", scratch / "small.jsonl")
    for number in range(ROUNDS):
        added = questions.iloc[[number]].assign(question_id=f"added-{number}")
        added.to_json(scratch / "add.jsonl", orient="records", lines=True)
        (scratch / "remove.txt").write_text(questions["question_id"].iloc[-1 - number])
        for option, file in (("--add", "add.jsonl"), ("--remove", "remove.txt")):
            for name, count in (("small", SMALL), ("large", size)):
                spent = seconds("--workspace", scratch / name, option, scratch / file)
                yield {"update": option, "questions": count, "seconds": spent}


def delays_under_serve(scratch):
    with Served("--workspace", scratch / "large") as server:
        for number in range(ROUNDS):
            word = "zyx" + "qwvkjfg"[number] * 4
            (scratch / "add.tsv").write_text(
                f"question_id\ttitle\n{word}\t{word}の使い方\n", "utf-8"
            )
            seconds("--workspace", scratch / "large", "--add", scratch / "add.tsv")
            start = time.perf_counter()
            wait_for(
                lambda word=word: (
                    word in (hit["question_id"] for hit in server.search(word)["results"])
                )
            )
            yield time.perf_counter() - start
            time.sleep(0.5)  # Every worker has then loaded the update.


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        times = pd.DataFrame(measure(parser.parse_args().workspace, Path(scratch)))
        delays = list(delays_under_serve(Path(scratch)))
    table = times.pivot_table("seconds", "update", "questions", aggfunc="median")
    print(f"Median seconds of {ROUNDS} runs")
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(2).to_string())
    print(f"Found by the server after {np.median(delays):.2f} s, and at most {max(delays):.2f} s")


if __name__ == "__main__":
    main()
