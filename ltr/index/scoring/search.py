"""BM25 and BM25F over an index. `weights` are the query's own, such as counts; idf is added."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from ltr.data.tables.values import category_paths
from ltr.errors import InputError
from ltr.index.format.postings import addresses
from ltr.index.reader import Index
from ltr.index.scoring.impacts import BLOCK, Bm25Tables, score_docs
from ltr.index.scoring.maxscore import SWEEP, find_candidates
from ltr.public import public
from ltr.storage import Array

Scoring = Literal["bm25", "bm25f"]
Moment = np.datetime64 | date | str
K1, B = 1.2, 0.75

MAX_QUESTIONS = 250_000  # For rank-bm25, which keeps a Python dictionary for each.

_LARGEST_K1 = 1_000
_MOST_SCORINGS = 4
_USUAL_TERMS = 256


@public
@dataclass(frozen=True)
class Filter:
    """Which questions may be found.

    Args:
        categories: Any of these categories or tags, or a level below one.
        statuses: Any of these statuses.
        after, before: From this date, and strictly before that one. The date is `created_at`, or
            else `updated_at`, and a question without one passes neither limit.
        docs, without: For a query's operators: only these docs of one index, and never these.
    """

    categories: Sequence[str] = ()
    statuses: Sequence[str] = ()
    after: Moment | None = None
    before: Moment | None = None
    docs: Array | None = field(default=None, compare=False, repr=False)
    without: Array | None = field(default=None, compare=False, repr=False)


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
        chosen = [any(p.startswith(wanted) for p in _paths(name)) for name in index.categories]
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
def _paths(category: str) -> set[str]:
    """The category and each of its tags. The whole counts too, because results show it so."""
    return set(map(_levels, [category, *category_paths(category)]))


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
    """Each thread's buffers, kept between queries so that none pays for the index's size."""

    docs = terms = -1

    def buffers_for(self, docs: int, terms: int) -> Array:
        """The addresses of a `Plan`, and then of the `results` of `find_candidates`."""
        if docs > self.docs or terms > self.terms:
            self.docs, self.terms = max(docs, self.docs), max(2 * terms, self.terms, _USUAL_TERMS)
            self.plan = [np.empty(size, np.int32) for size in [self.terms] * 2 + [BLOCK] * 3]
            dtypes = np.int32, np.float32, np.int64, np.float32
            self.results = [np.zeros(self.docs + SWEEP, dtype) for dtype in dtypes]
            self.buffers = addresses(self.plan + self.results)
        return self.buffers


_scratch = _Scratch()
_scorings = WeakKeyDictionary[Index, dict[tuple[str, float, float], Bm25Tables]]()
_NO_FILTER = np.empty(0, np.bool_)


def _query(terms: Array, weights: Array) -> tuple[Array, Array]:
    """Copies of one type, so that each kernel is compiled once."""
    if len(terms) != len(weights):
        raise ValueError("each term needs one weight")
    return np.array(terms, np.int32), np.array(weights, np.float64)


def _tables(index: Index, scoring: Scoring, k1: float, b: float) -> Bm25Tables:
    recent = _scorings.get(index) or _scorings.setdefault(index, {})
    if (tables := recent.get((scoring, k1, b))) is None:
        if scoring not in get_args(Scoring):
            raise InputError(f"the scorings are bm25 and bm25f, not {scoring!r}")
        if not (0 <= k1 <= _LARGEST_K1 and 0 <= b <= 1):
            raise InputError(
                f"BM25 needs k1 from 0 to {_LARGEST_K1} and b from 0 to 1, not k1={k1} and b={b}"
            )
        if len(recent) >= _MOST_SCORINGS:  # A search over many values must not fill the memory.
            recent.clear()
        tables = Bm25Tables(index, float(k1), float(b), scoring == "bm25f")
        recent[scoring, k1, b] = tables
    return tables


def docs_with(index: Index, term: int) -> Array:
    """The docs that hold `term` as a word, in rising order."""
    found = [np.empty(0, np.int32)]
    for lists in index.posting_lists if term >= 0 else ():
        if (own := lists.own_terms[term]) >= 0:
            postings = lists.postings[lists.starts[own] : lists.starts[own + 1]]
            docs = lists.docs.take(postings >> lists.count_bits)
            found.append(docs[docs >= 0])
    return np.concatenate(found)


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
    tables, (terms, weights) = _tables(index, scoring, k1, b), _query(terms, weights)
    buffers = _scratch.buffers_for(0, len(terms))
    return score_docs(terms, weights, index.stored_docs[docs], tables.addresses, tables.k1, buffers)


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
    depth = min(int(k), index.size) if k > 0 else 0
    tables, (terms, weights) = _tables(index, scoring, k1, b), _query(terms, weights)
    buffers = _scratch.buffers_for(index.stored_size, len(terms))
    count = find_candidates(terms, weights, depth, passes, tables.addresses, tables.k1, buffers)
    docs, scores, keys, _ = _scratch.results
    best = keys[:count].argsort()[:depth]
    return docs[best], scores[best]


def top_docs(index: Index, scores: Array, count: int, only: Filter | None) -> Array:
    """The best docs that pass the filter, by a score for each, in no order. Ties go by id."""
    if only is not None:
        scores = np.where(allowed(index, only, slice(None)), scores, -np.inf)
    least = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    docs = np.flatnonzero(scores >= max(least, np.finfo(np.float32).min)).astype(np.int32)
    if len(docs) > count:  # Some are tied for the last place.
        docs = docs[np.lexsort((index.id_order[docs], -scores[docs]))[:count]]
    return docs


class RankBm25:
    """Okapi BM25 with our k1 and b, and its own idf: ln((N - df + 0.5) / (df + 0.5)), floored."""

    def __init__(self, index: Index, k1: float = K1, b: float = B) -> None:
        from rank_bm25 import BM25Okapi

        if index.size > MAX_QUESTIONS or not index.field_totals.any():
            raise InputError(
                f"rank-bm25 takes up to {MAX_QUESTIONS:,} questions with some words, and this "
                f"index has {index.size:,} with {index.field_totals.sum():,}; use the default "
                "retriever"
            )
        self.index = index
        words = index.words(np.arange(index.size))
        self.okapi = BM25Okapi((words.of(doc).tolist() for doc in range(index.size)), k1=k1, b=b)

    def top_k(
        self, terms: Array, weights: Array, k: int, filter: Filter | None = None
    ) -> tuple[Array, Array]:
        """As `search.top_k`, but a frequent term may give a score of zero or less."""
        scores, matched = np.zeros(self.index.size), np.zeros(self.index.size, np.bool_)
        for term, weight in zip(map(int, terms), weights, strict=True):
            if term >= 0 and weight > 0:
                scores += weight * self.okapi.get_scores([term])
                matched[docs_with(self.index, term)] = True
        docs = np.flatnonzero(matched & allowed(self.index, filter, slice(None)))
        best = docs[np.lexsort((self.index.id_order[docs], -scores[docs]))[: max(k, 0)]]
        return best.astype(np.int32), scores[best]
