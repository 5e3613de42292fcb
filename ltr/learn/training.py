"""Training from start to end: labels, dataset, model selection, and the saved model."""

from pathlib import Path

from ltr.features.matrix import FeatureSet
from ltr.learn.fitting import Training, fit_rankers
from ltr.learn.model import Model
from ltr.learn.pipeline import Pipeline
from ltr.learn.provenance import describe_origin
from ltr.learn.record import record_of
from ltr.learn.retrieval import retriever_name
from ltr.learn.splits import FoldsBy, fold_count
from ltr.learn.store import ModelStore
from ltr.learn.weak_supervision import teach_from_collection
from ltr.plugins import digest_of, source_of
from ltr.progress import log


def train_model(
    pipeline: Pipeline,
    store: ModelStore,
    name: str,
    folds: int | None = None,
    by: FoldsBy = "query",
) -> Training:
    store.check_name(name)
    folds, features = fold_count(folds, by), pipeline.features
    if pipeline.labels is None:
        if folds:
            log.warning("Without labels there is nothing to cross-validate.")
        training = teach_from_collection(pipeline)
    else:
        dataset = pipeline.labelled_dataset()
        log.info(
            "Learning from the %s of %s queries, with %s candidates.",
            *(pipeline.labels.source, f"{len(dataset.queries):,}", f"{len(dataset.pairs):,}"),
        )
        training = fit_rankers(dataset, pipeline.recipe, folds, by)
        features = features.learn(dataset.labelled)
    store.save(_model(pipeline, training, features), name)
    return training


def _model(pipeline: Pipeline, training: Training, features: FeatureSet) -> Model:
    recipe, labels = pipeline.recipe, pipeline.labels
    used = {name for ranker in training.rankers.values() for name in ranker.columns}
    # A baseline reads no feature, but results still show the difficulty that the ratings give.
    kept = features.where(lambda group: not used or any(f.name in used for f in group.features()))
    groups = {group.name: source_of(type(group)) for group in kept.groups}
    queries = [] if labels is None else labels.queries["text"].tolist()
    origin, fingerprints = describe_origin(pipeline.index, pipeline.data, queries)
    settings = {
        "semantic": recipe.semantic,
        "retriever": retriever_name(recipe.retriever),
        "candidates": recipe.candidates,
        "needs_snippets": any(f.needs == "snippet" and f.name in used for _, f in kept.columns),
        "group_files": {name: digest_of(source) for name, source in groups.items()},
    }
    named = [recipe.qrels, recipe.clicks, labels and labels.from_log and labels.name]
    files = [*pipeline.data.label_files(), *(n for n in named if isinstance(n, Path | str))]
    record = record_of(training, recipe, labels.source if labels else "collection", files)
    return Model(training.rankers, groups, kept.states, settings | origin, fingerprints, record)
