"""Queries made from the collection's own questions, in the forms that people type."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.features.bags import sample_docs, term_counts
from ltr.features.batch import Batch, Labelled
from ltr.index.format.words import FIELDS
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.learn.dataset import RankingDataset
from ltr.learn.pipeline import Pipeline
from ltr.query.analysis import QueryAnalyser
from ltr.query.query import Query
from ltr.storage import Array
from ltr.text.kana_tables import TO_HIRAGANA

_FEWEST_QUESTIONS = 20
_MOST_CHARACTERS = 120
_DEPTH = 50
_ALIKE = 0.3  # Answers with a higher cosine count as nearly the same.
_FORMS = ("sentence", "keywords", "reworded", "sentence", "keywords", "reworded", "kana")


def known_items(pipeline: Pipeline, count: int) -> RankingDataset | None:
    """Each query's one relevant candidate is the question that it was made from."""
    if not (queries := _queries(pipeline, count, (0,))):
        return None
    docs = np.array([query.own_doc for query in queries])
    batch = _candidates(pipeline, [replace(query, own_doc=-1) for query in queries])
    own = pd.DataFrame({"query": np.arange(len(docs)), "question_id": docs, "grade": 1.0})
    return _dataset(batch, batch.docs == docs[batch.query_of_pair], own)


def paraphrases(pipeline: Pipeline, count: int) -> RankingDataset | None:
    """The relevant candidates are the other questions that have nearly the same answer.

    A query never finds the question that it was made from, whose words it would match exactly.
    """
    index = pipeline.index
    for fields in ((0, 2), (1, 2), (0, 1)):  # The field for the query, and the one to compare.
        if queries := _queries(pipeline, count, fields):
            batch = _candidates(pipeline, queries)
            sources = np.array([query.own_doc for query in queries])[batch.query_of_pair]
            is_alike = _cosines(index, sources, batch.docs, fields[1]) > _ALIKE
            pairs = pd.DataFrame({"query": batch.query_of_pair, "question_id": batch.docs})
            return _dataset(batch, is_alike, pairs[is_alike].assign(grade=1.0))
    return None


def _queries(pipeline: Pipeline, count: int, fields: tuple[int, ...]) -> list[Query]:
    """Queries from the first of `fields`, or none if too few questions have all those fields."""
    index, random = pipeline.index, np.random.default_rng(pipeline.recipe.seed)
    docs = sample_docs(index, index.size)
    docs = docs[index.distinct[docs][:, fields].all(axis=1)][:count]
    if len(docs) < _FEWEST_QUESTIONS:
        return []
    texts = index.questions(docs)[FIELDS[fields[0]]].str[:_MOST_CHARACTERS].tolist()
    analyser, names = QueryAnalyser(index), index.question_ids(docs).tolist()
    return [
        replace(analyser.analyse(_typed(index, texts, at, random)), query_id=names[at], own_doc=doc)
        for at, doc in enumerate(docs.tolist())
    ]


def _candidates(pipeline: Pipeline, queries: list[Query]) -> Batch:
    return pipeline.retrieval.find(queries, min(pipeline.recipe.candidates, _DEPTH))[0]


def _dataset(batch: Batch, is_relevant: Array, judged: pd.DataFrame) -> RankingDataset:
    gains = is_relevant.astype(np.float32)
    labelled = Labelled(batch, gains, np.ones_like(gains), "collection")
    return RankingDataset.of(labelled, gains, judged)


def _cosines(index: Index, first: Array, second: Array, field: int) -> Array:
    """The tf-idf cosine between one field of the two questions of each pair."""
    from sklearn.preprocessing import normalize

    if not len(first):
        return np.empty(0)
    docs, rows = np.unique([first, second], return_inverse=True)
    vectors = term_counts(index, docs, field, field).log1p()
    vectors.data *= idf(index, vectors.indices)
    ours, theirs = (normalize(vectors)[side] for side in rows.reshape(2, -1))
    return np.asarray(ours.multiply(theirs).sum(axis=1)).ravel()


def _typed(index: Index, texts: list[str], at: int, random: np.random.Generator) -> str:
    """One of the texts, as someone might type it."""

    def some_words(text: str, count: int, form: str) -> list[str]:
        """Rare words are the likeliest choice, as they are for a person."""
        tokens = [t for t in index.analyser.tokens(text) if t.word and t.word not in stop_words]
        tokens = [t for t in tokens if t.is_noun or form == "reworded"] or tokens
        rarity = idf(index, index.term_ids([t.word for t in tokens]).clip(0))
        chosen = np.sort(np.argsort(random.exponential(1 / rarity**2))[:count])
        if form == "kana":
            return [(tokens[i].reading or tokens[i].surface).translate(TO_HIRAGANA) for i in chosen]
        return [tokens[i].surface for i in chosen]

    form, stop_words = _FORMS[at % len(_FORMS)], index.analyser.stop_words
    if form == "sentence":
        return texts[at]
    words = some_words(texts[at], int(random.integers(2, 4)) + (form == "reworded"), form)
    if form == "reworded":  # A real query also holds words that its answer lacks.
        words += some_words(texts[at - 1], 1, form)
    return " ".join(words) or texts[at]
