"""From a batch to its feature matrix: the one path of training, ranking and serving."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature, FeatureGroup, State
from ltr.parallel import cores, map_tasks
from ltr.progress import progress
from ltr.storage import Array

_PAIRS_A_CHUNK = 8_000  # A matrix of this many rows fits in the processor's cache.
_PAIRS_A_REMOTE_CHUNK = 50_000  # Larger, as each chunk is sent with the groups' states.


@dataclass(frozen=True)
class FeatureSet:
    """Groups, with what each has prepared and learned."""

    groups: Sequence[FeatureGroup]
    states: Mapping[str, State]

    @classmethod
    def prepare(cls, groups: Sequence[FeatureGroup], data: DataFolder) -> "FeatureSet":
        names = Counter(feature.name for group in groups for feature in group.features())
        if repeated := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two features are named {repeated[0]!r}; rename one of them")
        states = {}
        with progress("Studying the collection", len(groups)) as advance:
            for group in groups:
                states[group.name] = group.prepare(data)
                advance(1)
        return cls(groups, states)

    @cached_property
    def columns(self) -> list[tuple[str, Feature]]:
        """Each column's group and feature."""
        return [(group.name, feature) for group in self.groups for feature in group.features()]

    @cached_property
    def _widths(self) -> Counter[str]:
        return Counter(group for group, _ in self.columns)

    def where(self, keep: Callable[[FeatureGroup], bool]) -> "FeatureSet":
        groups = [group for group in self.groups if keep(group)]
        return FeatureSet(groups, {group.name: self.states[group.name] for group in groups})

    def learn(self, labelled: Labelled) -> "FeatureSet":
        states = dict(self.states)
        for group in self.groups:
            if group.learns_from_labels:
                prepared = states[group.name]
                states[group.name] = {**prepared, **group.learn(prepared, labelled)}
        return FeatureSet(self.groups, states)

    def compute(self, batch: Batch) -> Array:
        """The (pairs, columns) matrix, on this thread."""
        matrix, first = np.empty((len(batch.docs), len(self.columns)), np.float32), 0
        for group in self.groups:
            values = np.asarray(group.compute(batch, self.states[group.name]))
            shape = len(matrix), self._widths[group.name]
            if values.shape != shape:
                raise InputError(
                    f"the feature group {group.name!r} gave an array of shape {values.shape}; "
                    f"its (pairs, features) are {shape}"
                )
            matrix[:, first : first + shape[1]] = values
            first += shape[1]
        return matrix


def chunks_of(batch: Batch, pairs: int = _PAIRS_A_CHUNK) -> list[Array]:
    """Runs of consecutive queries that hold about this many pairs each."""
    cuts = np.flatnonzero(np.diff(batch.offsets[:-1] // pairs)) + 1
    return np.split(np.arange(len(batch.queries)), cuts)


def map_pairs(
    function: Callable[[Batch], Array], batch: Batch, task: str, scheduler: str | None = None
) -> Array:
    """`function`'s rows for every pair of `batch`, in chunks on all cores or on a Dask cluster."""
    if len(batch.queries) == 1 and not scheduler:  # Its memo then also serves explanations.
        return function(batch)
    local_size = min(_PAIRS_A_CHUNK, max(len(batch.docs) // cores(), 2_000))
    chunks = chunks_of(batch, _PAIRS_A_REMOTE_CHUNK if scheduler else local_size)
    if len(chunks) == 1 and not scheduler:
        return function(batch.take(chunks[0]))
    # One query goes first: it shows the shape, and fills caches before workers race for them.
    first = function(batch.take(chunks[0][:1]))
    rows, filled = np.empty((len(batch.docs), *first.shape[1:]), first.dtype), 0
    with progress(task, len(rows)) as advance:
        for part in map_tasks(function, map(batch.take, chunks), scheduler=scheduler):
            rows[filled : filled + len(part)] = part
            filled += len(part)
            advance(len(part))
    return rows
