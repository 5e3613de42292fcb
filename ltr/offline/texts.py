"""The text behind the ids of a run, for people who read or judge its results."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ltr.index.reader import Index

_FIELDS = ["title", "body", "best_answer"]
_QUESTIONS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Texts:
    queries: Mapping[str, str] = field(default_factory=dict)  # By query id.
    index: "Index | None" = None

    def questions(self, question_ids: Iterable[str], length: int) -> pd.DataFrame:
        """Title, body and best answer by id, each on one line of at most `length` characters.

        They are empty for a question that the index lacks.
        """
        ids = pd.Index(list(dict.fromkeys(question_ids)), dtype="str")
        if self.index is None or ids.empty:
            return pd.DataFrame("", ids, _FIELDS)
        docs = self.index.docs_of(ids)
        # Neighbouring docs are stored together. Whole questions are held a few at a time.
        order = np.argsort(docs)[np.count_nonzero(docs < 0) :]
        parts = [
            self.index.questions(docs[some])[_FIELDS]
            .map(lambda text: _one_line(str(text), length))
            .set_axis(ids[some])
            for some in np.array_split(order, len(order) // _QUESTIONS_AT_ONCE + 1)
        ]
        return pd.concat(parts).reindex(ids).fillna("")


def _one_line(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"
