"""A comparison of runs as sections of a page."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ltr.offline.compare import Comparison
from ltr.offline.verdict import interval_meaning, judged_meaning, pair_meaning, verdict
from ltr.report.offline_text import means_heading, means_with_interval, rows_of
from ltr.report.page import Block, Section, new_figure, write_page
from ltr.report.text import printable

BLUE, ORANGE, GREY = "#2166ac", "#e08214", "#e6eaef"
_LONGEST_LABEL = 36
INCHES_A_RUN = 0.17
_MOST_QUERY_CELLS = 30_000


def write_offline_report(path: Path, comparison: Comparison) -> None:
    write_page(path, "Offline evaluation", offline_sections(comparison))


def offline_sections(comparison: Comparison) -> list[Section]:
    """The verdict and means, a section for each metric if runs are compared, and the queries."""
    verdicts = [verdict(comparison, metric) for metric in comparison.metrics]
    if len(comparison.means) == 1:
        means, details = [comparison.means, comparison.intervals.drop(columns="run")], []
    else:
        means = [means_with_interval(comparison)]
        details = [_metric_section(comparison, metric) for metric in comparison.metrics]
    return [
        Section("Offline verdict", verdicts + comparison.notes),
        Section(
            means_heading(comparison), [*means, interval_meaning(comparison), judged_meaning()]
        ),
        *details,
        _query_section(comparison),
    ]


def _metric_section(comparison: Comparison, metric: str) -> Section:
    intervals = rows_of(comparison.intervals, metric)
    differences = rows_of(comparison.against_baseline, metric)
    blocks: list[Block] = [
        _interval_plot(intervals, differences, metric, comparison.significance.alpha),
        f"Each run against the baseline, {comparison.baseline}:",
        differences,
    ]
    if metric == comparison.metrics[0]:
        blocks.append(pair_meaning(comparison))
    if len(intervals) > 2:
        blocks.append(_pair_plot(comparison, metric, intervals["run"].tolist()))
    return Section(f"Runs by {metric}", blocks)


def _interval_plot(
    intervals: pd.DataFrame, differences: pd.DataFrame, metric: str, alpha: float
) -> Figure:
    runs = intervals["run"].tolist()
    differences = differences.set_index("run").reindex(runs)
    rows = np.arange(len(runs))
    figure = new_figure(9.5, 1.1 + INCHES_A_RUN * max(len(runs), 6))
    left, right = figure.subplots(1, 2, sharey=True)
    for axes, table, centre in ((left, intervals, "mean"), (right, differences, "difference")):
        axes.hlines(rows, table["low"], table["high"], color=BLUE, linewidth=1.2)
        axes.plot(table[centre], rows, "o", color=BLUE, markersize=4)
        axes.grid(color=GREY)
        axes.set_axisbelow(True)
    right.axvline(0, color=ORANGE, linewidth=1)
    left.set_yticks(rows, run_labels(runs))
    left.set_ylim(len(runs) - 0.5, -0.5)
    left.set_xlabel(f"Mean {metric}, with {100 * (1 - alpha):g}% interval")
    right.set_xlabel("Difference from the baseline, with uncorrected interval")
    return figure


def _pair_plot(comparison: Comparison, metric: str, runs: list[str]) -> Figure:
    pairs = comparison.pairs[comparison.pairs["metric"] == metric]
    significant = pairs["p_tukey"] <= comparison.significance.alpha
    outcomes = pairs.assign(outcome=np.sign(pairs["difference"]) * significant)
    matrix = outcomes.set_index(["run", "against"])["outcome"].unstack().loc[runs, runs]
    side = INCHES_A_RUN * max(len(runs), 10)
    figure = new_figure(side + 3.6, side + 1)
    axes = figure.subplots()
    colours = ListedColormap([ORANGE, GREY, BLUE])
    # One embedded image: a shape for each of 60 × 60 cells would weigh a megabyte.
    axes.imshow(matrix.to_numpy(), cmap=colours, vmin=-1, vmax=1, interpolation="none")
    places = np.arange(len(runs))
    axes.set_yticks(places, [f"{label} ({n})" for n, label in enumerate(run_labels(runs), 1)])
    axes.set_xticks(places, [str(place + 1) for place in places], fontsize=7)
    axes.hlines(places[1:] - 0.5, -0.5, len(runs) - 0.5, color="white", linewidth=0.6)
    axes.vlines(places[1:] - 0.5, -0.5, len(runs) - 0.5, color="white", linewidth=0.6)
    meanings = {BLUE: "row is better", GREY: "not significant", ORANGE: "row is worse"}
    figure.legend(
        handles=[Patch(color=colour, label=text) for colour, text in meanings.items()],
        title=f"Every pair by {metric}: randomised Tukey HSD",
        loc="outside upper center",
        ncols=3,
        frameon=False,
    )
    return figure


def _query_section(comparison: Comparison) -> Section:
    metric, runs = comparison.metrics[0], comparison.means["run"].tolist()
    if len(runs) == 1:
        table = comparison.per_query.drop(columns="run").sort_values(metric, kind="stable")
        order = "Lowest scores first."
    else:
        scores = comparison.per_query.pivot(index="query_id", columns="run", values=metric)[runs]
        spread = scores.max(axis=1) - scores.min(axis=1)
        scores = scores.loc[spread.sort_values(ascending=False, kind="stable").index]
        table = scores.set_axis(run_labels(runs), axis=1).reset_index(allow_duplicates=True)
        order = f"By {metric}; the queries on which the runs differ most are first."
    shown = table.head(_MOST_QUERY_CELLS // table.shape[1])
    if len(shown) < len(table):
        order += f" These are {len(shown):,} of {len(table):,}; `--table queries` gives all."
    return Section("Scores by query", [order, shown])


def run_labels(runs: list[str]) -> list[str]:
    """Names short enough for an axis: without their common folder, and cut in the middle."""
    one_folder = len({Path(run).parent for run in runs}) == 1
    half = _LONGEST_LABEL // 2
    names = (printable(Path(run).name if one_folder else run) for run in runs)
    return [n if len(n) <= _LONGEST_LABEL else f"{n[:half]}…{n[-half:]}" for n in names]
