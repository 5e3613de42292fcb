"""BM25 and BM25F over an index. `weights` are the query's own, such as counts; idf is added."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ltr.index.maxscore import Postings, find_candidates, score_docs
from ltr.index.reader import Index
from ltr.index.segment import seconds_of
from ltr.storage import Array

Scoring = Literal["bm25", "bm25f"]
Moment = np.datetime64 | date | str


@dataclass(frozen=True)
class Filter:
    """Which questions may be found. One without a date passes no limit on dates."""

    categories: Sequence[str] = ()  # Any of these, or a level below one.
    statuses: Sequence[str] = ()
    after: Moment | None = None  # Inclusive. Dates are created_at, or else updated_at.
    before: Moment | None = None  # Strict.

    def __post_init__(self) -> None:
        if isinstance(self.categories, str) or isinstance(self.statuses, str):
            raise TypeError("categories and statuses are lists of names, not one name")


def allowed(index: Index, filter: Filter | None, docs: Array | slice) -> Array:
    """Whether each of `docs` passes the filter."""
    passes = np.ones(len(index.id_order[docs]), np.bool_)
    if filter is None:
        return passes
    if filter.categories:
        wanted = tuple(map(_levels, filter.categories))
        chosen = [_levels(category).startswith(wanted) for category in index.categories]
        passes &= np.array([*chosen, False])[index.category_codes[docs]]
    if filter.statuses:
        chosen = [status in filter.statuses for status in index.statuses]
        passes &= np.array([*chosen, False])[index.status_codes[docs]]
    for moment, compare in ((filter.after, np.greater_equal), (filter.before, np.less)):
        if moment is not None and not pd.isna(moment):
            created = index.created_at[docs]
            dates = np.where(np.isnan(created), index.updated_at[docs], created)
            passes &= compare(dates, seconds_of(np.asarray(pd.Timestamp(moment).to_datetime64())))
    return passes


@lru_cache(maxsize=100_000)
def _levels(category: str) -> str:
    return "".join(f"{level.strip()}>" for level in category.split(">"))


def idf(index: Index, terms: Array) -> Array:
    """ln(1 + (N - df + 0.5) / (df + 0.5)), which is always positive. Term -1 has df 0."""
    terms = np.asarray(terms, np.int64)
    df = np.zeros(terms.shape)
    df[terms >= 0] = index.df[terms[terms >= 0]]
    return smooth_idf(df, index.size)


def smooth_idf(df: Array, size: int) -> Array:
    idfs: Array = np.log1p((size - df + 0.5) / (df + 0.5))
    return idfs


class _Scratch(threading.local):
    """Each thread's working arrays, kept between queries so that none pays for the index's size."""

    size = -1

    def arrays_for(self, size: int) -> tuple[Array, ...]:
        if size > self.size:
            self.size = size
            self.arrays = tuple(np.zeros(size + 1, t) for t in (np.int32, np.int32, np.float32))
        return self.arrays


_scratch = _Scratch()
_postings_of: WeakKeyDictionary[Index, dict[str, Postings]] = WeakKeyDictionary()
_NO_FILTER = np.empty(0, np.bool_)


def _query(terms: Array, weights: Array) -> tuple[Array, Array]:
    """Copies of one type, so that each kernel is compiled once."""
    if len(terms) != len(weights):
        raise ValueError("each term needs one weight")
    return np.array(terms, np.int32), np.array(weights, np.float64)


def _postings(index: Index, scoring: Scoring) -> Postings:
    if index not in _postings_of:
        arrays = index.arrays
        _postings_of[index] = {
            name: Postings(
                index.size,
                index.df,
                arrays[f"ceilings_{name}"],
                arrays["posting_starts"],
                arrays["posting_docs"],
                arrays[f"impacts_{name}"],
                arrays["bitmaps"].reshape(-1, (index.size + 31) // 32),
            )
            for name in get_args(Scoring)
        }
    return _postings_of[index][scoring]


def score(
    index: Index, terms: Array, weights: Array, docs: Array, *, scoring: Scoring = "bm25"
) -> Array:
    """The float32 scores that `top_k` gives these docs; 0 where no term matches."""
    docs = np.array(docs, np.int32)
    if len(docs) and not 0 <= docs.min() <= docs.max() < index.size:
        raise IndexError("a doc is not in the index")
    return score_docs(*_query(terms, weights), docs, _postings(index, scoring))


def top_k(
    index: Index,
    terms: Array,
    weights: Array,
    k: int,
    *,
    scoring: Scoring = "bm25",
    filter: Filter | None = None,
) -> tuple[Array, Array]:
    """The best `k` docs that hold a term, and their scores. Ties go to the smaller id."""
    query = _query(terms, weights)
    passes = _NO_FILTER if filter is None else allowed(index, filter, slice(None))
    depth = min(max(int(k), 0), index.size)
    places, docs, scores = _scratch.arrays_for(index.size)
    keys = find_candidates(
        *query, depth, passes, places, docs, scores, index.id_order, _postings(index, scoring)
    )
    best = keys.argsort()[:depth]
    return docs[best], scores[best]
