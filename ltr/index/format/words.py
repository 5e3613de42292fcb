"""The terms of some questions in the order of their text."""

from typing import NamedTuple

import numpy as np

from ltr.index.ragged import ranges, starts_of
from ltr.storage import Array

FIELDS = ("title", "body", "best_answer")


class Words(NamedTuple):
    """Field `f` of the `r`th question asked for is `terms[starts[r, f] : starts[r, f + 1]]`.

    Fields and questions follow each other without gaps. A kernel can take this as one argument.
    """

    terms: Array  # int32 term ids.
    starts: Array  # int64, with a row for each question and one column more than there are fields.

    @classmethod
    def of_lengths(cls, terms: Array, lengths: Array) -> "Words":
        count, fields = lengths.shape
        positions = fields * np.arange(count)[:, None] + np.arange(fields + 1)
        return cls(terms, starts_of(lengths.reshape(-1))[positions])

    @property
    def lengths(self) -> Array:
        """The number of terms in each field of each question."""
        return np.diff(self.starts)

    def of(self, row: int, field: int | None = None) -> Array:
        """The terms of one question, in one field or in all."""
        first, end = (0, -1) if field is None else (field, field + 1)
        return self.terms[self.starts[row, first] : self.starts[row, end]]

    def in_fields(self, first: int, last: int) -> tuple[Array, Array]:
        """The terms of the fields from `first` to `last`, end to end, and each question's count."""
        counts = self.starts[:, last + 1] - self.starts[:, first]
        return self.terms[ranges(self.starts[:, first], counts)], counts
