"""Simulated traffic: which queries arrive, who clicks, and the log that the visits leave."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.clicks.users import Behaviour, User
from ltr.data.formats.runs import Pairs
from ltr.data.layouts import Layout
from ltr.data.tables import values
from ltr.data.tables.reader import read_rows, to_frame
from ltr.errors import InputError
from ltr.offline.frames import conform_qrels, conform_run
from ltr.online.methods.method import PAGE_LENGTH, Method
from ltr.online.methods.pool import Pool, Rankings
from ltr.progress import log
from ltr.public import public
from ltr.storage import Array

IMPRESSIONS_A_QUERY = 100
MAX_ROWS = 30_000_000


def _counts(cells: Any) -> Any:
    counts = values.points(cells)
    values.refuse(np.isnan(counts.to_numpy()), "is no count; give one, and remove any title row")
    return counts


_FREQUENCIES = Layout(
    "frequencies",
    {"query_id": values.identifier, "count": _counts},
    required=["query_id", "count"],
    aliases={"query_id": "query クエリ", "count": "frequency searches share 回数 検索回数 頻度"},
    order=["query_id", "count"],
    least=2,
)


@dataclass(frozen=True)
class Traffic:
    """The simulated user and the queries. `chances` is each query's share of the impressions."""

    user: User
    qrels: pd.DataFrame | None
    queries: "pd.Index[str]"
    chances: Array
    notes: list[str]

    @classmethod
    def over(
        cls,
        rankings: Rankings,
        user: User,
        qrels: pd.DataFrame | None,
        frequencies: Mapping[str, float] | None,
    ) -> "Traffic":
        """The traffic for these runs. A query that no run answers is never asked.

        `rankings` must have been built for `user.queries(qrels)`.
        """
        queries, notes = user.queries(qrels), []
        source = "judged" if user.attraction is None else "click-rated"
        reasons: dict[str, Any] = {"no run has them": rankings.lengths.any(axis=0)}
        if frequencies is not None:
            given = pd.Series(dict(frequencies), dtype=np.float64)
            if len(bad := given.index[~(np.isfinite(given) & (given >= 0))]):
                raise InputError(f"the frequency of {bad[0]!r} is negative or no number; mend it")
            reasons["they have no frequency"] = given.reindex(queries, fill_value=0).to_numpy()
        weights: Array = np.ones(len(queries))
        for reason, factors in reasons.items():
            lost, weights = queries[(weights > 0) & (factors == 0)], weights * factors
            if not weights.any():
                raise InputError(
                    f"none of the {source} queries, such as {lost[0]}, can be asked, because "
                    f"{reason}; check the query ids"
                )
            if len(lost):
                some = f"{len(lost):,} of the {source} queries (for example {lost[0]})"
                notes.append(f"Left out, because {reason}: {some}.")
        return cls(user, qrels, queries, weights / weights.sum(), notes)

    def draw(self, impressions: int, random: np.random.Generator) -> Array:
        return random.choice(len(self.chances), impressions, p=self.chances)

    def pairs(self, rankings: Rankings, pool: Pool) -> pd.DataFrame:
        queries, questions = self.queries[pool.queries], rankings.ids[pool.questions]
        return pd.DataFrame({"query_id": queries, "question_id": questions})

    def behaviour(self, rankings: Rankings, pool: Pool, length: int) -> Behaviour:
        return self.user.facing(self.pairs(rankings, pool), self.qrels, length)

    def unknown_notes(self, behaviour: Behaviour, pool: Pool, length: int) -> list[str]:
        """A note on the share of the runs' first pages that has no judgment or click rate."""
        entries = pool.tops[self.chances > 0, :, :length]
        share = 1 - behaviour.known[entries[entries >= 0]].mean()
        if share == 0:
            return []
        if self.user.attraction is None:
            return [f"{share:.1%} of the top {length} is unjudged; users treat it as grade 0."]
        return [f"{share:.1%} of the top {length} has no click rate; it gets the lower quartile."]


def read_frequencies(path: Path, *, encoding: str | None = None) -> dict[str, float]:
    """Lines of a query id and a count or share; those of a repeated query add up."""
    rows = to_frame(read_rows(path, _FREQUENCIES, encoding))
    totals = rows.groupby("query_id")["count"].sum()
    return dict(zip(totals.index, totals.tolist(), strict=True))


@dataclass(frozen=True)
class Visits:
    method: Method
    behaviour: Behaviour
    traffic: Traffic
    random: np.random.Generator

    @classmethod
    def of(cls, method: Method, traffic: Traffic, random: np.random.Generator) -> "Visits":
        behaviour = traffic.behaviour(method.rankings, method.pool, method.length)
        return cls(method, behaviour, traffic, random)

    def among(self, runs: Array) -> "Visits":
        """The same users, on pages mixed from only these runs."""
        method = type(self.method)(self.method.rankings.only(runs), self.method.length)
        return Visits.of(method, self.traffic, self.random)

    def credited(self, first: int, stop: int) -> tuple[Array, Array, int]:
        """The queries, credits and click count of the impressions from `first` up to `stop`."""
        lists = self.method.make_lists(self.traffic.draw(stop - first, self.random), self.random)
        clicks = self.behaviour.browse(lists.shown, self.random)
        return lists.queries, self.method.credit(lists, clicks), int(clicks.sum())


@public
def simulate_clicks(
    run: Pairs,
    qrels: Pairs | None,
    user: User | str = "position",
    *,
    impressions: int | None = None,
    depth: int = PAGE_LENGTH,
    shuffle: float = 0.0,
    frequencies: Mapping[str, float] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The raw click log that a simulated user leaves on the top `depth` of `run`.

    qrels, user, frequencies, seed: as in `multileave`.
    impressions: the pages shown in all; by default 100 for each query.
    shuffle: the share of the pages in random order, which lets training measure position bias.
    """
    run, qrels = conform_run(run), None if qrels is None else conform_qrels(qrels)
    user = User(user) if isinstance(user, str) else user
    rankings = Rankings.of_runs([run], user.queries(qrels))
    traffic = Traffic.over(rankings, user, qrels, frequencies)
    if impressions is None:
        impressions = IMPRESSIONS_A_QUERY * int(np.count_nonzero(traffic.chances))
    depth = min(depth, int(rankings.lengths.max()))
    if not (impressions > 0 and depth > 0 and 0 <= shuffle <= 1):
        raise InputError("give at least one impression and one rank, and a shuffle from 0 to 1")
    if impressions * depth > MAX_ROWS:
        raise InputError(f"that is over {MAX_ROWS:,} rows; lower `impressions` or `depth`")
    pool, random = rankings.pool(depth), np.random.default_rng(seed)
    behaviour = traffic.behaviour(rankings, pool, depth)
    for note in traffic.notes + traffic.unknown_notes(behaviour, pool, depth):
        log.warning("%s", note)

    shown = pool.tops[traffic.draw(impressions, random), 0]
    pages = np.flatnonzero(random.random(impressions) < shuffle)
    order = np.argsort(random.random((len(pages), depth)) + (shown[pages] < 0), axis=1)
    shown[pages] = np.take_along_axis(shown[pages], order, axis=1)
    clicked = behaviour.browse(shown, random)

    page, place = np.nonzero(shown >= 0)
    rows = traffic.pairs(rankings, pool).take(shown[page, place]).reset_index(drop=True)
    rows.insert(0, "impression_id", pd.Index(np.arange(1, impressions + 1)).astype("str")[page])
    return rows.assign(rank=place + 1, clicked=clicked[page, place])
