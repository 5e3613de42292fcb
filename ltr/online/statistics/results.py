"""The outcome of a multileaved experiment, simulated or live, as tables and in plain words."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from ltr.offline.compare import Comparison, abridged
from ltr.online.simulation.adaptive import Elimination
from ltr.online.statistics.decision import Decision
from ltr.online.statistics.phase import (
    Phase,
    impressions_needed,
    offline_agreement,
    phase_agreement,
)
from ltr.online.statistics.tally import ALPHA
from ltr.public import notebook_html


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
    comparison: Comparison | None = None  # Offline, if there are judgments.
    baseline: str | None = None
    elimination: Elimination | None = None
    decision: Decision | None = None

    @property
    def stages(self) -> list[Phase | Elimination]:
        return [self.elimination] if self.elimination else [*self.phases]

    @property
    def offline(self) -> pd.DataFrame | None:
        """Each run's mean scores, if there are judgments."""
        found = self.comparison
        return found.means.set_index("run")[found.metrics] if found else None

    @property
    def impressions(self) -> int:
        return sum(stage.impressions for stage in self.stages)

    @property
    def credits(self) -> dict[str, float]:
        """Every run's credit in the first phase, or until it left an adaptive experiment."""
        runs = self.stages[0].runs
        return dict(zip(runs["run"], runs["credit"].tolist(), strict=True))

    @property
    def ranking(self) -> list[str]:
        """The finalists in the order of the last phase, then the rest in that of the first."""
        finalists = self.phases[-1].credits if self.phases else {}
        return list(finalists | self.credits)

    @property
    def winner(self) -> str | None:
        """The run that significantly beat its last rivals across queries, if one did."""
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
        pairs = self.stages[0].pairs
        pairs = pairs[pairs[["run", "against"]].eq(rival).any(axis=1)]
        is_ahead = pairs["against"] == rival
        shared = pairs["impressions"] if self.elimination else self.phases[0].impressions
        lead = 100 * pairs["preference"].where(is_ahead, -pairs["preference"]) / shared
        table = pairs.assign(lead=lead)[["lead", "p", "p_at_large"]]
        return table.set_axis(pairs["run"].where(is_ahead, pairs["against"])).reindex(self.ranking)

    @property
    def phase_agreement(self) -> dict[str, float] | None:
        return phase_agreement(*self.phases) if len(self.phases) == 2 else None

    @property
    def offline_agreement(self) -> pd.DataFrame | None:
        if (means := self.offline) is None:
            return None
        tables = [offline_agreement(stage.runs, stage.pairs, means) for stage in self.stages]
        return pd.concat(dict(enumerate(tables, 1)), names=["phase"]).droplevel(1).reset_index()

    @property
    def impressions_needed(self) -> pd.DataFrame | None:
        return impressions_needed(self.phases[0]) if self.phases else None

    @property
    def verdict(self) -> str:
        return " ".join(self.sentences)

    @property
    def sentences(self) -> list[str]:
        """The verdict, the main point first."""
        sentences = (
            _adaptive_verdict(self.elimination) if self.elimination else _phase_verdict(self)
        )
        if self.baseline and not self.decision:
            sentences.append(_baseline_verdict(self.baseline, self.against(self.baseline)))
        return sentences

    @property
    def setting(self) -> str:
        who = f"simulated users: {self.user}" if self.user else "live visitors"
        return f"{self.method}; {who}."

    @property
    def table(self) -> pd.DataFrame:
        """By run, best first: its credit for each 100 impressions, and its offline scores.

        In an adaptive experiment, credits cannot be compared, so it has how long each run stayed.
        """
        table = pd.DataFrame(index=pd.Index(self.ranking, name="run"))
        for number, phase in enumerate(self.phases, 1):
            name = f"credit, phase {number}" if len(self.phases) > 1 else "credit"
            table[name] = 100 * pd.Series(phase.credits) / phase.impressions
        if self.elimination:
            table = table.join(self.elimination.runs.set_index("run")[["outcome", "impressions"]])
        return table if self.offline is None else table.join(self.offline)

    def _repr_html_(self) -> str:
        return notebook_html(self.setting, self.table.reset_index(), self.verdict)

    def __repr__(self) -> str:
        table = self.table.to_string(float_format="{:.4f}".format)
        return "\n".join([self.setting, table, self.verdict])

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`; tables stay frames."""
        against = self.against(self.baseline).reset_index() if self.baseline else None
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
            "against_baseline": against,
            "decision": self.decision and self.decision.to_dict(),
            "adaptive": self.elimination and asdict(self.elimination),
            "notes": self.notes,
            "phases": [vars(phase) | {"credits": phase.credits} for phase in self.phases],
            "phase_agreement": self.phase_agreement,
            "offline": None if self.offline is None else self.offline.to_dict("index"),
            "offline_agreement": self.offline_agreement,
            "impressions_needed": self.impressions_needed,
        }


def _phase_verdict(experiment: Experiment) -> list[str]:
    phase, is_second, winner = experiment.phases[-1], len(experiment.phases) > 1, experiment.winner
    if not phase.pairs["preference"].any():
        reason = "the clicks prefer none" if phase.clicks else "there is no click"
        return [f"No run is ahead: {reason}."]
    best, *rivals = phase.runs["run"]
    return [
        f"{winner} is the winner." if winner else "There is no clear winner.",
        f"{best} has the most credit{' in the final phase' if is_second else ''}. "
        + _separation(best, rivals, phase.pairs, "other finalist" if is_second else "rival"),
    ]


def _adaptive_verdict(found: Elimination) -> list[str]:
    runs, outcomes = found.runs["run"], found.runs["outcome"]
    if found.winner:
        sentences = [
            f"{found.winner} is the winner, after {found.impressions:,} of the "
            f"{found.budget:,} impressions allowed."
        ]
    else:
        sentences = [f"There is no clear winner after {found.impressions:,} impressions."]
        best, *rivals = runs[outcomes == "finalist"]
        if found.pairs["preference"].any():
            separation = _separation(best, rivals, found.pairs, "other finalist")
            sentences.append(f"{best} has the most credit. {separation}")
    dropped = f"Significantly beaten: {(outcomes == 'beaten').sum()} of the {len(runs)} runs."
    if behind := (outcomes == "behind").sum():
        dropped += f" Dropped for being behind, which is no proof of being worse: {behind}."
    return [*sentences, dropped]


def _baseline_verdict(baseline: str, against: pd.DataFrame) -> str:
    """`against` is the table of `Experiment.against`."""
    leads = against["lead"][against["p_at_large"] <= ALPHA]
    better = abridged(leads.index[leads > 0].tolist()) if (leads > 0).any() else "no run"
    return (
        f"Significantly better than the baseline {baseline} across queries: "
        f"{better}. Significantly worse: {(leads < 0).sum()} of {len(against) - 1}."
    )


def _separation(best: str, rivals: list[str], pairs: pd.DataFrame, rival: str) -> str:
    own = pairs[pairs["run"] == best]

    def finding(test: str) -> str:
        beaten = set(own["against"][own[test]])
        rest = [run for run in rivals if run not in beaten]
        return (
            f"is not separated from {abridged(rest)}"
            if rest
            else f"significantly beats every {rival}"
        )

    here, across = finding("significant"), finding("significant_at_large")
    if here == across:
        return f"On these queries and across queries it {here}."
    return f"On these queries it {here}. Across queries it {across}."
