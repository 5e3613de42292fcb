"""Model selection: held-out queries decide how many trees to grow, and which ranker to keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners.lambdamart import BinnedRows, Boosting, LambdaMart, Parameters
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
    system: str
    trees: int = 0
    quality: dict[str, pd.DataFrame] = field(default_factory=dict)  # By system, held-out query.
    # Mean nDCG@10 among the candidates: trees, training, held_out.
    curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    blend_share: float = 0.0

    def fit(self, dataset: RankingDataset, recipe: Recipe) -> Scorer:
        """The chosen ranker, fitted on the whole dataset."""
        if self.system in BASELINES:
            return Bm25Ranker(recipe.bm25) if self.system == "bm25" else BASELINES[self.system]
        learner = recipe.make_learner(self.system, self.trees)
        learner.fit(dataset)
        if self.blend_share and isinstance(linear := getattr(learner, "linear", learner), Linear):
            linear.weights = linear.weights + self.blend_share * text_blend(dataset).weights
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
        blends = [UntrainedBlend().fit(rows) for rows, _ in self.splits]
        self._untrained = _joined_scores(blends, self.parts)
        self._baselines = self.joined.baseline_quality()

    def select(self, parameters: Parameters, rivals: Sequence[str] = ()) -> Selection:
        recipe, joined = replace(self.recipe, parameters=parameters), self.joined
        scores, trees, curve = {"untrained": self._untrained}, 0, pd.DataFrame()
        if recipe.system in (None, "lambdamart") and not recipe.trees:
            scores["linear"], scores["lambdamart"], trees, curve = self._boost(parameters)
        for system in ("linear", recipe.system or "linear"):
            if system not in scores:
                # A user's learner may not be safe on threads.
                each = map_threads if system == "linear" else map
                by_split = each(partial(_fit_and_score, system, recipe), self.splits)
                scores[system] = np.concatenate(list(by_split))
        share = 0.0
        if recipe.system in (None, "linear", "lambdamart"):
            blend = self._text_blend
            share = _blend_share(joined, scores[recipe.system or "lambdamart"], blend)
            scores |= {name: scores[name] + share * blend for name in scores if name != "untrained"}
        quality = self._baselines | {name: joined.quality(one) for name, one in scores.items()}
        system = recipe.system or _choose(quality, rivals, joined.labelled.source == "clicks")
        return Selection(system, trees, quality, curve, 0.0 if system == "untrained" else share)

    @cached_property
    def _text_blend(self) -> Array:
        return _joined_scores([text_blend(rows) for rows, _ in self.splits], self.parts)

    @cached_property
    def _begun(self) -> list[tuple[Linear, BinnedRows]]:
        def begin(rows: RankingDataset) -> tuple[Linear, BinnedRows]:
            learner = LambdaMart(seed=self.recipe.seed, denoise=self.recipe.denoise)
            binned = learner.begin(rows)
            return learner.linear, binned

        return map_threads(begin, [rows for rows, _ in self.splits])

    def _boost(self, parameters: Parameters) -> tuple[Array, Array, int, pd.DataFrame]:
        """The held-out scores without and with trees, the best number of trees, and the curves."""
        joined, parts, begun = self.joined, self.parts, self._begun
        watched = self.splits[0][0].sample(20_000, np.random.default_rng(0))
        with progress("Trees grown") as advance:
            boostings = [Boosting(rows, parameters) for _, rows in begun]
            steps = [_joined_scores([linear for linear, _ in begun], parts)]
            watched_scores = begun[0][0].score(watched.matrix)
            values, in_training = [joined.ndcg(steps[0])], [watched.ndcg(watched_scores).mean()]
            while len(steps) <= min(_MOST_STEPS, _best_step(np.array(values)) + _PATIENCE):
                grown = map_threads(lambda boosting: boosting.grow(_TREES_A_STEP), boostings)
                steps.append(steps[-1] + _joined_scores(grown, parts))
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
        return steps[0], scores, _best_step(ndcg) * _TREES_A_STEP, curve


def _joined_scores(scorers: Sequence[Linear | Trees], parts: Sequence[RankingDataset]) -> Array:
    """Each part as its own scorer scores it, end to end."""
    pairs = zip(scorers, parts, strict=True)
    return np.concatenate([scorer.score(part.matrix) for scorer, part in pairs])


def _blend_share(held_out: RankingDataset, scores: Array, blend: Array) -> float:
    """The share is used unless it loses more than one standard error."""
    losses = held_out.ndcg(scores) - held_out.ndcg(scores + _BLEND_SHARE * blend)
    return _BLEND_SHARE if losses.mean() <= losses.std() / np.sqrt(len(losses)) else 0.0


def _fit_and_score(
    system: str, recipe: Recipe, split: tuple[RankingDataset, RankingDataset]
) -> Array:
    learner, (training, held_out) = recipe.make_learner(system), split
    learner.fit(training)
    scores = np.asarray(learner.score(held_out.matrix))
    if scores.shape != held_out.pairs.shape or not np.isfinite(scores).all():
        raise InputError(f"{system}.score must return one finite number for each row of the matrix")
    return scores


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
