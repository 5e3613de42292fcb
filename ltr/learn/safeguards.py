"""Checks that make it safe to train on a site's log every night, with nobody watching."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.group import State
from ltr.index.writing.source import same_files
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels.pseudo_queries import known_items
from ltr.learn.models.model import Model
from ltr.learn.models.provenance import check_fit
from ltr.learn.models.rankers import LearnedRanker
from ltr.learn.models.store import ModelStore
from ltr.learn.pipeline import Pipeline
from ltr.offline.significance import mean_interval

_CHECKED_QUESTIONS = 300
# Real clicks teach things that pseudo-queries cannot show, so a small loss on those is allowed.
_ALLOWED_LOSS = 0.05
_LABEL_OPTIONS = ("labels", "clicks", "log", "queries", "scheduler")


def model_in_use(pipeline: Pipeline, store: ModelStore, name: str, new: Model) -> Model | None:
    """The saved model, if it was trained with the same options and still fits the index."""
    with suppress(InputError):  # There is none, or it is damaged, or it no longer fits.
        check_fit(old := store.load(name), name, pipeline.index)
        options = [
            {k: v for k, v in model.record["options"].items() if k not in _LABEL_OPTIONS}
            for model in (old, new)
        ]
        if old.record["labels"] in ("collection", "clicks") and options[0] == options[1]:
            return old
    return None


def only_the_log_changed(pipeline: Pipeline, old: Model) -> bool:
    return old.settings["generation"] == pipeline.index.generation and same_files(
        old.settings["label_files"], pipeline.data.label_files()
    )


def with_better_rankers(
    pipeline: Pipeline, logged: RankingDataset, new: Model, old: Model
) -> Model:
    """The new model, with the old one's weights and trees if those fit the log better.

    After the questions have changed, a model must be saved, but it need not be a worse one.
    """
    if old.record["labels"] != "clicks" or old.groups != new.groups:
        return new
    fitting = {
        key: old.record[key] for key in ("system", "held_out", "quality") if key in old.record
    }
    renewed = replace(new, rankers=old.rankers, record={**new.record, **fitting})
    return renewed if worse_on_the_log(pipeline, logged, new, renewed) else new


def worse_on_the_collection(pipeline: Pipeline, new: Model, reference: Model) -> str:
    """A sentence if the clicks have spoilt the model, else an empty one.

    Scripted or random clicks agree with themselves, so only a test without clicks can show this.
    """
    if (dataset := known_items(pipeline, _CHECKED_QUESTIONS)) is None:
        return ""
    ours, theirs = (_ndcg(pipeline, model, dataset) for model in (new, reference))
    if (theirs - ours).mean() < _ALLOWED_LOSS or not mean_interval(theirs - ours)[0] > 0:
        return ""
    return (
        "the model trained on these clicks is worse at finding questions by their own words "
        f"(nDCG@10 {ours.mean():.3f} against {theirs.mean():.3f} without clicks). "
        "The log may hold scripted or random clicks; see `ltr log`."
    )


def worse_on_the_log(pipeline: Pipeline, logged: RankingDataset, new: Model, old: Model) -> str:
    """A sentence if the new model loses even on the clicks that it was trained on."""
    ours, theirs = (_ndcg_on_the_log(pipeline, model, logged) for model in (new, old))
    if ours.mean() >= theirs.mean():
        return ""
    return (
        "the new one is worse at ranking what visitors clicked "
        f"(nDCG@10 {ours.mean():.4f} against {theirs.mean():.4f})."
    )


def _ndcg(pipeline: Pipeline, model: Model, dataset: RankingDataset) -> "pd.Series[float]":
    index, batch = pipeline.index, dataset.labelled.batch
    scores = model.ranker_for(batch).score(index, model.features(index), batch)
    return dataset.quality(np.asarray(scores))["ndcg@10"]


def _ndcg_on_the_log(
    pipeline: Pipeline, model: Model, logged: RankingDataset
) -> "pd.Series[float]":
    """`_ndcg`, without computing again the features that training has stored in `logged`."""
    ranker, prepared = model.ranker_for(logged.labelled.batch), pipeline.features.states
    if isinstance(ranker, LearnedRanker):
        features = model.features(pipeline.index)
        own = features.where(
            lambda group: (
                group.learns_from_labels
                or not _is_same(features.states[group.name], prepared.get(group.name))
            )
        )
        rows = logged.keep(logged.weights > 0).with_recomputed(own, ranker.columns)
        # If a required feature is missing, the ranker itself decides whether it can go on.
        if not np.isnan(rows.named(ranker.required).matrix).all(axis=0).any():
            return rows.quality(np.asarray(ranker.learner.score(rows.matrix)))["ndcg@10"]
    return _ndcg(pipeline, model, pipeline.candidates)


def _is_same(state: State, other: State | None) -> bool:
    if other is None or state.keys() != other.keys():
        return False
    return all(state[name].tobytes() == other[name].tobytes() for name in state)
