"""A multileaved comparison of runs by simulated users, in one phase or two."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.clicks.users import User
from ltr.errors import InputError
from ltr.offline.compare import abridged
from ltr.offline.evaluate import DEFAULT_METRICS, Judge, Metrics
from ltr.online.method import PAGE_LENGTH
from ltr.online.multileaving import method_named
from ltr.online.phase import Phase, run_phase
from ltr.online.pool import Rankings
from ltr.online.results import Experiment
from ltr.online.tally import Tally
from ltr.online.traffic import Traffic
from ltr.online.visits import Visits
from ltr.parallel import read_ahead
from ltr.progress import log
from ltr.storage import Array

MAX_PAGE_LENGTH = 100
# OpenLiveQ-2 spent this many impressions to find its top 30, and this many among them.
_TASK_PHASES = (164_478, 148_976)


@dataclass(frozen=True)
class Design:
    """`impressions` is the whole budget. With `top_k`, it is split as OpenLiveQ-2 split its own."""

    impressions: int = 100_000
    top_k: int | None = None
    method: str = "ppm"
    length: int = PAGE_LENGTH

    def __post_init__(self) -> None:
        method_named(self.method)
        if self.top_k is not None and self.top_k < 2:
            raise InputError("a second phase compares at least two runs; raise --top-k")
        if self.impressions < (2 if self.top_k else 1):
            raise InputError("each phase needs an impression; raise --impressions")
        if not 1 <= self.length <= MAX_PAGE_LENGTH:
            raise InputError(
                f"a page cannot hold {self.length} results; use 1 to {MAX_PAGE_LENGTH}"
            )

    def budgets(self, runs: int) -> list[int]:
        if self.top_k is None or self.top_k >= runs:
            return [self.impressions]
        first = round(self.impressions * _TASK_PHASES[0] / sum(_TASK_PHASES))
        return [first, self.impressions - first]


OPENLIVEQ2 = Design(sum(_TASK_PHASES), top_k=30)


def multileave(
    runs: Mapping[str, pd.DataFrame] | Iterable[tuple[str, pd.DataFrame]],
    qrels: pd.DataFrame | None,
    user: User | str = "navigational",
    design: Design | None = None,
    *,
    frequencies: Mapping[str, float] | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    seed: int = 0,
) -> Experiment:
    """Compare named runs by the clicks of a simulated user, and with their offline scores."""
    user, design = User(user) if isinstance(user, str) else user, design or Design()
    judge = None if qrels is None else Judge(qrels, metrics)
    means: dict[str, pd.Series[float] | None] = {}
    named_runs = runs.items() if isinstance(runs, Mapping) else runs
    rankings = Rankings.of_runs(_scored(named_runs, judge, means), user.queries(qrels))
    names = list(means)
    if len(names) < 2:
        raise InputError("multileaving compares runs; give two or more, or a folder of them")
    traffic = Traffic.over(rankings, user, qrels, frequencies)
    phases, notes = simulate_phases(names, rankings, traffic, design, np.random.default_rng(seed))
    for note in notes:
        log.warning("%s", note)
    offline = pd.DataFrame(means).T.rename_axis("run") if judge else None
    return Experiment(method_named(design.method).title, str(user), phases, notes, offline)


def _scored(
    runs: Iterable[tuple[str, pd.DataFrame]],
    judge: Judge | None,
    means: "dict[str, pd.Series[float] | None]",
) -> Iterator[pd.DataFrame]:
    """Pass the runs on, and put each one's offline scores in `means` while the next is read."""
    for name, run in read_ahead(runs):
        if name in means:
            raise InputError(f"two runs are named {name}; give each its own name")
        means[name] = judge.assess(run).scores.mean() if judge else None
        yield run


def simulate_phases(
    names: Sequence[str],
    rankings: Rankings,
    traffic: Traffic,
    design: Design,
    random: np.random.Generator,
) -> tuple[list[Phase], list[str]]:
    """The phases, and notes for their reader.

    The second phase starts from zero. Credits depend on which runs take part, and a run that
    reached the second phase by luck must not keep that luck in its tests.
    """
    visits = Visits.of(method_named(design.method)(rankings, design.length), traffic, random)
    notes = traffic.notes + _design_notes(names, rankings.lengths[:, traffic.chances > 0], design)
    notes += traffic.unknown_notes(visits.behaviour, visits.method.pool, design.length)
    budgets = design.budgets(len(names))
    phases: list[Phase] = []
    for budget in budgets:
        if phases:
            finalists = pd.Index(names).isin(phases[0].runs["run"][: design.top_k])
            names, visits = np.array(names)[finalists].tolist(), visits.among(finalists)
        tally = Tally(len(names), len(traffic.queries), visits.method.counts_wins)
        phases.append(run_phase(names, tally, budget, visits.credited, len(budgets)))
    return phases, notes


def _design_notes(names: Sequence[str], lengths: Array, design: Design) -> list[str]:
    notes, method = [], method_named(design.method)
    if design.top_k and design.top_k >= len(names):
        notes.append(f"The top {design.top_k} holds all {len(names)} runs, so there is one phase.")
    absent, short = lengths == 0, (lengths > 0) & (lengths < lengths.max(axis=0))
    for lacking, what in ((absent, "no results"), (short, "a shorter list than another run")):
        if lacking.any():
            runs = [name for name, queries in zip(names, lacking, strict=True) if queries.any()]
            notes.append(
                f"{abridged(runs)}: {what} for up to {lacking.sum(axis=1).max():,} of the "
                f"{lengths.shape[1]:,} queries; what a run leaves out ties for its last place."
            )
    fills_page = (lengths >= np.minimum(lengths.max(axis=0), design.length)).all()
    if not (method.unbiased and (fills_page or method.fair_to_short_runs)):
        notes.append(
            f"{method.title} can favour one of these runs even when clicks ignore relevance, and "
            "its tests then find that bias; ppm cannot."
        )
    return notes
