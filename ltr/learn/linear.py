"""The linear ranker: coordinate ascent on nDCG@10, from the untrained blend."""

import math
from dataclasses import dataclass

import numpy as np

from ltr.compiled import kernel, map_threads
from ltr.learn.rows import Rows
from ltr.storage import Array

CUTOFF = 10
BAGS = 8
PASSES = 2
EVIDENCE = 1.0  # A step is taken only if its gain is this many standard errors.
_ROWS_A_BAG = 40_000
_STEPS = (0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Linear:
    weights: Array
    centres: Array  # A missing value counts as its column's mean.

    def score(self, matrix: Array) -> Array:
        scores, used = np.zeros(len(matrix)), np.flatnonzero(self.weights)
        rows = np.require(matrix, np.float32, ["C", "W"])
        _score(rows, used, self.weights[used], self.centres[used], scores)
        return scores


def untrained(rows: Rows) -> Linear:
    """The features' own priors or, where there are none, the best single feature."""
    sample = rows.sample(_ROWS_A_BAG, np.random.default_rng(0))
    known = np.isfinite(sample.matrix)
    centres = np.where(known, sample.matrix, 0).sum(0, np.float64) / np.maximum(known.sum(0), 1)
    weights = np.array([feature.prior for feature in rows.features])
    if not weights.any():
        weights[np.argmax([sample.ndcg(column).sum() for column in sample.matrix.T])] = 1
    return rescaled(Linear(weights, centres), sample)


def rescaled(linear: Linear, rows: Rows) -> Linear:
    """With scores of spread 1 within queries."""
    spread = rows.centred(linear.score(rows.matrix)).std() if len(rows.matrix) else 0.0
    return Linear(linear.weights / (spread or 1.0), linear.centres)


def fit_linear(rows: Rows, seed: int) -> Linear:
    """The mean of several ascents, each on its own sample of queries, which steadies them."""
    start = untrained(rows)
    directions = np.array([feature.direction for feature in rows.features], np.float64)

    def ascend(bag: int) -> Array:
        random = np.random.default_rng([seed, bag])
        sample = rows.sample(min(_ROWS_A_BAG, 0.7 * len(rows.matrix)), random)
        filled = np.where(np.isfinite(sample.matrix), sample.matrix, start.centres)
        columns = sample.centred(filled).T
        spreads = columns.std(axis=1)
        usable = spreads > 1e-6 * (np.abs(start.centres) + 1e-3)
        spreads[~usable] = 1
        standard = np.ascontiguousarray(columns / spreads[:, None], np.float32)
        weights = start.weights * spreads
        order = np.concatenate([random.permutation(np.flatnonzero(usable)) for _ in range(PASSES)])
        # Each query's gains are scaled so that its ideal DCG is 1.
        _ascend(
            standard,
            (sample.offsets, sample.unit_gains(CUTOFF)),
            order,
            directions,
            weights,
            EVIDENCE,
        )
        return rescaled(Linear(weights / spreads, start.centres), sample).weights

    weights = np.mean(map_threads(ascend, range(BAGS)), axis=0)
    return rescaled(Linear(weights, start.centres), rows)


@kernel
def _score(matrix: Array, used: Array, weights: Array, centres: Array, scores: Array) -> None:
    for row in range(len(matrix)):
        total = 0.0
        for place in range(len(used)):
            offset = matrix[row, np.uint64(used[place])] - centres[place]
            total += weights[place] * offset if math.isfinite(offset) else 0.0
        scores[row] = total


@kernel
def _dcg_by_query(scores: Array, lists: tuple[Array, Array], values: Array) -> None:
    offsets, gains = lists
    top_scores, top_gains = np.empty(CUTOFF, np.float32), np.empty(CUTOFF)
    for query in range(len(values)):
        for place in range(CUTOFF):
            top_scores[place], top_gains[place] = -np.inf, 0.0
        for row in range(np.uint64(offsets[query]), np.uint64(offsets[query + 1])):
            if scores[row] > top_scores[CUTOFF - 1]:
                place = CUTOFF - 1
                while place and scores[row] > top_scores[place - 1]:
                    top_scores[place] = top_scores[place - 1]
                    top_gains[place] = top_gains[place - 1]
                    place -= 1
                top_scores[place], top_gains[place] = scores[row], gains[row]
        values[query] = 0.0
        for place in range(CUTOFF):
            values[query] += top_gains[place] / math.log2(place + 2)


@kernel
def _ascend(
    columns: Array,
    lists: tuple[Array, Array],
    order: Array,
    directions: Array,
    weights: Array,
    evidence: float,
) -> None:
    scores = np.zeros(columns.shape[1], np.float32)
    trial = np.empty(len(scores), np.float32)
    values, trial_values = np.empty(len(lists[0]) - 1), np.empty(len(lists[0]) - 1)
    for column in range(len(weights)):
        for row in range(len(scores)):
            scores[row] += weights[column] * columns[column, row]
    _dcg_by_query(scores, lists, values)
    for column in order:
        best_gain = best_step = 0.0
        for sign in (1.0, -1.0):
            for size in _STEPS:
                step = sign * size
                if (weights[column] + step) * directions[column] < 0:
                    step = -weights[column]
                if step == 0:
                    break
                for row in range(len(scores)):
                    trial[row] = scores[row] + np.float32(step) * columns[column, row]
                _dcg_by_query(trial, lists, trial_values)
                gain = squares = 0.0
                for query in range(len(values)):
                    gain += trial_values[query] - values[query]
                    squares += (trial_values[query] - values[query]) ** 2
                if gain - evidence * math.sqrt(squares) > best_gain:
                    best_gain, best_step = gain - evidence * math.sqrt(squares), step
                if gain < -math.sqrt(squares):  # Clearly worse: a longer step will be, too.
                    break
        if best_step:
            weights[column] += best_step
            for row in range(len(scores)):
                scores[row] += np.float32(best_step) * columns[column, row]
            _dcg_by_query(scores, lists, values)
