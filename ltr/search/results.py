"""One query's results as a person sees them: the questions, and why each of them is there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.search.highlight import matched_words
from ltr.storage import Array

Match = Literal["good", "weak", "none"]

_HIDDEN_COLUMNS = ("keywords",)


@dataclass(frozen=True, eq=False)
class SearchResults:
    """The questions `docs`, best first. Their text is read only for `rows` or `frame`."""

    index: Index
    docs: Array
    scores: Array  # NaN where no model chose the order.
    difficulty: Array  # The share of the site's questions that are easier, or NaN.
    match: Match = "good"  # How well the best of them fits the query.
    corrected: str | None = None  # The text that was searched for, if it is not the typed one.
    missing_words: Sequence[str] = ()  # The query's words that no question holds.
    # Further columns, with a value for each result: matched, contributions, highlights.
    details: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.docs)

    @cached_property
    def question_ids(self) -> list[str]:
        return self.index.question_ids(self.docs).tolist()

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `frame` as plain dictionaries, in which an unknown value is None."""
        table = self.frame().astype(object)
        rows: Any = table.where(table.notna(), None).to_dict("records")
        return list(rows)

    def frame(self) -> pd.DataFrame:
        """`rank`, `score`, every stored column that may be shown, `difficulty` and the details."""
        table = self.index.questions(self.docs).drop(columns=[*_HIDDEN_COLUMNS], errors="ignore")
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        table.insert(1, "score", self.scores)
        table["difficulty"] = self.difficulty
        for name, values in self.details.items():
            table[name] = pd.Series(values, dtype=object)
        return table


class Hits:
    """Replaced by `Searcher.search` and `Searcher.describe`; it goes when its callers have."""

    def __init__(self, engine: Any, batch: Any, order: Array, scores: Array) -> None:
        self.engine, self.batch, self.order, self.scores = engine, batch, order, scores
        self.docs = batch.docs[order]

    @classmethod
    def find(cls, engine: Any, query: Any, depth: int, only: Any = None) -> "Hits":
        batch, scores = engine.retrieve([query], max(depth, 100), only)
        order = batch.best_first(scores)[:depth]
        return cls(engine, batch, order, scores[order])

    def difficulty(self) -> Any:
        return self.engine.scorer.difficulty(self.docs)

    def matched(self) -> Any:
        return matched_words(self.engine.index, self.batch.queries[0], self.docs)

    def contributions(self) -> pd.DataFrame:
        return pd.DataFrame(self.engine.scorer.contributions(self.batch, self.order))

    def frame(self, *, explain: bool = False) -> pd.DataFrame:
        details = {"matched": self.matched()} if explain else {}
        if explain:
            details["contributions"] = self.contributions().to_dict("records")
        found = self.engine.index, self.docs, self.scores, self.difficulty()
        return SearchResults(*found, details=details).frame()
