"""A comparison of runs as text."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import Comparison, interval_meaning, judged_meaning, pair_meaning, verdict
from ltr.report.render.latex import latex_table
from ltr.report.render.text import (
    render_parts,
    to_json,
    write_frame,
    write_text,
)

TABLES = {
    "means": "means",
    "intervals": "intervals",
    "baseline": "against_baseline",
    "pairs": "pairs",
    "queries": "per_query",
}


def write_comparison(
    comparison: Comparison, output: Path | None, format: str, table: str | None = None
) -> None:
    """One of `TABLES`, or else a summary: everything as JSON, or the means as TSV or LaTeX."""
    if table or format == "tsv":
        write_frame(getattr(comparison, TABLES[table or "means"]), output, format)
    elif format == "json":
        write_text(to_json(_everything(comparison)), output)
    elif format == "latex":
        verdicts = (verdict(comparison, metric) for metric in comparison.metrics)
        write_text(latex_table(*paper_table(comparison)) + render_parts(verdicts, format), output)
    else:
        write_text(render_parts(_summary(comparison), format), output)


def paper_table(comparison: Comparison) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """The means with the baseline first, their marks of significance, and a caption."""
    values = comparison.means.set_index("run")[comparison.metrics]
    values = values.iloc[np.argsort(values.index != comparison.baseline, kind="stable")]
    pairs, significance = comparison.against_baseline, comparison.significance
    pairs = pairs[pairs["p_tukey"] <= significance.alpha]
    marks = pairs.assign(mark=np.where(pairs["difference"] > 0, "†", "‡"))
    caption = f"{means_heading(comparison)}."
    if missing := comparison.coverage["missing_queries"].max():
        caption += f" A query that a run lacks scores 0; one run lacks {missing:,}."
    if len(values) > 1:
        caption += (
            " The best is in bold. † and ‡ mark runs that are significantly better and worse than "
            f"the baseline in the first row (randomised Tukey HSD over {len(values)} runs, "
            f"{significance.trials:,} trials, α = {significance.alpha:g})."
        )
    return values, marks.pivot(index="run", columns="metric", values="mark"), caption


def rows_of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """One metric's rows of a table, without the columns that a heading makes needless."""
    return table[table["metric"] == metric].drop(columns=["metric", "against"], errors="ignore")


def means_heading(comparison: Comparison) -> str:
    count = comparison.query_count
    return f"Means over {count:,} {'query' if count == 1 else 'queries'} ({comparison.scoring})"


def means_with_interval(comparison: Comparison) -> pd.DataFrame:
    """The means, with the first metric's interval beside it."""
    first, means = comparison.metrics[0], comparison.means
    bounds = rows_of(comparison.intervals, first).set_index("run")[["low", "high"]]
    return means.join(bounds, on="run")[["run", first, "low", "high", *means.columns[2:]]]


def _summary(comparison: Comparison) -> Iterator[str | pd.DataFrame]:
    """The parts of the summary. The verdict comes last, so that it stays in view in a terminal."""
    yield means_heading(comparison)
    if len(comparison.means) == 1:
        yield comparison.means
        yield comparison.intervals.drop(columns="run")
        yield f"{interval_meaning(comparison)} {judged_meaning()}"
        return
    first = comparison.metrics[0]
    yield means_with_interval(comparison)
    yield f"{first} against the baseline, {comparison.baseline}"
    yield rows_of(comparison.against_baseline, first)
    yield f"{interval_meaning(comparison)} {judged_meaning()} {pair_meaning(comparison)}"
    for metric in comparison.metrics:
        yield verdict(comparison, metric)


def _everything(comparison: Comparison) -> dict[str, object]:
    metrics, means = comparison.metrics, comparison.means.set_index("run")
    coverage = comparison.coverage.set_index("run").join(means.drop(columns=metrics))
    per_query = comparison.per_query.set_index("query_id").groupby("run")
    return {
        "mean": means[metrics].to_dict("index"),
        "queries": comparison.query_count,
        "scoring": comparison.scoring,
        "verdict": {metric: verdict(comparison, metric) for metric in metrics},
        "baseline": comparison.baseline,
        "significance": dataclasses.asdict(comparison.significance),
        "coverage": coverage.to_dict("index"),
        "intervals_cover": "across queries",
        "intervals": comparison.intervals,
        "against_baseline": comparison.against_baseline,
        "pairs": comparison.pairs,
        "per_query": {run: scores[metrics].to_dict() for run, scores in per_query},
    }
