"""What a feature group is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from ltr.data.folder import DataFolder
from ltr.features.labelled import Labelled
from ltr.index.reader import Index
from ltr.retrieve.batch import Batch
from ltr.storage import Array, Arrays

State = Mapping[str, Array]


@dataclass(frozen=True)
class Feature:
    """One column. A model keeps a second ranker, without them, for columns with `needs`."""

    name: str
    description: str
    needs: Literal["rank", "snippet"] | None = None
    # +1 or -1 where more is known to be better or worse: trees then keep to that direction.
    direction: int = 0
    # Its weight in the untrained blend, which picks candidates and from which training starts.
    prior: float = 0.0
    firm: bool = False  # Whether training must leave it at least that weight.


class FeatureGroup(ABC):
    """Named columns over the (query, candidate) pairs of a batch.

    A group holds no state but its index. What `prepare` and `learn` return is saved with the
    model and outlives changes to the index, so it names questions by `index.question_keys`
    and terms by `index.term_keys`, never by their numbers.
    """

    name: ClassVar[str]
    learns_from_labels: ClassVar[bool] = False

    def __init__(self, index: Index) -> None:
        self.index = index

    @classmethod
    @abstractmethod
    def features(cls) -> list[Feature]: ...

    def prepare(self, data: DataFolder) -> Arrays:
        """What the collection teaches without labels or clicks. Called once per training."""
        return {}

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        """What labels teach. Cross-fitted: never computed for a query in `labelled`."""
        return {}

    @abstractmethod
    def compute(self, batch: Batch, state: State) -> Array:
        """A (pairs, features) matrix; NaN is unknown. Called from several threads at once.

        `state` holds the arrays from `prepare` and `learn`. A pair's values must not depend
        on the other queries in the batch.
        """

    def blend(self, batch: Batch, state: State) -> Array:
        """This group's part of the untrained score."""
        matrix, scores = self.compute(batch, state), np.zeros(len(batch.docs))
        for column, prior in self._priors:
            scores += prior * matrix[:, column]
        return scores

    @cached_property
    def _priors(self) -> list[tuple[int, float]]:
        return [(column, f.prior) for column, f in enumerate(self.features()) if f.prior]
