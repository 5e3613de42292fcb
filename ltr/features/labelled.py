"""Candidates with their labels, as a feature group learns from them."""

from dataclasses import dataclass, replace
from typing import Literal

from ltr.retrieve.batch import Batch
from ltr.storage import Array

LabelSource = Literal["qrels", "clicks", "collection"]


@dataclass(frozen=True, eq=False)
class Labelled:
    """A batch with a label for each pair."""

    batch: Batch
    gains: Array  # From 0 to 1: the grade divided by the highest, or position-corrected clicks.
    weights: Array  # Confidence in each gain, about 1; 0 where nothing is known (never shown).
    source: LabelSource
    # Clickers' (male, female, seven age bands) shares for each pair, NaN where there are none.
    demographics: Array | None = None

    def take(self, queries: Array) -> "Labelled":
        pairs = self.batch.pairs_of(queries)
        return replace(
            self,
            batch=self.batch.take(queries),
            gains=self.gains[pairs],
            weights=self.weights[pairs],
            demographics=None if self.demographics is None else self.demographics[pairs],
        )
