"""`index`, `train`, `rank`, `search`, `features`, `ablate` and `demo`, as typed."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ltr


@pytest.fixture
def here(trained, split_sample, tmp_path, monkeypatch):
    """A folder with ./data and a trained ./.ltr."""
    shutil.copytree(split_sample.folder, tmp_path / "data")
    shutil.copytree(trained.path, tmp_path / ".ltr")
    ltr.Workspace(tmp_path / ".ltr", tmp_path / "data").index()
    (tmp_path / "q.tsv").write_text("007\t年金 免除\nNA\t猫 ごはん\n", encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_demo_does_the_whole_job_and_keeps_out_of_other_peoples_folders(cli, tmp_path):
    done = cli("demo", tmp_path / "デモ")
    assert done.code == 0
    assert "is fit to submit" in done.out
    assert "runs/ltr.tsv is significantly the best" in done.out
    assert "runs/ltr.tsv" in (tmp_path / "デモ" / "report.html").read_text(encoding="utf-8")
    assert "Learning curves</h2>" in (tmp_path / "デモ" / "training.html").read_text(
        encoding="utf-8"
    )
    assert cli("demo", tmp_path).code == 2


def test_rank_writes_ntcir_by_default_and_trec_with_falling_scores(cli, here):
    lines = cli(
        "rank", "--queries", "q.tsv", "--depth", 3, "--description", "私の run"
    ).out.splitlines()
    assert lines[0] == "私の run"
    assert [line.split("\t")[0] for line in lines[1:]] == ["007"] * 3 + ["NA"] * 3
    trec = [
        line.split()
        for line in cli("rank", "--queries", "q.tsv", "--format", "trec").out.splitlines()
    ]
    assert [row[2] for row in trec[:3]] == [line.split("\t")[1] for line in lines[1:4]]
    scores = [float(row[4]) for row in trec if row[0] == "007"]
    assert scores == sorted(set(scores), reverse=True)


def test_a_query_file_may_be_one_query_a_line_in_any_named_encoding(cli, here):
    Path("lines.txt").write_text("年金 免除\r\n猫 ごはん\r\n", encoding="cp932")
    assert "--encoding" in cli("rank", "--queries", "lines.txt").err
    plain = cli("rank", "--queries", "lines.txt", "--encoding", "cp932").out
    assert plain == cli("rank", "--queries", "q.tsv").out.replace("007\t", "1\t").replace(
        "NA\t", "2\t"
    )


def test_search_explains_filters_and_says_when_nothing_matches(cli, here):
    assert "matched: 年金" in cli("search", "年金", "--explain").out
    found = cli("search", "手続き", "--category", "お金と制度", "--after", "2015年1月1日", "--json")
    results = json.loads(found.out)["results"]
    assert {result["category"].split(" > ")[0] for result in results} == {"お金と制度"}
    assert min(result["created_at"] for result in results) >= "2015"
    nothing = cli("search", "の")
    assert (nothing.code, nothing.out) == (0, "")
    assert "No question matches" in nothing.err


def test_index_adds_and_removes(cli, here):
    Path("more.csv").write_text("件名,id\nペンギンの飼い方,new\n", encoding="cp932")
    assert (
        cli("index", "--add", "more.csv", "--encoding", "cp932", "--columns", "件名=title").code
        == 0
    )
    assert "ペンギンの飼い方" in cli("search", "ペンギン").out
    Path("gone.txt").write_text("new\n")
    assert cli("index", "--remove", "gone.txt").code == 0
    assert "ペンギン" not in cli("search", "ペンギン").out


def test_exported_features_train_and_rank(cli, here):
    chosen = ("--features", "bm25,letor,question")
    assert "title_bm25" in cli("features", *chosen).out
    assert cli("features", *chosen, "--output", "train.txt").code == 0
    assert cli("features", *chosen, "--queries", "q.tsv", "--output", "test.txt").code == 0
    trained = json.loads(cli("train", "train.txt", "--model", "file", "--json").out)
    assert trained["mean"]["linear"]["ndcg@10"] > 0.7
    run = cli("rank", "--queries", "test.txt", "--model", "file").out
    assert {line.split("\t")[0] for line in run.splitlines()[1:]} == {"007", "NA"}
    Path("run.tsv").write_text(cli("rank", "--queries", "train.txt", "--model", "file").out)
    scores = json.loads(cli("eval", "run.tsv", "--qrels", "train.txt", "--json").out)
    assert scores["mean"]["run.tsv"]["ndcg@10"] > 0.7
    assert "feature file" in cli("rank", "--queries", "q.tsv", "--model", "file").err


def test_ablate_runs_the_placebo(cli, here):
    arguments = ("--features", "bm25,popularity,trueskill", "--groups", "trueskill", "--folds", 2)
    rows = json.loads(cli("ablate", *arguments, "--json").out)
    assert [row["added"] for row in rows][:3] == ["trueskill", "ratings", "placebo ratings"]
    assert rows[1]["with"] != rows[2]["with"]
    assert all(row["low"] <= row["gain"] <= row["high"] for row in rows)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("rank --queries absent.tsv", "absent.tsv"),
        ("rank --queries q.tsv --model other", "no model 'other'"),
        ("rank --queries q.tsv --model ../x", "cannot name a model"),
        ("rank --queries q.tsv --depth 0", "--depth"),
        ("rank --queries q.tsv --output q.tsv", "already uses that file"),
        ("train --qrels q.tsv --report q.tsv", "already uses that file"),
        ("rank --queries q.tsv --model bm25 --output run.xlsx", "name it .csv"),
        ("rank", "--queries"),
        ("search 年金 --after yesterday", "not a date"),
        ("train --model bm25", "needs no training"),
        ("train --features bm52", "no feature group"),
        ("train --labels clicks", "no clicks"),
        ("train --labels clicks --qrels q.tsv", "choose one"),
        ("train --parameters q.tsv", "not a JSON object"),
        ("train --data absent", "absent"),
        ("trian", "trian"),
    ],
)
def test_a_mistake_gets_one_line(cli, here, command, cause):
    done = cli(*command.split())
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)


def test_help_imports_nothing_heavy():
    code = "import sys; sys.modules['numpy'] = None; import ltr.cli.main as m; m.main()"
    assert "train" in python(code).stdout


def test_a_process_ends_with_its_status_and_all_of_its_output(cli, here):
    def process(*words):
        done = subprocess.run([sys.executable, "-m", "ltr", *words], capture_output=True)
        return done.returncode, done.stdout.decode()

    assert process("search", "年金") == (0, cli("search", "年金").out)
    assert process("search", "年金", "--model", "absent") == (2, "")
    (here / "mine.py").write_text(
        "notes = open('notes.txt', 'w')\nnotes.write('never closed')\nimport ltr\n"
        "class Mine(ltr.FeatureGroup):\n"
        "    name = 'mine'\n"
        "    features = classmethod(lambda cls: [ltr.Feature('doc', 'its number')])\n"
        "    def compute(self, batch, state): return batch.docs[:, None] * 1.0\n"
    )
    assert process("features", "--features", "mine.py:Mine", "--output", "mine.txt")[0] == 0
    assert (here / "notes.txt").read_text() == "never closed"


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full and a POSIX shell")
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_cannot_be_written_is_never_a_success(here, unbuffered):
    def shell(line):
        command = line.replace("ltr", f"PYTHONUNBUFFERED={unbuffered} {sys.executable} -m ltr")
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        return done.returncode, done.stderr.splitlines()[-1:]

    full = 2, ["ltr: [Errno 28] No space left on device"]
    assert shell("ltr models > /dev/full") == full
    assert shell("ltr search 年金 --model bm25 --depth 12 > /dev/full") == full
    rank = "ltr rank --queries data/queries.tsv --model bm25"
    assert shell(f"{rank} > run.tsv")[0] == 0
    assert shell(f"ulimit -f 8; {rank} > run.tsv") == (2, ["ltr: [Errno 27] File too large"])
    assert shell("ltr models | true") == shell("ltr models >&-") == (0, [])


def test_ctrl_c_inside_a_kernel_ends_quietly(cli, monkeypatch):
    def interrupted(_):
        raise SystemError("a result with an exception set") from KeyboardInterrupt()

    monkeypatch.setattr("ltr.cli.main.run", interrupted)
    assert cli("index").code == 130


def test_h_asks_for_help_except_in_a_query(cli, here):
    assert cli("train", "-h").out == cli("train", "--help").out != ""
    assert cli("search", "年金", "-hotel").out == cli("search", "年金 -hotel").out != ""


def test_without_openmp_ranking_works_and_training_prints_the_remedy(cli, here, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    run = "import sys, ltr.cli.main as m; sys.argv[1:] = {}; m.main()".format
    assert "年金" in python(run(["search", "年金"])).stdout
    failed = python(run(["train", "--features", "bm25"]))
    assert failed.returncode == 2
    assert "brew install libomp" in failed.stderr


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "__pycache__").touch()
    (tmp_path / "mine.py").write_text(
        "from ltr.jit import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    homeless = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "file"))
    assert python("import mine; print(mine.twice(21))", cwd=tmp_path, env=homeless).stdout == "42\n"


@pytest.mark.parametrize("name", ["beer", "cardano"])
def test_a_stack_exchange_dump_trains(cli, public_data, name, tmp_path):
    done = cli(
        "train", "--data", public_data("stackexchange") / name, "--workspace", tmp_path, "--json"
    )
    assert json.loads(done.out)["mean"]["bm25"]["ndcg@10"] > 0.2


def test_the_organisers_sample_trains_ranks_and_validates(cli, public_data, tmp_path, monkeypatch):
    folder = public_data("openliveq-sample")
    monkeypatch.chdir(tmp_path)
    assert cli("train", "--data", folder).code == 0
    assert (
        cli("rank", "--queries", folder / "OpenLiveQ-queries-train.tsv", "-o", "run.tsv").code == 0
    )
    assert (
        cli("validate", "run.tsv", "--candidates", folder / "OpenLiveQ-questions-train.tsv").code
        == 0
    )
