import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from ltr.report.render.latex import latex_table


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")),
    reason="pdflatex and pdftotext are not both on PATH",
)
def test_the_table_compiles_without_packages_and_names_stay_text(tmp_path):
    names = [
        r"\input{x}",
        "[50%]&$#",
        "*a~b^c<d>--e",
        "line\nbreak",
        "x" * 40 + "1",
        "x" * 40 + "2",
    ]
    values = pd.DataFrame({"ndcg@10": np.arange(6) / 8, "credit_sum": -np.arange(6.0)}, names)
    values.iloc[1, 1] = np.nan
    marks = pd.DataFrame({"ndcg@10": ["†", "‡", "*"]}, names[:3])
    (tmp_path / "table.tex").write_text(latex_table(values, marks, "α ≤ 5% of #1"), "utf-8")
    paper = r"\documentclass{article}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        "-no-shell-escape",
        "paper",
    ]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert compiled.returncode == 0, compiled.stdout
    assert "Overfull" not in compiled.stdout
    text = subprocess.check_output(["pdftotext", "-raw", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for shown in (r"\input{x}", "[50%]&$#", "--e", "nDCG@10", "0.6250", "−5.0000", "5% of #1"):
        assert shown in text


def test_values_that_print_alike_are_both_bold_and_japanese_is_flagged():
    values = pd.DataFrame({"q": [0.50001, 0.50002, 0.4]}, ["提案", "b", "c"])
    table = latex_table(values, None, "Means.")
    assert table.count(r"\textbf{0.5000}") == 2
    assert "upLaTeX" in table
