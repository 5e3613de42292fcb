"""An online experiment in words and tables, shared by the terminal and the page."""

import math
from collections.abc import Iterator

import pandas as pd

from ltr.online.log.live_results import LISTED_QUERIES, LiveResults
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.phase import POWER, Phase
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import ALPHA
from ltr.report.render.text import render_parts

FROM_ZERO = "These credits start from zero and cannot be added to those of phase 1."
NO_EXPERIMENT = "No search mixed several models, so there is nothing to compare."
NEVER_POOLED = "The models changed. Credits depend on which take part, so each set is kept apart."
_QUERY_LISTS = {
    "frequent": "Most frequent queries",
    "no_hit": "Queries with no hit",
    "no_click": "Queries with no click",
}
_ROWS_IN_TERMINAL = 10


def phase_heading(experiment: Experiment, number: int) -> str:
    phase = experiment.phases[number - 1]
    name = f"Phase {number}" if len(experiment.phases) > 1 else "Credits"
    return (
        f"{name}: {len(phase.runs)} runs, {phase.impressions:,} impressions, "
        f"{phase.clicks:,} clicks, {phase.queries:,} {'query' if phase.queries == 1 else 'queries'}"
    )


def intervals(experiment: Experiment) -> str:
    looks = ", however often you look" if experiment.decision else ""
    return (
        "Intervals are 95%. “These queries” covers more impressions of the same queries; "
        "“across queries” also covers other queries like them. Runs share impressions, so two may "
        "differ significantly although their intervals overlap. “Beats” counts significant wins; "
        f"the chance of any false one is 5% over all pairs and phases (Holm){looks}."
    )


def credit_table(experiment: Experiment, number: int) -> pd.DataFrame:
    runs = experiment.phases[number - 1].runs
    table = pd.DataFrame(
        {
            "run": runs["run"],
            "place": runs.index + 1,
            "credit": runs["credit"],
            "± these queries": (runs["high"] - runs["low"]) / 2,
            "± across queries": (runs["high_at_large"] - runs["low_at_large"]) / 2,
            "beats": runs["beats"],
            "beats across queries": runs["beats_at_large"],
        }
    )
    for later in experiment.phases[number:]:
        table["went on"] = runs["run"].isin(later.runs["run"]).map({True: "yes", False: "no"})
    return table


def pair_table(phase: Phase) -> pd.DataFrame:
    pairs = phase.pairs
    return pd.DataFrame(
        {
            "preferred": pairs["run"],
            "over": pairs["against"],
            "by": pairs["preference"],
            "corrected p": pairs["p"],
            "corrected p across queries": pairs["p_at_large"],
        }
    )


def elimination_parts(found: Elimination) -> list[str | pd.DataFrame]:
    return [
        f"Adaptive: {len(found.runs)} runs, {found.impressions:,} impressions, "
        f"{found.clicks:,} clicks, {found.queries:,} queries",
        found.runs,
        "“Beaten” runs left when another was significantly better across queries; the chance "
        "of any false such finding is 5% over all pairs and looks. Runs that were “behind” left "
        "when the field was halved. Credits can be compared only between runs with the same "
        "number of impressions.",
    ]


def baseline_parts(experiment: Experiment) -> list[str | pd.DataFrame]:
    if experiment.baseline is None:
        return []
    runs = experiment.against(experiment.baseline).drop(experiment.baseline)
    result = runs["lead"].gt(0).map({True: "better", False: "worse"})
    table = {
        "run": runs.index,
        "lead": runs["lead"],
        "corrected p": runs["p"],
        "corrected p across queries": runs["p_at_large"],
        "across queries": result.where(runs["p_at_large"] <= ALPHA, "not separated"),
    }
    where = " in phase 1" if len(experiment.phases) > 1 else ""
    return [
        f"Each run's lead in credit over the baseline {experiment.baseline}{where}, for "
        "each 100 impressions that they shared.",
        pd.DataFrame(table).reset_index(drop=True),
    ]


def separation(phase: Phase) -> str:
    pairs = phase.pairs
    return (
        f"Pairs separated: {pairs['significant'].sum():,} of {len(pairs):,} on these queries, "
        f"{pairs['significant_at_large'].sum():,} across queries."
    )


def agreement_parts(experiment: Experiment) -> Iterator[str | pd.DataFrame]:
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


def planning_parts(experiment: Experiment) -> list[str | pd.DataFrame]:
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


def query_parts(results: LiveResults, rows: int = LISTED_QUERIES) -> Iterator[str | pd.DataFrame]:
    totals = results.totals()
    yield (
        f"Searches: {totals['searches']:,}; with no hit: {totals['no_hit']:,}; "
        f"with hits but no click: {totals['no_click']:,}; clicks: {totals['clicks']:,}."
    )
    for name, table in results.query_lists().items():
        yield f"{_QUERY_LISTS[name]}" + (": none." if table.empty else f" (up to {rows}):")
        if not table.empty:
            yield table.head(rows).rename(columns=lambda column: column.replace("_", " "))


def render_experiment(experiment: Experiment) -> str:
    parts: list[str | pd.DataFrame] = [experiment.setting]
    if experiment.user is None:  # A simulation has already told its notes as warnings.
        parts += experiment.notes
    for number, phase in enumerate(experiment.phases, 1):
        table = credit_table(experiment, number).drop(columns="place")
        parts += [phase_heading(experiment, number), table, separation(phase)]
    if experiment.elimination:
        parts += elimination_parts(experiment.elimination)
    else:
        parts.append(intervals(experiment))
    parts += [*baseline_parts(experiment), *agreement_parts(experiment)]
    parts.append(experiment.verdict)
    if experiment.decision:
        parts.append(experiment.decision.sentence())
    return render_parts(parts)


def render_plan(experiment: Experiment) -> str:
    if experiment.decision:
        return render_parts([experiment.setting, experiment.decision.sentence()])
    return render_parts([experiment.setting, *planning_parts(experiment)])


def render_live(results: LiveResults) -> str:
    """The latest experiment comes last, so that the text ends with what to do."""
    texts = [render_experiment(experiment) for experiment in reversed(results.experiments)]
    if len(texts) != 1:
        texts.insert(0, render_parts([NEVER_POOLED if texts else NO_EXPERIMENT]))
    return "\n".join([render_parts(list(query_parts(results, _ROWS_IN_TERMINAL))), *texts])
