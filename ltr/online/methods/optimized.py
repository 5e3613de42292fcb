"""Optimized multileaving: a few sampled lists, shown as often as a linear programme says."""

import numpy as np

from ltr.online.methods.method import Lists, Method
from ltr.online.methods.pool import Rankings
from ltr.online.methods.team_draft import draft
from ltr.storage import Array

_SAMPLED_LISTS = 10
# Several queries are solved in one call, because starting the solver takes longer than solving one
# small programme.
_CONSTRAINTS_PER_CALL = 1500


class Optimized(Method):
    title = "Optimized multileaving"

    def __init__(self, rankings: Rankings, length: int) -> None:
        super().__init__(rankings, length)
        queries = len(self.pool.tops)
        self._samples = np.full((queries, _SAMPLED_LISTS, length), -1, np.int32)
        self._chances = np.full((queries, _SAMPLED_LISTS), np.nan)
        # Empty places hold -1, which picks this last row of zeros.
        self._worth = np.vstack([1 / self.pool.ranks, np.zeros(self.pool.ranks.shape[1])])

    def _fill(self, lists: Lists, random: np.random.Generator) -> None:
        new = np.unique(lists.queries[np.isnan(self._chances[lists.queries, 0])])
        if len(new):
            self._prepare(new, random)
        passed = self._chances[lists.queries].cumsum(axis=1)[:, :-1]
        picks = (passed <= random.random((len(passed), 1))).sum(axis=1)
        lists.shown[:] = self._samples[lists.queries, picks]

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        for place in range(self.length):
            rows = np.flatnonzero(clicks[:, place])
            credits[rows] += self._worth[lists.shown[rows, place]]

    def _prepare(self, queries: Array, random: np.random.Generator) -> None:
        samples = self.blank_lists(np.repeat(queries, _SAMPLED_LISTS))
        draft(self.pool.tops, samples, random, in_rounds=False)
        self._samples[queries] = samples.shown.reshape(len(queries), _SAMPLED_LISTS, -1)
        together = max(1, _CONSTRAINTS_PER_CALL // (2 * self.length * self._worth.shape[1]))
        for first in range(0, len(queries), together):
            batch = queries[first : first + together]
            self._chances[batch] = self._mixture(self._worth[self._samples[batch]])

    def _mixture(self, worth: Array) -> Array:
        return list_chances(worth)


def list_chances(worth: Array) -> Array:
    """How often to show each list, given the credit `worth[query, list, place, run]`.

    For every k, all runs should expect the same credit from the top k places (a prefix). If no
    mixture of the lists achieves that, each prefix is allowed a slack, which is the gap between
    its best and its worst run. The slacks are then added to the cost that is minimised.
    """
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    queries, lists, places, runs = worth.shape
    outcome = (worth / np.arange(1, places + 1)[:, None]).sum(axis=2)
    insensitivity = outcome.var(axis=2) * runs
    prefixes = worth.cumsum(axis=2)
    prefixes -= prefixes[..., :1]
    advantage = prefixes.reshape(queries, lists, -1).transpose(0, 2, 1)

    # A query's variables: the chances, then each prefix's floor and its slack.
    by_prefix, zeros = np.repeat(np.eye(places), runs, axis=0), np.zeros((places * runs, places))
    total = np.r_[np.ones(lists), np.zeros(2 * places)]
    blocks = [
        sparse.coo_array(
            np.block([[-gaps, by_prefix, zeros], [gaps, -by_prefix, -by_prefix], [total]])
        )
        for gaps in advantage
    ]
    upper = np.tile(np.r_[np.zeros(2 * places * runs), 1], queries)
    lowest = np.r_[np.zeros(lists), np.full(places, -np.inf), np.zeros(places)]
    highest = np.full((queries, len(total)), np.inf)
    highest[[_can_balance(gaps) for gaps in advantage], -places:] = 0
    costs = np.hstack([insensitivity, np.zeros((queries, places)), np.ones((queries, places))])
    solution = milp(
        costs.ravel(),
        constraints=LinearConstraint(sparse.block_diag(blocks), np.where(upper, 1, -np.inf), upper),
        bounds=Bounds(np.tile(lowest, queries), highest.ravel()),
        options={"presolve": False},
    )
    if not solution.success:
        raise RuntimeError(f"optimized multileaving found no mixture of lists: {solution.message}")
    chances: Array = np.maximum(solution.x.reshape(queries, -1)[:, :lists], 0)
    return chances


def _can_balance(advantage: Array) -> bool:
    """Whether some mixture of the lists gives every run the same credit from every prefix."""
    from scipy.optimize import nnls

    equations = np.vstack([advantage, np.ones(advantage.shape[1])])
    return bool(nnls(equations, np.r_[np.zeros(len(advantage)), 1])[1] < 1e-10)
