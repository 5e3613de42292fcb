"""One query's results as a person sees them: the questions, and why each of them is there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ltr.index.reader import Index
from ltr.public import notebook_html
from ltr.search.fit import Match
from ltr.storage import Array

_HIDDEN = ["keywords", "answer_facts"]  # These columns are stored, but never shown.


@dataclass(frozen=True, eq=False)
class SearchResults:
    """One query's results, best first. `rows` and `frame()` read their text.

    Attributes:
        index, docs: The index, and the results' numbers in it.
        scores: The model's scores; NaN where no model chose the order.
        difficulty: The share of the site's questions that are easier, or NaN.
        match: How well the best results fit the query: "good", "weak" or "none".
        corrected: The text that was searched for, if it is not the typed one.
        missing_words: The query's words that no question holds.
        details: Further columns, such as `matched`, `contributions` and `highlights`.
        stored: The questions' rows, if they have been read already.
        did_you_mean: A query to offer, with a guess that is too doubtful to search for.
    """

    index: Index
    docs: Array
    scores: Array
    difficulty: Array
    match: Match = "good"
    corrected: str | None = None
    missing_words: Sequence[str] = ()
    details: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    stored: Sequence[dict[str, Any]] | None = field(default=None, repr=False)
    did_you_mean: str | None = None

    def __len__(self) -> int:
        return len(self.docs)

    def _repr_html_(self) -> str:
        notes = [f"{name}: {value}" for name, value in self.summary.items() if value]
        return notebook_html(
            "; ".join(notes), self.frame()[["rank", "score", "question_id", "title"]]
        )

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
            | {column: value for column, value in stored.items() if column not in _HIDDEN}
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
