"""Training and held-out parts of a dataset, made so that no label reaches its own features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal, get_args

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.learn.dataset import RankingDataset
from ltr.query.query import Query
from ltr.storage import Array

FoldsBy = Literal["query", "topic"]

FEWEST_QUERIES = 8
_CROSS_FITS = 8
_ENOUGH_HELD_OUT = 200
_FEWEST_DATED = 200


def informative(labelled: Labelled) -> Array:
    """Whether each query has known pairs that differ in gain. Only such queries teach an order."""
    known = labelled.weights > 0
    gains = pd.Series(labelled.gains[known]).groupby(labelled.batch.query_of_pair[known])
    return gains.nunique().reindex(range(len(labelled.batch.queries)), fill_value=0).to_numpy() > 1


def cross_fitted(features: FeatureSet, training: Labelled, batch: Batch, seed: int) -> Array:
    """The features of `batch`, each query's learned without the labels of that query.

    `training` holds the labels that the feature groups may learn from.
    """
    matrix = np.empty((len(batch.docs), len(features.columns)), np.float32)
    groups = query_groups([*training.batch.queries, *batch.queries])
    known = len(training.batch.queries)
    parts = [(np.arange(known), np.arange(known, len(groups)))]
    if np.isin(groups[known:], groups[:known]).any():
        parts = list(folds(groups, _CROSS_FITS, seed))
    for others, fold in parts if features.groups else ():
        if len(own := fold[fold >= known] - known):
            learned = features.learn(training.take(others[others < known]))
            values = map_pairs(learned.compute, batch.take(own), "Cross-fitting features")
            matrix[batch.pairs_of(own)] = values
    return matrix


def part_of(
    dataset: RankingDataset, queries: Array, training: Array, seed: int, *, known_only: bool = True
) -> RankingDataset:
    """The pairs of `queries`, with the features that the labels of `training` give them."""
    labelled, groups = dataset.labelled, dataset.learning_groups
    pairs = labelled.batch.pairs_of(queries)
    values = cross_fitted(groups, labelled.take(training), labelled.batch.take(queries), seed)
    is_stored = dataset.places[pairs] >= 0
    learned = np.zeros((dataset.places.max(initial=-1) + 1, len(groups.columns)), np.float32)
    pairs = pairs[is_stored]
    learned[dataset.places[pairs]] = values[is_stored]
    pairs = pairs[labelled.weights[pairs] > 0] if known_only else pairs
    # Each query's rows are shuffled, so that ties do not favour the file's or the engine's order.
    keys = np.random.default_rng(0).random(len(pairs)), labelled.batch.query_of_pair[pairs]
    return replace(dataset, queries=queries, pairs=pairs[np.lexsort(keys)], learned=learned)


def training_set(dataset: RankingDataset, queries: Array, seed: int) -> RankingDataset:
    """Those of the queries that teach an order."""
    return part_of(dataset, queries[informative(dataset.labelled)[queries]], queries, seed)


def split(
    dataset: RankingDataset, training: Array, held_out: Array, seed: int
) -> tuple[RankingDataset, RankingDataset]:
    return training_set(dataset, training, seed), part_of(dataset, held_out, training, seed)


def validation_splits(
    dataset: RankingDataset, queries: Array, seed: int, most: int = 4
) -> list[tuple[RankingDataset, RankingDataset]]:
    """The latest quarter of dated queries is held out. Otherwise a random quarter is, and this is
    repeated until enough queries have been tested, or `most` times."""
    teaches = informative(dataset.labelled)
    if teaches[queries].sum() < FEWEST_QUERIES:
        return []
    members = [dataset.labelled.batch.queries[position] for position in queries]
    groups, splits, tested = query_groups(members), [], 0
    for first, second in by_date(members, groups, 0.25) or islice(folds(groups, 4, seed), most):
        training, held_out = queries[first], queries[second]
        if tested < _ENOUGH_HELD_OUT and teaches[training].any() and teaches[held_out].any():
            splits.append(split(dataset, training, held_out, seed))
            tested += len(held_out)
    return splits


def fold_count(count: int | None, by: FoldsBy) -> int | None:
    """Folds by topic are five unless a count is given."""
    if by not in get_args(FoldsBy) or (count is not None and count < 2):
        raise InputError("cross-validation needs 2 or more folds, by query or by topic")
    return count or (5 if by == "topic" else None)


def outer_folds(
    dataset: RankingDataset, count: int | None, by: FoldsBy, seed: int
) -> list[tuple[Array, Array]]:
    """Without a count, the latest 30% of dated queries are held out, or else five folds."""
    count, queries = fold_count(count, by), dataset.labelled.batch.queries
    groups, teaches = query_groups(queries), informative(dataset.labelled)
    if by == "topic":  # Repeats of a query follow the topic of its first occurrence.
        groups = pd.Series(dataset.topics).groupby(groups).transform("first").to_numpy()
    parts = (not count and by_date(queries, groups, 0.3)) or list(folds(groups, count or 5, seed))
    if len(parts) < (count or 1) or not all(teaches[training].any() for training, _ in parts):
        raise InputError(f"there are too few labelled queries for {count or 5} folds")
    return parts


def query_groups(queries: Sequence[Query]) -> Array:
    """A number for each query, shared by queries of the same words."""
    names = [" ".join(sorted(query.words)) or f"\t{query.query_id}" for query in queries]
    return pd.factorize(np.array(names, object))[0]


def folds(groups: Array, count: int, seed: int) -> Iterator[tuple[Array, Array]]:
    """The training and the held-out positions of each fold. A group stays in one fold."""
    distinct, members = np.unique(groups, return_inverse=True)
    fold = (np.random.default_rng(seed).permutation(len(distinct)) % count)[members]
    for number in range(min(count, len(distinct))):
        yield np.flatnonzero(fold != number), np.flatnonzero(fold == number)


def by_date(queries: Sequence[Query], groups: Array, share: float) -> list[tuple[Array, Array]]:
    """One fold that holds out the latest `share` of the queries, or none if few have dates."""
    dates = [query.before for query in queries]
    if None in dates or len(dates) < _FEWEST_DATED:
        return []
    latest = np.argsort(np.array(dates), kind="stable")[int(len(dates) * (1 - share)) :]
    later = np.isin(groups, groups[latest])
    return [(np.flatnonzero(~later), np.flatnonzero(later))]
