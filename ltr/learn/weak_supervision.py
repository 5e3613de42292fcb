"""Training without labels: each question is a query whose relevant text is its own answer."""

import numpy as np
import pandas as pd

from ltr.features.lexical import LexicalGroup
from ltr.index.words import FIELDS
from ltr.learn.fitting import Training, importances
from ltr.learn.learners.linear import Linear, is_of_text
from ltr.learn.pipeline import Pipeline
from ltr.learn.pseudo_queries import pseudo_queries, taught_fields
from ltr.learn.rankers import Bm25Ranker, LearnedRanker, Ranker
from ltr.learn.splits import informative, split
from ltr.progress import log

_PSEUDO_QUERIES = 1_000
# Titles are tidier than real queries, so what they teach only adjusts the untrained blend.
_TAUGHT_SHARE = 0.5


def teach_from_collection(pipeline: Pipeline) -> Training:
    """Learn what each view of the text is worth, on the one field that is not the query."""
    features, recipe = pipeline.features, pipeline.recipe
    weights = pd.Series({f.name: f.prior for _, f in features.columns if is_of_text(f)})
    if weights.empty:
        log.warning("No chosen feature can be used without labels; add the group `lexical`.")
        return Training({"retrieve": Bm25Ranker(recipe.bm25)})
    fields = taught_fields(pipeline.index) if LexicalGroup.name in features.states else None
    if fields is None or (dataset := pseudo_queries(pipeline, _PSEUDO_QUERIES)) is None:
        return Training({"retrieve": _blend("untrained", weights)})
    answered = FIELDS[fields[1]]
    queries, teaches = dataset.queries, informative(dataset.labelled)
    if not (teaches[1::4].any() and teaches[::4].any()):
        log.warning("Its questions share too few words to learn from.")
        return Training({"retrieve": _blend("untrained", weights)})
    views = features.where(lambda group: isinstance(group, LexicalGroup))
    dataset, suffix = dataset.with_features(views, recipe.scheduler), f"_{answered}_bm25"
    names = [name for name in dataset.names if name.endswith(suffix)]
    rows, held_out = split(
        dataset.named(names), queries[queries % 4 > 0], queries[::4], recipe.seed
    )
    taught = Linear(seed=recipe.seed).fit(rows)
    quality = {
        "bm25": held_out.quality(held_out.matrix[:, names.index(f"word{suffix}")]),
        "linear": held_out.quality(taught.score(held_out.matrix)),
    }
    worth = pd.Series(taught.weights, [name.replace(suffix, "_bm25f") for name in names])
    helps = quality["linear"]["ndcg@10"].mean() >= quality["bm25"]["ndcg@10"].mean()
    if helps:
        weights = weights.add(_TAUGHT_SHARE * worth / (worth.abs().sum() or 1), fill_value=0)
    tested = f"{len(held_out.queries):,} held-out questions that seek their own {answered}"
    return Training(
        {"retrieve": _blend("linear" if helps else "untrained", weights)},
        quality,
        f"{tested} (not real queries)",
        importances=importances(LearnedRanker(taught, "linear", names), held_out),
    )


def _blend(system: str, weights: "pd.Series[float]") -> Ranker:
    linear = Linear(weights.to_numpy(), np.zeros(len(weights)))
    return LearnedRanker(linear, system, list(weights.index))
