"""Pairwise Preference Multileaving (Oosterhuis and de Rijke, CIKM 2017), with raw credits.

Dividing an impression's credit by its number of pairs, or reducing it to a win or a loss, would
favour some runs under clicks that ignore relevance.
"""

import numpy as np

from ltr.compiled import kernel
from ltr.online.method import Lists, Method
from ltr.online.pool import Rankings
from ltr.storage import Array


class PairwisePreference(Method):
    title = "Pairwise Preference Multileaving"
    unbiased = True
    fair_to_short_runs = True

    def __init__(self, rankings: Rankings, length: int) -> None:
        super().__init__(rankings, length)
        pool, queries = self.pool, len(self.pool.tops)
        arrivals = np.bincount(pool.queries * length + pool.best - 1, minlength=queries * length)
        # The unused questions that some run has put at or above each place.
        self._choices = arrivals.reshape(queries, length).cumsum(axis=1) - np.arange(length)

    def _fill(self, lists: Lists, random: np.random.Generator) -> None:
        draws = random.random(lists.shown.shape)
        deck = np.arange(len(self.pool.best))
        _deal(self.pool.starts, self._choices, lists.queries, draws, deck, lists.shown)

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        pool = self.pool
        _credit(pool.best, pool.ranks, self._choices, lists.queries, lists.shown, clicks, credits)


@kernel
def _deal(
    starts: Array, choices: Array, queries: Array, draws: Array, deck: Array, shown: Array
) -> None:
    """A Fisher–Yates shuffle that reaches only as far as each place's choices."""
    for row in range(len(queries)):
        query = queries[row]
        first = starts[query]
        places = min(shown.shape[1], starts[query + 1] - first)
        for place in range(places):
            pick = first + place + int(draws[row, place] * choices[query, place])
            shown[row, place] = deck[pick]
            deck[pick] = deck[first + place]
        for place in range(places):
            pick = first + place + int(draws[row, place] * choices[query, place])
            deck[pick] = pick


@kernel
def _credit(
    best: Array,
    ranks: Array,
    choices: Array,
    queries: Array,
    shown: Array,
    clicks: Array,
    credits: Array,
) -> None:
    for row in range(len(queries)):
        seen = 0
        for place in range(shown.shape[1]):
            if clicks[row, place]:
                seen = min(place + 2, shown.shape[1])
        for clicked in range(seen):
            if not clicks[row, clicked]:
                continue
            for skipped in range(seen):
                winner, loser = shown[row, clicked], shown[row, skipped]
                if clicks[row, skipped] or loser < 0:
                    continue
                earlier, later = min(best[winner], best[loser]), max(best[winner], best[loser])
                # Above `later`, only one of the two could have been shown.
                if min(clicked, skipped) + 1 < later:
                    continue
                weight = 1.0  # One over the chance that neither was shown above it.
                for place in range(earlier - 1, later - 1):
                    weight *= choices[queries[row], place] / (choices[queries[row], place] - 1)
                for run in range(ranks.shape[1]):
                    gap = ranks[loser, run] - ranks[winner, run]
                    credits[row, run] += weight * ((gap > 0) - (gap < 0))
