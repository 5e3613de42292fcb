"""Features as a table: `query_id, question_id, grade`, then a column for each feature."""

import numpy as np
import pandas as pd

from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled, run_frame
from ltr.features.matrix import map_pairs
from ltr.learn.labels.pseudo_queries import known_items
from ltr.learn.labels.sources import given_qrels
from ltr.learn.pipeline import Pipeline
from ltr.learn.scores import check_scores
from ltr.learn.splits import cross_fitted
from ltr.query.analysis import analyse
from ltr.retrieve.given import choose_lists, match_given
from ltr.storage import Array


def training_table(pipeline: Pipeline) -> pd.DataFrame:
    """The training pairs. No query's own labels reach its features."""
    dataset = pipeline.candidates if pipeline.labels else known_items(pipeline, 1_000)
    if dataset is None:
        raise InputError(f"{pipeline.data.path}: there are no labels; add qrels or clicks")
    labelled, grades = dataset.labelled, dataset.grades
    check_scores(pipeline.features, labelled.batch.queries)
    if labelled.source == "clicks":  # Other rankers want whole grades.
        best = pd.Series(grades).groupby(labelled.batch.query_of_pair).transform("max")
        grades = np.round(4 * grades / np.maximum(best.to_numpy(), 1e-9))
    table = _table(pipeline, labelled.batch, labelled, is_graded=True).assign(grade=grades)
    is_known = labelled.weights > 0
    return table if is_known.all() else table[is_known].reset_index(drop=True)


def query_table(
    pipeline: Pipeline, queries: pd.DataFrame, candidates: pd.DataFrame | None
) -> pd.DataFrame:
    """The pairs that `rank` would score. Their grades are 0 unless the recipe's qrels have them."""
    index, recipe = pipeline.index, pipeline.recipe
    analysed = analyse(index, queries, pipeline.synonyms)
    check_scores(pipeline.features, analysed)
    candidates, listed, listed_ranks = choose_lists(index, pipeline.data, queries, candidates)
    given = match_given(index, analysed, candidates, listed, listed_ranks=listed_ranks)
    batches = [*given.batches, pipeline.retrieval.find(given.free, recipe.candidates)[0]]
    qrels = None if recipe.qrels is None else given_qrels(pipeline.data, recipe.qrels)
    training = pipeline.candidates.labelled if pipeline.labels else None
    tables = [_table(pipeline, batch, training, is_graded=qrels is not None) for batch in batches]
    table = pd.concat(tables, ignore_index=True)
    if qrels is not None:
        table["grade"] = table[PAIR].merge(qrels, how="left", on=PAIR)["grade"].fillna(0)
    return table


def _table(
    pipeline: Pipeline, batch: Batch, training: Labelled | None, *, is_graded: bool
) -> pd.DataFrame:
    """A query that is exported with its grades gets features that were learned without them."""
    features, recipe = pipeline.features, pipeline.recipe
    if training and not is_graded:
        features = features.learn(training)
    apart = features.where(lambda g: g.learns_from_labels and is_graded and training is not None)
    rest = features.where(lambda group: group not in apart.groups)
    parts: list[Array] = [map_pairs(rest.compute, batch, "Extracting features", recipe.scheduler)]
    parts += [cross_fitted(apart, training, batch, recipe.seed)] if training else []
    names = [feature.name for _, feature in (*rest.columns, *apart.columns)]
    matrix = pd.DataFrame(np.hstack(parts), columns=names, copy=False)
    keys = run_frame(batch, np.zeros(len(matrix)), pipeline.index.question_ids)[PAIR]
    return pd.concat(
        [keys.assign(grade=0.0), matrix[[f.name for _, f in features.columns]]], axis=1
    )
