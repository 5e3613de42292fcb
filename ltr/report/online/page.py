"""An online experiment as a page with plots, and as one table for a paper."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import abridged, compare_assessed
from ltr.online.log.live_results import LiveResults
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.phase import Phase
from ltr.online.statistics.results import Experiment, Labels
from ltr.online.statistics.tally import ALPHA
from ltr.report.offline.page import offline_sections
from ltr.report.online import text
from ltr.report.render.labels import label_key, short_labels
from ltr.report.render.latex import write_latex
from ltr.report.render.page import Block, Plot, Report, Section, first_rows
from ltr.report.render.plots import BLUE, ORANGE, label_rows, legend_below, new_plot

_LISTED_PAIRS = 45
_PALE_BLUE, _PALE_ORANGE, _FAINT = "#b3cfe6", "#fbdcb4", "#aab2bc"
_NAMED_LINES = 5
_NAMED_ROWS = 15
_OUTCOME_COLOURS = {"winner": ORANGE, "finalist": BLUE, "behind": _PALE_BLUE, "beaten": _FAINT}


def online_report(experiment: Experiment, data: Mapping[str, str] | None = None) -> Report:
    """A simulation, then its runs' offline evaluation. `data` names the other files read."""
    sections, labels = _sections(experiment), short_labels(experiment.ranking)
    if experiment.assessed:
        offline = compare_assessed(*experiment.assessed, baseline=experiment.baseline)
        sections += offline_sections(offline)
    return Report(
        "Online evaluation with simulated users",
        [*experiment.sentences(labels), *experiment.notes],
        {"Runs": abridged(experiment.ranking), **(data or {}), "Method": text.setting(experiment)},
        sections,
    )


def live_report(results: LiveResults, path: Path) -> Report:
    verdict, sections = [text.NO_EXPERIMENT], []
    if results.experiments:
        latest = results.experiments[0]
        languages = dict.fromkeys([results.language, "en"])
        advice = [latest.decision.sentence(one) for one in languages if latest.decision]
        verdict = [*advice, latest.verdict, *latest.notes]
        sections = _sections(latest)
    sections.append(Section("What visitors searched for", list(text.query_parts(results))))
    for number, older in enumerate(results.experiments[1:], 1):
        table = text.credit_table(older, 1, short_labels(older.ranking))
        blocks: list[Block] = [text.NEVER_POOLED, *older.notes[:1], older.verdict, table]
        sections.append(Section(f"Earlier set of models {number}", blocks))
    return Report("Live evaluation", verdict, {"Log": str(path)}, sections)


def write_online_latex(path: Path, experiment: Experiment) -> None:
    """Credits, leads and offline scores. Marks compare each run with the baseline or the best."""
    ranking, phases = experiment.ranking, experiment.phases
    rival = experiment.baseline or ranking[0]
    against = experiment.against(rival)
    values = pd.DataFrame(index=ranking)
    for number, phase in enumerate(phases, 1):
        name = f"Credit, phase {number}" if len(phases) > 1 else "Credit"
        values[name] = 100 * pd.Series(phase.credits) / phase.impressions
    if experiment.elimination:
        values["Impressions"] = experiment.elimination.runs.set_index("run")["impressions"]
    values["Lead"] = against["lead"].fillna(0)
    if experiment.offline is not None:
        values = values.join(experiment.offline)
    marks = np.where(against["p_at_large"] <= ALPHA, np.where(against["lead"] > 0, "†", "‡"), "")
    caption = (
        f"{text.setting(experiment)} {experiment.impressions:,} impressions"
        f"{', dropping runs adaptively' if experiment.elimination else ''}. "
        f"Lead is credit above that of {'the baseline ' if experiment.baseline else ''}"
        f"{short_labels(ranking)[rival]}"
        f"{' in phase 1' if len(phases) > 1 else ''}; credits are per 100 impressions. "
        f"† significantly better and ‡ significantly worse, over queries, at the {ALPHA:.0%} level "
        "corrected for all pairs."
    )
    if experiment.assessed:
        judge, runs = experiment.assessed
        caption += f" Offline metrics are means over {len(judge.query_ids):,} judged queries"
        lacking = max(len(run.missing_queries) for run in runs.values())
        caption += f"; the runs lack up to {lacking:,} of them, which score 0." if lacking else "."
    write_latex(path, values, pd.DataFrame({"Lead": marks}, ranking), caption)


def _sections(experiment: Experiment) -> list[Section]:
    labels = short_labels(experiment.ranking)
    sections = [
        Section(text.phase_heading(experiment, number), _phase_blocks(experiment, number, labels))
        for number in range(1, len(experiment.phases) + 1)
    ]
    if found := experiment.elimination:
        heading, *parts = text.elimination_parts(found, labels)
        sections.append(Section(str(heading), [elimination_plot(found, labels), *parts]))
    if parts := text.baseline_parts(experiment, labels):
        sections.append(Section("Against the baseline", parts))
    if parts := list(text.agreement_parts(experiment, labels)):
        sections.append(Section("Agreement", [*agreement_plots(experiment, labels), *parts]))
    if parts := text.planning_parts(experiment) if experiment.decision is None else []:
        sections.append(Section("Impressions needed", parts))
    # The offline part of a report has this table too.
    if experiment.assessed is None and (key := label_key(labels)):
        sections.append(Section("The runs' full names", key))
    return sections


def _phase_blocks(experiment: Experiment, number: int, labels: Mapping[str, str]) -> list[Block]:
    phase, later = experiment.phases[number - 1], experiment.phases[number:]
    name = f"phase-{number}" if len(experiment.phases) > 1 else "credit"
    blocks: list[Block] = [
        lead_plot(phase, labels, name, len(later[0].runs) if later else 0),
        text.credit_table(experiment, number, labels),
        text.intervals(experiment) if number == 1 else text.FROM_ZERO,
        text.separation(phase),
        *growth_plots(phase, labels, name),
    ]
    if len(phase.runs) > 2:
        blocks.append(preference_plot(phase, labels, name))
    return blocks + first_rows(text.pair_table(phase, labels), _LISTED_PAIRS, "--json gives all.")


def lead_plot(phase: Phase, labels: Labels, name: str, going_on: int = 0) -> Plot:
    """Each run's lead over the average run. The first `going_on` runs reached phase 2.

    It shows leads and not credits, because most of a credit's noise is common to all runs.
    """
    runs, rows = phase.runs, np.arange(len(phase.runs))
    figure, axes = new_plot(rows=len(runs))
    wide = runs["lead_low_at_large"], runs["lead_high_at_large"]
    axes.hlines(rows, *wide, color=_PALE_BLUE, linewidth=6, label="queries at large")
    axes.hlines(rows, runs["lead_low"], runs["lead_high"], color=BLUE, label="these queries")
    axes.plot(runs["lead"], rows, "o", color=BLUE, markersize=4)
    axes.axvline(0, color=_FAINT, linewidth=1)
    caption = "Each run's credit above the average run's, with 95% intervals."
    if going_on:
        axes.axhline(going_on - 0.5, color=ORANGE, linestyle="--")
        caption += f" The {going_on} runs above the dashed line went on to phase 2."
    label_rows(axes, [labels[run] for run in runs["run"]])
    axes.set_xlabel("Credit above average")
    axes.grid()
    legend_below(figure)
    return Plot(f"{name}-leads", figure, caption)


def preference_plot(phase: Phase, labels: Labels, name: str) -> Plot:
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    size = len(phase.runs)
    figure, axes = new_plot(3.8 if size > _NAMED_ROWS else 2.6)
    strength = phase.matrix("significant") + phase.matrix("significant_at_large")
    colours = [ORANGE, _PALE_ORANGE, "#f2f5f8", _PALE_BLUE, BLUE]
    edges = np.arange(size + 1) + 0.5
    axes.imshow(
        strength,
        cmap=ListedColormap(colours),
        vmin=-2.5,
        vmax=2.5,
        extent=(edges[0], edges[-1], edges[-1], edges[0]),
        interpolation="none",
        aspect="auto",
    )
    places = range(1, size + 1) if size <= 10 else [1, *range(5, size + 1, 5)]
    axes.set(xticks=places, yticks=places, xlabel="Place of the other run")
    if size <= _NAMED_ROWS:
        names = [f"{labels[run]} ({place})" for place, run in enumerate(phase.runs["run"], 1)]
        axes.set_yticks(range(1, size + 1), names, fontsize=8)
    meanings = {4: "wins at large", 3: "wins on these queries", 0: "loses at large"}
    meanings[1] = "loses on these queries"
    legend_below(figure, [Patch(color=colours[key]) for key in meanings], list(meanings.values()))
    caption = "Where the run of a row significantly beats, or loses to, the run of a column."
    return Plot(f"{name}-pairs", figure, caption)


def growth_plots(phase: Phase, labels: Labels, name: str) -> list[Plot]:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    (separation, left), (leads, right) = new_plot(2.4), new_plot(2.4)
    seen, runs = np.r_[0, phase.growth["impressions"]], phase.runs["run"].tolist()
    left.plot(seen, np.r_[0, phase.growth["separated"]], color=BLUE, clip_on=False)
    left.set(ylim=(0, len(phase.pairs)), ylabel=f"Pairs separated, of {len(phase.pairs):,}")
    left.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    named, others = runs[:_NAMED_LINES], runs[_NAMED_LINES:]
    for run in others:
        right.plot(seen, np.r_[0, phase.leads[run]], color=_FAINT, linewidth=0.5)
    lines = [right.plot(seen, np.r_[0, phase.leads[run]], linewidth=1.4)[0] for run in named]
    legend_below(leads, lines, [labels[run] for run in named], columns=1)
    right.set_ylabel("Credit above average")
    for axes in (left, right):
        axes.set(xlabel="Impressions", xlim=(0, phase.impressions))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid()
    rest = f" The other {len(others)} runs are grey." if others else ""
    return [
        Plot(f"{name}-separated", separation, "Pairs separated on these queries, over time."),
        Plot(f"{name}-growth", leads, f"How each run's lead grew.{rest}"),
    ]


def elimination_plot(found: Elimination, labels: Labels) -> Plot:
    from matplotlib.ticker import EngFormatter

    figure, axes = new_plot(rows=len(found.runs))
    for outcome, runs in found.runs.groupby("outcome", sort=False):
        axes.barh(
            runs.index, runs["impressions"], color=_OUTCOME_COLOURS[str(outcome)], label=outcome
        )
    label_rows(axes, [labels[run] for run in found.runs["run"]])
    axes.set_xlabel("Impressions")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    legend_below(figure)
    return Plot("adaptive", figure, "How long each run stayed in the experiment.")


def agreement_plots(experiment: Experiment, labels: Labels) -> list[Plot]:
    """Each run's first-phase credit against its offline scores and its second-phase credit."""
    first, *later = (pd.Series(phase.credits) / phase.impressions for phase in experiment.phases)
    others = {} if experiment.offline is None else dict(experiment.offline.items())
    if later:
        others["credit per impression in phase 2"] = later[0]
    best, plots = experiment.ranking[0], []
    for name, scores in others.items():
        figure, axes = new_plot()
        axes.plot(scores, first[scores.index], "o", color=BLUE, markersize=4, alpha=0.8)
        axes.plot(scores[best], first[best], "o", color=ORANGE, markersize=6)
        axes.set(xlabel=name, ylabel="Credit per impression" + ", phase 1" * len(later))
        axes.locator_params(nbins=4)
        axes.grid()
        caption = f"Credit against {name}, a point for each run. {labels[best]} is orange."
        plots.append(Plot(f"agreement-{name}", figure, caption))
    return plots
