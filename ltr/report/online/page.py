"""An online experiment as a page with plots, and as one table for a paper."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import abridged, compare_assessed
from ltr.offline.pooling import Texts
from ltr.online.log.live_results import LiveResults
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.phase import Phase
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import ALPHA
from ltr.report.offline.page import offline_sections
from ltr.report.online import text
from ltr.report.render.latex import paper_names, write_latex
from ltr.report.render.page import Block, Plot, Report, Section, first_rows
from ltr.report.render.plots import (
    BLUE,
    GREY,
    ORANGE,
    label_rows,
    legend_below,
    new_plot,
    pair_figure,
    plot_labels,
)

Labels = Mapping[str, str]  # From `plot_labels`.

_LISTED_PAIRS = 45
_PALE_BLUE, _PALE_ORANGE, _FAINT = "#b3cfe6", "#fbdcb4", "#aab2bc"
_OUTCOME_COLOURS = {"winner": ORANGE, "finalist": BLUE, "behind": _PALE_BLUE, "beaten": _FAINT}


def online_report(experiment: Experiment, data: Mapping[str, str] | None = None) -> Report:
    """A simulation, then its runs' offline evaluation. `data` names the other files read."""
    labels = plot_labels(experiment.ranking)
    sections = _sections(experiment, labels)
    if experiment.assessed:
        offline = compare_assessed(*experiment.assessed, baseline=experiment.baseline)
        sections += offline_sections(offline, labels, Texts())
    return Report(
        "Online evaluation with simulated users",
        [*experiment.sentences, *experiment.notes],
        {"Runs": abridged(experiment.ranking), **(data or {}), "Method": experiment.setting},
        sections,
        labels=labels,
    )


def live_report(results: LiveResults, path: Path) -> Report:
    verdict, sections, labels = [text.NO_EXPERIMENT], [], {}
    if results.experiments:
        latest = results.experiments[0]
        languages = dict.fromkeys([results.language, "en"])
        advice = [latest.decision.sentence(one) for one in languages if latest.decision]
        verdict = [*advice, latest.verdict, *latest.notes]
        labels = plot_labels(latest.ranking)
        sections = _sections(latest, labels)
    sections.append(Section("What visitors searched for", list(text.query_parts(results))))
    for number, older in enumerate(results.experiments[1:], 1):
        table = text.credit_table(older, 1)
        blocks: list[Block] = [text.NEVER_POOLED, *older.notes[:1], older.verdict, table]
        sections.append(Section(f"Earlier set of models {number}", blocks))
    return Report("Live evaluation", verdict, {"Log": str(path)}, sections, labels=labels)


def write_online_latex(path: Path, experiment: Experiment) -> None:
    """Credits, leads and offline scores. Marks compare each run with the baseline or the best."""
    ranking, phases = experiment.ranking, experiment.phases
    rival = experiment.baseline or ranking[0]
    against = experiment.against(rival)
    values, offline = experiment.table.drop(columns="outcome", errors="ignore"), experiment.offline
    online = len(values.columns) - (0 if offline is None else len(offline.columns))
    values = values.rename(columns={name: name.capitalize() for name in values.columns[:online]})
    values.insert(online, "Lead", against["lead"].fillna(0))
    marks = np.where(against["p_at_large"] <= ALPHA, np.where(against["lead"] > 0, "†", "‡"), "")
    caption = (
        f"{experiment.setting} {experiment.impressions:,} impressions"
        f"{', dropping runs adaptively' if experiment.elimination else ''}. "
        f"Lead is credit above that of {'the baseline ' if experiment.baseline else ''}"
        f"{paper_names(ranking)[rival]}"
        f"{' in phase 1' if len(phases) > 1 else ''}; credits are per 100 impressions. "
        f"† significantly better and ‡ worse, across queries, at the {ALPHA:.0%} level "
        "corrected for all pairs."
    )
    if experiment.assessed:
        judge, runs = experiment.assessed
        caption += f" Offline metrics are means over {len(judge.query_ids):,} judged queries"
        lacking = max(len(run.missing_queries) for run in runs.values())
        caption += f"; the runs lack up to {lacking:,} of them, which score 0." if lacking else "."
    write_latex(path, values, pd.DataFrame({"Lead": marks}, ranking), caption)


def _sections(experiment: Experiment, labels: Labels) -> list[Section]:
    sections = [
        Section(text.phase_heading(experiment, number), _phase_blocks(experiment, number, labels))
        for number in range(1, len(experiment.phases) + 1)
    ]
    if found := experiment.elimination:
        heading, *parts = text.elimination_parts(found)
        sections.append(Section(str(heading), [_elimination_plot(found, labels), *parts]))
    if parts := text.baseline_parts(experiment):
        sections.append(Section("Against the baseline", parts))
    if parts := list(text.agreement_parts(experiment)):
        sections.append(Section("Agreement", [*_agreement_plots(experiment), *parts]))
    if parts := text.planning_parts(experiment) if experiment.decision is None else []:
        sections.append(Section("Impressions needed", parts))
    return sections


def _phase_blocks(experiment: Experiment, number: int, labels: Mapping[str, str]) -> list[Block]:
    phase, later = experiment.phases[number - 1], experiment.phases[number:]
    name = f"phase-{number}" if len(experiment.phases) > 1 else "credit"
    blocks: list[Block] = [
        _lead_plot(phase, labels, name, len(later[0].runs) if later else 0),
        text.credit_table(experiment, number),
        text.intervals(experiment) if number == 1 else text.FROM_ZERO,
        text.separation(phase),
        _growth_plot(phase, name),
    ]
    if len(phase.runs) > 2:
        blocks.append(_preference_plot(phase, labels, name))
    return blocks + first_rows(text.pair_table(phase), _LISTED_PAIRS, "--json gives all.")


def _lead_plot(phase: Phase, labels: Labels, name: str, going_on: int = 0) -> Plot:
    """Each run's lead over the average run. The first `going_on` runs reached phase 2.

    It shows leads and not credits, because most of a credit's noise is common to all runs.
    """
    runs, rows = phase.runs, np.arange(len(phase.runs))
    figure, axes = new_plot(rows=len(runs))
    wide = runs["lead_low_at_large"], runs["lead_high_at_large"]
    axes.hlines(rows, *wide, color=_PALE_BLUE, linewidth=6, label="across queries")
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


def _preference_plot(phase: Phase, labels: Labels, name: str) -> Plot:
    strength = phase.matrix("significant") + phase.matrix("significant_at_large")
    meanings = {
        ORANGE: "loses across queries",
        _PALE_ORANGE: "loses on these queries",
        GREY: "not separated",
        _PALE_BLUE: "wins on these queries",
        BLUE: "wins across queries",
    }
    figure = pair_figure(strength.to_numpy() + 2, [labels[r] for r in phase.runs["run"]], meanings)
    caption = "Where the run of a row significantly beats, or loses to, the run of a column."
    return Plot(f"{name}-pairs", figure, caption)


def _growth_plot(phase: Phase, name: str) -> Plot:
    figure, axes = new_plot(2.4)
    axes.plot(*np.vstack([[0, 0], phase.growth]).T, color=BLUE, clip_on=False)
    axes.set(ylim=(0, len(phase.pairs)), ylabel=f"Pairs separated, of {len(phase.pairs):,}")
    axes.set(xlabel="Impressions", xlim=(0, phase.impressions))
    axes.locator_params(nbins=4, integer=True)
    axes.grid()
    return Plot(f"{name}-separated", figure, "Pairs separated on these queries, over time.")


def _elimination_plot(found: Elimination, labels: Labels) -> Plot:
    figure, axes = new_plot(rows=len(found.runs))
    for outcome, runs in found.runs.groupby("outcome", sort=False):
        axes.barh(
            runs.index, runs["impressions"], color=_OUTCOME_COLOURS[str(outcome)], label=outcome
        )
    label_rows(axes, [labels[run] for run in found.runs["run"]])
    axes.set_xlabel("Impressions")
    legend_below(figure)
    return Plot("adaptive", figure, "How long each run stayed in the experiment.")


def _agreement_plots(experiment: Experiment) -> list[Plot]:
    """Each run's online result against its offline scores and its second-phase credit."""
    best, plots = experiment.ranking[0], []
    credits = [100 * pd.Series(phase.credits) / phase.impressions for phase in experiment.phases]
    first, *later = credits or [experiment.against(best)["lead"].fillna(0)]
    measure = "Credit" + " in phase 1" * len(later) if credits else "Lead over the best run"
    others = {} if experiment.offline is None else dict(experiment.offline.items())
    if later:
        others["credit in phase 2"] = later[0]
    for name, scores in others.items():
        figure, axes = new_plot()
        axes.plot(scores, first[scores.index], "o", color=BLUE, markersize=4, alpha=0.8)
        axes.plot(scores[best], first[best], "o", color=ORANGE, markersize=6)
        axes.set(xlabel=name, ylabel=measure)
        axes.locator_params(nbins=4)
        axes.grid()
        caption = f"{measure} for each 100 impressions, against {name}. {best} is orange."
        plots.append(Plot(f"agreement-{name}", figure, caption))
    return plots
