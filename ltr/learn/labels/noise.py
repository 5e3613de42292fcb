"""Training pairs whose labels look wrong, found by item response theory (`train --denoise`)."""

import numpy as np
import pandas as pd

from ltr.learn.labels.classifier_pool import Task, forests, guessers, tree_votes
from ltr.ratings.irt import fit_responses
from ltr.ratings.items import Responses
from ltr.storage import Array

NOISE_WEIGHT = 0.25
# The share is of each class, because a rare class is hard to predict without being mislabelled.
_LARGEST_NOISE_SHARE = 0.1
_MOST_SUSPECTS = 1_500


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
