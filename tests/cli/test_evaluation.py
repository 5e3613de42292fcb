import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ltr

QUERIES = [f"q{number}" for number in range(12)]


def write(path, *lines, encoding="utf-8"):
    Path(path).write_text("".join(f"{line}\n" for line in lines), encoding=encoding)


def pairs(order, queries=QUERIES):
    return [f"{query}\t{question}" for query in queries for question in order]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Question a is the relevant one; the three runs have it at ranks 3, 1 and 2."""
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    write("runs/bad.tsv", "worst", *pairs("cba"))
    write("runs/good.tsv", "best", *pairs("abc"))
    write(
        "runs/mid.trec",
        *(f"{q} Q0 {d} 1 {score} mid" for q in QUERIES for score, d in enumerate("cab")),
    )
    write("runs/README.md", "About these runs")
    write("qrels.tsv", *pairs(["a\t2", "c\t0"]))
    write("candidates.tsv", *pairs("abc"))


@pytest.fixture
def scored(cli):
    def run(*arguments):
        finished = cli("eval", *arguments, "--qrels", "qrels.tsv", "--json")
        assert finished.code == 0, finished.err
        return json.loads(finished.out, parse_constant=pytest.fail)

    return run


def test_json_names_runs_and_metrics_as_typed(scored):
    result = scored("./runs/bad.tsv", "runs/good.tsv")
    assert result["mean"]["./runs/bad.tsv"] == pytest.approx(
        {"ndcg@10": 1 / 2, "err@10": 2 / 9, "q": 3 / 5}
    )
    assert result["per_query"]["runs/good.tsv"]["q"] == dict.fromkeys(QUERIES, 1)
    assert result["coverage"]["runs/good.tsv"]["judged@10"] == pytest.approx(2 / 3)
    assert result["against_baseline"][0]["wins"] == 12
    assert list(scored("runs/bad.tsv", "--metrics", "nERR@10, map")["mean"]["runs/bad.tsv"]) == [
        "nERR@10",
        "map",
    ]


def test_gains_and_condensed_lists(scored):
    result = scored("runs/bad.tsv", "--metrics", "err", "--gains", "1,3,7", "--condensed")
    assert result["mean"]["runs/bad.tsv"]["err"] == pytest.approx(3 / 8 / 2)


def test_a_folder_gets_a_verdict_and_a_report(cli):
    for _ in range(2):  # The second time, the first report is in the folder.
        finished = cli("eval", "runs", "--qrels", "qrels.tsv", "--report", "runs/report.html")
        assert "ndcg@10: runs/good.tsv is significantly the best" in finished.out
    assert "runs/mid.trec" in Path("runs/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("baseline", ["runs/mid.trec", "./runs/../runs/mid.trec", "mid"])
def test_ways_to_name_the_baseline(scored, baseline):
    result = scored("runs", "--baseline", baseline)
    assert (result["baseline"], len(result["mean"])) == ("runs/mid.trec", 3)


def test_a_baseline_may_be_a_further_run(scored):
    assert len(scored("runs/good.tsv", "--baseline", "runs/bad.tsv")["mean"]) == 2


def test_gaps_are_counted_aloud_and_queries_can_be_chosen(cli, scored):
    write("part.tsv", "half", *pairs("abc", [*QUERIES[:6], "new"]))
    notes = cli("eval", "part.tsv", "--qrels", "qrels.tsv").err
    assert "6 judged queries missing from the run, scored 0" in notes
    assert "1 query of the run without judgments, left out" in notes
    assert "lacks 6." in cli("eval", "part.tsv", "--qrels", "qrels.tsv", "--format", "latex").out
    assert scored("part.tsv")["mean"]["part.tsv"]["q"] == 0.5
    write("queries.tsv", "q0\t年金")
    one = scored("part.tsv", "runs/bad.tsv", "--queries", "queries.tsv")
    assert one["mean"]["part.tsv"]["q"] == 1
    assert one["intervals"][0]["low"] is None


def test_queries_may_be_chosen_by_a_list_of_ids(scored):
    write("ids.txt", "q3", "q4", "unjudged")
    result = scored("runs/bad.tsv", "--queries", "ids.txt")
    assert list(result["per_query"]["runs/bad.tsv"]["q"]) == ["q3", "q4"]


@pytest.mark.parametrize(("relevant", "expected"), [("b", 1), ("a", 0.5)])
def test_tied_scores_follow_trec_eval(scored, relevant, expected):
    write("tied.trec", "q Q0 a 1 1.0 t", "q Q0 b 2 1.0 t")
    write("qrels.tsv", f"q\t{relevant}\t1")
    assert scored("tied.trec", "--metrics", "mrr")["mean"]["tied.trec"]["mrr"] == expected


@pytest.mark.parametrize(
    ("table", "rows"),
    [("means", 3), ("intervals", 9), ("baseline", 6), ("pairs", 18), ("queries", 36)],
)
def test_tables_as_tsv(cli, table, rows):
    cli("eval", "runs", "--qrels", "qrels.tsv", "--table", table, "--format", "tsv", "-o", "out")
    lines = Path("out").read_text(encoding="utf-8-sig").splitlines()
    assert len(lines) == 1 + rows
    assert len({line.count("\t") for line in lines}) == 1


@pytest.mark.parametrize("format", ["table", "tsv", "markdown", "latex", "json"])
def test_an_earlier_result_is_replaced(cli, format):
    command = "eval", "runs/bad.tsv", "--qrels", "qrels.tsv", "--format", format, "-o", "out.txt"
    assert [cli(*command).code for _ in "12"] == [0, 0]


def test_the_summary_as_markdown(cli):
    text = cli("eval", "runs", "--qrels", "qrels.tsv", "--format", "markdown").out
    assert "|:---" in text
    assert r"p\_tukey" in text


def test_one_latex_table_marks_the_best_and_the_significant(cli):
    command = (
        "eval runs --qrels qrels.tsv --metrics mrr --baseline mid --latex t.tex --format latex"
    )
    printed, table = cli(*command.split()).out, Path("t.tex").read_text("utf-8")
    assert printed.startswith(table)
    assert [line for line in table.splitlines() if " & " in line] == [
        r"Run & MRR \\",
        r"mid & 0.5000 \\",
        r"good & \textbf{1.0000}\rlap{\textsuperscript{\dag{}}} \\",
        r"bad & 0.3333 \\",
    ]
    cli(*command.replace("mid", "good").split())
    assert r"bad & 0.3333\rlap{\textsuperscript{\ddag{}}}" in Path("t.tex").read_text("utf-8")


def test_figures_are_saved_as_pdf_and_svg(cli):
    command = "eval runs/bad.tsv runs/good.tsv --qrels qrels.tsv --metrics ndcg@10 --figures figs"
    assert cli(*command.split()).code == 0
    assert len(list(Path("figs").iterdir())) == 4
    assert Path("figs/ndcg-10-mean.pdf").read_bytes().startswith(b"%PDF")
    assert ">runs/good.tsv<" in Path("figs/ndcg-10-difference.svg").read_text("utf-8")


def test_later_judgments_add_to_earlier_ones_and_correct_them(cli):
    write("more.tsv", *pairs(["b\t1", "a\t0"]))
    files = "--qrels", "qrels.tsv", "--qrels", "more.tsv"
    finished = cli("eval", "runs/good.tsv", *files, "--metrics", "mrr", "--json")
    assert json.loads(finished.out)["mean"]["runs/good.tsv"]["mrr"] == 0.5
    assert "grades differently, and decides: 12" in finished.err


def test_one_run_loads_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "ltr", "eval", "runs/good.tsv"]
    finished = subprocess.run(
        [*command, "--qrels", "qrels.tsv"], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"numba", "scipy.stats", "matplotlib", "ranx", "lightgbm"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("eval absent.tsv --qrels qrels.tsv", "absent.tsv"),
        ("eval runs/bad.tsv --qrels absent.tsv", "absent.tsv"),
        ("eval runs/bad.tsv --qrels qrels.tsv --metrics ndgc", "not a metric"),
        ("eval runs/bad.tsv --qrels qrels.tsv --gains 1", "grade 2"),
        ("eval runs/bad.tsv --qrels qrels.tsv --baseline who", "--baseline who"),
        ("eval runs/bad.tsv --qrels qrels.tsv --json --format tsv", "disagree"),
        ("eval runs/bad.tsv --qrels qrels.tsv --report qrels.tsv", "already uses"),
        ("eval runs --qrels qrels.tsv -o runs/bad.tsv", "already uses"),
        ("eval runs/bad.tsv --qrels qrels.tsv --figures empty.txt", "a folder"),
        ("pool runs --workspace absent", "no such workspace"),
        ("eval --qrels qrels.tsv -o runs/bad.tsv runs/good.tsv", "is a run"),
        ("pool -o runs/bad.tsv runs/good.tsv", "may hold your work"),
        ("eval empty --qrels qrels.tsv", "no run file"),
        ("validate absent.tsv --candidates candidates.tsv", "absent.tsv"),
        ("validate runs/bad.tsv --candidates absent.tsv", "absent.tsv"),
        ("fuse runs/bad.tsv", "two runs"),
        ("fuse runs --weights 1,x", "--weights"),
        ("fuse runs --qrels qrels.tsv --method rrf", "wsum"),
        ("fuse runs -o runs/bad.tsv", "already uses"),
    ],
)
def test_a_mistake_is_one_line(cli, command, cause):
    Path("empty").mkdir()
    Path("empty.txt").touch()
    Path("runs/README.md").unlink()
    finished = cli(*command.split())
    assert (finished.code, finished.out) == (2, "")
    (line,) = finished.err.splitlines()
    assert cause in line


def test_a_reordering_is_fit_to_submit(cli):
    assert cli("validate", "runs/bad.tsv", "--candidates", "candidates.tsv").code == 0


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        (pairs("abc"), "description"),
        (["run", *pairs("abc")[:-1]], "q11"),
        (["run", *pairs("abc"), "q11\tstranger"], "stranger"),
        (["run", *pairs("abc"), "q11\ta"], "q11"),
    ],
)
def test_an_unfit_run_lists_its_problems(cli, lines, problem):
    write("run.tsv", *lines)
    finished = cli("validate", "run.tsv", "--candidates", "candidates.tsv")
    assert finished.code == 1
    assert problem in finished.out


def test_another_encoding_needs_its_option(cli):
    write("run.tsv", "日本語の説明", *pairs("abc"), encoding="cp932")
    command = ["eval", "run.tsv", "--qrels", "qrels.tsv"]
    assert "--encoding" in cli(*command).err
    assert cli(*command, "--encoding", "cp932").code == 0


def test_a_fused_run_is_fit_to_submit(cli):
    assert cli("fuse", "runs", "-o", "fused.tsv").code == 0
    assert cli("validate", "fused.tsv", "--candidates", "candidates.tsv").code == 0


def test_fused_scores_strictly_decrease_where_the_sums_tie(cli):
    finished = cli("fuse", "runs/bad.tsv", "runs/good.tsv", "--format", "trec", "--depth", "2")
    first, second = (line.split() for line in finished.out.splitlines() if line.startswith("q0"))
    assert (first[2], second[2]) == ("c", "a")
    assert float(first[4]) > float(second[4])


def test_fitted_weights_come_with_an_honest_score_and_can_be_reused(cli):
    fitted = cli("fuse", "runs", "--qrels", "qrels.tsv")
    assert "1.0000 cross-validated" in fitted.err
    assert "optimistic" in fitted.err
    assert fitted.out.splitlines()[1] == "q0\ta"
    assert cli("fuse", "runs", *fitted.err.split()[-2:]).out == fitted.out


def test_runs_take_names(scored, cli):
    result = scored("旧=runs/bad.tsv", "新 v2=runs/good.tsv", "--baseline", "新 v2")
    assert {name: means["ndcg@10"] for name, means in result["mean"].items()} == {
        "新 v2": 1,
        "旧": 0.5,
    }
    assert result["baseline"] == "新 v2"
    assert scored("runs/bad.tsv", "--baseline", "best=runs/good.tsv")["baseline"] == "best"
    Path("runs/bad.tsv").rename("lr=0.1.tsv")
    assert list(scored("lr=0.1.tsv", "slow=lr=0.1.tsv")["mean"]) == ["lr=0.1.tsv", "slow"]
    twice = cli("eval", "x=lr=0.1.tsv", "x=runs/good.tsv", "--qrels", "qrels.tsv")
    assert (twice.code, "two runs are named x" in twice.err) == (2, True)


def test_a_csv_file_gets_csv_in_which_text_stays_text(cli):
    Path("runs/good.tsv").rename("=cmd.tsv")
    command = "eval", "=cmd.tsv", "a, b=runs/bad.tsv", "--qrels", "qrels.tsv", "-o", "x.csv"
    assert cli(*command).code == 0
    rows = list(csv.reader(Path("x.csv").read_text("utf-8-sig").splitlines()))
    assert [row[:2] for row in rows] == [["run", "ndcg@10"], ["'=cmd.tsv", "1"], ["a, b", "0.5"]]
    assert cli(*command, "--format", "markdown").code == 2


RANX_SCRIPT = """
import ranx
ranx.io.save_json(dict.fromkeys({0}, dict(a=0.1, b=0.7, c=0.3)), "runs/ranx.json")
ranx.io.save_json(dict.fromkeys({0}, dict(a=2, c=0)), "qrels.json")
print(ranx.evaluate(ranx.Qrels.from_file("ours.json"), ranx.Run.from_file("fused.json"), "mrr"))
"""


def test_ranx_files_are_read_and_written(scored, cli):
    assert cli("fuse", "runs/good.tsv", "runs/mid.trec", "-o", "fused.json").code == 0
    ltr.write_qrels("qrels.tsv", "ours.json")
    theirs = subprocess.check_output(
        [sys.executable, "-c", RANX_SCRIPT.format(QUERIES)],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},  # Compiling ranx would take half a minute.
    )
    ours = scored("fused.json", "--metrics", "mrr")["mean"]["fused.json"]["mrr"]
    assert float(theirs) == pytest.approx(ours)
    write("runs/report.json", json.dumps(scored("runs/bad.tsv")))
    finished = cli("eval", "runs", "--qrels", "qrels.json", "--metrics", "mrr", "--json")
    means = json.loads(finished.out)["mean"]
    assert (len(means), means["runs/ranx.json"]["mrr"]) == (4, pytest.approx(1 / 3))


@pytest.mark.parametrize("header", ["query_id\tcategory", "qid\tdocno\tlabel", "topic\tid"])
def test_queries_with_a_header_but_no_text_are_refused(cli, header):
    write("queries.tsv", header, "\t".join(["q1", "x", "1"][: len(header.split())]))
    finished = cli("eval", "runs", "--qrels", "qrels.tsv", "--queries", "queries.tsv")
    assert (finished.code, "queries.tsv:1: no column of queries" in finished.err) == (2, True)


def test_a_list_of_ids_may_have_a_header(scored):
    write("ids.txt", "query_id", "q1", "q2")
    assert scored("runs", "--queries", "ids.txt")["queries"] == 2


def test_a_name_and_a_file_may_both_hold_an_equals_sign(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ltr.write_qrels({"q": {"a": 1}}, "qrels")
    ltr.write_run({"q": {"b": 1, "a": 2}}, "b=0.4")
    found = cli("eval", "k1=0.9=b=0.4", "b=0.4", "--qrels", "qrels", "--metrics", "mrr", "--json")
    assert json.loads(found.out)["mean"] == {"k1=0.9": {"mrr": 1}, "b=0.4": {"mrr": 1}}
    assert "already uses" in cli("fuse", "k1=0.9=b=0.4", "x=b=0.4", "--output", "b=0.4").err
