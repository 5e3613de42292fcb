"""Exact SHAP values of trees, equal to LightGBM's `pred_contrib` without importing LightGBM.

On the path to a leaf, let z be the share of training rows that passed a feature's tests, and o
be 1 if this row passes them. The leaf adds to that feature its value times (o - z) times the
integral, for u from 0 to 1, of the product over the other features of z + (o - z)u. This is a
polynomial, so Gauss-Legendre quadrature is exact.
"""

import numpy as np

from ltr.jit import kernel
from ltr.learn.learners.trees import MOST_LEAVES, Trees
from ltr.storage import Array


def shap_values(trees: Trees, matrix: Array) -> Array:
    """(rows, columns). A row's values add up to its score less the mean score in training."""
    sources = trees.used_sources[trees.sources]
    columns, missing_goes_right = sources % matrix.shape[1], sources >= matrix.shape[1]
    values = matrix.astype(np.float32).T[columns].clip(max=np.finfo(np.float32).max)
    tests = values > trees.thresholds[:, None]
    goes_right = np.where(np.isnan(values), missing_goes_right[:, None], tests)
    points, weights = np.polynomial.legendre.leggauss(trees.depth // 2 + 1)
    nodes = trees.tree_starts, columns, ~trees.survivors, trees.right_leaves
    leaves, parts = (trees.leaf_values, trees.leaf_counts), np.zeros(matrix.shape)
    _add_leaves(nodes, leaves, goes_right, ((points + 1) / 2, weights / 2), parts)
    return parts


@kernel
def _rows_in(leaves: int, counts: Array) -> float:
    total = 0.0
    for leaf in range(len(counts)):
        total += counts[leaf] * (leaves >> leaf & 1)
    return total


@kernel
def _add_leaves(
    nodes: tuple[Array, ...],
    leaves: tuple[Array, Array],
    goes_right: Array,
    quadrature: tuple[Array, Array],
    parts: Array,
) -> None:
    (starts, columns, lefts, rights), (values, counts) = nodes, leaves
    points, weights = quadrature
    features, shares = np.empty(MOST_LEAVES, np.int64), np.empty(MOST_LEAVES)
    passes = np.empty((MOST_LEAVES, len(parts)))
    for tree in range(len(values)):
        for leaf in range(starts[tree + 1] - starts[tree] + 1):
            count = 0  # Of the distinct features on the path to this leaf.
            for node in range(starts[tree], starts[tree + 1]):
                below, is_right = lefts[node] | rights[node], (rights[node] >> leaf & 1) == 1
                if not below >> leaf & 1:
                    continue
                place, features[count] = 0, columns[node]
                while features[place] != columns[node]:
                    place += 1
                if place == count:
                    count, shares[place] = count + 1, 1.0
                    for row in range(len(parts)):
                        passes[place, row] = 1.0
                branch = _rows_in(rights[node] if is_right else lefts[node], counts[tree])
                shares[place] *= max(branch, 1e-9) / max(_rows_in(below, counts[tree]), 1e-9)
                for row in range(len(parts)):
                    passes[place, row] *= goes_right[node, row] == is_right
            for row in range(len(parts)):
                for point in range(len(points)):
                    u, product = points[point], values[tree, leaf] * weights[point]
                    for place in range(count):
                        product *= shares[place] + (passes[place, row] - shares[place]) * u
                    for place in range(count):
                        gap = passes[place, row] - shares[place]
                        parts[row, features[place]] += product * gap / (shares[place] + gap * u)
