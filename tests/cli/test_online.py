import json
from pathlib import Path

import pytest

from ltr.data.formats.clicklogs import read_click_file
from ltr.online.live import ExperimentLog

COMPARE = ("multileave", "runs", "--qrels", "qrels.tsv", "--impressions", 2000)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").mkdir()
    Path("words.tsv").write_text("q1\t5\nq2\toften\n")
    Path("titled.tsv").write_text("Report\t\nq1\t10\n")
    for name, order in (("良い", "abcdef"), ("fair", "cadbef"), ("bad", "fedcba")):
        lines = [f"q{query}\t{question}\n" for query in range(8) for question in order]
        Path(f"runs/{name}.tsv").write_text("".join(["a run\n", *lines]), "utf-8")
    Path("qrels.tsv").write_text("".join(f"q{q}\ta\t2\nq{q}\tb\t1\n" for q in range(8)))


def test_json_credits_every_run_as_typed_even_with_two_phases(cli):
    runs = ["./runs/bad.tsv", "runs/fair.tsv", "runs//良い.tsv"]
    command = ("multileave", *runs, *COMPARE[2:], "--top-k", 2, "--json")
    result = json.loads(cli(*command).out)
    assert list(result["credits"]) == result["ranking"] == runs[::-1]
    assert [len(phase["credits"]) for phase in result["phases"]] == [3, 2]
    assert json.loads(cli(*command).out) == result != json.loads(cli(*command, "--seed", 1).out)


def test_a_folder_gives_tables_a_verdict_and_an_estimate(cli):
    done = cli(*COMPARE)
    assert "runs/良い.tsv has the most credit" in done.out
    assert "simulated" in done.out
    assert "unjudged" in done.err
    assert "every pair" in cli(*COMPARE, "--estimate").out


@pytest.mark.parametrize("design", [("--top-k", 2), ("--adaptive",)])
def test_a_baseline_a_table_and_figures(cli, design):
    outputs = ("--latex", "table.tex", "--figures", "figures", "--report", "page.html")
    done = cli(*COMPARE, *design, "--baseline", "fair", "--metrics", "q", *outputs)
    assert "baseline runs/fair.tsv across queries: runs/良い.tsv." in " ".join(done.out.split())
    rows = {
        line.split(" & ")[0]: line for line in Path("table.tex").read_text("utf-8").splitlines()
    }
    assert ["superscript" in rows[run] for run in ("良い", "fair")] == [True, False]
    assert "simulated" in Path("table.tex").read_text("utf-8")
    assert {path.suffix for path in Path("figures").iterdir()} == {".pdf", ".svg"}
    for words in ("Against the baseline", "qrels.tsv", "simulated"):
        assert words in Path("page.html").read_text("utf-8")


def test_the_table_says_when_queries_that_no_run_has_lower_the_offline_scores(cli):
    Path("qrels.tsv").write_text(Path("qrels.tsv").read_text() + "other\ta\t2\n")
    assert cli(*COMPARE, "--latex", "table.tex").code == 0
    assert "9 judged queries; the runs lack up to 1" in Path("table.tex").read_text("utf-8")


def test_adaptive_stops_early_and_names_the_winner(cli):
    result = json.loads(cli(*COMPARE[:4], "--adaptive", "--json").out)
    assert result["winner"] == result["ranking"][0] == "runs/良い.tsv"
    assert result["impressions"] < result["adaptive"]["budget"] / 2
    assert result["simulated"]


def test_the_preset_spends_the_tasks_budget(cli):
    result = json.loads(cli(*COMPARE[:4], "--preset", "openliveq2", "--top-k", 2, "--json").out)
    assert [phase["impressions"] for phase in result["phases"]] == [164_478, 148_976]


@pytest.mark.parametrize("text", ["q1\t5\nq2\t1,000\n", "query\tsearches\nq1\t5\nq2\t1000\n"])
def test_frequencies_choose_the_queries(cli, text):
    Path("often.tsv").write_text(text)
    result = json.loads(cli(*COMPARE, "--frequencies", "often.tsv", "--json").out)
    assert result["phases"][0]["queries"] == 2


@pytest.mark.parametrize(("format", "column"), [("clicks", "clicked"), ("clickthrough", "ctr")])
def test_a_simulated_log_reads_back_and_can_drive_other_users(cli, format, column):
    options = ("--qrels", "qrels.tsv", "--format", format, "--shuffle", 0.3, "-o", "log.tsv")
    assert cli("simulate", "runs/fair.tsv", *options).code == 0
    assert read_click_file(Path("log.tsv")).groupby("question_id")[column].mean().idxmax() == "a"
    for user in (("--attraction", "log.tsv"), ("--user", "fitted", "--fit-to", "log.tsv")):
        assert json.loads(cli(*COMPARE, *user, "--json").out)["ranking"][-1] == "runs/bad.tsv"


def test_a_live_log_gives_the_results_of_a_simulation_and_its_queries(cli):
    with ExperimentLog("live.db") as log:
        log.record_impression("\x1b[2J何もない", {"new": [], "old": []}, [])
        assert json.loads(cli("multileave", "--log", "live.db", "--json").out)["credits"] == {}
        log.record_click(log.record_impression("年金", {"new": "ab", "old": "ba"}, "ba"), "a")
        result = json.loads(cli("multileave", "--log", "live.db", "--json").out)
    assert result["credits"] == {"new": 1, "old": -1}
    assert result.keys() > json.loads(cli(*COMPARE, "--json").out).keys()
    text = cli("multileave", "--log", "live.db").out
    assert "何もない" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("multileave",), "--log"),
        (("multileave", "runs"), "--qrels"),
        (("multileave", "runs/bad.tsv", "--qrels", "qrels.tsv"), "two or more"),
        ((*COMPARE, "--method", "best"), "ppm"),
        ((*COMPARE, "--user", "lazy"), "navigational"),
        ((*COMPARE, "--adaptive", "--top-k", 2), "--top-k"),
        ((*COMPARE, "--baseline", "absent"), "--baseline"),
        ((*COMPARE, "--top-k", 1), "--top-k"),
        ((*COMPARE, "--frequencies", "words.tsv"), "words.tsv:2"),
        ((*COMPARE, "--frequencies", "titled.tsv"), "titled.tsv:1"),
        ((*COMPARE, "--report", "qrels.tsv"), "another"),
        (("multileave", "--log", "qrels.tsv"), "not a log"),
        (("multileave", "--log", "live.db", "--top-k", 2), "--top-k"),
        (("simulate", "runs/bad.tsv", "--qrels", "qrels.tsv", "--shuffle", 2), "shuffle"),
        (("simulate", "runs/bad.tsv", "--qrels", "qrels.tsv", "--impressions", 10**9), "rows"),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, words):
    done = cli(*arguments)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert words in done.err


def test_named_runs_go_to_a_spreadsheet_as_a_table(cli):
    runs = "+best=runs/良い.tsv", "old=runs/bad.tsv"
    assert cli("multileave", *runs, *COMPARE[2:], "--baseline", "old", "-o", "out.csv").code == 0
    rows = Path("out.csv").read_text("utf-8-sig").splitlines()
    assert [row.split(",")[0] for row in rows] == ["run", "'+best", "old"]
