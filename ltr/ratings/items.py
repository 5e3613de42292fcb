"""Item characteristic curves, and fitting them to responses at known abilities.

An item is a row (a, d, c): P(right) = c + (1 − c)·σ(a·θ + d). The usual difficulty is b = −d/a;
fitting d instead lets a slope pass through zero on its way to being negative.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from ltr.storage import Array

IrtModel = Literal["1pl", "2pl", "3pl"]

# Bounds on (a, d, c). Without them or a prior, an item that all or none got right would diverge.
LOWEST = np.array([-15.0, -25.0, 0.0])
HIGHEST = np.array([15.0, 25.0, 0.9])
_LONGEST_STEP = np.array([1.0, 2.0, 0.1])
_HALVINGS = 6


@dataclass(frozen=True)
class Responses:
    """Respondent `respondent[n]` got item `item[n]` right if `correct[n]`; numbers start at 0."""

    respondent: Array
    item: Array
    correct: Array
    respondents: int
    items: int

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Responses":
        """From a row a respondent and a column an item; NaN is no response."""
        respondent, item = np.nonzero(~np.isnan(matrix))
        return cls(respondent, item, matrix[respondent, item] > 0, *matrix.shape)

    def where(self, kept: Array) -> "Responses":
        return replace(
            self, respondent=self.respondent[kept], item=self.item[kept], correct=self.correct[kept]
        )

    def item_counts(self) -> tuple[Array, Array]:
        """Each item's responses, and the right ones among them."""
        return _counts(self.item, self.correct, self.items)

    def respondent_counts(self) -> tuple[Array, Array]:
        return _counts(self.respondent, self.correct, self.respondents)


def _counts(owner: Array, correct: Array, size: int) -> tuple[Array, Array]:
    return np.bincount(owner, minlength=size), np.bincount(owner[correct], minlength=size)


@dataclass(frozen=True)
class ItemModel:
    """Which of (a, d, c) are fitted, and their normal prior. The 1PL has one common slope."""

    name: IrtModel = "2pl"
    centre: tuple[float, float, float] = (1.0, 0.0, 0.15)
    spread: tuple[float, float, float] = (2.0, 4.0, 0.1)

    @property
    def width(self) -> int:
        return 3 if self.name == "3pl" else 2

    def precision(self, items: int) -> Array:
        precision: Array = np.array(self.spread[: self.width]) ** -2.0
        if self.name == "1pl":
            precision[0] /= items  # The common slope has one prior, shared out among the items.
        return precision

    def offsets(self, items: Array) -> Array:
        offsets: Array = (items - self.centre)[:, : self.width]
        return offsets

    def log_prior(self, items: Array) -> Array:
        return np.asarray(-0.5 * self.offsets(items) ** 2 @ self.precision(len(items)))


@dataclass(frozen=True)
class Trials:
    """Item `item[n]` was tried `total[n]` times at `ability[n]`, and `right[n]` were right."""

    item: Array
    ability: Array
    right: Array
    total: Array

    @classmethod
    def of(cls, responses: Responses, abilities: Array) -> "Trials":
        right = responses.correct.astype(float)
        return cls(responses.item, abilities[responses.respondent], right, np.ones(len(right)))


def _logistic(items: Array, ability: Array) -> Array:
    logit = np.clip(items[..., 0] * ability + items[..., 1], -30, 30)
    return np.asarray(1 / (1 + np.exp(-logit)))


def probability(items: Array, ability: Array) -> Array:
    """P(right); `items[..., 0]` is broadcast against `ability`."""
    return np.asarray(items[..., 2] + (1 - items[..., 2]) * _logistic(items, ability))


def derivatives(items: Array, ability: Array) -> tuple[Array, list[Array]]:
    """P(right), and its derivatives in a, d and c."""
    logistic, guessing = _logistic(items, ability), items[..., 2]
    by_d = (1 - guessing) * logistic * (1 - logistic)
    return guessing + (1 - guessing) * logistic, [by_d * ability, by_d, 1 - logistic]


def log_likelihoods(items: Array, trials: Trials) -> Array:
    """The log-likelihood of each item."""
    chance = probability(items[trials.item], trials.ability)
    terms = trials.right * np.log(chance) + (trials.total - trials.right) * np.log1p(-chance)
    return np.bincount(trials.item, terms, len(items))


def slope_and_information(items: Array, trials: Trials, model: ItemModel) -> tuple[Array, Array]:
    """Each item's gradient of the log-posterior, and its Fisher information matrix."""
    chance, by = derivatives(items[trials.item], trials.ability)
    variance = chance * (1 - chance)
    residual, weight = (trials.right - trials.total * chance) / variance, trials.total / variance
    precision = model.precision(len(items))
    slope = -model.offsets(items) * precision
    information = np.tile(np.diag(precision + 1e-9), (len(items), 1, 1))
    for row, column in combinations_with_replacement(range(model.width), 2):
        if row == column:
            slope[:, row] += np.bincount(trials.item, residual * by[row], len(items))
        terms = weight * by[row] * by[column]
        information[:, row, column] += np.bincount(trials.item, terms, len(items))
        information[:, column, row] = information[:, row, column]
    return slope, information


def improve(items: Array, trials: Trials, model: ItemModel) -> Array:
    """One step of Fisher scoring for every item, halved until the posterior does not fall."""
    step = _scoring_step(items, *slope_and_information(items, trials, model), model)
    together = np.max if model.name == "1pl" else np.asarray
    step /= np.reshape(together(np.abs(step / _LONGEST_STEP).max(axis=1, initial=1)), (-1, 1))
    before = log_likelihoods(items, trials) + model.log_prior(items)
    for _ in range(_HALVINGS):
        moved = np.clip(items + step, LOWEST, HIGHEST)
        gain = log_likelihoods(moved, trials) + model.log_prior(moved) - before
        harmed = (np.full(len(items), gain.sum()) if model.name == "1pl" else gain) < -1e-9
        if not harmed.any():
            break
        step[harmed] /= 2
    return np.where(harmed[:, None], items, moved)


def _scoring_step(items: Array, slope: Array, information: Array, model: ItemModel) -> Array:
    step, width = np.zeros(items.shape), model.width
    # A parameter that is at its bound and would move past it is held fixed in this step.
    free = ~np.where(slope < 0, (items <= LOWEST)[:, :width], (items >= HIGHEST)[:, :width])
    if model.name == "1pl":
        coupling = free[:, 1] * information[:, 0, 1] / information[:, 1, 1]
        step[:, 0] = (slope[:, 0] - coupling * slope[:, 1]).sum() / (
            information[:, 0, 0] - coupling * information[:, 0, 1]
        ).sum()
        step[:, 1] = free[:, 1] * slope[:, 1] / information[:, 1, 1] - coupling * step[:, 0]
    else:
        held = np.where(free[:, :, None] & free[:, None, :], information, np.eye(width))
        step[:, :width] = np.linalg.solve(held, (slope * free)[:, :, None])[:, :, 0]
    return step


def starting_items(responses: Responses) -> Array:
    tried, right = responses.item_counts()
    intercept = np.log((right + 0.5) / (tried - right + 0.5))
    return np.column_stack([np.ones(responses.items), intercept, np.zeros(responses.items)])


def discriminations(responses: Responses, abilities: Array, fewest: int = 4) -> Array:
    """2PL slopes at these abilities; NaN without `fewest` responses, right and wrong ones both."""
    tried, right = responses.item_counts()
    identified = (tried >= fewest) & (right > 0) & (right < tried)
    kept = responses.where(identified[responses.item])
    number = np.cumsum(identified) - 1
    kept = Responses(
        kept.respondent, number[kept.item], kept.correct, kept.respondents, int(identified.sum())
    )
    slopes = np.full(responses.items, np.nan)
    if kept.items:
        items = starting_items(kept)
        trials = Trials.of(kept, abilities - abilities[kept.respondent].mean())
        for _ in range(3):
            items = improve(items, trials, ItemModel(spread=(1.0, 2.0, 1.0)))
        slopes[identified] = items[:, 0]
    return slopes
