"""The outcome of a multileaved experiment, simulated or live."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from ltr.offline.compare import abridged
from ltr.online.agreement import offline_agreement, phase_agreement
from ltr.online.phase import Phase
from ltr.online.planning import impressions_needed


@dataclass(frozen=True)
class Experiment:
    """One or two phases. `user` is None for real visitors; `offline` holds mean scores by run."""

    method: str
    user: str | None
    phases: list[Phase]
    notes: list[str]
    offline: pd.DataFrame | None = None

    @property
    def credits(self) -> dict[str, float]:
        """The credits of the first phase, the only one in which every run takes part."""
        return self.phases[0].credits

    @property
    def ranking(self) -> list[str]:
        """The finalists in the order of the last phase, then the rest in that of the first."""
        return list(dict.fromkeys(run for phase in self.phases[::-1] for run in phase.credits))

    @property
    def phase_agreement(self) -> dict[str, float] | None:
        return phase_agreement(*self.phases) if len(self.phases) == 2 else None

    @property
    def offline_agreement(self) -> pd.DataFrame | None:
        return None if self.offline is None else offline_agreement(self.phases, self.offline)

    @property
    def impressions_needed(self) -> pd.DataFrame:
        return impressions_needed(self.phases[0])

    @property
    def verdict(self) -> str:
        last, best = self.phases[-1], self.ranking[0]
        if not last.pairs["preference"].any():
            reason = "the clicks prefer none" if last.clicks else "there is no click"
            return f"No run is ahead: {reason}."
        own = last.pairs[last.pairs["run"] == best]
        rival, claims = "other finalist" if len(self.phases) > 1 else "rival", []
        for test, scope in (
            ("significant", "On these queries"),
            ("significant_at_large", "On queries at large"),
        ):
            beaten = {best, *own["against"][own[test]]}
            if rest := [run for run in last.credits if run not in beaten]:
                claims.append(f"{scope} it is not separated from {abridged(rest)}.")
            else:
                claims.append(f"{scope} it significantly beats every {rival}.")
        where = " in the final phase" if len(self.phases) > 1 else ""
        return " ".join([f"{best} has the most credit{where}.", *claims])

    def to_dict(self) -> dict[str, Any]:
        """The content of `--json`; tables stay frames."""
        return {
            "method": self.method,
            "simulated": self.user is not None,
            "user": self.user,
            "impressions": sum(phase.impressions for phase in self.phases),
            "credits": self.credits,
            "ranking": self.ranking,
            "verdict": self.verdict,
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
