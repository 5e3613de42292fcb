"""BM25 and BM25F over an index. `weights` are the query's own, such as counts; idf is added."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.impacts import DecodedPostings
from ltr.index.maxscore import find_candidates, score_docs
from ltr.index.postings import Bm25
from ltr.index.reader import Index
from ltr.storage import Array, read_only

Scoring = Literal["bm25", "bm25f"]
Moment = np.datetime64 | date | str
K1, B = Bm25().k1, Bm25().b

_LARGEST_K1 = 1_000
_MOST_SCORINGS = 4


@dataclass(frozen=True)
class Filter:
    """Which questions may be found. One without a date passes no limit on dates."""

    categories: Sequence[str] = ()  # Any of these, or a level below one.
    statuses: Sequence[str] = ()
    after: Moment | None = None  # Inclusive. Dates are created_at, or else updated_at.
    before: Moment | None = None  # Strict.
    # Docs of one index, for a query's operators: only these, and never these.
    docs: Array | None = field(default=None, compare=False, repr=False)
    without: Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.categories, str) or isinstance(self.statuses, str):
            raise TypeError("categories and statuses are lists of names, not one name")


def allowed(index: Index, filter: Filter | None, docs: Array | slice) -> Array:
    """Whether each of `docs` passes the filter."""
    passes = np.ones(len(index.id_order[docs]), np.bool_)
    if filter is None:
        return passes
    for listed, is_wanted in ((filter.docs, True), (filter.without, False)):
        if listed is not None:
            is_listed = np.zeros(index.size, np.bool_)
            is_listed[listed] = True
            passes &= is_listed[docs] == is_wanted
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
            passes &= compare(dates, _seconds(moment))
    return passes


def _seconds(moment: Moment) -> float:
    """Dates are stored as the site's own clock showed them, so a time zone is dropped here too."""
    return pd.Timestamp(moment).tz_localize(None).timestamp()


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
_decoded_postings = WeakKeyDictionary[Index, dict[tuple[str, float, float], DecodedPostings]]()
_NO_FILTER = np.empty(0, np.bool_)


def _query(terms: Array, weights: Array) -> tuple[Array, Array]:
    """Copies of one type, so that each kernel is compiled once."""
    if len(terms) != len(weights):
        raise ValueError("each term needs one weight")
    return np.array(terms, np.int32), np.array(weights, np.float64)


def _decoded(index: Index, scoring: Scoring, k1: float, b: float) -> DecodedPostings:
    recent = _decoded_postings.get(index) or _decoded_postings.setdefault(index, {})
    if (decoded := recent.get((scoring, k1, b))) is None:
        if scoring not in get_args(Scoring):
            raise InputError(f"the scorings are bm25 and bm25f, not {scoring!r}")
        if not (0 <= k1 <= _LARGEST_K1 and 0 <= b <= 1):
            raise InputError(
                f"BM25 needs k1 from 0 to {_LARGEST_K1} and b from 0 to 1, not k1={k1} and b={b}"
            )
        if len(recent) >= _MOST_SCORINGS:  # A search over many values must not fill the memory.
            recent.clear()
        decoded = DecodedPostings(index, Bm25(float(k1), float(b)), scoring == "bm25f")
        recent[scoring, k1, b] = decoded
    return decoded


def _run(
    kernel: Callable[..., Array | None], decoded: DecodedPostings, terms: Array, *others: object
) -> Array:
    """Call a kernel, and call it again if it finds that some terms must be decoded first."""
    postings = decoded.postings
    while (result := kernel(terms, *others, postings)) is None:
        postings = decoded.including(terms)
    return result


def docs_with(index: Index, term: int) -> Array:
    """The docs that hold `term` as a word, in rising order."""
    if term < 0:
        return np.empty(0, np.int32)
    postings = _decoded(index, "bm25f", K1, B).including(np.array([term], np.int32))
    return read_only(postings.docs[slice(*postings.ranges[term])])


def score(
    index: Index,
    terms: Array,
    weights: Array,
    docs: Array,
    *,
    scoring: Scoring = "bm25",
    k1: float = K1,
    b: float = B,
) -> Array:
    """The float32 scores that `top_k` gives these docs; 0 where no term matches."""
    docs = np.array(docs, np.int32)
    if len(docs) and not 0 <= docs.min() <= docs.max() < index.size:
        raise IndexError("a doc is not in the index")
    return _run(score_docs, _decoded(index, scoring, k1, b), *_query(terms, weights), docs)


def top_k(
    index: Index,
    terms: Array,
    weights: Array,
    k: int,
    *,
    scoring: Scoring = "bm25",
    filter: Filter | None = None,
    k1: float = K1,
    b: float = B,
) -> tuple[Array, Array]:
    """The best `k` docs that hold a term, and their scores. Ties go to the smaller id."""
    passes = _NO_FILTER if filter is None else allowed(index, filter, slice(None))
    depth = min(max(int(k), 0), index.size)
    places, docs, scores = _scratch.arrays_for(index.size)
    arguments = *_query(terms, weights), depth, passes, places, docs, scores, index.id_order
    best = _run(find_candidates, _decoded(index, scoring, k1, b), *arguments).argsort()[:depth]
    return docs[best], scores[best]
