"""Running sums of credits, and what can be inferred from them.

Each impression gives one row of numbers, called contrasts: every run's credit, then every run's
lead over the average run, then the difference within every pair, in `np.triu_indices` order.

An ordinary test calls a z-score above 1.96 significant. If one looks every day, chance alone will
sooner or later give such a score. The sequential test (Robbins's normal mixture) asks for about
3.1, and slowly more as the experiment goes on, so that the chance of ever seeing a false difference
is at most the stated level.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from ltr.jit import kernel
from ltr.storage import Array

ALPHA = 0.05
_TINY = np.finfo(float).tiny
# The sequential test is most sensitive at about ten times this many observations, and nearly
# as sensitive elsewhere.
_PRIOR_OBSERVATIONS = 50


class Tally:
    """The sums of every contrast over the impressions so far, in total and for each query.

    With `sequential`, its tests and intervals stay valid however often they are looked at.
    """

    def __init__(
        self, runs: int, queries: int, counts_wins: bool, *, sequential: bool = False
    ) -> None:
        self.runs, self._counts_wins, self._sequential = runs, counts_wins, sequential
        self.credits, self.leads = slice(0, runs), slice(runs, 2 * runs)
        self.pairs = slice(2 * runs, 2 * runs + runs * (runs - 1) // 2)
        self.clicks = 0
        self.credited = 0  # The impressions that gave some run any credit.
        self._asked = np.zeros(queries, np.int64)
        self._by_query = np.zeros((queries, self.pairs.stop))
        self._squares = np.zeros(self.pairs.stop)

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
        self.credited += len(rows)
        _add(rows, queries, credits, self._counts_wins, self._by_query, self._squares)

    def among(self, kept: Array) -> "Tally":
        """A tally that goes on from this one with only the runs for which `kept` is true."""
        first, second = np.triu_indices(self.runs, 1)
        columns = np.r_[kept, kept, kept[first] & kept[second]]
        new = Tally(kept.sum(), len(self._asked), self._counts_wins, sequential=self._sequential)
        new.clicks, new.credited, new._asked = self.clicks, self.credited, self._asked.copy()
        new._by_query = self._by_query.compress(columns, axis=1)
        new._squares = self._squares[columns]
        return new

    def totals(self, contrasts: slice) -> Array:
        return np.asarray(self._by_query[:, contrasts].sum(axis=0))

    def scores(self, contrasts: slice) -> Array:
        """The z of a score test. A t-test would call two or three equal outcomes significant."""
        scores: Array = self.totals(contrasts) / np.sqrt(self._squares[contrasts] + _TINY)
        return scores

    def p_values(self, contrasts: slice) -> Array:
        return self._allowing_for_looks(2 * ndtr(-np.abs(self.scores(contrasts))))

    def estimates(self, contrasts: slice) -> pd.DataFrame:
        """Each contrast's `total` and `deviation`, its 95% interval and uncorrected two-sided `p`.

        `low`, `high` and `p` hold for more impressions of the same queries. With `_at_large`, they
        hold across queries, so for other queries like them too; those are NaN for a single query.
        """
        size, total, p = self.impressions, self.totals(contrasts), self.p_values(contrasts)
        spread = np.maximum(self._squares[contrasts] - total**2 / size, 0)
        deviation = np.sqrt(spread / (size - 1)) if size > 1 else total * np.nan
        score = critical_score(self.credited, ALPHA) if self._sequential else -ndtri(ALPHA / 2)
        margin = score * deviation * np.sqrt(size)
        low, high = total - margin, total + margin
        here = {"total": total, "deviation": deviation, "low": low, "high": high, "p": p}
        if self.queries < 2:
            return pd.DataFrame(
                here | {f"{name}_at_large": np.nan for name in ("low", "high", "p")}
            )
        centre, error, freedom = self._over_queries(contrasts)
        with np.errstate(over="ignore"):
            p_over_queries = 2 * stdtr(freedom, -np.abs(centre) / error)
        p_over_queries[centre * total <= 0] = 1
        wide = -stdtrit(freedom, ndtr(-score)) * error
        across = {
            "low_at_large": np.minimum(low, centre - wide),
            "high_at_large": np.maximum(high, centre + wide),
            "p_at_large": np.maximum(p, self._allowing_for_looks(p_over_queries)),
        }
        return pd.DataFrame(here | across)

    def _over_queries(self, contrasts: slice) -> tuple[Array, Array, float]:
        """The totals, their errors by a jackknife over queries, and its degrees of freedom.

        If queries are weighted by their impressions and a few of them take most of the traffic,
        the test has in effect only a few observations, however long the experiment runs. So a
        sequential test weights each query by the square root of its impressions instead.
        """
        asked = self._asked[self._asked > 0]
        share = np.sqrt(asked) if self._sequential else asked
        share = share / share.sum()
        parts = self._by_query[self._asked > 0, contrasts]
        parts *= (share * self.impressions / asked)[:, None]
        centre = parts.sum(axis=0)
        parts -= np.outer(share, centre)
        variance = np.einsum("qc,qc,q->c", parts, parts, (1 - share) ** -2.0)
        error = np.sqrt(variance * (1 - 1 / self.queries)) + _TINY
        return centre, error, max(1 / (share**2).sum() - 1, 1.0)

    def _allowing_for_looks(self, p: Array) -> Array:
        return valid_at_any_time(p, self.credited) if self._sequential else p


@kernel
def _add(
    rows: Array, queries: Array, credits: Array, counts_wins: bool, by_query: Array, squares: Array
) -> None:
    runs, outcomes = credits.shape[1], np.empty(len(squares))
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
            sums[contrast] += outcomes[contrast]
            squares[contrast] += outcomes[contrast] ** 2


def critical_score(observations: float, alpha: float) -> float:
    """The z-score that is significant at the two-sided level `alpha`."""
    growth = 1 + max(observations, 1) / _PRIOR_OBSERVATIONS
    return float(np.sqrt(growth / (growth - 1) * np.log(growth / alpha**2)))


def valid_at_any_time(p: Array, observations: int) -> Array:
    """Ordinary two-sided p-values, made large enough to allow for any number of looks."""
    growth = 1 + max(observations, 1) / _PRIOR_OBSERVATIONS
    evidence = np.log(growth) - ndtri(p / 2) ** 2 * (growth - 1) / growth
    corrected: Array = np.minimum(np.exp(evidence / 2), 1.0)
    return corrected
