"""`ltr index` beside Lucene with Kuromoji: the whole process, on all cores, and the size on disk.

    python -m eval.speed.indexing DATA/chiebukuro-text/questions.jsonl.gz

The posts are real and each is used once. They are indexed as a plain table, and in OpenLiveQ's
shape, where each also has a title and a snippet that are excerpts of it. Lucene is Debian's
liblucene8-java, and needs a JDK.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.folder import open_folder
from ltr.index.reader import open_index
from ltr.parallel import cores
from ltr.text.analyser import AnalyserSettings, analyser_for

JARS = ("core", "analyzers-common", "analyzers-kuromoji")
# OpenLiveQ has this many rows, with this many content words in body and best answer.
FULL_ROWS, FULL_WORDS = 1_967_274, 250_871_848
CANDIDATES, TITLE_LENGTH, SNIPPET_LENGTH = 1000, 35, 100


def distinct_posts(path, count):
    """(body, answer, category), each on one line and without the quotes that a table reads."""
    table = open_folder(path).questions()
    rows = zip(table.title + table.body, table.best_answer, table.category, strict=True)
    lines = (tuple(" ".join(cell.replace('"', " ").split()) for cell in row) for row in rows)
    return list({row[0]: row for row in lines if row[0]}.values())[:count]


def write_rows(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")


def write_table(posts, folder):
    """Write the data folder, and return Lucene's file, lines to skip, id and text columns."""
    header = ("question_id", "body", "best_answer", "category")
    write_rows(folder / "questions.tsv", [header, *((n, *post) for n, post in enumerate(posts))])
    return folder / "questions.tsv", 1, 0, 1, 2


def excerpt(text, start, length):
    return "..." * (start > 0) + text[start : start + length] + "..." * (start + length < len(text))


def write_openliveq(posts, folder):
    """As `write_table`. A snippet starts anywhere in the body, or in every fifth answer."""
    random, rows = np.random.default_rng(0), []
    for number, (body, answer, category) in enumerate(posts):
        query, rank = divmod(number, CANDIDATES)
        source = body if number % 5 else answer
        start = int(random.integers(max(len(source) - SNIPPET_LENGTH, 0) + 1))
        shown = excerpt(body, 0, TITLE_LENGTH), excerpt(source, start, SNIPPET_LENGTH)
        details = "解決済み", "2016/11/13 03:35:34", 2, random.integers(1000), category
        rows.append((f"OLQ-{query + 1:04}", rank + 1, f"q{number}", *shown, *details, body, answer))
    write_rows(folder / "OpenLiveQ-question-data.tsv", rows)
    write_rows(folder / "OpenLiveQ-questions-train.tsv", [(row[0], row[2]) for row in rows])
    write_rows(
        folder / "OpenLiveQ-queries-train.tsv", [(row[0], "質問") for row in rows[::CANDIDATES]]
    )
    return folder / "OpenLiveQ-question-data.tsv", 0, 2, 3, 4, 10, 11


def measured(command, output):
    """The command's output, and its seconds, CPU seconds and megabytes written to `output`."""
    clock, processors = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - clock, sum(os.times()[2:4]) - processors
    if done.returncode:
        raise SystemExit(done.stderr)
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    return done.stdout, (*seconds, size / 1e6)


def run_ltr(folder, count):
    workspace = folder.with_suffix(".ltr")
    program = Path(sys.executable).with_name("ltr")
    _, figures = measured([program, "index", "--data", folder, "--workspace", workspace], workspace)
    if open_index(workspace / "index").size != count:
        raise SystemExit("ltr did not index every post")
    shutil.rmtree(workspace)
    return figures


def compile_lucene(jars, folder):
    """The class path of the compiled indexer."""
    found = [sorted(jars.glob(f"lucene-{name}-8*.jar")) for name in JARS]
    if not all(found):
        raise SystemExit(f"Lucene 8 is not in {jars}; install liblucene8-java, or give --jars")
    class_path = os.pathsep.join(map(str, [folder, *(paths[-1] for paths in found)]))
    source = Path(__file__).with_name("LuceneIndexer.java")
    subprocess.run(["javac", "-cp", class_path, "-d", folder, source], check=True)
    return class_path


def run_lucene(class_path, count, rows, *columns):
    output = rows.parent.with_suffix(".lucene")
    command = ["java", "-cp", class_path, "LuceneIndexer", rows, output, cores(), *columns]
    printed, figures = measured(command, output)
    if int(printed) != count:
        raise SystemExit("Lucene did not index every post")
    shutil.rmtree(output)
    return figures


def full_size_minutes(posts, seconds_for_half, seconds):
    """An estimate from what the second half of the posts cost, scaled by words and not by rows."""
    analyser, sample = analyser_for(AnalyserSettings("ja")), posts[:: len(posts) // 2000 or 1]
    words = np.mean([len(analyser.analyse(f"{body} {answer}").words) for body, answer, _ in sample])
    return (seconds - seconds_for_half) / (words * len(posts) / 2) * FULL_WORDS / 60


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="a table of questions: body, best_answer")
    parser.add_argument("--posts", type=int, default=50_000)
    parser.add_argument("--repeats", type=int, default=3, help="report the median of so many runs")
    parser.add_argument("--jars", type=Path, default=Path("/usr/share/java"))
    options = parser.parse_args()
    posts = distinct_posts(options.text, options.posts)
    half, runs = posts[: len(posts) // 2], []
    inputs = {
        "table": (write_table, posts),
        "OpenLiveQ": (write_openliveq, posts),
        "OpenLiveQ, first half": (write_openliveq, half),
    }
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        class_path = compile_lucene(options.jars, root)
        write_openliveq(posts[:10], root / "first")
        run_ltr(root / "first", 10)  # The first run after installing compiles the kernels.
        for number, (shape, (write, some)) in enumerate(inputs.items()):
            for_lucene = write(some, folder := root / str(number))
            for _ in range(options.repeats):  # In turns, because a machine's speed drifts.
                runs.append((shape, "ltr", *run_ltr(folder, len(some))))
                runs.append((shape, "Lucene", *run_lucene(class_path, len(some), *for_lucene)))

    table = pd.DataFrame(runs, columns=["shape", "tool", "seconds", "CPU seconds", "MB on disk"])
    table = table.groupby(["shape", "tool"], sort=False).median()
    megabytes = sum(len((body + answer).encode()) for body, answer, _ in posts) / 1e6
    print(f"{len(posts):,} distinct posts, {megabytes:.0f} MB of text, {cores()} cores")
    print(table.round(1).to_string())
    for shape in ("table", "OpenLiveQ"):
        time_share, _, size_share = table.loc[shape, "ltr"] / table.loc[shape, "Lucene"]
        print(
            f"{shape}: {1 / time_share:.2f} times Lucene's speed, {size_share:.2f} times its size"
        )
    for tool in ("ltr", "Lucene"):
        seconds = table["seconds"].xs(tool, level="tool")
        minutes = full_size_minutes(posts, seconds["OpenLiveQ, first half"], seconds["OpenLiveQ"])
        print(f"{tool} would take about {minutes:.1f} minutes for OpenLiveQ's {FULL_ROWS:,} rows.")


if __name__ == "__main__":
    main()
