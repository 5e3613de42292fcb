import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

from ltr.offline.compare import compare
from ltr.report.offline import offline_sections, write_offline_report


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
    write_offline_report(tmp_path / "report.html", comparison_of(ranks, queries))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;年金" in page
    assert "問0" in page
    assert "queries at large" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * (2 if runs > 1 else 0)


def test_the_pair_plot_shows_who_beats_whom():
    sections = offline_sections(comparison_of({"runs/low": 9, "runs/top": 1, "runs/lower": 10}))
    plots = [block for section in sections for block in section.blocks if isinstance(block, Figure)]
    (axes,) = plots[-1].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "top (1)",
        "low (2)",
        "lower (3)",
    ]
    assert axes.images[0].get_array().tolist() == [[None, 1, 1], [-1, None, 0], [-1, 0, None]]
