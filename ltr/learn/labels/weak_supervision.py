"""Training without labels: questions with nearly the same answer are queries for each other."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.learn.fitting import Training, importances
from ltr.learn.labels.pseudo_queries import paraphrases
from ltr.learn.learners.linear import Linear, UntrainedBlend, is_of_text
from ltr.learn.models.rankers import Bm25Ranker, LearnedRanker, as_typed
from ltr.learn.pipeline import Pipeline
from ltr.learn.splits import FEWEST_QUERIES, informative, split, training_set
from ltr.progress import log

_PSEUDO_QUERIES = 1_000
# Pseudo-queries are not real ones, so what they teach only adjusts the untrained blend.
_TAUGHT_SHARE = 0.2


def teach_from_collection(pipeline: Pipeline) -> Training:
    features, recipe = pipeline.features, pipeline.recipe
    weights = pd.Series({f.name: f.prior for _, f in features.columns if is_of_text(f)})
    if weights.empty:
        log.warning("No chosen feature can be used without labels; add the group `lexical`.")
        return Training({"retrieve": Bm25Ranker(recipe.bm25)})
    # A group that learns from labels must not take pseudo-labels for real ones.
    taught = features.where(
        lambda g: not g.learns_from_labels and any(map(is_of_text, g.features()))
    )
    dataset = paraphrases(pipeline, _PSEUDO_QUERIES) if taught.groups else None
    if (
        dataset is None
        or len(useful := np.flatnonzero(informative(dataset.labelled))) < FEWEST_QUERIES
    ):
        return Training({"retrieve": _blend("untrained", weights)})

    bm25 = recipe.bm25.score(pipeline.index, as_typed(dataset.labelled.batch))
    dataset = dataset.with_baselines(bm25=bm25).with_features(taught, recipe.scheduler)
    dataset = replace(dataset, trust=_TAUGHT_SHARE)
    rows = training_set(dataset, useful, recipe.seed)
    # Without the scale, the weights could not be added to those of the groups that are not taught.
    linear, scale = Linear(seed=recipe.seed).fit(rows), UntrainedBlend().fit(rows).scale
    weights = pd.Series(linear.weights / scale, rows.names).combine_first(weights)

    training, held_out = split(dataset, np.setdiff1d(useful, useful[::4]), useful[::4], recipe.seed)
    scores = Linear(seed=recipe.seed).fit(training).score(held_out.matrix)
    return Training(
        {"retrieve": _blend("linear", weights)},
        held_out.baseline_quality() | {"linear": held_out.quality(scores)},
        f"{len(held_out.queries):,} held-out pseudo-queries (not real queries)",
        importances=importances(LearnedRanker(linear, "linear", rows.names), rows),
    )


def _blend(system: str, weights: "pd.Series[float]") -> LearnedRanker:
    linear = Linear(weights.to_numpy(), np.zeros(len(weights)))
    return LearnedRanker(linear, system, list(weights.index))
