"""An online experiment as text, as a table for a paper, and as a page."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import abridged
from ltr.online.log.live_results import LISTED_QUERIES, LiveResults
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.phase import POWER, Phase
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import ALPHA
from ltr.report.offline import offline_sections
from ltr.report.render import plots
from ltr.report.render.latex import paper_names, write_latex
from ltr.report.render.page import Block, Plot, Report, Section, first_rows
from ltr.report.render.plots import BLUE, GREY, ORANGE
from ltr.report.render.text import render_parts

Parts = list[str | pd.DataFrame]
Labels = Mapping[str, str]  # From `plot_labels`.

_LISTED_PAIRS = 45
_PALE_BLUE, _PALE_ORANGE, _FAINT = "#b3cfe6", "#fbdcb4", "#aab2bc"
_OUTCOME_COLOURS = {"winner": ORANGE, "finalist": BLUE, "behind": _PALE_BLUE, "beaten": _FAINT}
_HEADINGS = {
    "p": "corrected p",
    "p_at_large": "corrected p across queries",
    "beats_at_large": "beats across queries",
}
_OUTCOMES = (
    "“Beaten” runs left when another was significantly better across queries; the chance of any "
    "false such finding is 5% over all pairs and looks. Runs that were “behind” left when the "
    "field was halved. Credits can be compared only between runs with the same impressions."
)
_FROM_ZERO = "These credits start from zero and cannot be added to those of phase 1."
_NO_EXPERIMENT = "No search mixed several models, so there is nothing to compare."
_NEVER_POOLED = "The models changed. Credits depend on which take part, so each set is kept apart."
_QUERY_LISTS = {
    "frequent": "Most frequent queries",
    "no_hit": "Queries with no hit",
    "no_click": "Queries with no click",
}
_ROWS_IN_TERMINAL = 10


def render_experiment(experiment: Experiment) -> str:
    # A simulation has already told its notes as warnings.
    parts: list[Block] = [experiment.setting, *(experiment.notes if experiment.decision else [])]
    for section in _sections(experiment, labels=None):
        parts += [section.heading, *section.blocks]
    parts.append(experiment.verdict)
    if experiment.decision:
        parts.append(experiment.decision.sentence())
    return render_parts(parts)


def render_plan(experiment: Experiment) -> str:
    plan = [experiment.decision.sentence()] if experiment.decision else _planning_parts(experiment)
    return render_parts([experiment.setting, *plan])


def render_live(results: LiveResults) -> str:
    """The latest experiment comes last, so that the text ends with what to do."""
    texts = [render_experiment(experiment) for experiment in reversed(results.experiments)]
    if len(texts) != 1:
        texts.insert(0, render_parts([_NEVER_POOLED if texts else _NO_EXPERIMENT]))
    return "\n".join([render_parts(_query_parts(results, _ROWS_IN_TERMINAL)), *texts])


def online_report(experiment: Experiment, data: Mapping[str, str] | None = None) -> Report:
    """A simulation, then its runs' offline evaluation. `data` names the other files read."""
    labels = plots.plot_labels(experiment.ranking)
    sections = _sections(experiment, labels)
    if plan := _planning_parts(experiment):
        sections.append(Section("Impressions needed", plan))
    if offline := experiment.comparison:
        sections.append(Section("Offline verdict", offline.verdicts + offline.notes))
        sections += offline_sections(offline, labels)
    return Report(
        "Online evaluation with simulated users",
        [*experiment.sentences, *experiment.notes],
        {"Runs": abridged(experiment.ranking), **(data or {}), "Method": experiment.setting},
        sections,
        labels=labels,
    )


def live_report(results: LiveResults, path: Path) -> Report:
    verdict, sections, labels = [_NO_EXPERIMENT], [], {}
    if results.experiments:
        latest = results.experiments[0]
        languages = dict.fromkeys([results.language, "en"])
        advice = [latest.decision.sentence(one) for one in languages if latest.decision]
        verdict = [*advice, latest.verdict, *latest.notes]
        labels = plots.plot_labels(latest.ranking)
        sections = _sections(latest, labels)
    sections.append(Section("What visitors searched for", list(_query_parts(results))))
    for number, older in enumerate(results.experiments[1:], 1):
        blocks: Parts = [
            _NEVER_POOLED,
            older.notes[0],
            older.verdict,
            _credit_table(older.phases[0]),
        ]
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
    if found := experiment.comparison:
        caption += f" Offline metrics are means over {found.query_count:,} judged queries"
        lacking = found.coverage["missing_queries"].max()
        caption += f"; the runs lack up to {lacking:,} of them, which score 0." if lacking else "."
    write_latex(path, values, pd.DataFrame({"Lead": marks}, ranking), caption)


def _sections(experiment: Experiment, labels: Labels | None) -> list[Section]:
    """With `labels` they are for the page, which also has plots and lists the pairs."""
    sections = [_phase_section(experiment, n, labels) for n in range(len(experiment.phases))]
    if found := experiment.elimination:
        figures = [_elimination_plot(found, labels)] if labels else []
        sections.append(Section(_heading("Adaptive", found), [*figures, found.runs, _OUTCOMES]))
    if baseline := experiment.baseline:
        sections.append(Section("Against the baseline", _baseline_parts(experiment, baseline)))
    if parts := list(_agreement_parts(experiment)):
        figures = _agreement_plots(experiment) if labels else []
        sections.append(Section("Agreement", [*figures, *parts]))
    return sections


def _heading(name: str, stage: Phase | Elimination) -> str:
    return (
        f"{name}: {len(stage.runs)} runs, {stage.impressions:,} impressions, "
        f"{stage.clicks:,} clicks, {stage.queries:,} {'query' if stage.queries == 1 else 'queries'}"
    )


def _phase_section(experiment: Experiment, number: int, labels: Labels | None) -> Section:
    phase, *later = experiment.phases[number:]
    title = f"Phase {number + 1}" if number or later else "Credits"
    table, pairs, going_on = _credit_table(phase), phase.pairs, len(later[0].runs) if later else 0
    if later:
        table["went on"] = np.where(table.index < going_on, "yes", "no")
    blocks: list[Block] = [
        table,
        _FROM_ZERO if number else _intervals(experiment),
        f"Pairs separated: {pairs['significant'].sum():,} of {len(pairs):,} on these queries, "
        f"{pairs['significant_at_large'].sum():,} across queries.",
    ]
    if labels:
        name = f"phase-{number + 1}" if number or later else "credit"
        blocks = [_lead_plot(phase, labels, name, going_on), *blocks, _growth_plot(phase, name)]
        if len(phase.runs) > 2:
            blocks.append(_preference_plot(phase, labels, name))
        listed = pairs[["run", "against", "preference", "p", "p_at_large"]]
        blocks += first_rows(listed.rename(columns=_HEADINGS), _LISTED_PAIRS, "--json gives all.")
    return Section(_heading(title, phase), blocks)


def _intervals(experiment: Experiment) -> str:
    looks = ", however often you look" if experiment.decision else ""
    return (
        "Intervals are 95%. “These queries” covers more impressions of the same queries; "
        "“across queries” also covers other queries like them. Runs share impressions, so two may "
        "differ significantly although their intervals overlap. “Beats” counts significant wins; "
        f"the chance of any false one is 5% over all pairs and phases (Holm){looks}."
    )


def _credit_table(phase: Phase) -> pd.DataFrame:
    runs = phase.runs
    margins = {
        "± these queries": (runs["high"] - runs["low"]) / 2,
        "± across queries": (runs["high_at_large"] - runs["low_at_large"]) / 2,
    }
    table = runs.assign(**margins)[["run", "credit", *margins, "beats", "beats_at_large"]]
    return table.rename(columns=_HEADINGS)


def _baseline_parts(experiment: Experiment, baseline: str) -> Parts:
    runs = experiment.against(baseline).drop(baseline).rename_axis("run").reset_index()
    result = np.where(runs["lead"] > 0, "better", "worse")
    runs["across queries"] = np.where(runs["p_at_large"] <= ALPHA, result, "not separated")
    where = " in phase 1" if len(experiment.phases) > 1 else ""
    return [
        f"Each run's lead in credit over the baseline {baseline}{where}, for each 100 impressions "
        "that they shared.",
        runs.rename(columns=_HEADINGS),
    ]


def _agreement_parts(experiment: Experiment) -> Iterator[str | pd.DataFrame]:
    if between := experiment.phase_agreement:
        tau = "undefined" if math.isnan(between["tau"]) else f"{between['tau']:.2f}"
        yield (
            f"Between the phases, Kendall's τ is {tau}. Pairs of finalists that changed order: "
            f"{between['opposed']:,} of {between['pairs']:,}; significantly in both phases: "
            f"{between['significant_in_both_and_opposed']:,}."
        )
    if (offline := experiment.offline_agreement) is not None:
        yield (
            "Against each offline metric: Kendall's τ, the pairs that it orders the other way, "
            "and those of them that are significant online."
        )
        offline = offline.drop(columns=["best_online"] + ["phase"] * (len(experiment.phases) < 2))
        yield offline.rename(columns=lambda name: name.replace("_", " "))


def _planning_parts(experiment: Experiment) -> Parts:
    def rounded(count: float) -> str:
        return f"{float(f'{count:.2g}'):,.0f}" if math.isfinite(count) else "unknown"

    if (needed := experiment.impressions_needed) is None:
        return []
    table = needed.set_index("goal").map(rounded).reset_index()
    return [
        f"Impressions needed to separate runs on these queries, in one phase and with {POWER:.0%} "
        f"power for each pair, judging by {experiment.phases[0].impressions:,} impressions. "
        "“Unknown” means that these were too few to tell the runs apart.",
        table.set_axis(["to separate", "impressions", "at least", "at most"], axis=1),
    ]


def _query_parts(results: LiveResults, rows: int = LISTED_QUERIES) -> Iterator[str | pd.DataFrame]:
    totals = results.totals()
    yield (
        f"Searches: {totals['searches']:,}; with no hit: {totals['no_hit']:,}; "
        f"with hits but no click: {totals['no_click']:,}; clicks: {totals['clicks']:,}."
    )
    for name, table in results.query_lists().items():
        yield f"{_QUERY_LISTS[name]}" + (": none." if table.empty else f" (up to {rows}):")
        if not table.empty:
            yield table.head(rows).rename(columns=lambda column: column.replace("_", " "))


def _lead_plot(phase: Phase, labels: Labels, name: str, going_on: int) -> Plot:
    """Each run's lead over the average run. The first `going_on` runs reached phase 2.

    It shows leads and not credits, because most of a credit's noise is common to all runs.
    """
    runs, rows = phase.runs, np.arange(len(phase.runs))
    figure, axes = plots.new_plot(rows=len(runs))
    wide = runs["lead_low_at_large"], runs["lead_high_at_large"]
    axes.hlines(rows, *wide, color=_PALE_BLUE, linewidth=6, label="across queries")
    axes.hlines(rows, runs["lead_low"], runs["lead_high"], color=BLUE, label="these queries")
    axes.plot(runs["lead"], rows, "o", color=BLUE, markersize=4)
    axes.axvline(0, color=_FAINT, linewidth=1)
    caption = "Each run's credit above the average run's, with 95% intervals."
    if going_on:
        axes.axhline(going_on - 0.5, color=ORANGE, linestyle="--")
        caption += f" The {going_on} runs above the dashed line went on to phase 2."
    plots.label_rows(axes, [labels[run] for run in runs["run"]])
    axes.set_xlabel("Credit above average")
    axes.grid()
    plots.legend_below(figure)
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
    figure = plots.pair_figure(
        strength.to_numpy() + 2, [labels[r] for r in phase.runs["run"]], meanings
    )
    caption = "Where the run of a row significantly beats, or loses to, the run of a column."
    return Plot(f"{name}-pairs", figure, caption)


def _growth_plot(phase: Phase, name: str) -> Plot:
    figure, axes = plots.new_plot(2.4)
    axes.plot(*np.vstack([[0, 0], phase.growth]).T, color=BLUE, clip_on=False)
    axes.set(ylim=(0, len(phase.pairs)), ylabel=f"Pairs separated, of {len(phase.pairs):,}")
    axes.set(xlabel="Impressions", xlim=(0, phase.impressions))
    axes.locator_params(nbins=4, integer=True)
    axes.grid()
    return Plot(f"{name}-separated", figure, "Pairs separated on these queries, over time.")


def _elimination_plot(found: Elimination, labels: Labels) -> Plot:
    figure, axes = plots.new_plot(rows=len(found.runs))
    for outcome, runs in found.runs.groupby("outcome", sort=False):
        colour = _OUTCOME_COLOURS[str(outcome)]
        axes.barh(runs.index, runs["impressions"], color=colour, label=outcome)
    plots.label_rows(axes, [labels[run] for run in found.runs["run"]])
    axes.set_xlabel("Impressions")
    plots.legend_below(figure)
    return Plot("adaptive", figure, "How long each run stayed in the experiment.")


def _agreement_plots(experiment: Experiment) -> list[Plot]:
    """Each run's online result against its offline scores and its second-phase credit."""
    best, figures = experiment.ranking[0], []
    credits = [100 * pd.Series(phase.credits) / phase.impressions for phase in experiment.phases]
    first, *later = credits or [experiment.against(best)["lead"].fillna(0)]
    measure = "Credit" + " in phase 1" * len(later) if credits else "Lead over the best run"
    others = {} if experiment.offline is None else dict(experiment.offline.items())
    if later:
        others["credit in phase 2"] = later[0]
    for name, scores in others.items():
        figure, axes = plots.new_plot()
        axes.plot(scores, first[scores.index], "o", color=BLUE, markersize=4, alpha=0.8)
        axes.plot(scores[best], first[best], "o", color=ORANGE, markersize=6)
        axes.set(xlabel=name, ylabel=measure)
        axes.locator_params(nbins=4)
        axes.grid()
        caption = f"{measure} for each 100 impressions, against {name}. {best} is orange."
        figures.append(Plot(f"agreement-{name}", figure, caption))
    return figures
