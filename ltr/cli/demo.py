"""The demo: the commands that a user would type, run on the bundled sample."""

import shlex
import shutil
import sys
from collections.abc import Callable
from contextlib import chdir
from importlib.resources import as_file, files
from pathlib import Path

from ltr.data.formats.qrels import read_qrels, write_qrels
from ltr.data.formats.queries import read_queries
from ltr.data.formats.runs import read_run
from ltr.data.output import write_delimited
from ltr.errors import InputError
from ltr.progress import log

Runner = Callable[[list[str]], int | None]

_MARK = ".ltr-demo"
_RUNS = "runs/bm25.tsv runs/ltr.tsv"
_BEFORE_CANDIDATES = (
    "index",
    "train --report training.html",
    "rank --queries q.tsv --model bm25 --description BM25 --output runs/bm25.tsv",
)
_AFTER_CANDIDATES = (
    "rank --queries q.tsv --candidates candidates.tsv --output runs/ltr.tsv"
    " --description 'ltr demo: LambdaMART on the model-written sample'",
    "validate runs/ltr.tsv --candidates candidates.tsv",
    f"eval {_RUNS} --qrels test-qrels.tsv",
    "search '国民年金 払えない' --depth 2 --explain",
    "ratings --output ratings --report ratings.html",
    f"multileave {_RUNS} --qrels test-qrels.tsv --impressions 20000 --report report.html",
)


def run_demo(folder: Path, run: Runner) -> None:
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise InputError(f"{folder}: this folder holds other files; name a new one for the demo")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    log.info("The sample is model-written, and its users are simulated. Working in %s.", folder)
    with chdir(folder):
        _lay_out_sample()
        _type(run, _BEFORE_CANDIDATES)
        # BM25 plays the present engine, whose candidates a submission must reorder.
        pairs = read_run("runs/bm25.tsv")[["query_id", "question_id"]]
        write_delimited(pairs, "candidates.tsv", header=False)
        _type(run, _AFTER_CANDIDATES)
    log.info("\nDone. Open %s in a browser.", folder / "report.html")


def _lay_out_sample() -> None:
    """Every third query is kept out of the data folder, for the test."""
    data = Path("data")
    data.mkdir(exist_ok=True)
    with as_file(files("ltr") / "sample") as sample:
        for name in ("questions.jsonl", "answers.csv", "users.csv"):
            shutil.copyfile(sample / name, data / name)
        queries, qrels = read_queries(sample / "queries.tsv"), read_qrels(sample / "qrels.tsv")
    test = queries.index % 3 == 2
    for chosen, names in (
        (~test, ("data/queries.tsv", "data/qrels.tsv")),
        (test, ("q.tsv", "test-qrels.tsv")),
    ):
        write_delimited(queries.loc[chosen, ["query_id", "text"]], names[0], header=False)
        write_qrels(qrels[qrels["query_id"].isin(queries["query_id"][chosen])], names[1])


def _type(run: Runner, commands: tuple[str, ...]) -> None:
    for command in commands:
        print(f"\n$ ltr {command}", flush=True)
        if status := run(shlex.split(command)):
            sys.exit(status)
