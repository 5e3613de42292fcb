"""Training without labels: each question is a query whose relevant text is its own answer."""

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.lexical import LexicalGroup
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.index.reader import Index
from ltr.index.segment import FIELDS
from ltr.learn.examples import Examples
from ltr.learn.labels import Labeller
from ltr.learn.learners.linear import Linear, fit_linear
from ltr.learn.ranker import Ranker, System
from ltr.learn.recipe import Recipe
from ltr.learn.selection import Split
from ltr.learn.training import Training, importances
from ltr.progress import log

_FEWEST_PAIRS = 20
# Titles are tidier than real queries, so what they teach only adjusts the untrained blend.
_TAUGHT_SHARE = 0.5


def taught_fields(index: Index) -> tuple[int, int] | None:
    """The field that serves as the query, and the one that answers it."""
    filled = index.distinct > 0
    pairs = ((0, 2), (1, 2), (0, 1))
    return next((p for p in pairs if filled[:, p].all(axis=1).sum() >= _FEWEST_PAIRS), None)


def teach_from_collection(features: FeatureSet, labeller: Labeller, recipe: Recipe) -> Training:
    """Learns what each view of the text is worth, on the one field that a query cannot see."""
    if LexicalGroup.name not in features.states:
        raise InputError("without labels, training needs the feature group `lexical`")
    blended = features.where(lambda group: not group.learns_from_labels).columns
    weights = pd.Series({f.name: f.prior for _, f in blended if f.prior})
    if (fields := taught_fields(labeller.index)) is None:
        log.warning("There are no labels, and too few questions have both a title and an answer.")
        return Training({"free": _blend("untrained", weights)})
    asked, answered = (FIELDS[field] for field in fields)
    log.warning(
        "With no qrels or clicks, the model learns from the collection itself: "
        "each question's %s is a query for its own %s.",
        *(asked, answered.replace("_", " ")),
    )
    labelled, judging = labeller.from_collection(*fields)
    views, suffix = (
        features.where(lambda group: isinstance(group, LexicalGroup)),
        f"_{answered}_bm25",
    )
    visible = [at for at, (_, f) in enumerate(views.columns) if f.name.endswith(suffix)]
    matrix = map_pairs(views.compute, labelled.batch, "Extracting features", recipe.scheduler)
    columns = [views.columns[at] for at in visible]
    examples = Examples(labelled, judging, columns, matrix[:, visible], FeatureSet([], {}))
    queries = np.arange(len(labelled.batch.queries))
    if not all(examples.informative[part].any() for part in (queries[1::4], queries[::4])):
        log.warning("Its questions share too few words to learn from.")
        return Training({"free": _blend("untrained", weights)})
    split = Split.of(examples, queries[queries % 4 > 0], queries[::4], recipe.seed)
    names, rows = [feature.name for _, feature in columns], split.held_out
    taught = Ranker("linear", names, fit_linear(split.training, recipe.seed))

    scores = {
        "bm25": rows.matrix[:, names.index(f"word{suffix}")],
        "linear": taught.score(rows.matrix),
    }
    quality = {n: examples.quality(rows.pairs, s).iloc[split.queries] for n, s in scores.items()}
    worth = pd.Series(taught.linear.weights, [name.replace(suffix, "_bm25f") for name in names])
    helps = quality["linear"]["ndcg@10"].mean() >= quality["bm25"]["ndcg@10"].mean()
    if helps:
        weights = weights.add(_TAUGHT_SHARE * worth / (worth.abs().sum() or 1), fill_value=0)
    held_out = f"{len(split.queries):,} held-out questions that seek their own {answered}"
    return Training(
        {"free": _blend("linear" if helps else "untrained", weights)},
        quality,
        f"{held_out} (not real queries)",
        importances=importances(taught, rows, examples),
    )


def _blend(system: System, weights: "pd.Series[float]") -> Ranker:
    return Ranker(system, list(weights.index), Linear(weights.to_numpy(), np.zeros(len(weights))))
