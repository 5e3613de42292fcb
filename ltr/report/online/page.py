"""An online experiment as one page, and as one table for a paper."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.offline.compare import abridged, compare_assessed
from ltr.online.log.live_results import LiveResults
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import ALPHA
from ltr.report.offline.page import offline_sections
from ltr.report.online import plots, text
from ltr.report.render.labels import label_key, short_labels
from ltr.report.render.latex import write_latex
from ltr.report.render.page import Block, Report, Section, first_rows

_LISTED_PAIRS = 45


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
        advice = [latest.decision.sentence()] if latest.decision else []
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
        sections.append(Section(str(heading), [plots.elimination_plot(found, labels), *parts]))
    if parts := text.baseline_parts(experiment, labels):
        sections.append(Section("Against the baseline", parts))
    if parts := list(text.agreement_parts(experiment, labels)):
        sections.append(Section("Agreement", [*plots.agreement_plots(experiment, labels), *parts]))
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
        plots.lead_plot(phase, labels, name, len(later[0].runs) if later else 0),
        text.credit_table(experiment, number, labels),
        text.intervals(experiment) if number == 1 else text.FROM_ZERO,
        text.separation(phase),
        *plots.growth_plots(phase, labels, name),
    ]
    if len(phase.runs) > 2:
        blocks.append(plots.preference_plot(phase, labels, name))
    return blocks + first_rows(text.pair_table(phase, labels), _LISTED_PAIRS, "--json gives all.")
