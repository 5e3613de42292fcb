import base64
import io
import re

import pandas as pd
import pytest

import ltr
from ltr.offline.compare import compare
from ltr.report.offline import offline_report, paper_table
from ltr.report.render.latex import latex_table


def comparison_of(ranks, queries=12):
    """Each named run has the one relevant question of every query at the given rank."""
    ids = [f"問{number}" for number in range(queries)]
    runs = {
        name: pd.DataFrame(
            [(query, rank - place) for query in ids for place in range(1, rank + 1)],
            columns=["query_id", "question_id"],
        )
        for name, rank in ranks.items()
    }
    return compare(runs, pd.DataFrame({"query_id": ids, "question_id": 0, "grade": 1}), "mrr")


@pytest.mark.parametrize("queries", [1, 12])
@pytest.mark.parametrize("runs", [1, 3])
def test_the_page_is_self_contained_and_names_stay_text(tmp_path, runs, queries):
    ranks = {f"<script>年金$^{rank}$": rank for rank in range(1, runs + 1)}
    offline_report(comparison_of(ranks, queries)).write(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;年金" in page
    assert "問0" in page
    assert "across queries" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * (4 if runs > 1 else 2)


def test_the_pair_plot_shows_who_beats_whom():
    report = offline_report(comparison_of({"runs/low": 9, "runs/top": 1, "runs/lower": 10}))
    (axes,) = report.plots[-1].figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "runs/top",
        "runs/low",
        "runs/lower",
    ]
    assert axes.images[0].get_array().tolist() == [[None, 2, 2], [0, None, 1], [0, 1, None]]


def test_losses_and_wins_show_both_top_tens_with_their_text(cli, trained, tmp_path):
    first, second, third = trained.index().rows([0, 1, 2])
    a, b, c = (question["question_id"] for question in (first, second, third))
    orders = {"old": {"lost": [a, b], "won": [c, a]}, "new": {"lost": [c, b, a], "won": [a]}}
    for name, lists in orders.items():
        rows = [(query, question) for query, ids in lists.items() for question in ids]
        ltr.write_run(pd.DataFrame(rows, columns=["query_id", "question_id"]), tmp_path / name)
    (tmp_path / "qrels").write_text(f"lost\t{a}\t2\nlost\t{b}\t0\nwon\t{a}\t1\n")
    (tmp_path / "queries").write_text("lost\t<b>悪化\nwon\t改善\n", "utf-8")
    files = [part for name in ("qrels", "queries") for part in (f"--{name}", tmp_path / name)]
    options = "--metrics", "mrr", "--workspace", trained.path, "--report", tmp_path / "r.html"
    assert cli("eval", f"old={tmp_path}/old", f"new={tmp_path}/new", *files, *options).code == 0
    text = " ".join(re.sub("<.*?>", " ", (tmp_path / "r.html").read_text("utf-8")).split())
    a, b, c = (f"{q['title']} ({q['question_id']})" for q in (first, second, third))
    assert (
        "Loss: &lt;b&gt;悪化 (lost) mrr -0.6667, from 1.0000 to 0.3333. # old (baseline) new "
        f"1 grade 2 {a} unjudged {c} 2 grade 0 {b} grade 0 {b} 3 grade 2 {a} "
        "Win: 改善 (won) mrr +0.5000"
    ) in text


LONG_NAMES = [
    [f"japanese-reranker-cross-encoder-{size}-v1" for size in ("xsmall", "base", "large")],
    [f"提案手法_クリック特徴量{a}_同義語{b}" for a in ("あり", "なし") for b in ("あり", "なし")],
]


@pytest.mark.parametrize("names", LONG_NAMES)
def test_long_names_stay_whole_and_plots_number_them(names, tmp_path):
    comparison = comparison_of({name: rank for rank, name in enumerate(names, 1)})
    report = offline_report(comparison)
    assert f"{names[0]} is significantly the best: it leads {names[1]} by" in report.verdict[0]
    numbers = [f"#{number}" for number in range(1, len(names) + 1)]
    for plot in report.plots:
        assert [label.get_text() for label in plot.figure.axes[0].get_yticklabels()] == numbers
    key = [list(pair) for pair in zip(numbers, names, strict=True)]
    cells = re.findall(r"<td[^>]*>(.*?)</td>", report.html())
    assert cells[: 2 * len(names)] == [cell for pair in key for cell in pair]
    report.write(None, tmp_path)
    assert pd.read_csv(tmp_path / "key.tsv", sep="\t").to_numpy().tolist() == key
    rows = latex_table(*paper_table(comparison)).replace("\\_", "_").splitlines()
    assert [row.split(" & ")[0] for row in rows if " & " in row][1:] == names


def test_scores_by_query_are_in_a_file_and_not_on_the_page():
    page = offline_report(comparison_of({"a": 1, "b": 2}, queries=499)).html()
    assert page.count("<tr>") < 100
    saved = base64.b64decode(re.search(r'download="scores.tsv" href="[^,]*,([^"]*)', page)[1])
    scores = pd.read_csv(io.BytesIO(saved), sep="\t", index_col="query_id")
    assert scores.shape == (499, 2)
    assert scores.mean().to_dict() == {"a": 1, "b": 0.5}


def test_an_unnamed_workspace_lends_no_text_to_ids_that_agree_by_chance(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"id": [1, 2], "title": ["stout", "lager"]}).to_csv("beer.csv", index=False)
    ltr.Workspace(data="beer.csv").index()
    ltr.write_qrels(pd.DataFrame({"query_id": ["q"], "question_id": "1", "grade": 1}), "qrels")
    for ids, has_text in (([1, 2, 3], False), ([1, 2], True)):
        ltr.write_run(pd.DataFrame({"query_id": "q", "question_id": ids}), "run")
        assert cli("eval", "run", "--qrels", "qrels", "--report", "report.html").code == 0
        assert ("stout" in (tmp_path / "report.html").read_text("utf-8")) == has_text
