"""Model selection: held-out queries decide how many trees to grow, and which ranker to keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.learn.dataset import RankingDataset
from ltr.learn.learners.lambdamart import LambdaMart
from ltr.learn.learners.linear import Linear, UntrainedBlend, text_blend
from ltr.learn.rankers import BASELINES, Bm25Ranker, LearnedRanker, Ranker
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

    def fit(self, dataset: RankingDataset, recipe: Recipe) -> Ranker:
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
    splits = [(training.only(columns), held_out.only(columns)) for training, held_out in splits]
    parts = [held_out for _, held_out in splits]
    queries = np.sort(np.concatenate([part.queries for part in parts]))
    joined = replace(parts[0], queries=queries, pairs=np.concatenate([p.pairs for p in parts]))
    blends = [UntrainedBlend().fit(training).score(part.matrix) for training, part in splits]
    scores, trees, curve = {"untrained": np.concatenate(blends)}, 0, pd.DataFrame()
    if recipe.system in (None, "lambdamart") and not recipe.trees:
        scores["linear"], scores["lambdamart"], trees, curve = _boost(splits, joined, recipe)
    for system in ("linear", recipe.system or "linear"):
        if system not in scores:
            scores[system] = np.concatenate([_fit_and_score(system, recipe, *s) for s in splits])
    share = 0.0
    if recipe.system in (None, "linear", "lambdamart"):
        blend = np.concatenate([text_blend(rows).score(part.matrix) for rows, part in splits])
        share = _blend_share(joined, scores[recipe.system or "lambdamart"], blend)
        scores |= {name: scores[name] + share * blend for name in scores if name != "untrained"}
    quality = joined.baseline_quality()
    quality |= {name: joined.quality(values) for name, values in scores.items()}
    system = recipe.system or _choose(quality, rivals, joined.labelled.source == "clicks")
    return Selection(system, trees, quality, curve, 0.0 if system == "untrained" else share)


def _blend_share(held_out: RankingDataset, scores: Array, blend: Array) -> float:
    """The share is used unless it loses more than one standard error."""
    losses = held_out.ndcg(scores) - held_out.ndcg(scores + _BLEND_SHARE * blend)
    return _BLEND_SHARE if losses.mean() <= losses.std() / np.sqrt(len(losses)) else 0.0


def _fit_and_score(
    system: str, recipe: Recipe, training: RankingDataset, held_out: RankingDataset
) -> Array:
    learner = recipe.make_learner(system)
    learner.fit(training)
    scores = np.asarray(learner.score(held_out.matrix))
    if scores.shape != held_out.pairs.shape or not np.isfinite(scores).all():
        raise InputError(f"{system}.score must return one finite number for each row of the matrix")
    return scores


def _boost(
    splits: Splits, joined: RankingDataset, recipe: Recipe
) -> tuple[Array, Array, int, pd.DataFrame]:
    """The held-out scores without and with trees, the best number of trees, and the curves."""
    watched = splits[0][0].sample(20_000, np.random.default_rng(0))
    learners = [LambdaMart(recipe.parameters, 0, recipe.seed, recipe.denoise) for _ in splits]
    fits = [(learner, *split) for learner, split in zip(learners, splits, strict=True)]
    with progress("Trees grown") as advance:
        boostings = map_threads(lambda fit: fit[0].begin(fit[1]), fits)
        steps = [np.concatenate([learner.linear.score(part.matrix) for learner, _, part in fits])]
        watched_scores = learners[0].linear.score(watched.matrix)
        values, in_training = [joined.ndcg(steps[0])], [watched.ndcg(watched_scores).mean()]
        while len(steps) <= min(_MOST_STEPS, _best_step(np.array(values)) + _PATIENCE):
            grown = map_threads(lambda boosting: boosting.grow(_TREES_A_STEP), boostings)
            added = [new.score(part.matrix) for new, (_, part) in zip(grown, splits, strict=True)]
            steps.append(steps[-1] + np.concatenate(added))
            values.append(joined.ndcg(steps[-1]))
            watched_scores += grown[0].score(watched.matrix)
            in_training.append(watched.ndcg(watched_scores).mean())
            advance(_TREES_A_STEP)
    ndcg = np.array(values)
    # Each half of the queries is scored with the number of trees that suits the other half, so
    # that choosing the number does not flatter the result.
    half = np.arange(ndcg.shape[1]) % 2
    step = np.array([_best_step(ndcg[:, half != own]) for own in (0, 1)])[half]
    scores = np.array(steps)[step[joined.query_of_row], np.arange(len(joined.pairs))]
    trees = np.arange(len(steps)) * _TREES_A_STEP
    curve = pd.DataFrame({"trees": trees, "training": in_training, "held_out": ndcg.mean(axis=1)})
    return steps[0], scores, _best_step(ndcg) * _TREES_A_STEP, curve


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
