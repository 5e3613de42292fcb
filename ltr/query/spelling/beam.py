"""The beam search for the cheapest paths through a lattice of words."""

from collections.abc import Iterator

import numpy as np

from ltr.jit import kernel
from ltr.query.spelling.bigrams import WordPairs, judge_pairs
from ltr.query.spelling.lattice import Edges, Kind
from ltr.storage import Array

_BEAM = 8
# The most that known word pairs are assumed to lower a path's cost. Paths further behind are
# pruned.
_PAIRS_MAY_SAVE = 12.0
_WORD = 1.5  # The cost of each word, so that one long word wins over several short ones.
_NEW_PAIR = 4.5  # The cost of two words in a row that no question has in a row.

# What is kept of a path: its cost, its last edge, the path before that edge, the edge of its last
# word, and whether that word still lacks a known pair. The empty path is path 0.
_COST, _EDGE, _BEFORE, _LAST_WORD, _NEEDS_PAIR = range(5)


def best_paths(
    pairs: WordPairs, length: int, edges: Edges, doubtful: Array, after: int
) -> Iterator[tuple[float, list[int]]]:
    """The cost and the edges of the best paths over `length` characters after the term `after`.

    A `doubtful` edge is taken only where it forms a known pair with a neighbour.
    """
    words = pairs.describe(np.append(edges.terms, after))
    costs = edges.costs - np.where(edges.terms >= 0, np.log(words.probabilities[:-1]), 0)
    kept = _are_promising(length, edges.starts, edges.ends, costs, doubtful)
    lattice = edges.starts, edges.ends, edges.costs, edges.kinds == Kind.PARTICLE, doubtful, kept
    paths = _search(length, lattice, tuple(words), pairs.tables)
    whole = paths[max(length, 1) * _BEAM :]
    for path in whole[(whole[:, _COST] < np.inf) & (whole[:, _NEEDS_PAIR] == 0)].tolist():
        cost, taken = path[_COST], [int(path[_EDGE])]
        while path[_BEFORE]:
            path = paths[int(path[_BEFORE])].tolist()
            taken.append(int(path[_EDGE]))
        yield cost, taken[::-1]


@kernel
def _are_promising(length: int, starts: Array, ends: Array, costs: Array, doubtful: Array) -> Array:
    """Whether each edge is on a path that may win. This spares the search most of its positions.

    Paths are measured without word pairs, against the best path that has no doubtful edge.
    """
    before, safely, after = np.zeros(length + 1), np.zeros(length + 1), np.zeros(length + 1)
    for at in range(length):
        before[at + 1] = safely[at + 1] = after[at] = np.inf
    for edge in range(len(starts)):
        start, end = starts[edge], ends[edge]
        before[end] = min(before[end], before[start] + costs[edge])
        if not doubtful[edge]:
            safely[end] = min(safely[end], safely[start] + costs[edge])
    kept = np.zeros(len(starts), np.bool_)
    for edge in range(len(starts) - 1, -1, -1):
        start, end = starts[edge], ends[edge]
        after[start] = min(after[start], after[end] + costs[edge])
        total = before[start] + costs[edge] + after[end]
        kept[edge] = total < np.inf and total <= safely[length] + _PAIRS_MAY_SAVE
    return kept


@kernel
def _search(
    length: int,
    lattice: tuple[Array, ...],
    words: tuple[Array, ...],
    tables: tuple[tuple[Array, Array], ...],
) -> Array:
    """A beam of paths for each position. At the end, each start of a last edge has its own beam."""
    starts, ends, edge_costs, are_particles, doubtful, kept = lattice
    paths = np.zeros(((2 * length + 1) * _BEAM, 5))
    for place in range(1, len(paths)):
        paths[place, _COST] = np.inf
    paths[0, _LAST_WORD] = len(starts)  # The word before the stretch.
    leaving, next_edge = np.zeros(len(starts), np.int64), 0
    for position in range(length):
        count = 0
        while next_edge < len(starts) and starts[next_edge] == position:
            leaving[count] = next_edge
            count, next_edge = count + kept[next_edge], next_edge + 1
        for place in range(position * _BEAM, (position + 1) * _BEAM):
            if paths[place, _COST] == np.inf:
                break
            last_word, needs_pair = int(paths[place, _LAST_WORD]), paths[place, _NEEDS_PAIR] > 0
            after_word = place > 0 and not are_particles[int(paths[place, _EDGE])]
            costs, are_seen, are_linked = judge_pairs(tables, words, last_word, leaving[:count])
            for n, edge in enumerate(leaving[:count]):
                cost, word, is_in_doubt = 0.0, last_word, needs_pair
                if not (after_word if are_particles[edge] else are_linked[n] or not needs_pair):
                    continue
                if not are_particles[edge]:
                    cost = _WORD + costs[n] if words[0][edge] >= 0 else 0.0
                    cost += _NEW_PAIR * (after_word and not are_seen[n])
                    word, is_in_doubt = edge, doubtful[edge] and not are_linked[n]
                cost += edge_costs[edge] + paths[place, _COST]
                beam = ends[edge] if ends[edge] < length else length + position
                path = cost, float(edge), float(place), float(word), 1.0 if is_in_doubt else 0.0
                _offer(paths, beam * _BEAM, path)
    return paths


@kernel
def _offer(paths: Array, first: int, path: tuple[float, ...]) -> None:
    """Put `path` into the beam that starts at `first`, behind any that cost no more."""
    for place in range(first + _BEAM - 1, first - 1, -1):
        if paths[place, _COST] <= path[_COST]:
            break
        for column in range(len(path)):
            if place < first + _BEAM - 1:
                paths[place + 1, column] = paths[place, column]
            paths[place, column] = path[column]
