"""Scores LightGBM's text model without LightGBM, by QuickScorer's masks over blocks of rows."""

from dataclasses import dataclass

import numpy as np

from ltr.jit import kernel
from ltr.storage import Array

MOST_LEAVES = 32  # A tree's leaves are the bits of one integer.
_BLOCK = 256
_ALL_LEAVES = 2**MOST_LEAVES - 1
_LARGEST = np.finfo(np.float32).max  # Infinity is kept for missing values.
_DEFAULT_LEFT, _MISSING_IS_NAN = 0b10, 0b1000
# Multiplied by this de Bruijn sequence, each power of two has other values in its top five bits.
_DE_BRUIJN = 0x077CB531
_SLOT_OF_LEAF = [(_DE_BRUIJN << leaf & _ALL_LEAVES) >> 27 for leaf in range(MOST_LEAVES)]


@dataclass(frozen=True)
class Trees:
    text: str
    tree_starts: Array
    # Each node tests one of `used_sources`: a column, or `width + column` if NaN goes right.
    sources: Array
    used_sources: Array
    thresholds: Array
    survivors: Array  # The leaves still reachable once a node's test has sent a row right.
    leaf_values: Array  # By tree, and by `_SLOT_OF_LEAF`.

    @classmethod
    def parse(cls, text: str) -> "Trees":
        head, *blocks = text.split("end of trees")[0].split("\nTree=")
        width = int(head.split("max_feature_idx=")[1].split()[0]) + 1
        sources: list[int] = []
        thresholds: list[float] = []
        left_leaves: list[int] = []
        starts, leaf_values = [0], np.zeros((len(blocks), MOST_LEAVES))
        for tree, block in enumerate(blocks):
            lines = {k: v.split() for k, _, v in (row.partition("=") for row in block.split("\n"))}
            leaves, masks = _walk(lines["left_child"], lines["right_child"])
            values = [float(lines["leaf_value"][leaf]) for leaf in leaves]
            leaf_values[tree, _SLOT_OF_LEAF[: len(leaves)]] = values
            tests = zip(
                lines["split_feature"], lines["threshold"], lines["decision_type"], strict=True
            )
            for column, threshold, decision in tests:
                # A column that was never missing in training reads a missing value as 0.
                knows_missing = int(decision) & _MISSING_IS_NAN
                left = int(decision) & _DEFAULT_LEFT if knows_missing else float(threshold) >= 0
                sources.append(int(column) + (0 if left else width))
                thresholds.append(float(threshold))
            left_leaves += masks
            starts.append(len(sources))
        used, places = np.unique(np.array(sources, np.int64), return_inverse=True)
        nodes = places, used, _round_down(np.array(thresholds)), ~np.array(left_leaves, np.uint32)
        return cls(text, np.array(starts), *nodes, leaf_values)

    def __len__(self) -> int:
        return len(self.leaf_values)

    def score(self, matrix: Array) -> Array:
        scores = np.zeros(len(matrix))
        nodes = (self.tree_starts, self.sources, self.thresholds, self.survivors)
        rows = np.require(matrix, np.float32, ["C", "W"])
        _score(rows, self.used_sources, nodes, self.leaf_values, scores)
        return scores


def _walk(lefts: list[str], rights: list[str]) -> tuple[list[int], list[int]]:
    """The leaves from left to right, and for each node a mask of the leaves on its left."""
    leaves: list[int] = []
    masks = [0] * len(lefts)

    def leaves_below(node: int) -> int:
        if node < 0:
            leaves.append(~node)
            return 1 << len(leaves) - 1
        masks[node] = leaves_below(int(lefts[node]))
        return masks[node] | leaves_below(int(rights[node]))

    leaves_below(0 if lefts else ~0)
    return leaves, masks


def _round_down(thresholds: Array) -> Array:
    """Single-precision thresholds that split single-precision values as the doubles do."""
    singles = np.clip(thresholds, -_LARGEST, _LARGEST).astype(np.float32)
    return np.where(singles > thresholds, np.nextafter(singles, -_LARGEST), singles)


@kernel
def _score(
    matrix: Array, used_sources: Array, nodes: tuple[Array, ...], leaf_values: Array, scores: Array
) -> None:
    tree_starts, sources, thresholds, survivors = nodes
    width = matrix.shape[1]
    block = np.zeros((len(used_sources), _BLOCK), np.float32)
    alive = np.empty(_BLOCK, np.uint32)
    for first in range(0, len(matrix), _BLOCK):
        rows, totals = matrix[first : first + _BLOCK], scores[first : first + _BLOCK]
        for place in range(len(used_sources)):
            column = np.uint64(used_sources[place] % width)
            missing = np.float32(np.inf if used_sources[place] >= width else -np.inf)
            for row in range(len(rows)):
                value = rows[row, column]
                block[place, row] = min(value, _LARGEST) if value == value else missing
        for tree in range(len(leaf_values)):
            for row in range(_BLOCK):
                alive[row] = _ALL_LEAVES
            for node in range(tree_starts[tree], tree_starts[tree + 1]):
                source, threshold, mask = (
                    np.uint64(sources[node]),
                    thresholds[node],
                    survivors[node],
                )
                for row in range(_BLOCK):
                    alive[row] &= mask if block[source, row] > threshold else np.uint32(_ALL_LEAVES)
            for row in range(len(rows)):
                leftmost = np.uint32(alive[row] & -alive[row])
                totals[row] += leaf_values[tree, np.uint32(leftmost * _DE_BRUIJN) >> np.uint32(27)]
