"""Training without labels: each question is a query whose relevant text is its own answer."""

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.features.bags import sample_docs
from ltr.features.labelled import Labelled
from ltr.features.lexical import LexicalGroup
from ltr.index.reader import Index
from ltr.index.words import FIELDS
from ltr.learn.dataset import RankingDataset
from ltr.learn.fitting import Training, importances
from ltr.learn.learners.linear import Linear
from ltr.learn.pipeline import Pipeline
from ltr.learn.rankers import LearnedRanker, Ranker
from ltr.learn.splits import informative, split
from ltr.progress import log
from ltr.query.analysis import analyse_one

_FEWEST_PAIRS = 20
_PSEUDO_QUERIES = 1_000
_PSEUDO_QUERY_CHARACTERS = 120
# Titles are tidier than real queries, so what they teach only adjusts the untrained blend.
_TAUGHT_SHARE = 0.5


def _taught_fields(index: Index) -> tuple[int, int] | None:
    """The field that serves as the query, and the one that answers it."""
    filled = index.distinct > 0
    pairs = ((0, 2), (1, 2), (0, 1))
    return next((p for p in pairs if filled[:, p].all(axis=1).sum() >= _FEWEST_PAIRS), None)


def pseudo_queries(pipeline: Pipeline) -> RankingDataset | None:
    """Questions as queries for themselves, or None if too few have two fields."""
    index = pipeline.index
    if (fields := _taught_fields(index)) is None:
        return None
    docs = sample_docs(index, index.size)
    docs = docs[index.distinct[docs][:, fields].all(axis=1)][:_PSEUDO_QUERIES]
    texts = index.questions(docs)[FIELDS[fields[0]]].str[:_PSEUDO_QUERY_CHARACTERS]
    names = index.question_ids(docs)
    queries = [analyse_one(index, t, query_id=n) for t, n in zip(texts, names, strict=True)]
    batch, _ = pipeline.retrieval.find(queries, pipeline.recipe.candidates)
    gains = (batch.docs == docs[batch.query_of_pair]).astype(np.float32)
    own = pd.DataFrame({"query": np.arange(len(docs)), "question_id": docs, "grade": 1.0})
    return RankingDataset.of(Labelled(batch, gains, np.ones_like(gains), "collection"), gains, own)


def teach_from_collection(pipeline: Pipeline) -> Training:
    """Learn what each view of the text is worth, on the one field that is not the query."""
    features, recipe = pipeline.features, pipeline.recipe
    if LexicalGroup.name not in features.states:
        raise InputError("without labels, training needs the feature group `lexical`")
    blended = features.where(lambda group: not group.learns_from_labels).columns
    weights = pd.Series({f.name: f.prior for _, f in blended if f.prior})
    fields, dataset = _taught_fields(pipeline.index), pseudo_queries(pipeline)
    if fields is None or dataset is None:
        log.warning("There are no labels, and too few questions have both a title and an answer.")
        return Training({"retrieve": _blend("untrained", weights)})
    asked, answered = (FIELDS[field] for field in fields)
    log.warning(
        "With no qrels or clicks, the model learns from the collection itself: "
        "each question's %s is a query for its own %s.",
        *(asked, answered.replace("_", " ")),
    )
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
