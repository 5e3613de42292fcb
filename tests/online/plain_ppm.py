"""PPM as its paper states it, in plain Python: the oracle, and the benchmark's yardstick."""

import math


def best_ranks(rankings):
    best = {}
    for ranking in rankings:
        for rank, question in enumerate(ranking, 1):
            best[question] = min(rank, best.get(question, rank))
    return best


def all_lists(rankings, length):
    """Every list that PPM can show, with its probability."""
    best, lists = best_ranks(rankings), {(): 1.0}
    for place in range(1, min(length, len(best)) + 1):
        longer = {}
        for shown, chance in lists.items():
            choices = [q for q in best if best[q] <= place and q not in shown]
            longer |= {(*shown, choice): chance / len(choices) for choice in choices}
        lists = longer
    return lists


def credits(rankings, shown, clicked):
    totals = [0.0] * len(rankings)
    if not clicked:
        return totals
    best = best_ranks(rankings)
    ranks = [{question: rank for rank, question in enumerate(ids)} for ids in rankings]
    last = max(map(shown.index, clicked))
    for winner in clicked:
        for loser in shown[: last + 2]:
            low, high = sorted((best[winner], best[loser]))
            if loser in clicked or min(shown.index(winner), shown.index(loser)) + 1 < high:
                continue
            sizes = (sum(rank <= x for rank in best.values()) - x + 1 for x in range(low, high))
            chance = math.prod(1 - 1 / size for size in sizes)
            for run, rank in enumerate(ranks):
                won, lost = rank.get(winner, math.inf), rank.get(loser, math.inf)
                totals[run] += ((won < lost) - (won > lost)) / chance
    return totals
