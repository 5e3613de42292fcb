"""Labels that look wrong, found by item response theory over a pool of classifiers."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ltr.learn.splits import folds
from ltr.parallel import map_threads
from ltr.progress import progress
from ltr.ratings.irt import fit_responses
from ltr.ratings.items import Responses
from ltr.storage import Array

NOISE_WEIGHT = 0.25
# The share is of each class, because a rare class is hard to predict without being mislabelled.
_LARGEST_NOISE_SHARE = 0.1
_MOST_SUSPECTS = 1_500
_ROWS_A_TREE = 2_000
_FEWEST_GUESSERS = 10


@dataclass(frozen=True)
class Task:
    """Instances to classify. Those of one group always share a fold."""

    matrix: Array  # Standardised, with nothing missing.
    labels: Array  # Classes, numbered from 0.
    splits: Sequence[tuple[Array, Array]]

    @classmethod
    def of(cls, matrix: Array, labels: Array, groups: Array, count: int, seed: int) -> "Task":
        known = np.isfinite(matrix)
        centred = np.where(known, matrix, 0).astype(np.float32)
        centred -= centred.sum(axis=0, dtype=float) / np.maximum(known.sum(axis=0), 1)
        centred *= known
        spreads = centred.std(axis=0)
        centred /= np.where(spreads > 0, spreads, 1)
        return cls(centred, labels, list(folds(groups, count, seed)))


def tree_votes(
    task: Task, trees: int, random: np.random.Generator, balanced: bool = False
) -> Array:
    """(trees, instances): the class that each of a random forest's trees gives, out of fold."""
    votes = np.empty((trees, len(task.labels)), np.uint8)
    with progress("Growing trees", trees * len(task.splits)) as advance:
        for training, held_out in task.splits:
            labels = task.labels[training]
            chances = 1 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))
            shape = trees, min(len(training), _ROWS_A_TREE)
            samples = random.choice(training, shape, p=chances / chances.sum())
            vote = partial(_vote, task, task.matrix[held_out], int(random.integers(2**31)))
            votes[:, held_out] = list(map_threads(vote, list(enumerate(samples))))
            advance(trees)
    return votes


def _vote(task: Task, unseen: Array, seed: int, numbered_sample: tuple[int, Array]) -> Array:
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    number, sample = numbered_sample
    # A row that was drawn twice is given once with twice the weight, which is faster.
    rows, draws = np.unique(sample, return_counts=True)
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=seed + number)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        tree.fit(task.matrix[rows], task.labels[rows], draws, check_input=False)
        return np.asarray(tree.predict(unseen, check_input=False))


def forests(
    votes: Array, sizes: Sequence[int], runs: int, random: np.random.Generator
) -> pd.DataFrame:
    """A row of predictions for each forest.

    Given the training rows, a forest's trees are independent draws from one distribution. So
    forests are drawn with replacement from one pool of trees instead of each growing its own.
    """
    chances = np.full(len(votes), 1 / len(votes))
    drawn = random.multinomial(np.repeat(sizes, runs), chances).astype(np.float32)
    tallies = [drawn @ (votes == label).astype(np.float32) for label in range(votes.max() + 1)]
    names = pd.Index([f"forest of {size}" for size in sizes]).repeat(runs)
    return pd.DataFrame(np.argmax(tallies, axis=0), names)


def guessers(labels: Array, random: np.random.Generator) -> pd.DataFrame:
    """Random guesses. Without them, an instance that every model misses would have no slope.

    Each instance is given each class equally often, so that none looks hard by chance.
    """
    classes = max(labels.max() + 1, 2)
    deck = np.tile(np.arange(classes), -(-_FEWEST_GUESSERS // classes))
    guesses = random.permuted(np.tile(deck[:, None], len(labels)), axis=0)
    return pd.DataFrame(guesses, ["random guess"] * len(deck))


def other_families(task: Task, seed: int) -> pd.DataFrame:
    """A row of predictions for each of a spread of classifiers that are not forests."""
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.naive_bayes import GaussianNB
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.tree import DecisionTreeClassifier

    fewest = min(len(training) for training, _ in task.splits)
    models: dict[str, Any] = {
        **{
            f"tree of depth {n}": DecisionTreeClassifier(max_depth=n, random_state=seed)
            for n in (1, 2, 3, 5, 8)
        },
        **{f"{k} nearest": KNeighborsClassifier(k) for k in (1, 3, 5, 9, 17, 33) if k <= fewest},
        **{f"logistic, C {c}": LogisticRegression(C=c) for c in (0.001, 0.01, 0.1, 1)},
        **{f"ridge, α {alpha}": RidgeClassifier(alpha) for alpha in (1, 100)},
        "naive Bayes": GaussianNB(var_smoothing=1e-3),
    }
    predictions = np.empty((len(models), len(task.labels)), int)
    with progress("Asking other models", len(task.splits)) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A model that has not converged is just a weaker one.
        for training, held_out in task.splits:
            matrix, labels = task.matrix[training], task.labels[training]
            predictions[:, held_out] = labels[0]  # This stands if only one class was seen.
            for row, model in enumerate(models.values() if np.ptp(labels) else ()):
                predictions[row, held_out] = model.fit(matrix, labels).predict(
                    task.matrix[held_out]
                )
            advance(1)
    return pd.DataFrame(predictions, list(models))


def noise_weights(matrix: Array, gains: Array, query_of_pair: Array, seed: int) -> Array:
    """A weight for each pair: 1, or `NOISE_WEIGHT` if its label looks wrong.

    A label looks wrong if nearly every tree misses it, and better forests miss it more often.
    """
    weights, labels = np.ones(len(gains), np.float32), is_relevant(gains, query_of_pair).astype(int)
    if len(np.unique(query_of_pair[labels == 1])) < 3:
        return weights
    random = np.random.default_rng(seed)
    votes = tree_votes(Task.of(matrix, labels, query_of_pair, 3, seed), 24, random, balanced=True)
    errors = (votes != labels).mean(axis=0)
    suspects = np.concatenate([_most_missed(errors, labels == label, random) for label in (0, 1)])
    rows = np.append(suspects, balanced_sample(labels, 2 * len(suspects) + 200, random))
    pool = [forests(votes[:, rows], (1, 3, 9, 33), 5, random), guessers(labels[rows], random)]
    fit = fit_responses(Responses.from_matrix(pd.concat(pool).to_numpy() == labels[rows]))
    weights[suspects[fit.items["a"].to_numpy()[: len(suspects)] < 0]] = NOISE_WEIGHT
    return weights


def is_relevant(gains: Array, queries: Array) -> Array:
    """Whether each gain is above its query's mean, which suits both grades and click rates."""
    return np.asarray(gains > pd.Series(gains).groupby(queries).transform("mean") + 1e-6)


def balanced_sample(labels: Array, most: int, random: np.random.Generator) -> Array:
    """At most `most` rows, drawn from each class in turn, so that a rare class is kept whole."""
    order = random.permutation(len(labels))
    turns = pd.Series(order).groupby(labels[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:most]])


def _most_missed(errors: Array, among: Array, random: np.random.Generator) -> Array:
    rows = random.permutation(np.flatnonzero(among & (errors >= 0.85)))
    most = min(int(_LARGEST_NOISE_SHARE * among.sum()), _MOST_SUSPECTS)
    return rows[np.argsort(-errors[rows], kind="stable")[:most]]
