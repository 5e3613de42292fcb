"""An online experiment as one page, followed by the offline evaluation of the same runs."""

from pathlib import Path

from ltr.offline.compare import Comparison
from ltr.offline.verdict import verdict
from ltr.online.live_results import LiveResults
from ltr.online.results import Experiment
from ltr.report import online_plots as plots
from ltr.report import online_text as text
from ltr.report.offline import offline_sections
from ltr.report.page import Block, Section, write_page

_LISTED_PAIRS = 45


def write_online_report(
    path: Path, experiment: Experiment, offline: Comparison | None = None
) -> None:
    sections = online_sections(experiment)
    if offline is None:
        write_page(path, "Online evaluation", sections)
        return
    summary = [*sections[0].blocks]
    summary.insert(2, "Offline: " + verdict(offline, offline.metrics[0]))
    sections[0] = Section("Verdict", summary)
    write_page(path, "Online and offline evaluation", sections + offline_sections(offline))


def write_live_report(path: Path, results: LiveResults) -> None:
    latest, *earlier = [online_sections(found) for found in results.experiments] or [
        [Section("Verdict", [text.NO_EXPERIMENT])]
    ]
    sections = [*latest, Section("What visitors searched for", list(text.query_parts(results)))]
    for number, older in enumerate(earlier, 1):
        sections.append(Section(f"Earlier set of models {number}", [text.NEVER_POOLED]))
        sections += [Section(f"Earlier set {number}. {old.heading}", old.blocks) for old in older]
    write_page(path, "Live evaluation", sections)


def online_sections(experiment: Experiment) -> list[Section]:
    sections = [
        Section("Verdict", [text.setting(experiment), experiment.verdict, *experiment.notes])
    ]
    for number, phase in enumerate(experiment.phases, 1):
        blocks: list[Block] = [plots.lead_plot(phase), text.credit_table(phase)]
        if number == 1:
            blocks.append(text.INTERVALS)
        else:
            blocks.append("These credits start from zero and cannot be added to those of phase 1.")
        blocks += [text.separation(phase), plots.growth_plot(phase)]
        if len(phase.runs) > 2:
            blocks += ["Every pair: blue where the row is preferred.", plots.preference_plot(phase)]
        if len(phase.pairs) <= _LISTED_PAIRS:
            blocks.append(text.pair_table(phase))
        sections.append(Section(text.phase_heading(experiment, number), blocks))
    if agreement := list(text.agreement_parts(experiment)):
        sections.append(Section("Agreement", [plots.agreement_plot(experiment), *agreement]))
    return [*sections, Section("Impressions needed", text.planning_parts(experiment))]
