"""Model selection: held-out queries decide how many trees to grow, and which ranker to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners import DEFAULT_LEARNER
from ltr.learn.learners.lambdamart import BinnedRows, Boosting, LambdaMart, Parameters
from ltr.learn.learners.learner import Learner
from ltr.learn.learners.linear import Linear, UntrainedBlend, text_blend
from ltr.learn.learners.trees import Trees
from ltr.learn.models.rankers import BASELINES, Bm25Ranker, LearnedRanker, Scorer
from ltr.learn.recipe import Recipe
from ltr.offline.significance import mean_interval
from ltr.parallel import map_threads
from ltr.progress import progress
from ltr.storage import Array

Splits = Sequence[tuple[RankingDataset, RankingDataset]]  # Training and held-out parts.

_TREES_A_STEP = 15
_MOST_STEPS = 40
_PATIENCE = 4
# A trained ranker favours the questions that its labels name, which hurts on new topics. This much
# of the untrained blend is added to its score, where held-out queries show that it costs nothing.
_BLEND_SHARE = 0.25


@dataclass(frozen=True)
class Selection:
    """The system that held-out queries chose, and what they showed."""

    system: str
    trees: int = 0
    quality: dict[str, pd.DataFrame] = field(default_factory=dict)  # By system, held-out query.
    # Mean nDCG@10 among the candidates: trees, training, held_out.
    curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    blend_share: float = 0.0
    fitted: Mapping[str, Sequence[Learner]] = field(default_factory=dict)  # By system and split.

    def fit(self, dataset: RankingDataset, recipe: Recipe) -> Scorer:
        """The chosen ranker, fitted on the whole dataset."""
        if self.system in BASELINES:
            baseline = BASELINES[self.system]
            return Bm25Ranker(recipe.bm25) if isinstance(baseline, Bm25Ranker) else baseline
        learner = _fitted(recipe.make_learner(self.system, self.trees), dataset)
        if self.blend_share and isinstance(learner, Linear | LambdaMart):
            learner = learner.plus(self.blend_share * text_blend(dataset).weights)
        sample = dataset.sample(50_000, np.random.default_rng(0))
        has_value = np.logical_or.reduceat(~np.isnan(sample.matrix), sample.offsets[:-1])
        required = np.array(dataset.names)[has_value.mean(axis=0) >= 0.95].tolist()
        return LearnedRanker(learner, self.system, dataset.names, required)


def select(splits: Splits, columns: Array, recipe: Recipe, rivals: Sequence[str] = ()) -> Selection:
    """Fit these columns on each split, and choose by all their held-out queries together.

    `rivals` names the baselines that take the model's place if they beat it.
    """
    if not splits:
        return Selection(recipe.system or "untrained", _TREES_A_STEP)
    return Validation(splits, columns, recipe).select(recipe.parameters, rivals)


class Validation:
    """Splits on which to try LambdaMART's parameters. What those do not affect is done once."""

    def __init__(self, splits: Splits, columns: Array, recipe: Recipe) -> None:
        self.recipe = recipe
        self.splits = [(rows.only(columns), held_out.only(columns)) for rows, held_out in splits]
        self.parts = [held_out for _, held_out in self.splits]
        queries = np.sort(np.concatenate([part.queries for part in self.parts]))
        pairs = np.concatenate([part.pairs for part in self.parts])
        self.joined = replace(self.parts[0], queries=queries, pairs=pairs)
        self._baselines = self.joined.baseline_quality()
        training = [rows for rows, _ in self.splits]
        self._untrained = [UntrainedBlend().fit(rows) for rows in training]
        self._linear = map_threads(lambda rows: Linear(seed=recipe.seed).fit(rows), training)
        self._blends = [text_blend(rows) for rows in training]

    def select(self, parameters: Parameters, rivals: Sequence[str] = ()) -> Selection:
        recipe, joined = replace(self.recipe, parameters=parameters), self.joined
        wanted, trees, curve = recipe.system or DEFAULT_LEARNER, 0, pd.DataFrame()
        learner = recipe.make_learner(wanted)
        fitted: dict[str, Sequence[Learner]] = {
            "untrained": self._untrained,
            "linear": self._linear,
        }
        scores = {system: self._scores(learners) for system, learners in fitted.items()}
        if isinstance(learner, LambdaMart) and not recipe.trees:
            fitted[wanted], scores[wanted], trees, curve = self._boost(parameters)
        elif wanted not in fitted:
            fitted[wanted] = [_fitted(recipe.make_learner(wanted), rows) for rows, _ in self.splits]
            scores[wanted] = self._scores(fitted[wanted])
        blend, share = self._scores(self._blends), 0.0
        if isinstance(learner, Linear | LambdaMart):
            share = _blend_share(joined, scores[wanted], blend)
        for system in {"linear", wanted} if share else ():
            scores[system] = scores[system] + share * blend
            pairs = zip(cast(list[Linear], fitted[system]), self._blends, strict=True)
            fitted[system] = [one.plus(share * own.weights) for one, own in pairs]
        quality = self._baselines | {name: joined.quality(one) for name, one in scores.items()}
        system = recipe.system or _choose(quality, rivals, joined.labelled.source == "clicks")
        return Selection(system, trees, quality, curve, share * (system != "untrained"), fitted)

    def _scores(self, scorers: Sequence[Learner | Trees]) -> Array:
        """Each held-out part as its own scorer scores it, end to end."""
        pairs = zip(scorers, self.parts, strict=True)
        return np.concatenate([checked_scores(scorer, part) for scorer, part in pairs])

    @cached_property
    def _binned(self) -> list[BinnedRows]:
        learner = LambdaMart(seed=self.recipe.seed, denoise=self.recipe.denoise)
        pairs = zip(self._linear, self.splits, strict=True)
        return map_threads(lambda pair: learner.rows_to_correct(pair[0], pair[1][0]), pairs)

    def _boost(self, parameters: Parameters) -> tuple[list[LambdaMart], Array, int, pd.DataFrame]:
        """Each split's learner, the held-out scores, the best number of trees, and the curves."""
        joined = self.joined
        watched = self.splits[0][0].sample(20_000, np.random.default_rng(0))
        with progress("Trees grown") as advance:
            boostings = [Boosting(rows, parameters) for rows in self._binned]
            steps = [self._scores(self._linear)]
            watched_scores = self._linear[0].score(watched.matrix)
            values, in_training = [joined.ndcg(steps[0])], [watched.ndcg(watched_scores).mean()]
            while len(steps) <= min(_MOST_STEPS, _best_step(np.array(values)) + _PATIENCE):
                grown = map_threads(lambda boosting: boosting.grow(_TREES_A_STEP), boostings)
                steps.append(steps[-1] + self._scores(grown))
                values.append(joined.ndcg(steps[-1]))
                watched_scores += grown[0].score(watched.matrix)
                in_training.append(watched.ndcg(watched_scores).mean())
                advance(_TREES_A_STEP)
        ndcg = np.array(values)
        # Each half of the queries is scored with the number of trees that suits the other half,
        # so that choosing the number does not flatter the result.
        half = np.arange(ndcg.shape[1]) % 2
        step = np.array([_best_step(ndcg[:, half != own]) for own in (0, 1)])[half]
        scores = np.array(steps)[step[joined.query_of_row], np.arange(len(joined.pairs))]
        trees = np.arange(len(steps)) * _TREES_A_STEP
        curve = pd.DataFrame(
            {"trees": trees, "training": in_training, "held_out": ndcg.mean(axis=1)}
        )
        best = _best_step(ndcg) * _TREES_A_STEP
        pairs = zip(self._linear, boostings, strict=True)
        learners = [LambdaMart.of(linear, boosting.first(best)) for linear, boosting in pairs]
        return learners, scores, best, curve


def checked_scores(scorer: Learner | Trees, rows: RankingDataset) -> Array:
    scores = np.asarray(scorer.score(rows.matrix))
    if scores.shape != rows.pairs.shape or not np.isfinite(scores).all():
        raise InputError(
            f"{type(scorer).__name__}.score must return one finite number for each row"
        )
    return scores


def _fitted(learner: Learner, rows: RankingDataset) -> Learner:
    learner.fit(rows)  # A user's `fit` need not return the learner.
    return learner


def _blend_share(held_out: RankingDataset, scores: Array, blend: Array) -> float:
    """The share is used unless it loses more than one standard error."""
    losses = held_out.ndcg(scores) - held_out.ndcg(scores + _BLEND_SHARE * blend)
    return _BLEND_SHARE if losses.mean() <= losses.std() / np.sqrt(len(losses)) else 0.0


def _best_step(ndcg: Array) -> int:
    """The peak of the smoothed curve. On few queries, the raw curve's peak is mostly noise."""
    curve = np.pad(ndcg.sum(axis=1), 2, mode="edge")
    return 1 + int(np.argmax(np.append(np.convolve(curve, [1, 2, 3, 2, 1], "valid")[1:], -1)))


def _choose(quality: dict[str, pd.DataFrame], rivals: Sequence[str], is_biased: bool) -> str:
    """LambdaMART, unless the linear ranker is significantly better or a baseline beats it.

    Clicks favour the system that the site was using, so by them a baseline must win significantly.
    """
    ndcg = {name: frame["ndcg@10"].to_numpy() for name, frame in quality.items()}
    best = "linear" if mean_interval(ndcg["linear"] - ndcg["lambdamart"])[0] > 0 else "lambdamart"
    leads = [ndcg[name] - ndcg[best] for name in rivals if name in ndcg]
    if not any((mean_interval(lead)[0] if is_biased else lead.mean()) > 0 for lead in leads):
        return best
    simpler = [name for name in ("untrained", "linear", *rivals) if name in ndcg]
    return max(simpler, key=lambda name: ndcg[name].mean())
