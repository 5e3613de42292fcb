"""Ratings as they stood at earlier dates, so that a dated query does not see later threads."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ltr.index.keys import look_up, lookup_table
from ltr.index.ragged import starts_of
from ltr.ratings.community import Community
from ltr.ratings.evidence import SiteRecord
from ltr.storage import Array, Arrays

# A snapshot is taken whenever the site has grown by a quarter. Its date then depends on nothing
# that happened later, and all snapshots together cost at most five times the whole site.
_GROWTH = 1.25
_FIRST_SIZE = 8


def take_snapshots(
    record: SiteRecord, rate: Callable[[Community], Sequence[Array]], prior_spread: float
) -> Arrays:
    """`rate` gives a rating, its uncertainty and any other columns, for a community's questions.

    Each snapshot has a row for each earlier question, oldest first, and then one row that stands
    for every other question.
    """
    oldest_first = record.before(np.inf)
    counts = _FIRST_SIZE * _GROWTH ** np.arange(100)
    dates = np.unique(record.dates[oldest_first[counts[counts < len(oldest_first)].astype(int)]])
    dates = dates[dates > record.dates[oldest_first[0]]]
    tables = []
    for date in dates:
        table = np.stack(rate(record.community(date)), axis=1, dtype=np.float32)
        table = np.vstack([table, np.full_like(table[:1], np.nan)])
        if (rated := ~np.isnan(table[:, 0])).any():
            table[~rated, :2] = table[rated, 0].mean(), prior_spread
        tables.append(table)
    if not tables:
        return {}
    return {
        "snapshot_dates": dates,
        "snapshot_keys": lookup_table(record.index.question_keys[oldest_first]),
        "snapshot_starts": starts_of([len(table) for table in tables]),
        "snapshot_values": np.concatenate(tables),
    }


def as_of(dates: Array, question_keys: Array, state: Mapping[str, Array], width: int) -> Array:
    """Each question's row in the last snapshot up to its date. Before the first, all is unknown."""
    matrix = np.full((len(dates), width), np.nan, np.float32)
    if "snapshot_dates" in state:
        snapshots = np.searchsorted(state["snapshot_dates"], dates, "right") - 1
        known, values = snapshots >= 0, state["snapshot_values"]
        firsts = state["snapshot_starts"][snapshots[known]]
        lasts = state["snapshot_starts"][snapshots[known] + 1] - 1
        places = look_up(state["snapshot_keys"], question_keys[known])
        rows = np.where(places >= 0, np.minimum(firsts + places, lasts), lasts)
        matrix[known, : values.shape[1]] = values[rows]
    return matrix
