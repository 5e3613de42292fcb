"""What a feature group is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, SupportsIndex

import numpy as np

from ltr.data.folder import DataFolder
from ltr.features.batch import Batch, Labelled
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter
from ltr.plugins import is_loaded, load_class, source_of
from ltr.query.query import Query
from ltr.storage import Array, Arrays

State = Mapping[str, Array]


@dataclass(frozen=True)
class Feature:
    """One column of the feature matrix.

    Args:
        name, description: What `ltr features` lists. No two features may share a name.
        needs: "rank" or "snippet", if only another engine's list provides its input.
        direction: +1 if more is always better, or -1 if worse. Trees then keep to that.
        prior: Its weight before training, where the starting model gives it none.
        min_weight: The lowest weight that training may give it, on the scale of `prior`.
    """

    name: str
    description: str
    needs: Literal["rank", "snippet"] | None = None
    direction: int = 0
    prior: float = 0.0
    min_weight: float | None = None


class FeatureGroup(ABC):
    """Named columns over the (query, candidate) pairs of a batch.

    Subclass it with a `name`, `features` and `compute`, and pass the class to `Recipe(features=)`.
    A group holds no state but its `index`. What `prepare` and `learn` return is saved with the
    model and outlives changes to the index, so it names questions by `index.question_keys`
    and terms by `index.term_keys`, never by their numbers.
    """

    name: ClassVar[str]
    learns_from_labels: ClassVar[bool] = False
    candidate_share: ClassVar[float] = 0.0  # The share of the candidates that `nearest` supplies.
    features_in_use: Collection[str] | None = None  # Those that a model reads, if not all.

    def __init__(self, index: Index) -> None:
        self.index = index

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        # A cluster's worker cannot import a class that was loaded from a user's file.
        if is_loaded(type(self)):
            return _empty_group, (source_of(type(self)),), vars(self)
        return super().__reduce_ex__(protocol)

    @classmethod
    @abstractmethod
    def features(cls) -> list[Feature]:
        """Its columns, in order."""

    def prepare(self, data: DataFolder) -> Arrays:
        """What the collection `data` teaches without labels or clicks. Called once per training."""
        return {}

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        """What `labelled` teaches, given the `prepared` arrays. Training cross-fits this."""
        return {}

    @abstractmethod
    def compute(self, batch: Batch, state: State) -> Array:
        """A (pairs, features) matrix for `batch`; NaN is unknown. Threads call it at once.

        `state` holds the arrays from `prepare` and `learn`. A pair's values must not depend
        on the other queries in the batch.
        """

    def is_in_use(self, prefix: str) -> bool:
        """Whether a feature whose name has this `prefix` is needed. If none is, they may be 0."""
        names = self.features_in_use
        return names is None or any(name.startswith(prefix) for name in names)

    def nearest(self, query: Query, count: int, only: Filter | None, state: State) -> Array:
        """Up to `count` docs to add to the query's candidates, though they may share no word."""
        return np.empty(0, np.int32)


def sample_docs(index: Index, most: int) -> Array:
    """A random sample that depends only on the questions' ids, not on the index's history."""
    return np.argsort(index.question_keys, kind="stable")[:most]


def _empty_group(source: str) -> object:
    return object.__new__(load_class(source, "feature group", []))
