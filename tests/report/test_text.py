import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from ltr.report.render.text import format_column, print_table, render, render_paragraph, to_json


def test_japanese_aligns_by_width_on_screen(capsys):
    frame = pd.DataFrame({"run": ["年金", "b"], "q": [0.5, np.nan], "n": [1234, 5]})
    print_table(frame, title="Runs")
    assert capsys.readouterr().out.splitlines() == [
        "Runs",
        "run        q      n",
        "----  ------  -----",
        "年金  0.5000  1,234",
        "b          –      5",
    ]


def test_text_is_neither_cut_nor_obeyed(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "20")
    name = "[bold]" + "x" * 300 + "[/red]:smile:"
    print_table(pd.DataFrame({"run": [name, "a\x1b[2J\nb"]}))
    assert capsys.readouterr().out.splitlines()[2:] == [name, "a [2J b"]


def test_a_p_value_is_never_shown_as_zero():
    frame = pd.DataFrame({"p_t": [0.0, 0.00004, 0.03], "difference": 0.0})
    assert render(frame, "table").split()[4:] == [
        *("<0.0001", "0.0000", "<0.0001", "0.0000", "0.0300", "0.0000")
    ]


def test_a_column_of_large_numbers_has_one_precision():
    frame = pd.DataFrame({"credit": [1717.91, -14.7139, np.nan]})
    assert render(frame, "table").split()[2:] == ["1,717.9", "-14.7", "–"]


def test_only_a_named_index_is_shown():
    frame = pd.DataFrame({"q": [1]}, index=["row"])
    assert "row" not in render(frame, "table")
    assert "row" in render(frame.rename_axis("query_id"), "table")


def test_markdown_escapes_cells_and_aligns_numbers():
    header, rule, row = render(pd.DataFrame({"a": ["x|<b>_"], "n": [1]}), "markdown").splitlines()
    assert row == r"| x\|\<b\>\_ | 1 |"
    assert header.count("|") == 3
    assert rule.endswith(":|")


def test_latex_escapes_cells():
    lines = render(pd.DataFrame({"p_t": [r"[a]_50%&\$#{}~^"], "n": [1]}), "latex").splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[2].strip().startswith(r"p\_t ")
    assert lines[4].strip() == (
        r"{[}a{]}\_50\%\&\textbackslash{}\$\#\{\}\textasciitilde{}\textasciicircum{} & 1 \\"
    )


def test_prose_in_latex_is_a_comment_on_every_line():
    lines = render_paragraph("50% of\nthe runs " * 30, "latex").splitlines()
    assert len(lines) > 1
    assert all(line.startswith("% ") for line in lines)


def test_tsv_keeps_digits_and_holds_no_formula():
    frame = pd.DataFrame({"run": ["=1+1", "a\tb"], "difference": [-1 / 3, 0.5]})
    _, formula, tabbed = csv.reader(io.StringIO(render(frame, "tsv")), delimiter="\t")
    assert formula[0] == "'=1+1"
    assert float(formula[1]) == -1 / 3
    assert len(tabbed) == 2


def test_json_is_strict():
    content = {"a": np.float32("nan"), "b": [np.inf, np.int64(2), pd.NA, np.bool_(True)]}
    content["c"] = pd.DataFrame({"x": [np.nan, 1.5]})
    assert json.loads(to_json(content)) == {
        "a": None,
        "b": [None, 2, None, True],
        "c": [{"x": None}, {"x": 1.5}],
    }


@pytest.mark.parametrize("format", ["table", "tsv", "markdown", "latex"])
def test_an_empty_table_keeps_its_header(format):
    assert "run" in render(pd.DataFrame(columns=["run"]), format)


def test_a_column_has_one_number_of_decimals():
    assert format_column("margin", pd.Series([100.52, 96.4534, 93.1])) == ["100.5", "96.5", "93.1"]
    assert format_column("b", pd.Series([0.5, -1.0, 250.0])) == ["0.5000", "-1.0000", "250.0000"]
