"""Pairwise Preference Multileaving (Oosterhuis and de Rijke, CIKM 2017), with raw credits.

Some implementations divide an impression's credit by its number of pairs, or reduce it to a win or
a loss. We do neither, because both favour some runs even when clicks ignore relevance.
"""

import numpy as np

from ltr.jit import kernel
from ltr.online.methods.method import Lists, Method
from ltr.online.methods.pool import Pool, Rankings
from ltr.storage import Array


class PairwisePreference(Method):
    title = "Pairwise Preference Multileaving"
    unbiased = True
    fair_to_short_runs = True

    def __init__(self, rankings: Rankings, length: int) -> None:
        super().__init__(rankings, length)
        pool, queries = self.pool, len(self.pool.tops)
        arrivals = np.bincount(pool.queries * length + pool.best - 1, minlength=queries * length)
        # How many questions can fill each place: the unused ones that a run has put that high.
        self._choices = arrivals.reshape(queries, length).cumsum(axis=1) - np.arange(length)

    def _fill(self, lists: Lists, random: np.random.Generator) -> None:
        draws = random.random(lists.shown.shape)
        deck = np.arange(len(self.pool.best))
        _deal(self.pool.starts, self._choices, lists, draws, deck)

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        _credit(self.pool, self._choices, lists, clicks, credits)


@kernel
def _deal(starts: Array, choices: Array, lists: Lists, draws: Array, deck: Array) -> None:
    """Fill each place at random from its choices, by a Fisher–Yates shuffle of `deck`."""
    for row, query in enumerate(lists.queries):
        first, shown = starts[query], lists.shown
        places = min(shown.shape[1], starts[query + 1] - first)
        for place in range(places):
            pick = first + place + int(draws[row, place] * choices[query, place])
            shown[row, place] = deck[pick]
            deck[pick] = deck[first + place]
        for place in range(places):  # Put the deck back in order for the next impression.
            pick = first + place + int(draws[row, place] * choices[query, place])
            deck[pick] = pick


@kernel
def _credit(pool: Pool, choices: Array, lists: Lists, clicks: Array, credits: Array) -> None:
    best, ranks, shown = pool.best, pool.ranks, lists.shown
    for row, query in enumerate(lists.queries):
        seen = 0  # We assume that the user read down to one place below the last click.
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
                # Above rank `later` only one of the two could be shown, so the pair is unfair.
                if min(clicked, skipped) + 1 < later:
                    continue
                weight = 1.0  # One over the chance that neither was shown above it.
                for place in range(earlier - 1, later - 1):
                    weight *= choices[query, place] / (choices[query, place] - 1)
                for run in range(ranks.shape[1]):
                    gap = ranks[loser, run] - ranks[winner, run]
                    credits[row, run] += weight * ((gap > 0) - (gap < 0))
