"""Plots of an online experiment, readable with three runs and with sixty."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from ltr.online.phase import Phase
from ltr.online.results import Experiment
from ltr.report.offline import BLUE, GREY, INCHES_A_RUN, ORANGE, run_labels
from ltr.report.page import new_figure

_WIDTH = 10.5
_PALE_BLUE, _FAINT = "#b3cfe6", "#c5ccd4"
_NAMED_RUNS = 8
_NAMED_POINTS = 5
_PLOTS_A_ROW = 4


def lead_plot(phase: Phase) -> Figure:
    """Leads rather than credits: most of a credit's noise is common to all the runs."""
    runs, rows = phase.runs, np.arange(len(phase.runs))
    figure = new_figure(_WIDTH, 1.2 + INCHES_A_RUN * max(len(runs), 6))
    axes = figure.subplots()
    wide = runs["lead_low_at_large"], runs["lead_high_at_large"]
    axes.hlines(rows, *wide, color=_PALE_BLUE, linewidth=6, label="queries at large")
    axes.hlines(rows, runs["lead_low"], runs["lead_high"], color=BLUE, label="these queries")
    axes.plot(runs["lead"], rows, "o", color=BLUE, markersize=4)
    axes.axvline(0, color=ORANGE, linewidth=1)
    axes.set_yticks(rows, run_labels(runs["run"].tolist()))
    axes.set(
        ylim=(len(runs) - 0.5, -0.5), xlabel="Credit above the average run's, with 95% intervals"
    )
    _tidy(axes)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def preference_plot(phase: Phase) -> Figure:
    preference, size = phase.matrix().to_numpy() / phase.impressions, len(phase.runs)
    side = max(0.135 * size, 2.6)
    figure = new_figure(side + (2.8 if size > 15 else 4.2), side + 0.7)
    figure.set_layout_engine("compressed")
    axes = figure.subplots()
    # Past the strongest preference, so that the dots stay visible on the darkest cell.
    limit = 1.4 * preference.max() or 1
    cells = axes.imshow(preference, cmap="RdBu", vmin=-limit, vmax=limit, interpolation="none")
    at_large = phase.matrix("significant_at_large").to_numpy() != 0
    here_only = (phase.matrix("significant").to_numpy() != 0) & ~at_large
    for marked, fill, label in (
        (here_only, "none", "significant on these queries"),
        (at_large, "full", "and at large"),
    ):
        rows, columns = np.nonzero(marked)
        style = {"fillstyle": fill, "markersize": 3 if size > 15 else 5, "markeredgewidth": 0.6}
        axes.plot(columns, rows, "o", color="#1c2430", label=label, **style)  # type: ignore[arg-type]
    numbers = [str(place + 1) for place in range(size)]
    names = run_labels(phase.runs["run"].tolist())
    small = 6.5 if size > 15 else 9
    axes.set_yticks(
        range(size), map("  ".join, zip(names, numbers, strict=True)), fontsize=small + 1
    )
    axes.set_xticks(range(size), numbers, fontsize=small)
    figure.colorbar(cells, shrink=min(0.9, 3 / side), label="Row over column, per impression")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def growth_plot(phase: Phase) -> Figure:
    figure = new_figure(_WIDTH, 3.1)
    left, right = figure.subplots(1, 2)
    seen, runs = np.r_[0, phase.growth["impressions"]], phase.runs["run"].tolist()
    named = []
    for place, run in enumerate(runs):
        leads = np.r_[0, phase.leads[run]]
        if place < _NAMED_RUNS:
            named += right.plot(seen, leads, linewidth=1.4)
        else:
            right.plot(seen, leads, color=_FAINT, linewidth=0.6, zorder=1)
    figure.legend(named, run_labels(runs)[:_NAMED_RUNS], loc="outside right upper", frameon=False)
    left.plot(seen, np.r_[0, phase.growth["separated"]], color=BLUE, clip_on=False)
    left.set(ylim=(0, len(phase.pairs)), ylabel=f"Pairs separated, of {len(phase.pairs):,}")
    left.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    right.set_ylabel("Credit above the average run's")
    for axes in (left, right):
        axes.set(xlabel="Impressions", xlim=(0, phase.impressions))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        _tidy(axes)
    return figure


def agreement_plot(experiment: Experiment) -> Figure:
    """Each run's first-phase credit against its offline scores and its second-phase credit."""
    credits = [
        phase.runs.set_index("run")["credit"] / phase.impressions for phase in experiment.phases
    ]
    others = {} if experiment.offline is None else dict(experiment.offline.items())
    if len(credits) > 1:
        others["Credit per impression, phase 2"] = credits[1]
    columns = min(len(others), _PLOTS_A_ROW)
    rows = -(-len(others) // columns)
    figure = new_figure(min(_WIDTH, 3.5 * columns), 2.9 * rows)
    for number, (name, scores) in enumerate(others.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        best = experiment.ranking[0]
        axes.plot(scores, credits[0][scores.index], "o", color=BLUE, markersize=4, alpha=0.8)
        winner = axes.plot(scores[best], credits[0][best], "o", color=ORANGE, markersize=6)
        if len(credits[0]) <= _NAMED_POINTS:
            for run, label in zip(
                credits[0].index, run_labels(list(credits[0].index)), strict=True
            ):
                if run in scores:
                    side = "left" if scores[run] <= (scores.min() + scores.max()) / 2 else "right"
                    point = scores[run], credits[0][run]
                    axes.annotate(label, point, (0, 5), textcoords="offset points", ha=side, size=7)
            axes.margins(0.1, 0.15)
        axes.set_xlabel(str(name))
        axes.locator_params(nbins=4)
        if number % columns == 1 % columns:
            axes.set_ylabel("Credit per impression" + ", phase 1" * (len(credits) > 1))
        _tidy(axes)
    figure.legend(winner, ["best online"], loc="outside upper right", frameon=False)
    return figure


def _tidy(axes: Axes) -> None:
    axes.grid(color=GREY)
    axes.set_axisbelow(True)
