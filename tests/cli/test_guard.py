"""No command writes over its inputs, the data, the workspace or its own other output."""

import os
import shutil
from pathlib import Path

import pytest

import ltr
from ltr.cli.main import program

COMMANDS = program().commands
# Every command that has an output, with every option that names an input.
LINES = [
    "rank --queries q.tsv --candidates a.tsv --scores neural=b.tsv",
    "train --qrels j.tsv --clicks r.csv --parameters p.json --features bm25,mine.py:Mine",
    "features --queries q.tsv --candidates a.tsv --qrels j.tsv --synonyms words.txt",
    "tune --qrels j.tsv --user-dictionary words.txt --log r.csv",
    "eval a.tsv b.tsv --qrels j.tsv --queries q.tsv",
    "fuse a.tsv b.tsv --qrels j.tsv",
    "multileave a.tsv b.tsv --qrels j.tsv",
    "simulate a.tsv --qrels j.tsv",
    "irt r.csv",
    "hardness r.csv",
    "ratings",
    "duplicates",
    "log --log r.csv",
    "pool a.tsv b.tsv --qrels j.tsv --queries q.tsv",
]
OUTPUTS = {"output", "abilities", "report", "latex", "figures", "backup"}
INPUTS = ["q.tsv", "a.tsv", "b.tsv", "j.tsv", "r.csv", "p.json", "words.txt", "mine.py"]


def outputs_of(command):
    return sorted(OUTPUTS & {parameter.name for parameter in COMMANDS[command].params})


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def project(trained, split_sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(split_sample.folder, folder / "data")
    ltr.Workspace(shutil.copytree(trained.path, folder / ".ltr"), folder / "data").index()
    for name in (*INPUTS, "data/notes.txt", "index.html"):
        (folder / name).write_text("年金\n", encoding="utf-8")
    (folder / "soft.tsv").symlink_to("data/qrels.tsv")
    (folder / "folder").symlink_to(".ltr/models")
    os.link(folder / "data/queries.tsv", folder / "hard.tsv")
    return folder


@pytest.fixture(autouse=True)
def in_the_project(project, monkeypatch):
    monkeypatch.chdir(project)


def test_every_command_with_an_output_is_listed():
    assert {line.split()[0] for line in LINES} == set(filter(outputs_of, COMMANDS))


@pytest.mark.parametrize("line", LINES)
def test_no_output_replaces_an_input_the_data_or_the_workspace(cli, line):
    stored = ["data/qrels.tsv", "data/questions.jsonl", "data/notes.txt", "data/questions.tsv"]
    stored += [".ltr/models/default.json", ".ltr/workspace.json", ".ltr/clicks.sqlite"]
    stored += ["soft.tsv", "hard.tsv", "folder/default.json", "data/../data/answers.csv"]
    before = contents()
    for output in outputs_of(line.split()[0]):
        for target in [name for name in INPUTS if name in line] + stored:
            done = cli(*line.split(), f"--{output}", target)
            assert (done.code, done.err.count("\n")) == (2, 1), (output, target)
            assert "write to another file" in done.err
    assert contents() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--output x.html --report x.html", "already uses that file"),
        ("--report out.pdf", "ends in .html"),
        ("--report r.csv", "ends in .html"),
        ("--report index.html", "is not a report"),
    ],
)
def test_a_report_replaces_only_a_report(cli, options, cause):
    assert cause in cli("eval", "a.tsv", "--qrels", "j.tsv", *options.split()).err


def test_a_run_and_a_report_may_be_written_again(cli, split_sample, tmp_path):
    run, report = tmp_path / "run.tsv", tmp_path / "report.html"
    for _ in range(2):
        assert cli("rank", "--queries", "data/queries.tsv", "-o", run).code == 0
        assert cli("eval", run, "--qrels", "data/qrels.tsv", "--report", report).code == 0


def test_a_folder_of_outputs_spares_the_table_that_was_read(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("questions.tsv").write_text("title\t回答数\n年金\t1\n猫\t3\n", encoding="utf-8")
    before = Path("questions.tsv").read_bytes()
    assert cli("ratings", "--data", "questions.tsv", "--output", ".").code == 2
    assert Path("questions.tsv").read_bytes() == before


def test_an_argument_that_is_not_utf8_gets_one_line(cli):
    typed = "年金".encode("cp932").decode(errors="surrogateescape")
    for line in (["search", typed], ["eval", f"{typed}.tsv", "--qrels", "j.tsv"]):
        done = cli(*line)
        assert (done.code, done.err.count("\n")) == (2, 1)
        assert "not UTF-8" in done.err
