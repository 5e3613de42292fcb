"""Simulated traffic: which queries arrive, how often, and who clicks."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.clicks.users import Behaviour, User
from ltr.data.layouts import Layout
from ltr.data.tables import values
from ltr.data.tables.reader import read_rows, to_frame
from ltr.errors import InputError
from ltr.online.methods.pool import Pool, Rankings
from ltr.storage import Array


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
        weights = rankings.lengths.any(axis=0).astype(np.float64)
        if not weights.any():
            raise InputError(
                f"no run has any of the {source} queries, such as {queries[0]}; check the query ids"
            )
        if len(absent := queries[weights == 0]):
            notes.append(f"Left out, because no run has them: {_some(absent, source)}.")
        if frequencies is not None:
            given = pd.Series(dict(frequencies), dtype=np.float64)
            if len(bad := given[~(np.isfinite(given) & (given >= 0))]):
                raise InputError(
                    f"the frequency of {bad.index[0]!r} is negative or no number; give a count"
                )
            asked = given.reindex(queries).to_numpy()
            if len(unasked := queries[np.isnan(asked) & (weights > 0)]):
                notes.append(f"Left out, for want of a frequency: {_some(unasked, source)}.")
            weights *= np.nan_to_num(asked)
            if not weights.any():
                raise InputError(
                    f"no {source} query of the runs has a frequency; check the query ids"
                )
        return cls(user, qrels, queries, weights / weights.sum(), notes)

    def draw(self, impressions: int, random: np.random.Generator) -> Array:
        return random.choice(len(self.chances), impressions, p=self.chances)

    def behaviour(self, rankings: Rankings, pool: Pool, length: int) -> Behaviour:
        return self.user.facing(rankings.pairs(pool, self.queries), self.qrels, length)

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


def _some(queries: "pd.Index[str]", kind: str) -> str:
    return f"{len(queries):,} of the {kind} queries (for example {queries[0]})"
