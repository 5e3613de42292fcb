"""An experiment's result in plain sentences. `labels` gives the name to use for each run."""

from collections.abc import Iterable, Mapping

import pandas as pd

from ltr.offline.compare import abridged
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.phase import Phase
from ltr.online.statistics.tally import ALPHA

Labels = Mapping[str, str]


def phase_verdict(phase: Phase, labels: Labels, *, is_second: bool) -> list[str]:
    if not phase.pairs["preference"].any():
        reason = "the clicks prefer none" if phase.clicks else "there is no click"
        return [f"No run is ahead: {reason}."]
    best, *rivals = phase.runs["run"]
    return [
        f"{labels[best]} has the most credit{' in the final phase' if is_second else ''}.",
        _separation(best, rivals, phase.pairs, labels, "other finalist" if is_second else "rival"),
    ]


def adaptive_verdict(found: Elimination, labels: Labels) -> list[str]:
    runs, outcomes = found.runs["run"], found.runs["outcome"]
    if found.winner:
        sentences = [
            f"{labels[found.winner]} is the winner, after {found.impressions:,} of the "
            f"{found.budget:,} impressions allowed."
        ]
    else:
        sentences = [f"There is no clear winner after {found.impressions:,} impressions."]
        best, *rivals = runs[outcomes == "finalist"]
        if found.pairs["preference"].any():
            separation = _separation(best, rivals, found.pairs, labels, "other finalist")
            sentences.append(f"{labels[best]} has the most credit. {separation}")
    dropped = f"Significantly beaten: {(outcomes == 'beaten').sum()} of the {len(runs)} runs."
    if behind := (outcomes == "behind").sum():
        dropped += f" Dropped for being behind, which is no proof of being worse: {behind}."
    return [*sentences, dropped]


def baseline_verdict(baseline: str, against: pd.DataFrame, labels: Labels) -> str:
    """`against` is the table of `Experiment.against`."""
    leads = against["lead"][against["p_at_large"] <= ALPHA]
    better = _listed(leads.index[leads > 0], labels) if (leads > 0).any() else "no run"
    return (
        f"Significantly better than the baseline {labels[baseline]} on queries at large: "
        f"{better}. Significantly worse: {(leads < 0).sum()} of {len(against) - 1}."
    )


def _separation(
    best: str, rivals: list[str], pairs: pd.DataFrame, labels: Labels, rival: str
) -> str:
    own, sentences = pairs[pairs["run"] == best], []
    for test, scope in (
        ("significant", "On these queries"),
        ("significant_at_large", "On queries at large"),
    ):
        beaten = set(own["against"][own[test]])
        if rest := [run for run in rivals if run not in beaten]:
            sentences.append(f"{scope} it is not separated from {_listed(rest, labels)}.")
        else:
            sentences.append(f"{scope} it significantly beats every {rival}.")
    return " ".join(sentences)


def _listed(runs: Iterable[str], labels: Labels) -> str:
    return abridged([labels[run] for run in runs])
