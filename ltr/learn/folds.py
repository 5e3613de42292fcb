"""Folds of queries, in which a repeated query never falls on both sides."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ltr.query.query import Query
from ltr.storage import Array

_FEWEST_DATED = 200


def query_groups(queries: Sequence[Query]) -> Array:
    """A number for each query, shared by queries of the same words."""
    names = [" ".join(sorted(query.words)) or f"\t{query.query_id}" for query in queries]
    return pd.factorize(np.array(names, object))[0]


def folds(groups: Array, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """The training and the held-out positions of each fold. A group stays in one fold."""
    distinct, members = np.unique(groups, return_inverse=True)
    fold = (np.random.default_rng(seed).permutation(len(distinct)) % count)[members]
    for number in range(min(count, len(distinct))):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def by_date(queries: Sequence[Query], groups: Array, share: float) -> list[tuple[Array, Array]]:
    """One fold that holds out the latest `share` of the queries, or none if few have dates."""
    dates = [query.before for query in queries]
    if None in dates or len(dates) < _FEWEST_DATED:
        return []
    latest = np.argsort(np.array(dates), kind="stable")[int(len(dates) * (1 - share)) :]
    later = np.isin(groups, groups[latest])
    return [(np.flatnonzero(~later), np.flatnonzero(later))]
