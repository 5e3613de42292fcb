"""Held-out queries decide how many trees to grow, and whether the model is worth using."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr.compiled import map_threads
from ltr.learn.examples import Examples
from ltr.learn.folds import by_date, folds
from ltr.learn.learners.linear import fit_linear, untrained
from ltr.learn.ranker import Ranker, System, boosting_from
from ltr.learn.recipe import Recipe
from ltr.learn.rows import Rows
from ltr.progress import progress
from ltr.storage import Array

FEWEST_QUERIES = 8
_PARTS = 4
_ENOUGH_HELD_OUT = 200
_TREES_A_STEP = 15
_MOST_STEPS = 40
_PATIENCE = 4


@dataclass(frozen=True)
class Split:
    training: Rows
    held_out: Rows
    queries: Array  # The held-out ones, with any that have no candidates.

    @classmethod
    def of(cls, examples: Examples, training: Array, held_out: Array, seed: int) -> "Split":
        rows = examples.training_rows(training, seed)
        return cls(rows, examples.held_out_rows(training, held_out), held_out)

    def only(self, columns: Array) -> "Split":
        return replace(
            self, training=self.training.only(columns), held_out=self.held_out.only(columns)
        )


@dataclass(frozen=True)
class Trial:
    system: System
    trees: int
    quality: dict[str, pd.DataFrame]  # Of each system, by held-out query.
    curve: pd.DataFrame  # trees, training, held_out: mean nDCG@10 among the candidates.

    def fit(self, rows: Rows, recipe: Recipe) -> Ranker:
        return Ranker.fit(rows, self.system, self.trees, recipe)


def held_out_splits(examples: Examples, queries: Array, seed: int) -> list[Split]:
    """The latest quarter of dated queries; otherwise random quarters, until they are enough."""
    if examples.informative[queries].sum() < FEWEST_QUERIES:
        return []
    family = examples.family[queries]
    members = [examples.batch.queries[position] for position in queries]
    parts = by_date(members, family, 1 / _PARTS) or folds(family, _PARTS, seed)
    splits: list[Split] = []
    for training, held_out in ((queries[first], queries[second]) for first, second in parts):
        enough = sum(len(split.queries) for split in splits) >= _ENOUGH_HELD_OUT
        if not enough and all(examples.informative[side].any() for side in (training, held_out)):
            splits.append(Split.of(examples, training, held_out, seed))
    return splits


def run_trial(
    examples: Examples, splits: Sequence[Split], recipe: Recipe, rivals: Sequence[System]
) -> Trial:
    """Fit on each split, and choose by all their held-out queries together."""
    if not splits:
        return Trial("untrained", 0, {}, pd.DataFrame())
    held_out = Rows.joined([split.held_out for split in splits])
    steps, values, training_curve = _grow(splits, held_out, recipe)

    # Each half is scored at the size that the other half chose, so the choice flatters neither.
    half = np.arange(values.shape[1]) % 2
    sizes = np.array([_best_step(values[:, half != own]) for own in (0, 1)])
    rows = np.arange(len(held_out.pairs))
    scores = {
        "untrained": np.concatenate(
            [untrained(s.training).score(s.held_out.matrix) for s in splits]
        ),
        "linear": steps[0],
        "lambdamart": steps[sizes[half[held_out.query_of_row]], rows],
    }
    queries = np.sort(np.concatenate([split.queries for split in splits]))
    quality = dict(examples.baselines)
    quality |= {name: examples.quality(held_out.pairs, score) for name, score in scores.items()}
    quality = {name: frame.iloc[queries] for name, frame in quality.items()}
    trees = _best_step(values) * _TREES_A_STEP
    curve = {
        "trees": np.arange(len(steps)) * _TREES_A_STEP,
        "training": training_curve,
        "held_out": values.mean(axis=1),
    }
    return Trial(_choose(quality, rivals), trees, quality, pd.DataFrame(curve))


def _grow(
    splits: Sequence[Split], held_out: Rows, recipe: Recipe
) -> tuple[Array, Array, list[float]]:
    """For each step: the held-out scores, their nDCG by query, and the mean in training."""
    watched = splits[0].training.sample(20_000, np.random.default_rng(0))
    with progress("Trees grown") as advance:
        linears = map_threads(lambda split: fit_linear(split.training, recipe.seed), splits)
        models = list(zip(splits, linears, strict=True))
        boostings = [boosting_from(m, s.training, recipe) for s, m in models]
        steps = [np.concatenate([linear.score(split.held_out.matrix) for split, linear in models])]
        watched_scores = linears[0].score(watched.matrix)
        values, curve = [held_out.ndcg(steps[0])], [float(watched.ndcg(watched_scores).mean())]
        while len(steps) <= min(_MOST_STEPS, _best_step(np.array(values)) + _PATIENCE):
            grown = map_threads(lambda boosting: boosting.grow(_TREES_A_STEP), boostings)
            added = [trees.score(s.held_out.matrix) for trees, s in zip(grown, splits, strict=True)]
            steps.append(steps[-1] + np.concatenate(added))
            values.append(held_out.ndcg(steps[-1]))
            watched_scores += grown[0].score(watched.matrix)
            curve.append(float(watched.ndcg(watched_scores).mean()))
            advance(_TREES_A_STEP)
    return np.array(steps), np.array(values), curve


def _best_step(values: Array) -> int:
    """The peak of the smoothed curve: a raw peak on few queries is mostly noise."""
    curve = np.pad(values.sum(axis=1), 2, mode="edge")
    return 1 + int(np.argmax(np.append(np.convolve(curve, [1, 2, 3, 2, 1], "valid")[1:], -1)))


def _choose(quality: dict[str, pd.DataFrame], rivals: Sequence[System]) -> System:
    means = {name: frame["ndcg@10"].mean() for name, frame in quality.items()}
    rivals = [name for name in rivals if name in means]
    if all(means["lambdamart"] >= means[name] for name in rivals):
        return "lambdamart"
    simpler: list[System] = ["untrained", "linear", *rivals]
    return max(simpler, key=means.__getitem__)
