"""Checks that make it safe to train on a site's log every night, with nobody watching."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.writing.source import same_files
from ltr.learn.dataset import RankingDataset
from ltr.learn.labels.pseudo_queries import known_items
from ltr.learn.models.model import Model
from ltr.learn.models.provenance import check_fit
from ltr.learn.models.store import ModelStore
from ltr.learn.pipeline import Pipeline
from ltr.offline.significance import mean_interval

_CHECKED_QUESTIONS, _CHECKED_PAIRS = 300, 200_000
# Real clicks teach things that pseudo-queries cannot show, so a small loss on those is allowed.
_ALLOWED_LOSS = 0.05
_LABEL_OPTIONS = ("labels", "clicks", "log", "queries", "scheduler")


def model_in_use(pipeline: Pipeline, store: ModelStore, name: str) -> Model | None:
    """The saved model, if only the log has changed since it was trained. Any other is outdated."""
    with suppress(InputError):  # There is none, or it is damaged, or it no longer fits.
        check_fit(old := store.load(name), name, pipeline.index)
        options = [
            {key: value for key, value in given.items() if key not in _LABEL_OPTIONS}
            for given in (old.record["options"], pipeline.recipe.options)
        ]
        if (
            old.record["labels"] in ("collection", "clicks")
            and options[0] == options[1]
            and old.settings["generation"] == pipeline.index.generation
            and same_files(old.settings["label_files"], pipeline.data.label_files())
        ):
            return old
    return None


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


def worse_on_the_log(pipeline: Pipeline, new: Model, old: Model) -> str:
    """A sentence if the new model loses even on the clicks that it was trained on."""
    logged = pipeline.candidates.sample(_CHECKED_PAIRS, np.random.default_rng(0))
    ours, theirs = (_ndcg(pipeline, model, logged) for model in (new, old))
    if ours.mean() >= theirs.mean():
        return ""
    return (
        "the new one is worse at ranking what visitors clicked "
        f"(nDCG@10 {ours.mean():.4f} against {theirs.mean():.4f})."
    )


def _ndcg(pipeline: Pipeline, model: Model, dataset: RankingDataset) -> "pd.Series[float]":
    index, whole = pipeline.index, dataset.labelled.batch
    queries = np.unique(whole.query_of_pair[dataset.pairs])
    batch = whole.take(queries)
    scores = model.ranker_for(batch).score(index, model.features(index), batch)
    scored = replace(dataset, queries=queries, pairs=whole.pairs_of(queries))
    return scored.quality(scores)["ndcg@10"]
