"""Team-draft multileaving, and the sample-only scored method that shows the same lists."""

import numpy as np

from ltr.jit import kernel
from ltr.online.methods.method import Lists, Method
from ltr.storage import Array


class TeamDraft(Method):
    title = "Team-draft multileaving"
    counts_wins = True
    unbiased = True

    def _fill(self, lists: Lists, random: np.random.Generator) -> None:
        draft(self.pool.tops, lists, random, in_rounds=True)

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        rows, places = np.nonzero(clicks & (lists.teams >= 0))
        np.add.at(credits, (rows, lists.teams[rows, places]), 1)


class SampleOnlyScored(TeamDraft):
    title = "Sample-only scored multileaving"
    unbiased = False

    def _credit(self, lists: Lists, clicks: Array, credits: Array) -> None:
        _score_shown(self.pool.ranks, lists.shown, clicks, credits)


def draft(tops: Array, lists: Lists, random: np.random.Generator, *, in_rounds: bool) -> None:
    """Fill the lists: runs are picked at random, and each adds its best unused question.

    With `in_rounds`, every run picks once before any picks again. Otherwise any run may be next.
    """
    shared = ((tops == tops[:, :1]).all(axis=1) & (tops[:, 0] >= 0)).cumprod(axis=1).sum(axis=1)
    _draft(tops, shared, lists, random, in_rounds)


@kernel
def _draft(
    tops: Array, shared: Array, lists: Lists, random: np.random.Generator, in_rounds: bool
) -> None:
    shown, teams, order = lists.shown, lists.teams, np.arange(tops.shape[1])
    taken_in = np.full(tops.max() + 1, -1)  # The last row that showed each entry.
    for row, query in enumerate(lists.queries):
        # A prefix that all runs share says nothing about them, so no team owns it.
        for place in range(shared[query]):
            shown[row, place] = tops[query, 0, place]
            taken_in[shown[row, place]] = row
        # order[:turn] have picked in this round; order[active:] have nothing left.
        place, turn, active = shared[query], 0, len(order)
        while place < shown.shape[1] and active > 0:
            if turn >= active or not in_rounds:
                turn = 0
            pick = turn + int(random.random() * (active - turn))
            run, entry = order[pick], -1
            for rank in range(tops.shape[2]):
                entry = tops[query, run, rank]
                if entry < 0 or taken_in[entry] != row:
                    break
            if entry < 0:
                active -= 1
                order[pick], order[active] = order[active], run
                continue
            order[pick], order[turn] = order[turn], run
            shown[row, place], teams[row, place], taken_in[entry] = entry, run, row
            place, turn = place + 1, turn + 1


@kernel
def _score_shown(ranks: Array, shown: Array, clicks: Array, credits: Array) -> None:
    for row in range(shown.shape[0]):
        for place in range(shown.shape[1]):
            if clicks[row, place]:
                for run in range(ranks.shape[1]):
                    rank = 0
                    for other in range(shown.shape[1]):
                        entry = shown[row, other]
                        rank += entry >= 0 and ranks[entry, run] <= ranks[shown[row, place], run]
                    credits[row, run] += 1 / (rank * rank * rank)
