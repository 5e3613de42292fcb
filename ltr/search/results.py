"""One query's results for a person: the questions, their difficulty, and why each is there."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr.features.bags import words_of
from ltr.features.ratings import RatingGroup
from ltr.index.search import Filter
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.search.searcher import DEFAULT_DEPTH, Searcher, check_depth
from ltr.storage import Array


@dataclass(frozen=True, eq=False)
class Hits:
    """`docs` and `scores` are best first, in the order that `rank` gives by default."""

    engine: Searcher
    batch: Batch
    order: Array
    scores: Array

    @classmethod
    def find(cls, engine: Searcher, query: Query, depth: int, only: Filter | None = None) -> "Hits":
        check_depth(depth)
        batch, scores = engine.retrieve([query], max(depth, DEFAULT_DEPTH), only)
        order = batch.best_first(scores)[:depth]
        return cls(engine, batch, order, scores[order])

    @property
    def docs(self) -> Array:
        docs: Array = self.batch.docs[self.order]
        return docs

    def difficulty(self) -> Array:
        """The share of the site's questions that are easier, or NaN without ratings."""
        features = self.engine.features
        for group in features.groups:
            if isinstance(group, RatingGroup):
                return group.difficulty(self.docs, features.states[group.name])
        return np.full(len(self.order), np.nan)

    def matched(self) -> list[list[str]]:
        """The query's words that each question holds."""
        query, (terms, sizes) = self.batch.queries[0], words_of(self.engine.index, self.docs)
        words = dict(zip(query.terms.tolist(), query.words, strict=True))
        texts = map(set, np.split(terms, np.cumsum(sizes))[:-1])
        return [[word for term, word in words.items() if term in text] for text in texts]

    def contributions(self) -> pd.DataFrame:
        """Each feature group's part of each score, against an average training candidate."""
        engine, ranker = self.engine, self.engine.ranker_for(self.batch)
        if ranker is None or ranker.system == "bm25":
            return pd.DataFrame({"bm25": self.scores})
        parts = ranker.contributions(engine.matrix(self.batch, ranker)[self.order])
        groups = {feature.name: group for group, feature in engine.features.columns}
        owners = np.array([groups[name] for name in ranker.columns])
        return pd.DataFrame(
            {g: parts[:, owners == g].sum(axis=1) for g in dict.fromkeys(owners.tolist())}
        )

    def frame(self, *, explain: bool = False) -> pd.DataFrame:
        """`rank`, `score`, `difficulty` and the questions' columns.

        With `explain` also `matched` and `contributions`, a list and a dictionary for each row.
        """
        table = self.engine.index.questions(self.docs)
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        table.insert(1, "score", self.scores)
        table["difficulty"] = self.difficulty()
        if explain:
            table["matched"] = pd.Series(self.matched(), dtype=object)
            table["contributions"] = pd.Series(
                self.contributions().to_dict("records"), dtype=object
            )
        return table
