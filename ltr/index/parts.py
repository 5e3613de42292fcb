"""The live part of each segment, as the merge reads it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ltr.index.segment import FIELDS, Segment
from ltr.storage import Array


@dataclass(frozen=True, eq=False)
class Part:
    """A segment, with masks of its questions and listings that are neither replaced nor removed."""

    path: Path
    questions: Array
    listings: Array

    def open(self) -> Segment:
        """Opened for each use, so that the merge's memory does not fill with mapped segments."""
        return Segment(self.path)

    def values(self, name: str) -> Array:
        """The live texts' `tokens`, `compounds` or `snippet_tokens`, end to end."""
        segment = self.open()
        is_live = np.repeat(self._texts(name), segment.array(f"{name}_sizes"))
        values: Array = segment.array(name)[is_live]
        return values

    def sizes(self, name: str) -> Array:
        """How many of `values(name)` each live text has."""
        sizes: Array = self.open().array(f"{name}_sizes")[self._texts(name)]
        return sizes

    def _texts(self, name: str) -> Array:
        return self.listings if name == "snippet_tokens" else self.questions.repeat(len(FIELDS))
