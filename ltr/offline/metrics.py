"""Ranking metrics, each computed for all queries at once.

`evaluate` takes frames. A training loop uses arrays, and prepares the judgments once:

    metric = parse_metric("ndcg@10")
    ideal = Ideal.of(judged_grades, judged_offsets)         # every judgment, in any order
    per_query = metric.score(ranked_grades, offsets, ideal)  # best first; unjudged is NaN

Query q owns `grades[offsets[q]:offsets[q + 1]]`, which may be empty. A query with nothing
relevant scores 0. Only bpref tells an unjudged question from one of grade 0.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ltr.errors import InputError

Integers = NDArray[np.intp]

_USUAL_PERSISTENCE = 0.8
# RBP's persistence is written as in ranx, `rbp.95`, or as in ir_measures, `RBP(p=0.95)`.
_SPELLING = re.compile(
    r"(?P<name>[a-z_-]+)(?:(\(p=0?)?(?P<p>\.(?!0+\b)[0-9]{1,6})(?(2)\)))?"
    r"(?:@(?P<cutoff>[1-9][0-9]{0,8}))?"
)
Floats = NDArray[np.float64]
Gains = str | Sequence[float] | None
"""`"linear"` (the default), `"exponential"`, or the gains of grades 1, 2, ... as a list or text."""

# Above this grade, 2^grade - 1 rounds to 2^grade, and ERR's chance of reading on would be 0.
_LARGEST_EXPONENT = 52


@dataclass(frozen=True)
class Relevant:
    """The relevant questions in each query's list, sorted by query and rank."""

    query: Integers
    rank: Integers
    gain: Floats
    query_count: int

    @classmethod
    def of(cls, grades: ArrayLike, offsets: ArrayLike, gains: Gains) -> Self:
        grades, offsets = np.asarray(grades), np.asarray(offsets, dtype=np.intp)
        rows = np.flatnonzero(grades > 0)
        gain = gains_of(grades[rows].astype(np.float64), gains)
        rows, gain = rows[gain > 0], gain[gain > 0]
        query = np.searchsorted(offsets, rows, side="right") - 1
        return cls(query, rows - offsets[query] + 1, gain, len(offsets) - 1)

    def top(self, cutoff: int | None) -> "Relevant":
        if cutoff is None:
            return self
        kept = self.rank <= cutoff
        return Relevant(self.query[kept], self.rank[kept], self.gain[kept], self.query_count)

    def counts(self) -> Integers:
        return np.bincount(self.query, minlength=self.query_count)

    def firsts(self) -> Integers:
        """The position of each query's first entry."""
        counts = self.counts()
        return np.cumsum(counts) - counts

    def ordinals(self) -> Integers:
        """1 for a query's first relevant question, 2 for its second, and so on."""
        return np.arange(1, len(self.query) + 1) - self.firsts()[self.query]

    def total(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.query, values, self.query_count).astype(np.float64)

    def total_above(self, values: Floats) -> Floats:
        """For each entry, the sum of `values` over the same query's earlier entries."""
        running = np.concatenate([[0.0], np.cumsum(values)])
        above: Floats = running[:-1] - running[self.firsts()[self.query]]
        return above


@dataclass(frozen=True)
class Ideal:
    """The best possible list for each query, and the gains that it was built with."""

    hits: Relevant
    gains: Gains
    largest_gain: float  # The last listed gain, or else that of the best grade.
    irrelevant: Integers  # How many of each query's questions are judged and not relevant.

    @classmethod
    def of(cls, grades: ArrayLike, offsets: ArrayLike, gains: Gains = None) -> Self:
        grades = np.asarray(grades, dtype=np.float64)
        judged = Relevant.of(grades, offsets, gains)
        best_first = judged.gain[np.lexsort((-judged.gain, judged.query))]
        hits = Relevant(judged.query, judged.ordinals(), best_first, judged.query_count)
        irrelevant = np.diff(_judged_before(grades)[np.asarray(offsets)]) - judged.counts()
        table = _table(gains)
        largest = float((best_first if table is None else table).max(initial=0))
        return cls(hits, gains, largest, irrelevant)


@dataclass(frozen=True)
class Metric:
    """A formula and the depth to which it reads; no cutoff means the whole list."""

    name: str
    cutoff: int | None = None
    persistence: float | None = None  # RBP's chance of reading the next result; None means 0.8.

    def __str__(self) -> str:
        name = self.name + ("" if self.persistence is None else f"{self.persistence:f}".strip("0"))
        return name if self.cutoff is None else f"{name}@{self.cutoff}"

    def score(self, grades: ArrayLike, offsets: ArrayLike, ideal: Ideal) -> Floats:
        """One score per query, from the grades of each query's list in ranked order."""
        hits = Relevant.of(grades, offsets, ideal.gains).top(self.cutoff)
        context = _Context(self, ideal, np.asarray(grades), np.asarray(offsets, np.intp))
        return _FORMULAS[self.name](hits, context)


def parse_metric(text: str) -> Metric:
    """The metric spelt like `ndcg@10`, `q` or `rbp.95`, in either case."""
    spelling = _SPELLING.fullmatch(text.strip().lower())
    name = spelling["name"].replace("-", "_") if spelling else ""
    name = _OTHER_NAMES.get(name, name)
    if spelling is None or name not in _FORMULAS or (spelling["p"] and name != "rbp"):
        raise InputError(
            f"{text!r} is not a metric; use {', '.join(_FORMULAS)}, "
            "each with an optional cutoff of 1 or more, as in ndcg@10"
        )
    cutoff = int(spelling["cutoff"]) if spelling["cutoff"] else None
    return Metric(name, cutoff, float(spelling["p"]) if spelling["p"] else None)


class _Context(NamedTuple):
    metric: Metric
    ideal: Ideal
    grades: Floats
    offsets: Integers


_Formula = Callable[[Relevant, _Context], Floats]


def _ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    ratio = np.zeros(len(numerator))
    np.divide(numerator, denominator, out=ratio, where=denominator > 0)
    return ratio


def _normalised(formula: _Formula) -> _Formula:
    return lambda hits, context: _ratio(
        formula(hits, context), formula(context.ideal.hits.top(context.metric.cutoff), context)
    )


def _dcg(hits: Relevant, _: _Context) -> Floats:
    return hits.total(hits.gain / np.log2(hits.rank + 1))


def _original_dcg(hits: Relevant, _: _Context) -> Floats:
    return hits.total(hits.gain / np.log2(np.maximum(hits.rank, 2)))


def _err(hits: Relevant, context: _Context) -> Floats:
    scale = context.ideal.largest_gain + 1
    # The 1 is added last, so that the chance of reading on stays above 0 for any gain.
    reads_on = (context.ideal.largest_gain - hits.gain + 1) / scale
    arrives = np.exp(hits.total_above(np.log(reads_on)))
    return hits.total(arrives * hits.gain / scale / hits.rank)


def _q(hits: Relevant, context: _Context) -> Floats:
    best = context.ideal.hits
    relevant = best.counts()
    same_depth = best.firsts()[hits.query] + np.minimum(hits.rank, relevant[hits.query]) - 1
    best_gain = (best.total_above(best.gain) + best.gain)[same_depth]
    gain = hits.total_above(hits.gain) + hits.gain
    blended = (hits.ordinals() + gain) / (hits.rank + best_gain)
    return _ratio(hits.total(blended), best.top(context.metric.cutoff).counts())


def _average_precision(hits: Relevant, context: _Context) -> Floats:
    return _ratio(hits.total(hits.ordinals() / hits.rank), context.ideal.hits.counts())


def _reciprocal_rank(hits: Relevant, _: _Context) -> Floats:
    return hits.total((hits.ordinals() == 1) / hits.rank)


def _precision(hits: Relevant, context: _Context) -> Floats:
    lengths, cutoff = np.diff(context.offsets), context.metric.cutoff
    return _ratio(hits.counts(), lengths if cutoff is None else np.full_like(lengths, cutoff))


def _recall(hits: Relevant, context: _Context) -> Floats:
    return _ratio(hits.counts(), context.ideal.hits.counts())


def _success(hits: Relevant, _: _Context) -> Floats:
    return hits.total(hits.ordinals() == 1)


def _rank_biased_precision(hits: Relevant, context: _Context) -> Floats:
    persistence = context.metric.persistence or _USUAL_PERSISTENCE
    return hits.total((1 - persistence) * persistence ** (hits.rank - 1.0))


def _bpref(hits: Relevant, context: _Context) -> Floats:
    relevant, starts = context.ideal.hits.counts(), context.offsets[hits.query]
    judged = _judged_before(context.grades)
    irrelevant_above = judged[starts + hits.rank] - judged[starts] - hits.ordinals()
    counted = np.minimum(relevant, context.ideal.irrelevant)[hits.query]
    penalties = _ratio(np.minimum(irrelevant_above, counted), counted)
    return _ratio(hits.total(1 - penalties), relevant)


def _judged_before(grades: Floats) -> Integers:
    """For each n, how many of the first n questions are judged.

    As in trec_eval, a question with a negative grade counts as unjudged.
    """
    return np.concatenate([[0], np.cumsum(grades >= 0)])


_FORMULAS: dict[str, _Formula] = {
    "ndcg": _normalised(_dcg),
    "ndcg_original": _normalised(_original_dcg),
    "dcg": _dcg,
    "dcg_original": _original_dcg,
    "err": _err,
    "nerr": _normalised(_err),
    "q": _q,
    "map": _average_precision,
    "mrr": _reciprocal_rank,
    "precision": _precision,
    "recall": _recall,
    "success": _success,
    "rbp": _rank_biased_precision,
    "bpref": _bpref,
}
_OTHER_NAMES = {"msndcg": "ndcg", "ap": "map", "rr": "mrr", "p": "precision", "r": "recall"}
_OTHER_NAMES["hit_rate"] = "success"


def gains_of(grades: Floats, gains: Gains) -> Floats:
    """The gain of each positive grade."""
    table = _table(gains)
    if table is not None:
        unlisted = grades[(grades > len(table)) | (grades % 1 != 0)]
        if unlisted.size:
            raise InputError(
                f"`gains` has no gain for grade {unlisted.max():g}; list one for each whole "
                "grade from 1 up, or use linear or exponential"
            )
        return table[grades.astype(np.intp) - 1]
    if gains != "exponential":
        return grades
    if grades.max(initial=0) > _LARGEST_EXPONENT:
        raise InputError(f"grade {grades.max():g} is too large for exponential gains; use linear")
    return np.exp2(grades) - 1


def _table(gains: Gains) -> Floats | None:
    if gains is None or (isinstance(gains, str) and gains in ("linear", "exponential")):
        return None
    mistake = InputError(
        f"`gains` {gains}: give linear, exponential, or the gains of grades 1, 2, ... "
        "in rising order and none negative, such as 1,3,7"
    )
    try:
        table = np.array(gains.split(",") if isinstance(gains, str) else gains, dtype=np.float64)
    except ValueError:
        raise mistake from None
    if not (np.isfinite(table).all() and table.any() and (np.diff(table, prepend=0) >= 0).all()):
        raise mistake
    return table
