"""Running sums of credits, and what can be inferred from them.

Each impression gives one row of numbers, called contrasts: every run's credit, then every run's
lead over the average run, then the difference within every pair, in `np.triu_indices` order.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ltr.compiled import kernel
from ltr.storage import Array

ALPHA = 0.05


@dataclass(frozen=True)
class Estimates:
    """Totals of some contrasts, with 95% margins and uncorrected two-sided p-values.

    `margin` and `p` hold for more impressions of the same queries. Those named `_at_large` also
    hold for other queries like them, and are NaN if only one query was asked.
    """

    total: Array
    deviation: Array
    margin: Array
    p: Array
    margin_at_large: Array
    p_at_large: Array


class Tally:
    def __init__(self, runs: int, queries: int, counts_wins: bool) -> None:
        self.runs, self._counts_wins = runs, counts_wins
        self.credits, self.leads = slice(0, runs), slice(runs, 2 * runs)
        self.pairs = slice(2 * runs, 2 * runs + runs * (runs - 1) // 2)
        self.clicks = 0
        self._asked = np.zeros(queries, np.int64)
        self._by_query = np.zeros((queries, self.pairs.stop))
        self._totals, self._squares = np.zeros((2, self.pairs.stop))

    @property
    def impressions(self) -> int:
        return int(self._asked.sum())

    @property
    def queries(self) -> int:
        return int(np.count_nonzero(self._asked))

    def add(self, queries: Array, credits: Array, clicks: int) -> None:
        self.clicks += clicks
        self._asked += np.bincount(queries, minlength=len(self._asked))
        # Visiting a query's impressions together keeps its sums in the processor's cache.
        rows = np.flatnonzero(credits.any(axis=1))
        rows = rows[np.argsort(queries[rows], kind="stable")]
        outcomes = np.empty(self.pairs.stop)
        _add(
            rows,
            queries,
            credits,
            self._counts_wins,
            outcomes,
            self._by_query,
            self._totals,
            self._squares,
        )

    def totals(self, contrasts: slice) -> Array:
        return self._totals[contrasts].copy()

    def p_values(self, contrasts: slice) -> Array:
        """A score test. Student's t-test would call two or three equal outcomes significant."""
        squares = np.maximum(self._squares[contrasts], np.finfo(float).tiny)
        p: Array = 2 * ndtr(-np.abs(self._totals[contrasts]) / np.sqrt(squares))
        return p

    def estimates(self, contrasts: slice) -> Estimates:
        size, total, p = self.impressions, self.totals(contrasts), self.p_values(contrasts)
        spread = np.maximum(self._squares[contrasts] - total**2 / size, 0)
        deviation = np.sqrt(spread / (size - 1)) if size > 1 else np.full(len(total), np.nan)
        margin = ndtri(1 - ALPHA / 2) * deviation * np.sqrt(size)
        if self.queries < 2:
            return Estimates(total, deviation, margin, p, total * np.nan, total * np.nan)

        # A jackknife over queries. If a few queries take most of the traffic, they count as fewer.
        share = self._asked / size
        residuals = self._by_query[:, contrasts] - np.outer(share, total)
        variance = np.einsum("qc,qc,q->c", residuals, residuals, (1 - share) ** -2.0)
        error = np.sqrt(variance * (1 - 1 / self.queries)) + np.finfo(float).tiny
        freedom = max(1 / (share**2).sum() - 1, 1.0)
        with np.errstate(over="ignore"):
            p_at_large = np.maximum(p, 2 * stdtr(freedom, -np.abs(total) / error))
        margin_at_large = np.maximum(margin, stdtrit(freedom, 1 - ALPHA / 2) * error)
        return Estimates(total, deviation, margin, p, margin_at_large, p_at_large)


@kernel
def _add(
    rows: Array,
    queries: Array,
    credits: Array,
    counts_wins: bool,
    outcomes: Array,
    by_query: Array,
    totals: Array,
    squares: Array,
) -> None:
    runs = credits.shape[1]
    for row in rows:
        credit, mean = credits[row], 0.0
        for run in range(runs):
            mean += credit[run] - credit[0]
        for run in range(runs):
            outcomes[run], outcomes[runs + run] = credit[run], credit[run] - credit[0] - mean / runs
        first = 2 * runs
        for run in range(runs):
            own, rivals, gaps = credit[run], credit[run + 1 :], outcomes[first:]
            for rival in range(len(rivals)):
                gap = own - rivals[rival]
                # Equal credits, summed in another order, may differ by a rounding error.
                sign = (gap > 1e-9) - (gap < -1e-9)
                gaps[rival] = sign if counts_wins or sign == 0 else gap
            first += len(rivals)
        sums = by_query[queries[row]]
        for contrast in range(len(outcomes)):
            outcome = outcomes[contrast]
            sums[contrast] += outcome
            totals[contrast] += outcome
            squares[contrast] += outcome * outcome
