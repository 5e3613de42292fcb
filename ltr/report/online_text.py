"""An online experiment in words and tables, shared by the terminal and the page."""

import math
from collections.abc import Iterator

import pandas as pd

from ltr.online.live_results import LISTED_QUERIES, LiveResults
from ltr.online.phase import Phase
from ltr.online.planning import POWER
from ltr.online.results import Experiment
from ltr.report.text import render, render_paragraph

Part = str | pd.DataFrame

INTERVALS = (
    "Intervals are 95%. “These queries” covers more impressions of the same queries; “at large” "
    "also covers other queries like them. Runs share their impressions, so two may differ "
    "significantly although their intervals overlap. “Beats” counts significant wins; the chance "
    "of any false one is 5% over all pairs and phases (Holm)."
)
NO_EXPERIMENT = "No search mixed several models, so there is nothing to compare."
NEVER_POOLED = "The models changed. Credits depend on which take part, so each set is kept apart."
_QUERY_LISTS = {
    "frequent": "Most frequent queries",
    "no_hit": "Queries with no hit",
    "no_click": "Queries with no click",
}
_ROWS_IN_TERMINAL = 10


def setting(experiment: Experiment) -> str:
    who = f"simulated users: {experiment.user}" if experiment.user else "live visitors"
    return f"{experiment.method}; {who}."


def phase_heading(experiment: Experiment, number: int) -> str:
    phase = experiment.phases[number - 1]
    name = f"Phase {number}" if len(experiment.phases) > 1 else "Credits"
    return (
        f"{name}: {len(phase.runs)} runs, {phase.impressions:,} impressions, "
        f"{phase.clicks:,} clicks, {phase.queries:,} {'query' if phase.queries == 1 else 'queries'}"
    )


def credit_table(phase: Phase) -> pd.DataFrame:
    runs = phase.runs
    return pd.DataFrame(
        {
            "run": runs["run"],
            "credit": runs["credit"],
            "± these queries": runs["high"] - runs["credit"],
            "± at large": runs["high_at_large"] - runs["credit"],
            "beats": runs["beats"],
            "beats at large": runs["beats_at_large"],
        }
    )


def pair_table(phase: Phase) -> pd.DataFrame:
    columns = {"run": "preferred", "against": "over", "preference": "by", "p": "corrected p"}
    columns["p_at_large"] = "corrected p at large"
    return phase.pairs[list(columns)].rename(columns=columns)


def separation(phase: Phase) -> str:
    pairs = phase.pairs
    return (
        f"Pairs separated: {pairs['significant'].sum():,} of {len(pairs):,} on these queries, "
        f"{pairs['significant_at_large'].sum():,} on queries at large."
    )


def agreement_parts(experiment: Experiment) -> Iterator[Part]:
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
        offline = offline.drop(columns=["best_online"] + ["phase"] * (len(experiment.phases) == 1))
        yield offline.rename(columns=lambda name: name.replace("_", " "))


def planning_parts(experiment: Experiment) -> list[Part]:
    def rounded(count: float) -> str:
        return f"{float(f'{count:.2g}'):,.0f}" if math.isfinite(count) else "unknown"

    table = experiment.impressions_needed.set_index("goal").map(rounded).reset_index()
    return [
        f"Impressions needed to separate runs on these queries, in one phase and with {POWER:.0%} "
        f"power for each pair, judging by {experiment.phases[0].impressions:,} impressions. "
        "“Unknown” means that these were too few to tell the runs apart.",
        table.set_axis(["to separate", "impressions", "at least", "at most"], axis=1),
    ]


def query_parts(results: LiveResults, rows: int = LISTED_QUERIES) -> Iterator[Part]:
    totals = results.totals()
    yield (
        f"Searches: {totals['searches']:,}; with no hit: {totals['no_hit']:,}; "
        f"with hits but no click: {totals['no_click']:,}; clicks: {totals['clicks']:,}."
    )
    for name, table in results.query_lists().items():
        yield f"{_QUERY_LISTS[name]}:" + (" none." if table.empty else "")
        if not table.empty:
            yield table.head(rows).rename(columns=lambda column: column.replace("_", " "))


def render_experiment(experiment: Experiment) -> str:
    parts: list[Part] = [setting(experiment)]
    if experiment.user is None:  # A simulation has already told its notes as warnings.
        parts += experiment.notes
    for number, phase in enumerate(experiment.phases, 1):
        parts += [phase_heading(experiment, number), credit_table(phase), separation(phase)]
    return _render([*parts, INTERVALS, *agreement_parts(experiment), experiment.verdict])


def render_plan(experiment: Experiment) -> str:
    return _render([setting(experiment), *planning_parts(experiment)])


def render_live(results: LiveResults) -> str:
    texts = [render_experiment(experiment) for experiment in results.experiments]
    if len(texts) != 1:
        texts.insert(0, _render([NEVER_POOLED if texts else NO_EXPERIMENT]))
    return "\n".join([*texts, _render(list(query_parts(results, _ROWS_IN_TERMINAL)))])


def _render(parts: list[Part]) -> str:
    return "\n".join(
        render_paragraph(part, "table") if isinstance(part, str) else render(part, "table")
        for part in parts
    )
