"""Queries made from the collection's own questions, in the forms that people type."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr.features.batch import Labelled
from ltr.features.group import sample_docs
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.learn.dataset import RankingDataset
from ltr.learn.pipeline import Pipeline
from ltr.query.analysis import QueryAnalyser
from ltr.text.cleaning import TO_HIRAGANA

_FEWEST_QUESTIONS = 20
_MOST_CHARACTERS = 120
_DEPTH = 50
_FORMS = ("sentence", "keywords", "reworded", "sentence", "keywords", "reworded", "kana")


def known_items(pipeline: Pipeline, count: int) -> RankingDataset | None:
    """Each query's one relevant candidate is the question whose title it was made from."""
    index, random = pipeline.index, np.random.default_rng(pipeline.recipe.seed)
    docs = sample_docs(index, index.size)
    docs = docs[index.distinct[docs, 0] > 0][:count]
    if len(docs) < _FEWEST_QUESTIONS:
        return None
    titles, analyser = (
        index.questions(docs)["title"].str[:_MOST_CHARACTERS].tolist(),
        QueryAnalyser(index),
    )
    queries = [
        replace(analyser.analyse(_typed(index, titles, at, random)), query_id=name)
        for at, name in enumerate(index.question_ids(docs))
    ]
    batch, _ = pipeline.retrieval.find(queries, min(pipeline.recipe.candidates, _DEPTH))
    gains = (batch.docs == docs[batch.query_of_pair]).astype(np.float32)
    judged = pd.DataFrame({"query": np.arange(len(docs)), "question_id": docs, "grade": 1.0})
    return RankingDataset.of(
        Labelled(batch, gains, np.ones_like(gains), "collection"), gains, judged
    )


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
    if form == "sentence":  # Any model finds a whole title first, so that would show nothing.
        return texts[at][: len(texts[at]) * 3 // 4 + 1]
    words = some_words(texts[at], int(random.integers(2, 4)) + (form == "reworded"), form)
    if form == "reworded":  # A real query also holds words that its answer lacks.
        words += some_words(texts[at - 1], 1, form)
    return " ".join(words) or texts[at]
