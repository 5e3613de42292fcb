"""The linear ranker: a listwise fit near the untrained blend, then coordinate ascent on nDCG@10."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from ltr.features.group import Feature
from ltr.jit import kernel
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners.learner import Learner
from ltr.offline.metrics import Ideal, Metric
from ltr.storage import Array, save_arrays

CUTOFF = 10
# The untrained blend counts as this many queries, so it matters less as queries are added.
_PRIOR_QUERIES = 40.0
_PRIOR_SPREAD = 1.5
_LEAST_T = 2.5  # The ascent takes a step only if its gain is this many standard errors.
_STEPS = (0.1, 0.3, 1.0)
_MOST_ROWS = 250_000


@dataclass(eq=False)
class Linear(Learner):
    weights: Array = field(default_factory=lambda: np.empty(0))
    # Each column's mean, which stands in for a missing value.
    centres: Array = field(default_factory=lambda: np.empty(0))
    seed: int = 0
    scale = 1.0  # By how much the weights were rescaled.

    def fit(self, dataset: RankingDataset) -> Self:
        start, random = UntrainedBlend().fit(dataset), np.random.default_rng(self.seed)
        rows = dataset.sample(_MOST_ROWS, random)
        columns, spreads = _standardised(rows, start.centres)
        prior = _PRIOR_SPREAD * start.weights * spreads
        least = np.array([feature.min_weight for feature in rows.features], float)
        is_free = np.isnan(least)
        bounds = np.where(is_free, -np.inf, _PRIOR_SPREAD * least * start.scale * spreads)
        weights = _fit_listwise(columns, rows, prior, bounds)
        weights /= (weights.astype(np.float32) @ columns).std() or 1
        lists = rows.offsets, _unit_gains(rows)
        _ascend(columns, lists, random.permutation(np.flatnonzero(is_free)), weights)
        self.weights, self.centres = weights / spreads, start.centres
        self._rescaled(rows)
        # Where labels are only partly trusted, the rest of the weight goes to the untrained blend,
        # without its features that learn from labels.
        blend = start.weights * is_free
        self.weights = dataset.trust * self.weights + (1 - dataset.trust) * blend
        return self

    def plus(self, weights: Array) -> Self:
        """A copy with these weights added to its own."""
        return replace(self, weights=self.weights + weights)

    def score(self, matrix: Array) -> Array:
        scores, used = np.zeros(len(matrix)), np.flatnonzero(self.weights)
        rows = np.require(matrix, np.float32, ["C", "W"])
        _score(rows, used, self.weights[used], self.centres[used], scores)
        return scores

    def contributions(self, matrix: Array) -> Array:
        return np.asarray(np.where(np.isfinite(matrix), matrix - self.centres, 0) * self.weights)

    def save(self, folder: Path) -> None:
        save_arrays(folder, {"weights": self.weights, "centres": self.centres})

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(np.load(folder / "weights.npy"), np.load(folder / "centres.npy"))

    def _rescaled(self, rows: RankingDataset) -> Self:
        """Scale the weights so that scores have a standard deviation of 1 within queries."""
        self.scale = 1 / (rows.centred(rows.scored_by(self.score)).std() or 1.0)
        self.weights = self.weights * self.scale
        return self


class UntrainedBlend(Linear):
    """The features' own prior weights or, where there are none, the best single feature."""

    def fit(self, dataset: RankingDataset) -> Self:
        sample = dataset.sample(20_000, np.random.default_rng(0))
        known = np.isfinite(sample.matrix)
        sums = np.where(known, sample.matrix, 0).sum(0, np.float64)
        self.centres = sums / np.maximum(known.sum(0), 1)
        self.weights = np.array([feature.prior for feature in dataset.features])
        if not self.weights.any():
            self.weights[np.argmax([sample.ndcg(column).sum() for column in sample.matrix.T])] = 1
        return self._rescaled(sample)


def is_of_text(feature: Feature) -> bool:
    """Whether a feature is in the blend and needs no labels. Those that do have a least weight."""
    return bool(feature.prior) and feature.min_weight is None


def text_blend(dataset: RankingDataset) -> Linear:
    """The part of the untrained blend that owes nothing to labels."""
    blend = UntrainedBlend().fit(dataset)
    return Linear(blend.weights * list(map(is_of_text, dataset.features)), blend.centres)


def _standardised(rows: RankingDataset, centres: Array) -> tuple[Array, Array]:
    """The matrix by column, centred within each query and scaled to 1; and each column's scale."""
    columns, spreads = np.empty((len(centres), len(rows.pairs)), np.float32), np.ones(len(centres))
    for span, block in rows.blocks():
        columns[:, span] = block.T
    for place, column in enumerate(columns):
        column[~np.isfinite(column)] = centres[place]
        centred = rows.centred(column)
        spread = centred.std()
        # A column that varies only between queries, or only by rounding, orders nothing.
        varies = spread > 1e-5 * np.abs(column).mean()
        spreads[place] = spread if varies else 1
        column[:] = centred / spreads[place] if varies else 0
    return columns, spreads


def _unit_gains(rows: RankingDataset) -> Array:
    """Gains scaled so that each query's ideal DCG is 1."""
    in_order = rows.gains[np.lexsort((-rows.gains, rows.query_of_row))]
    best = Metric("dcg", CUTOFF).score(in_order, rows.offsets, Ideal.of(in_order, rows.offsets))
    return np.asarray(rows.gains / np.maximum(best, 1e-12)[rows.query_of_row])


def _fit_listwise(columns: Array, rows: RankingDataset, prior: Array, least: Array) -> Array:
    """Ridge-penalised softmax regression.

    nDCG is a jagged function of the weights, so with few queries coordinate ascent alone would
    stop at a poor local maximum.
    """
    from scipy.optimize import Bounds, minimize

    firsts, owners = rows.offsets[:-1], rows.query_of_row
    masses, counts = np.add.reduceat(rows.gains, firsts), np.ones(len(firsts))
    if rows.labelled.source == "clicks":  # A query with little gain may have only a stray click.
        counts = np.minimum(masses / np.median(masses), 1)
    targets = rows.gains * (counts / masses)[owners]

    def loss(weights: Array) -> tuple[float, Array]:
        # einsum, unlike BLAS, sums in the same order whatever the number of threads.
        scores = np.einsum("c,cr->r", weights.astype(np.float32), columns).astype(np.float64)
        scores -= np.maximum.reduceat(scores, firsts)[owners]
        shares = np.exp(scores)
        totals = np.add.reduceat(shares, firsts)
        errors = (shares * (counts / totals)[owners] - targets).astype(np.float32)
        pull = _PRIOR_QUERIES * (weights - prior)
        value = (
            (counts * np.log(totals)).sum()
            - (targets * scores).sum()
            + (pull * (weights - prior)).sum() / 2
        )
        return value, np.einsum("cr,r->c", columns, errors) + pull

    fitted: Array = minimize(
        loss, prior, jac=True, bounds=Bounds(least), method="L-BFGS-B", options={"maxiter": 50}
    ).x
    return fitted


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
def _ascend(columns: Array, lists: tuple[Array, Array], order: Array, weights: Array) -> None:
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
                for row in range(len(scores)):
                    trial[row] = scores[row] + np.float32(step) * columns[column, row]
                _dcg_by_query(trial, lists, trial_values)
                gain = squares = 0.0
                for query in range(len(values)):
                    gain += trial_values[query] - values[query]
                    squares += (trial_values[query] - values[query]) ** 2
                if gain - _LEAST_T * math.sqrt(squares) > best_gain:
                    best_gain, best_step = gain - _LEAST_T * math.sqrt(squares), step
                if gain < -math.sqrt(squares):  # Clearly worse: a longer step will be, too.
                    break
        if best_step:
            weights[column] += best_step
            for row in range(len(scores)):
                scores[row] += np.float32(best_step) * columns[column, row]
            _dcg_by_query(scores, lists, values)
