"""The outcome of a multileaved experiment, simulated or live, as tables and in plain words."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from ltr.offline.compare import abridged
from ltr.offline.evaluate import Assessment, Judge
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.decision import Decision
from ltr.online.statistics.phase import (
    Phase,
    impressions_needed,
    offline_agreement,
    phase_agreement,
)
from ltr.online.statistics.tally import ALPHA

Labels = Mapping[str, str]


class Offline(NamedTuple):
    """The runs' offline scores by query, kept so that a report need not read the runs again."""

    judge: Judge
    runs: dict[str, Assessment]


@dataclass(frozen=True)
class Experiment:
    """The result of comparing runs by multileaving.

    It has one or two `phases`, except that an adaptive experiment has an `elimination` instead. For
    a live experiment, `user` is None and `decision` says what to do next.
    """

    method: str
    user: str | None
    phases: list[Phase]
    notes: list[str]
    assessed: Offline | None = None
    baseline: str | None = None
    elimination: Elimination | None = None
    decision: Decision | None = None

    @cached_property
    def offline(self) -> pd.DataFrame | None:
        """Each run's mean scores, if there are judgments."""
        if self.assessed is None:
            return None
        means = {name: run.scores.mean() for name, run in self.assessed.runs.items()}
        return pd.DataFrame(means).T.rename_axis("run")

    @property
    def impressions(self) -> int:
        if self.elimination:
            return self.elimination.impressions
        return sum(phase.impressions for phase in self.phases)

    @property
    def credits(self) -> dict[str, float]:
        """Every run's credit in the first phase, or until it left an adaptive experiment."""
        runs = (self.elimination or self.phases[0]).runs
        return dict(zip(runs["run"], runs["credit"].tolist(), strict=True))

    @property
    def ranking(self) -> list[str]:
        """The finalists in the order of the last phase, then the rest in that of the first."""
        finalists = self.phases[-1].credits if self.phases else {}
        return list(finalists | self.credits)

    @property
    def winner(self) -> str | None:
        """The run that significantly beat its last rivals on queries at large, if one did."""
        if self.elimination:
            return self.elimination.winner
        if self.decision:
            return self.decision.winner
        runs = self.phases[-1].runs
        return str(runs["run"][0]) if runs["beats_at_large"][0] == len(runs) - 1 else None

    def against(self, rival: str) -> pd.DataFrame:
        """By run: its `lead` over `rival` for each 100 impressions that they shared.

        `p` and `p_at_large` are corrected for all pairs. Of two phases, the first is used.
        """
        if self.elimination:
            pairs = self.elimination.pairs
        else:
            pairs = self.phases[0].pairs.assign(impressions=self.phases[0].impressions)
        pairs = pairs[pairs[["run", "against"]].eq(rival).any(axis=1)]
        is_ahead = pairs["against"] == rival
        lead = (
            100 * pairs["preference"].where(is_ahead, -pairs["preference"]) / pairs["impressions"]
        )
        table = pairs.assign(lead=lead)[["lead", "p", "p_at_large"]]
        return table.set_axis(pairs["run"].where(is_ahead, pairs["against"])).reindex(self.ranking)

    @property
    def phase_agreement(self) -> dict[str, float] | None:
        return phase_agreement(*self.phases) if len(self.phases) == 2 else None

    @property
    def offline_agreement(self) -> pd.DataFrame | None:
        if self.offline is None or not self.phases:
            return None
        return offline_agreement(self.phases, self.offline)

    @property
    def impressions_needed(self) -> pd.DataFrame | None:
        return impressions_needed(self.phases[0]) if self.phases else None

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences({run: run for run in self.ranking}))

    def sentences(self, labels: Labels) -> list[str]:
        """The verdict, the main point first, with these names for the runs."""
        if self.elimination:
            sentences = adaptive_verdict(self.elimination, labels)
        else:
            sentences = phase_verdict(self.phases[-1], labels, is_second=len(self.phases) > 1)
        if self.baseline and not self.decision:
            sentences.append(baseline_verdict(self.baseline, self.against(self.baseline), labels))
        return sentences

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`; tables stay frames."""
        return {
            "method": self.method,
            "simulated": self.user is not None,
            "user": self.user,
            "impressions": self.impressions,
            "credits": self.credits,
            "ranking": self.ranking,
            "verdict": self.verdict,
            "winner": self.winner,
            "baseline": self.baseline,
            "against_baseline": self.against(self.baseline).reset_index()
            if self.baseline
            else None,
            "decision": self.decision and self.decision.to_dict(),
            "adaptive": self.elimination and asdict(self.elimination),
            "notes": self.notes,
            "phases": [
                {
                    "impressions": phase.impressions,
                    "clicks": phase.clicks,
                    "queries": phase.queries,
                    "credits": phase.credits,
                    "runs": phase.runs,
                    "pairs": phase.pairs,
                    "growth": phase.growth,
                }
                for phase in self.phases
            ],
            "phase_agreement": self.phase_agreement,
            "offline": None if self.offline is None else self.offline.to_dict("index"),
            "offline_agreement": self.offline_agreement,
            "impressions_needed": self.impressions_needed,
        }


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
