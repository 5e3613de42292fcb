"""Right and wrong responses to items. Only those that were given are held."""

from dataclasses import dataclass, replace

import numpy as np

from ltr.storage import Array


@dataclass(frozen=True)
class Responses:
    """Respondent `respondent[n]` got item `item[n]` right if `correct[n]`; numbers start at 0."""

    respondent: Array
    item: Array
    correct: Array
    respondents: int
    items: int

    @classmethod
    def from_matrix(cls, matrix: Array) -> "Responses":
        """From a row a respondent and a column an item; NaN is no response."""
        respondent, item = np.nonzero(~np.isnan(matrix))
        return cls(respondent, item, matrix[respondent, item] > 0, *matrix.shape)

    def where(self, kept: Array) -> "Responses":
        return replace(
            self, respondent=self.respondent[kept], item=self.item[kept], correct=self.correct[kept]
        )

    def item_counts(self) -> tuple[Array, Array]:
        """Each item's responses, and the right ones among them."""
        return _counts(self.item, self.correct, self.items)

    def respondent_counts(self) -> tuple[Array, Array]:
        return _counts(self.respondent, self.correct, self.respondents)


def _counts(owner: Array, correct: Array, size: int) -> tuple[Array, Array]:
    return np.bincount(owner, minlength=size), np.bincount(owner[correct], minlength=size)
