"""Training without labels: each question is a query whose relevant text is its own answer."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.group import FIELDS
from ltr.features.matrix import FeatureSet, map_pairs
from ltr.index.reader import Index
from ltr.learn.examples import Examples
from ltr.learn.labels import Labeller
from ltr.learn.linear import Linear, fit_linear
from ltr.learn.ranker import Ranker
from ltr.learn.recipe import Recipe
from ltr.learn.training import Training, importances
from ltr.learn.trial import Split
from ltr.progress import log

_FEWEST_PAIRS = 20
# Titles are cleaner than real queries, so what they teach only adjusts the untrained blend.
_TAUGHT_SHARE = 0.15


def taught_fields(index: Index) -> tuple[int, int]:
    """The field that serves as the query, and the one that answers it."""
    filled = index.distinct > 0
    for asked, answered in ((0, 2), (1, 2), (0, 1)):
        if (filled[:, asked] & filled[:, answered]).sum() >= _FEWEST_PAIRS:
            return asked, answered
    raise NoLesson(
        f"there are no labels, and fewer than {_FEWEST_PAIRS} questions have both a title or "
        "body and an answer; add qrels or clicks"
    )


class NoLesson(InputError):
    """The collection has no pairs of texts to learn from."""


def teach_from_collection(
    index: Index, features: FeatureSet, labeller: Labeller, recipe: Recipe
) -> Training:
    columns = [(group, f) for group, f in features.columns if f.prior]
    if not columns:
        raise InputError("without labels, training needs the feature group `views` or `bm25`")
    weights = pd.Series({feature.name: feature.prior for _, feature in columns})
    try:
        asked, answered = taught_fields(index)
    except NoLesson as lack:
        log.warning("The model is the untrained blend: %s.", lack)
        blend = Ranker(
            "untrained", list(weights.index), Linear(weights.to_numpy(), np.zeros(len(weights)))
        )
        return Training({"free": blend})
    log.warning(
        "There are no qrels or clicks, so the model learns from the collection itself: "
        "each %s is a query for its own %s.",
        *(FIELDS[asked], FIELDS[answered].replace("_", " ")),
    )
    labelled, judging = labeller.from_collection(asked, answered)
    # Any feature that saw the query's own field would find it word for word.
    readers = features.where(lambda g: any(f.field == FIELDS[answered] for f in g.features()))
    visible = [at for at, (_, f) in enumerate(readers.columns) if f.field == FIELDS[answered]]
    matrix = map_pairs(readers.compute, labelled.batch, "Extracting features", recipe.scheduler)
    seen = [readers.columns[at] for at in visible]
    examples = Examples(labelled, judging, seen, matrix[:, visible], FeatureSet([], {}))
    queries = np.arange(len(labelled.batch.queries))
    split = Split.of(examples, queries[queries % 4 > 0], queries[::4], recipe.seed)
    taught = fit_linear(split.training, recipe.seed)

    names = [feature.name for _, feature in seen]
    held_out = split.held_out
    scores = {"linear": taught.score(held_out.matrix)}
    if (bm25 := f"word_{FIELDS[answered]}_bm25") in names:
        scores = {"bm25": held_out.matrix[:, names.index(bm25)], **scores}
    quality = {
        n: examples.quality(held_out.pairs, s).iloc[split.queries] for n, s in scores.items()
    }
    weights = weights.add(_TAUGHT_SHARE * pd.Series(taught.weights, names), fill_value=0)
    weights = weights[weights != 0]
    ranker = Ranker(
        "linear", list(weights.index), Linear(weights.to_numpy(), np.zeros(len(weights)))
    )
    shown = importances(Ranker("linear", names, taught), held_out, examples)
    queries_are = f"{len(split.queries):,} held-out questions finding their own {FIELDS[answered]}"
    return Training(
        {"free": ranker}, quality, f"{queries_are} (not real queries)", importances=shown
    )
