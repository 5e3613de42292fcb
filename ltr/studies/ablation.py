"""What each feature group adds, and whether ratings add more than a placebo would."""

import time
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.group import Feature
from ltr.features.matrix import FeatureSet, chunks_of
from ltr.features.ratings import IrtGroup, RatingGroup, TrueSkillGroup
from ltr.learn.dataset import RankingDataset
from ltr.learn.pipeline import Pipeline
from ltr.learn.recipe import Recipe
from ltr.learn.splits import FoldsBy, outer_folds, split
from ltr.offline.significance import mean_interval
from ltr.progress import progress
from ltr.retrieve.batch import Batch

TEXT = {"bm25", "letor", "lexical", "proximity", "feedback", "translation", "latent", "semantic"}
COUNTS = {"question", "popularity"}
RATINGS = {"trueskill", "irt"}
PLACEBOS = {f"placebo_{name}" for name in RATINGS}
# Every fit gets as many, so that no difference is the luck of early stopping.
_TREES = 30


class _Placebo(RatingGroup):
    @classmethod
    def features(cls) -> list[Feature]:
        return [replace(f, name=f"placebo_{f.name}") for f in super().features()]


class _PlaceboTrueSkill(_Placebo, TrueSkillGroup):
    name = "placebo_trueskill"


class _PlaceboIrt(_Placebo, IrtGroup):
    name = "placebo_irt"


_PLACEBO_OF: dict[str, type[RatingGroup]] = {"trueskill": _PlaceboTrueSkill, "irt": _PlaceboIrt}


def ablate(
    dataset: RankingDataset,
    recipe: Recipe,
    folds: int | None,
    by: FoldsBy,
    groups: Collection[str] = (),
) -> pd.DataFrame:
    """nDCG@10 with and without each addition, and the 95% interval of the gain over queries."""
    present = list(dict.fromkeys(group for group, _ in dataset.columns))
    if unknown := set(groups) - set(present):
        raise InputError(f"{min(unknown)!r} is not among the groups: {', '.join(present)}")
    comparisons = _comparisons(present, groups or present)
    systems = list(
        dict.fromkeys(side for *_, first, second in comparisons for side in (first, second))
    )
    parts = outer_folds(dataset, folds, by, recipe.seed)
    values: dict[frozenset[str], list[float]] = {system: [] for system in systems}
    with progress("Ablating", len(parts) * len(systems)) as advance:
        for training, held_out in parts:
            rows, tested = split(dataset, training, held_out, recipe.seed)
            usable = rows.learnable()
            for system in systems:
                columns = np.array([c for c in usable if dataset.all_columns[c][0] in system], int)
                values[system] += _held_out_ndcg(rows.only(columns), tested.only(columns), recipe)
                advance(1)
    table = []
    for added, to, first, second in comparisons:
        gains = np.subtract(values[first], values[second])
        means = np.mean(values[first]), np.mean(values[second])
        table.append((added, to, *means, gains.mean(), *mean_interval(gains)))
    return pd.DataFrame(table, columns=["added", "to", "with", "without", "gain", "low", "high"])


def ablate_with_placebo(
    pipeline: Pipeline, folds: int | None, by: FoldsBy, groups: Collection[str] = ()
) -> pd.DataFrame:
    """As `ablate`, with placebos beside the ratings, and with each group's cost."""
    real, recipe = pipeline.features, pipeline.recipe
    names = [
        name for name in _PLACEBO_OF if name in real.states and RATINGS & set(groups or RATINGS)
    ]
    placebos = [_PLACEBO_OF[name](pipeline.index, recipe.seed) for name in names]
    states = FeatureSet.prepare(placebos, pipeline.data).states
    dataset = pipeline.dataset_with(
        FeatureSet([*real.groups, *placebos], {**real.states, **states})
    )
    table = ablate(dataset, recipe, folds, by, groups)
    costs = _microseconds_a_pair(real.learn(dataset.labelled), dataset.labelled.batch)
    return table.assign(microseconds=table["added"].map(costs))


def _microseconds_a_pair(features: FeatureSet, batch: Batch) -> dict[str, float]:
    """What each group costs at ranking time, on one core."""
    sample, costs = chunks_of(batch)[0], {}
    part = batch.take(sample)
    features.compute(batch.take(sample[:1]))
    for group in features.groups:
        start = time.thread_time()
        group.compute(part, features.states[group.name])
        costs[group.name] = 1e6 * (time.thread_time() - start) / max(len(part.docs), 1)
    return costs


def _held_out_ndcg(rows: RankingDataset, tested: RankingDataset, recipe: Recipe) -> list[float]:
    scores = np.zeros(len(tested.pairs))
    if rows.features:
        learner = recipe.make_learner(recipe.system or "lambdamart", _TREES)
        learner.fit(rows)
        scores = learner.score(tested.matrix)
    return tested.quality(scores)["ndcg@10"].tolist()


def _comparisons(
    present: list[str], wanted: Collection[str]
) -> list[tuple[str, str, frozenset[str], frozenset[str]]]:
    real = frozenset(present) - PLACEBOS
    rows = [(g, "all the rest", real, real - {g}) for g in present if g in real and g in wanted]
    text, ratings, counts = real & TEXT, real & RATINGS, real & COUNTS
    if text and ratings & set(wanted):
        placebo = text | (frozenset(present) & PLACEBOS)
        rows += [
            ("ratings", "text", text | ratings, text),
            ("placebo ratings", "text", placebo, text),
            ("ratings, for the placebo", "text", text | ratings, placebo),
        ]
        if counts:
            rows += [
                ("views and counts", "text", text | counts, text),
                ("ratings", "text, views and counts", text | counts | ratings, text | counts),
            ]
    return rows
