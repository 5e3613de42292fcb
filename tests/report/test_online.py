import base64
import re

import pandas as pd

from ltr.online.experiment import Design, multileave
from ltr.online.live import ExperimentLog
from ltr.online.log.live_results import analyse_live_log
from ltr.report.online import live_report, online_report

SCRIPT = "<script>年金$x$"


def test_one_page_holds_both_evaluations_and_names_stay_text():
    orders = {SCRIPT: "abc", "_second": "bac", "third": "cba"}
    runs = {
        name: pd.DataFrame(
            [(q, d) for q in "123" for d in order], columns=["query_id", "question_id"]
        )
        for name, order in orders.items()
    }
    qrels = pd.DataFrame({"query_id": list("123"), "question_id": "a", "grade": 1.0})
    experiment = multileave(runs, qrels, design=Design(500, top_k=2), metrics="q")
    page = online_report(experiment).html()
    assert page.index("has the most credit") < page.index("<h2")
    assert re.findall(r'data-column="went on">(\w+)', page) == ["yes", "yes", "no"]
    for words in ("Phase 2", "Agreement", "Impressions needed", "Offline", "&lt;script&gt;年金"):
        assert words in page
    assert "<script" not in page
    sources = re.findall(r'src="([^"]*)"', page)
    assert all(source.startswith("data:") for source in sources)
    assert "年金$x$" in base64.b64decode(sources[0].split(",")[1]).decode()


def test_a_live_page_lists_queries_with_or_without_experiments(tmp_path):
    def page():
        return live_report(analyse_live_log(log.path), log.path).html()

    with ExperimentLog(tmp_path / "live.db") as log:
        log.record_impression(SCRIPT, {"old": []}, [])
        assert "nothing to compare" in page()
        log.record_impression("q", {"old": "ab", "new": "ba", "other": "a"}, "ab")
        log.record_click(log.record_impression("q", {"old": "ab", "new": "ba"}, "ab"), "b")
        html = page()
    for words in (
        "Wait about",
        "new has the most credit",
        "Earlier set",
        "no hit",
        "&lt;script&gt;年金",
    ):
        assert words in html
    assert "<script" not in html


def test_adaptive_agrees_with_offline_metrics_and_equal_runs_have_no_clear_winner():
    def runs(*orders):
        return [{q: dict(zip(order, (3, 2, 1), strict=True)) for q in "123"} for order in orders]

    qrels = {query: {"a": 2, "b": 1} for query in "123"}
    adaptive = multileave(runs("abc", "bac", "cba"), qrels, design=Design(3000, adaptive=True))
    assert adaptive.offline_agreement[["tau", "opposed"]].to_numpy().tolist() == [[1, 0]] * 3
    assert "Against each offline metric" in online_report(adaptive).html()
    close = multileave(runs("abc", "acb", "bac"), qrels, "random", Design(200, top_k=2))
    assert online_report(close).verdict[0] == "There is no clear winner."
