"""A multileaved comparison of runs by simulated users, in one phase, in two, or adaptive."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.clicks.users import User
from ltr.data.formats.runs import Pairs
from ltr.errors import InputError
from ltr.offline.compare import Comparison, abridged
from ltr.offline.evaluate import DEFAULT_METRICS, Assessment, Judge, Metrics
from ltr.offline.files import Runs, named_runs
from ltr.offline.frames import RankedRun, conform_qrels, ranked_run
from ltr.online.methods.method import PAGE_LENGTH
from ltr.online.methods.pool import Rankings
from ltr.online.multileaving import method_named
from ltr.online.simulation.adaptive import eliminate
from ltr.online.simulation.traffic import Traffic, Visits
from ltr.online.statistics.phase import Phase, run_phase
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import Tally
from ltr.parallel import map_tasks, read_ahead
from ltr.progress import log
from ltr.public import public
from ltr.storage import Array

MAX_PAGE_LENGTH = 100
# OpenLiveQ-2 spent this many impressions to find its top 30, and this many among them.
_TASK_PHASES = (164_478, 148_976)


@public
@dataclass(frozen=True)
class Design:
    """The plan of an experiment.

    impressions: the budget for all of its phases.
    top_k: spend a second phase on this many of the best runs. The two phases share the budget as
        in OpenLiveQ-2.
    method: `ppm`, `team-draft`, `probabilistic`, `sample-only` or `optimized`.
    length: the results on a page.
    adaptive: drop runs as it goes, and stop once the winner is clear.
    """

    impressions: int = 100_000
    top_k: int | None = None
    method: str = "ppm"
    length: int = PAGE_LENGTH
    adaptive: bool = False

    def __post_init__(self) -> None:
        method_named(self.method)
        if self.adaptive and self.top_k is not None:
            raise InputError("`adaptive` chooses which runs go on; leave out `top_k`")
        if self.top_k is not None and self.top_k < 2:
            raise InputError("a second phase compares at least two runs; raise `top_k`")
        if self.impressions < (2 if self.top_k else 1):
            raise InputError("each phase needs an impression; raise `impressions`")
        if not 1 <= self.length <= MAX_PAGE_LENGTH:
            raise InputError(f"`length` is {self.length}; a page holds 1 to {MAX_PAGE_LENGTH}")

    def budgets(self, runs: int) -> list[int]:
        if self.top_k is None or self.top_k >= runs:
            return [self.impressions]
        first = round(self.impressions * _TASK_PHASES[0] / sum(_TASK_PHASES))
        return [first, self.impressions - first]


OPENLIVEQ2 = Design(sum(_TASK_PHASES), top_k=30)


@public
def multileave(
    runs: Runs,
    qrels: Pairs | None,
    user: User | str = "navigational",
    design: Design | None = None,
    *,
    frequencies: Mapping[str, float] | None = None,
    metrics: Metrics = DEFAULT_METRICS,
    baseline: str | None = None,
    seed: int = 0,
) -> Experiment:
    """Compare runs by the clicks of a simulated user, and with their offline scores.

    runs: two or more, as `compare` takes them.
    qrels: the judgments that the user follows; None if it follows click rates instead.
    user: a `User`, or the name of one.
    design: a `Design`; by default one phase of 100,000 impressions with PPM.
    frequencies: how often each query is asked, by id; by default all equally.
    metrics: the offline metrics to set beside the credits.
    baseline: the name of a run to test the others against.
    seed: the same seed gives the same clicks.
    """
    qrels = None if qrels is None else conform_qrels(qrels)
    user, design = User(user) if isinstance(user, str) else user, design or Design()
    judge = None if qrels is None else Judge(qrels, metrics)
    names: list[str] = []
    assessed: dict[str, Assessment] = {}

    def prepare(named: tuple[str, Pairs]) -> tuple[str, RankedRun, Assessment | None]:
        run = ranked_run(named[1])
        return named[0], run, judge.assess(run) if judge else None

    def one_by_one() -> Iterator[RankedRun]:
        """Only a few runs are in memory at once. Other threads read and score the next ones."""
        for name, run, assessment in map_tasks(prepare, read_ahead(named_runs(runs))):
            names.append(name)
            if assessment:
                assessed[name] = assessment
            yield run

    rankings = Rankings.of_runs(one_by_one(), user.queries(qrels))
    if len(names) < 2:
        raise InputError("multileaving compares runs; give two or more, or a folder of them")
    if baseline not in (None, *names):
        raise InputError(f"the baseline {baseline} is not among the runs; name one of them")
    traffic = Traffic.over(rankings, user, qrels, frequencies)
    method = method_named(design.method)(rankings, design.length)
    visits = Visits.of(method, traffic, np.random.default_rng(seed))
    notes = traffic.notes + _design_notes(names, rankings.lengths[:, traffic.chances > 0], design)
    notes += traffic.unknown_notes(visits.behaviour, method.pool, design.length)
    for note in notes:
        log.warning("%s", note)
    return Experiment(
        method.title,
        str(user),
        [] if design.adaptive else simulate_phases(names, visits, design),
        notes,
        Comparison(judge, assessed, baseline or names[0]) if judge else None,
        baseline,
        eliminate(names, visits, design.impressions) if design.adaptive else None,
    )


def simulate_phases(names: Sequence[str], visits: Visits, design: Design) -> list[Phase]:
    """One phase, or two.

    The second phase starts from zero. Credits depend on which runs take part, and a run that
    reached the second phase by luck must not keep that luck in its tests.
    """
    budgets = design.budgets(len(names))
    phases: list[Phase] = []
    for budget in budgets:
        if phases:
            finalists = pd.Index(names).isin(phases[0].runs["run"][: design.top_k])
            names, visits = np.array(names)[finalists].tolist(), visits.among(finalists)
        tally = Tally(len(names), len(visits.traffic.queries), visits.method.counts_wins)
        phases.append(run_phase(names, tally, budget, visits.credited, len(budgets)))
    return phases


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
