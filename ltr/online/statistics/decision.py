"""What a live experiment's results so far advise: keep the present model, switch, or wait."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from ltr.online.statistics.phase import Phase
from ltr.online.statistics.tally import ALPHA, critical_score

# By this many searches with a click, the test has usually found a preference of 51 to 49.
_ENOUGH_CLICKED_SEARCHES = 30_000
_SHORTEST_WAIT = 100

_SENTENCES = {
    "en": {
        "switch": "Switch to {model}: visitors clearly prefer it to {baseline}.",
        "keep": "Keep {baseline}: visitors clearly prefer it to {rivals}.",
        "tie": "Keep {baseline}: after {searches:,} searches, visitors have no clear preference.",
        "wait": "Wait about {more:,} more searches: it is too early to tell which model is better.",
    },
    "ja": {
        "switch": "{model} に切り替えてください。{baseline} よりはっきり好まれています。",
        "keep": "{baseline} を使い続けてください。{rivals} よりはっきり好まれています。",
        "tie": "{baseline} を使い続けてください。{searches:,} 回の検索でも明確な差はありません。",
        "wait": "あと約 {more:,} 回の検索を待ってください。どのモデルが良いかはまだ分かりません。",
    },
}


@dataclass(frozen=True)
class Decision:
    """`winner` is the model that is significantly preferred, if there is one."""

    action: Literal["keep", "switch", "wait"]
    baseline: str
    rivals: list[str]
    searches: int
    winner: str | None = None
    more_searches: int | None = None

    def sentence(self, language: str = "en") -> str:
        kind = "tie" if self.action == "keep" and self.winner is None else self.action
        return _SENTENCES[language][kind].format(
            model=self.winner,
            baseline=self.baseline,
            rivals=", ".join(self.rivals),
            searches=self.searches,
            more=self.more_searches,
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"sentence": self.sentence()}


def decide(phase: Phase, baseline: str) -> Decision:
    """Decide from a phase that has sequential tests, using only their results across queries.

    The same queries come again and again, and any two models differ on a fixed set of queries. So a
    model counts as better only if it wins across many different queries.
    """
    rivals = [model for model in phase.runs["run"] if model != baseline]
    facts = baseline, rivals, phase.impressions
    against_baseline = phase.matrix("significant_at_large")[baseline][rivals]
    if (against_baseline > 0).any():
        return Decision("switch", *facts, winner=str(against_baseline.idxmax()))
    if (against_baseline < 0).all():
        return Decision("keep", *facts, winner=baseline)
    if phase.credited >= _ENOUGH_CLICKED_SEARCHES:
        return Decision("keep", *facts)
    return Decision("wait", *facts, more_searches=_searches_to_wait(phase, baseline, rivals[0]))


def _searches_to_wait(phase: Phase, baseline: str, rival: str) -> int:
    """How many more searches would make the lead significant, if it stayed the same per search."""
    pairs = phase.pairs
    pair = pairs[pairs[["run", "against"]].isin([baseline, rival]).all(axis=1)].iloc[0]
    margin = pair["preference"] - pair["low_at_large"]
    progress = pair["preference"] / margin if margin > 0 else 0
    # A lead of less than one standard error says nothing about the true lead, so in that case we
    # plan for a lead of one standard error.
    progress = max(progress, 1 / critical_score(phase.credited, ALPHA))
    growth = min(max(progress**-2, 1.25), _ENOUGH_CLICKED_SEARCHES / max(phase.credited, 1))
    more = max(phase.impressions * (growth - 1), _SHORTEST_WAIT)
    return int(float(f"{more:.2g}"))
