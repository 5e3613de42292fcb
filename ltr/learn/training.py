"""Training from start to end: labels, dataset, model selection, and the saved model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.features.matrix import FeatureSet
from ltr.learn.fitting import Training, fit_rankers, record_of
from ltr.learn.learners.linear import Linear, is_of_text
from ltr.learn.models.model import Model
from ltr.learn.models.provenance import describe_origin
from ltr.learn.models.rankers import Bm25Ranker, LearnedRanker, Scorer
from ltr.learn.models.store import ModelStore
from ltr.learn.pipeline import Pipeline
from ltr.learn.safeguards import (
    model_in_use,
    worse_on_the_collection,
    worse_on_the_log,
)
from ltr.learn.scores import scores_group
from ltr.learn.splits import FEWEST_QUERIES, FoldsBy, fold_count, informative
from ltr.learn.starting import with_starting_weights
from ltr.plugins import digest_of_class, source_of
from ltr.progress import log
from ltr.retrieve.retrieval import retriever_name


def train_model(
    pipeline: Pipeline,
    store: ModelStore,
    name: str,
    folds: int | None = None,
    by: FoldsBy = "query",
) -> Training:
    """Fit a model and save it, unless a site's log would make it worse than the one in use."""
    folds, labels, recipe = fold_count(folds, by), pipeline.labels, pipeline.recipe
    if labels is None:
        if folds or recipe.system:
            log.warning("Without labels, --folds, --learner and --trees have no effect.")
        log.warning("With no labels to use, the model learns from the collection itself.")
        training, model = _from_collection(pipeline)
    elif labels.from_log and not recipe.scores:  # The safeguards' queries are in no run.
        training, model = _from_log(pipeline, store, name, folds, by)
    else:
        training, model = _from_labels(pipeline, folds, by)
    if not training.refusal:
        store.save(model, name)
    return replace(training, record=model.record)


def _from_collection(pipeline: Pipeline) -> tuple[Training, Model]:
    """The starting model, over what the feature groups have learned from the collection."""
    columns = with_starting_weights(pipeline.features.columns)
    weights = {feature.name: feature.prior for _, feature in columns if is_of_text(feature)}
    ranker: Scorer = Bm25Ranker(pipeline.recipe.bm25)
    if weights:
        linear = Linear(np.array(list(weights.values())), np.zeros(len(weights)))
        ranker = LearnedRanker(linear, "untrained", list(weights))
    else:
        log.warning("No chosen feature can be used without labels; add the group `lexical`.")
    training = Training({"retrieve": ranker})
    return training, _model(replace(pipeline, labels=None), training, pipeline.features)


def _from_labels(pipeline: Pipeline, folds: int | None, by: FoldsBy) -> tuple[Training, Model]:
    dataset = pipeline.labelled_dataset(known_only=not folds)  # An out-of-fold run ranks all.
    log.info(
        "Learning from %s labelled queries, with %s candidates.",
        *(f"{len(dataset.queries):,}", f"{len(dataset.pairs):,}"),
    )
    training = fit_rankers(dataset, pipeline.recipe, folds, by, pipeline.index.question_ids)
    if dataset.trust < 0.9:
        note = f"So far, clicks decide {dataset.trust:.0%} of the model, and text the rest."
        training = replace(training, notes=[note])
    return training, _model(pipeline, training, pipeline.features.learn(dataset.labelled))


def _from_log(
    pipeline: Pipeline, store: ModelStore, name: str, folds: int | None, by: FoldsBy
) -> tuple[Training, Model]:
    """A model from clicks is refused if it is worse. The one in use then stays, if current."""
    unaided, reference = _from_collection(pipeline)
    in_use = model_in_use(pipeline, store, name)
    problem = "too few queries have clicks that can be believed, so the log is not used."
    # Of a log that was asked for, `candidates` says why it has no click on these questions.
    may_teach = pipeline.has_clicks or pipeline.recipe.source == "clicks"
    if may_teach and informative(pipeline.candidates.labelled).sum() >= FEWEST_QUERIES:
        training, model = _from_labels(pipeline, folds, by)
        problem = worse_on_the_collection(pipeline, model, reference)
        if not problem:
            refusal = worse_on_the_log(pipeline, model, in_use) if in_use else ""
            return replace(training, refusal=refusal), model
    if in_use:
        return replace(unaided, refusal=problem), reference
    return replace(unaided, notes=[f"It has learned nothing from clicks: {problem}"]), reference


def _model(pipeline: Pipeline, training: Training, features: FeatureSet) -> Model:
    recipe, labels = pipeline.recipe, pipeline.labels
    used = {name for ranker in training.rankers.values() for name in ranker.columns}
    # A baseline reads no feature, but results still show the difficulty that the ratings give.
    kept = features.where(lambda group: not used or any(f.name in used for f in group.features()))
    runs = {scores_group(run).name: run for run in recipe.scores}
    groups = {g.name: source_of(type(g)) for g in kept.groups if g.name not in runs}
    queries = [] if labels is None else labels.queries["text"].tolist()
    origin, fingerprints = describe_origin(pipeline.index, pipeline.data, queries)
    settings = {
        "semantic": recipe.semantic,
        "retriever": retriever_name(recipe.retriever),
        "candidates": recipe.candidates,
        "k1": recipe.k1,
        "b": recipe.b,
        "scores": list(recipe.scores),
        "needs_snippets": any(f.needs == "snippet" and f.name in used for _, f in kept.columns),
        "group_files": {g.name: digest_of_class(type(g)) for g in kept.groups if g.name in groups},
    }
    named = [recipe.qrels, recipe.clicks, labels and labels.from_log and labels.name]
    named += [recipe.first_stage, *recipe.scores.values()]
    files = [*pipeline.data.label_files(), *(n for n in named if isinstance(n, Path | str))]
    record = record_of(training, recipe, labels.source if labels else "collection", files)
    record["data"] = str(pipeline.data.path)
    return Model(training.rankers, groups, kept.states, settings | origin, fingerprints, record)
