"""What a live log shows: an experiment for each set of models, and how queries fared."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.online.live import read_impressions
from ltr.online.log.file import Impression
from ltr.online.log.findings import Usage
from ltr.online.methods.pool import Rankings
from ltr.online.methods.ppm import PairwisePreference
from ltr.online.statistics.decision import decide
from ltr.online.statistics.phase import run_phase
from ltr.online.statistics.results import Experiment
from ltr.online.statistics.tally import Tally
from ltr.public import public
from ltr.storage import Array

LISTED_QUERIES = 50
_CREDITED_AT_ONCE = 1000


@dataclass(frozen=True)
class LiveResults:
    """The experiments in a log, the latest first, and the counts of its searches."""

    experiments: list[Experiment]
    usage: Usage

    @property
    def queries(self) -> pd.DataFrame:
        """Each query's searches, no_hit, no_click and clicks, the most frequent query first."""
        rows = [
            (query, one.searches, one.no_hit, one.no_click, one.clicks)
            for query, one in self.usage.queries.items()
        ]
        table = pd.DataFrame(rows, columns=["query", "searches", "no_hit", "no_click", "clicks"])
        return table.sort_values(["searches", "query"], ascending=[False, True], ignore_index=True)

    @property
    def language(self) -> str:
        """The visitors' language, for a log that is read without its workspace."""
        return "en" if all(map(str.isascii, self.usage.queries)) else "ja"

    def query_lists(self) -> dict[str, pd.DataFrame]:
        """The most frequent queries, those that found nothing, and those never clicked."""
        queries = self.queries
        no_hit = queries[queries["no_hit"] > 0]
        lists = {
            "frequent": queries,
            "no_hit": no_hit.sort_values("no_hit", ascending=False, kind="stable"),
            "no_click": queries[(queries["clicks"] == 0) & (queries["no_click"] > 0)],
        }
        return {name: table.head(LISTED_QUERIES) for name, table in lists.items()}

    def totals(self) -> dict[str, int]:
        return self.usage.totals()

    def to_dict(self) -> dict[str, Any]:
        """The latest experiment as a simulation gives it, then what only a log has."""
        nothing = {"simulated": False, "impressions": 0, "credits": {}, "ranking": [], "phases": []}
        latest, *earlier = [experiment.to_dict() for experiment in self.experiments] or [nothing]
        return latest | {"earlier": earlier, "totals": self.totals(), "queries": self.query_lists()}


@dataclass
class _Searches:
    """The searches that mixed one set of models. `clicked` has those with a click, by number."""

    first: Impression
    baseline: str
    last_time: int = 0
    queries: list[str] = field(default_factory=list)
    clicked: dict[int, Impression] = field(default_factory=dict)

    def add(self, search: Impression) -> None:
        if search.clicked_ranks:
            self.clicked[len(self.queries)] = search
        self.queries.append(search.query)
        self.last_time = search.time


@public
def analyse_live_log(path: Path | str, *, baseline: str | None = None) -> LiveResults:
    """The whole log at `path`. `baseline` is the model in use, which the others have to beat."""
    results = analyse_period(path, baseline=baseline)
    if not results.usage.queries:
        raise InputError(f"{path}: the log has no search yet; try again after some visits")
    return results


def analyse_period(
    path: Path | str, since: date = date.min, until: date = date.max, baseline: str | None = None
) -> LiveResults:
    """The usage on these local days, and the experiments that ran on any of them.

    An experiment always counts all of its searches, because its test is valid only from its start.
    Credits depend on which models take part, so each set of models is an experiment of its own.
    """
    usage, served_alone = Usage(), ""
    by_models: dict[tuple[tuple[str, str], ...], _Searches] = {}
    in_period: dict[tuple[tuple[str, str], ...], int] = {}
    for number, search in enumerate(read_impressions(path)):
        day = date.fromtimestamp(search.time)
        if since <= day <= until:
            usage.add(search, day)
        if len(search.models) == 1:
            served_alone = search.models[0][0]
        elif search.shown:
            if search.models not in by_models:
                choices = baseline, served_alone, search.first_model, search.models[0][0]
                in_use = next(name for name in choices if name and name in dict(search.models))
                by_models[search.models] = _Searches(search, in_use)
            by_models[search.models].add(search)
            if since <= day <= until:
                in_period[search.models] = number
    latest_first = [by_models[key] for key in sorted(in_period, key=lambda key: -in_period[key])]
    if baseline and not any(searches.baseline == baseline for searches in latest_first):
        raise InputError(f"{path}: no experiment here has the model {baseline}; name another")
    return LiveResults([_experiment(searches) for searches in latest_first], usage)


def _experiment(searches: _Searches) -> Experiment:
    names = [name for name, _ in searches.first.models]
    queries, texts = pd.factorize(pd.Index(searches.queries))
    credits, clicks = np.zeros((len(queries), len(names))), np.zeros(len(queries), int)
    numbers = list(searches.clicked)
    for start in range(0, len(numbers), _CREDITED_AT_ONCE):
        batch = numbers[start : start + _CREDITED_AT_ONCE]
        credits[batch], clicks[batch] = _credits([searches.clicked[number] for number in batch])

    def credited(first: int, stop: int) -> tuple[Array, Array, int]:
        return queries[first:stop], credits[first:stop], int(clicks[first:stop].sum())

    tally = Tally(len(names), len(texts), counts_wins=False, sequential=True)
    phase = run_phase(names, tally, len(queries), credited)
    began, ended = (
        f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}"
        for time in (searches.first.time, searches.last_time)
    )
    models = ", ".join(
        f"{name} ({version})" if version else name for name, version in searches.first.models
    )
    notes = [
        f"Models {models}, from {began} to {ended} UTC.",
        "These tests and intervals stay valid however often you look.",
    ]
    return Experiment(
        PairwisePreference.title,
        None,
        [phase],
        notes,
        baseline=searches.baseline,
        decision=decide(phase, searches.baseline),
    )


def _credits(pages: list[Impression]) -> tuple[Array, Array]:
    """The credits of these searches, and their numbers of clicks.

    Rankings can change between searches, so each search is credited as a query of its own.
    """
    rankings = Rankings.of_lists([page.rankings for page in pages])
    lengths = np.array([len(page.shown) for page in pages])
    method = PairwisePreference(rankings, int(lengths.max()))
    lists, pool = method.blank_lists(np.arange(len(pages))), method.pool
    ids = np.array(rankings.ids.tolist(), object)[pool.questions].tolist()
    lists.shown[np.arange(lengths.max()) < lengths[:, None]] = [
        ids.index(question, start)
        for page, start in zip(pages, pool.starts.tolist(), strict=False)
        for question in page.shown
    ]
    clicks = np.zeros(lists.shown.shape, bool)
    for row, page in enumerate(pages):
        clicks[row, np.array(page.clicked_ranks) - 1] = True
    return method.credit(lists, clicks), clicks.sum(axis=1)
