"""One query's results as a person sees them: the questions, and why each of them is there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.search.fit import Match
from ltr.storage import Array

_HIDDEN = "keywords"  # This column is searched, but never shown.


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
    stored: Sequence[dict[str, Any]] | None = field(default=None, repr=False)  # If already read.
    did_you_mean: str | None = None  # A query to offer, with a guess too doubtful to search for.

    def __len__(self) -> int:
        return len(self.docs)

    @property
    def summary(self) -> dict[Any, Any]:
        """What is said of the search as a whole. `frame` keeps it in its `attrs`."""
        names = "match", "corrected", "did_you_mean", "missing_words"
        return {name: getattr(self, name) for name in names}

    @cached_property
    def question_ids(self) -> list[str]:
        if self.stored is not None:
            return [row["question_id"] for row in self.stored]
        return self.index.question_ids(self.docs).tolist()

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of `frame` as plain dictionaries, in which an unknown value is None."""
        scores, difficulty = (
            [None if math.isnan(number) else number for number in numbers.tolist()]
            for numbers in (self.scores, self.difficulty)
        )
        return [
            {"rank": at + 1, "score": scores[at]}
            | {column: value for column, value in stored.items() if column != _HIDDEN}
            | {"difficulty": difficulty[at]}
            | {column: values[at] for column, values in self.details.items()}
            for at, stored in enumerate(self.stored or self.index.rows(self.docs))
        ]

    def frame(self) -> pd.DataFrame:
        """`rank`, `score`, every stored column that may be shown, `difficulty` and the details."""
        table = self.index.questions(self.docs).drop(columns=_HIDDEN, errors="ignore")
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        table.insert(1, "score", self.scores)
        table["difficulty"] = self.difficulty
        for name, values in self.details.items():
            table[name] = pd.Series(values, dtype=object)
        table.attrs = self.summary
        return table
