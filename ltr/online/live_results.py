"""What a live log shows: an experiment for each set of models, and how queries fared."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.online.impression import Impression
from ltr.online.live import read_impressions
from ltr.online.phase import run_phase
from ltr.online.pool import Rankings
from ltr.online.ppm import PairwisePreference
from ltr.online.results import Experiment
from ltr.online.tally import Tally
from ltr.storage import Array

LISTED_QUERIES = 50


@dataclass(frozen=True)
class LiveResults:
    """`experiments` has the latest first. `queries`: query, searches, no_hit, no_click, clicks."""

    experiments: list[Experiment]
    queries: pd.DataFrame

    def query_lists(self) -> dict[str, pd.DataFrame]:
        """The most frequent queries, those that found nothing, and those never clicked."""
        queries = self.queries
        lists = {
            "frequent": queries,
            "no_hit": queries[queries["no_hit"] > 0].sort_values(
                "no_hit", ascending=False, kind="stable"
            ),
            "no_click": queries[(queries["clicks"] == 0) & (queries["no_click"] > 0)],
        }
        return {name: table.head(LISTED_QUERIES) for name, table in lists.items()}

    def totals(self) -> dict[str, int]:
        return {
            str(name): int(total)
            for name, total in self.queries.drop(columns="query").sum().items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The latest experiment as a simulation gives it, then what only a log has."""
        nothing = {"simulated": False, "impressions": 0, "credits": {}, "ranking": [], "phases": []}
        latest, *earlier = [experiment.to_dict() for experiment in self.experiments] or [nothing]
        return latest | {"earlier": earlier, "totals": self.totals(), "queries": self.query_lists()}


def analyse_live_log(path: Path | str) -> LiveResults:
    """Credits depend on which models take part, so each set of them is its own experiment."""
    counts = {name: Counter[str]() for name in ("searches", "no_hit", "no_click", "clicks")}
    by_models: dict[tuple[tuple[str, str], ...], list[Impression]] = {}
    for impression in read_impressions(path):
        counts["searches"][impression.query] += 1
        counts["no_hit"][impression.query] += not impression.displayed
        counts["no_click"][impression.query] += bool(
            impression.displayed and not impression.clicked
        )
        counts["clicks"][impression.query] += len(impression.clicked)
        if impression.shown and len(impression.models) > 1:
            # Put back last, so that the sets stay in the order of their latest impressions.
            by_models[impression.models] = by_models.pop(impression.models, [])
            by_models[impression.models].append(impression)
    if not counts["searches"]:
        raise InputError(f"{path}: the log has no search yet; try again after some visits")
    queries = pd.DataFrame(counts).rename_axis("query").reset_index()
    queries = queries.sort_values(["searches", "query"], ascending=[False, True], ignore_index=True)
    return LiveResults([_experiment(pages) for pages in reversed(by_models.values())], queries)


def _experiment(pages: list[Impression]) -> Experiment:
    names = [name for name, _ in pages[0].models]
    queries, texts = pd.factorize(pd.Index([page.query for page in pages]))

    def credited(first: int, stop: int) -> tuple[Array, Array, int]:
        batch = pages[first:stop]
        credits = np.zeros((len(batch), len(names)))
        if rows := [row for row, page in enumerate(batch) if page.clicked_ranks]:
            credits[rows] = _credits([batch[row] for row in rows])
        return queries[first:stop], credits, sum(len(page.clicked_ranks) for page in batch)

    phase = run_phase(names, Tally(len(names), len(texts), counts_wins=False), len(pages), credited)
    start, end = (
        f"{datetime.fromtimestamp(pages[end].time, UTC):%Y-%m-%d %H:%M}" for end in (0, -1)
    )
    models = ", ".join(
        f"{name} ({version})" if version else name for name, version in pages[0].models
    )
    notes = [
        f"Models {models}, from {start} to {end} UTC.",
        "The tests hold for a number of impressions fixed beforehand. Stopping as soon as a pair "
        "looks significant finds false differences more often.",
    ]
    return Experiment(PairwisePreference.title, None, [phase], notes)


def _credits(pages: list[Impression]) -> Array:
    """Rankings can change between searches, so each search is credited as a query of its own."""
    rankings = Rankings.of_lists([page.rankings for page in pages])
    method = PairwisePreference(rankings, max(len(page.shown) for page in pages))
    lists, pool = method.blank_lists(np.arange(len(pages))), method.pool
    ids = rankings.ids[pool.questions].tolist()
    clicks = np.zeros(lists.shown.shape, bool)
    for row, page in enumerate(pages):
        entries = [ids.index(question, pool.starts[row]) for question in page.shown]
        lists.shown[row, : len(entries)] = entries
        clicks[row, np.array(page.clicked_ranks) - 1] = True
    return method.credit(lists, clicks)
