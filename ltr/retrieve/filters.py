"""A filter as people type it: statuses and dates are read as they are in a table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ltr.data.tables.values import BadCellError, date, status
from ltr.errors import InputError
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, Moment, allowed
from ltr.storage import Array


def parse_filter(
    categories: Sequence[str] = (),
    statuses: Sequence[str] = (),
    after: str | None = None,
    before: str | None = None,
) -> Filter | None:
    if not (categories or statuses or after or before):
        return None
    spelt = status(pa.array(statuses, pa.string())).fill_null("").to_pylist() if statuses else []
    first, end = (_moment(day) if day else None for day in (after, before))
    return Filter(categories, spelt, first, end)


def most_read(index: Index, only: Filter, count: int) -> Array:
    """The docs that pass the filter: the most viewed first, then the newest, then by id."""
    docs = np.flatnonzero(allowed(index, only, slice(None)))
    views = np.nan_to_num(index.view_count[docs], nan=-1)
    if len(docs) > count:  # Most of a large category need not be sorted.
        kept = views >= np.partition(views, -count)[-count]
        docs, views = docs[kept], views[kept]
    best: Array = docs[np.lexsort((index.id_order[docs], -index.created_at[docs], -views))[:count]]
    return best


def why_nothing_passes(index: Index, only: Filter) -> str | None:
    """A category must be named from its top level, which users cannot guess."""
    if not only.categories or allowed(index, Filter(only.categories), slice(None)).any():
        return None
    near = [c for c in index.categories if any(wanted in c for wanted in only.categories)]
    return f"No question has that category; some that exist: {(near or index.categories)[:5]}."


def _moment(text: str) -> Moment:
    try:
        moment: Moment = date(pa.array([text])).to_numpy(zero_copy_only=False)[0]
    except BadCellError as error:
        raise InputError(f"{text!r} {error.problem}") from error
    return moment
