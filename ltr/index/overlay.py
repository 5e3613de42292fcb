"""The questions added, replaced and removed by hand, laid over those of the data files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.index.keys import content_name, hash_strings, look_up, lookup_table
from ltr.index.layout import FORMAT, Layout
from ltr.index.parts import Part
from ltr.index.segment import Segment
from ltr.storage import Array, read_manifest, write_manifest


@dataclass
class Overlay:
    # Each id changed by hand -> the digest of the data's own row at that time; "" if it had none.
    overridden: dict[str, str] = field(default_factory=dict)
    # Those of the ids that are in the index -> the segment with their text. The rest are removed.
    added: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, generation: Path) -> "Overlay":
        content = read_manifest(generation / "overlay.json", FORMAT)
        return cls(content["overridden"], content["added"])

    def write(self, generation: Path) -> None:
        write_manifest(generation / "overlay.json", FORMAT, vars(self))

    def parts(self, layout: Layout, data_segments: Sequence[str]) -> list[Part]:
        """What is live in the data's segments and then in the added ones."""
        hidden = lookup_table(hash_strings(self.overridden))
        removed = lookup_table(hash_strings(self.overridden.keys() - self.added.keys()))
        parts = []
        for path in map(layout.segment, data_segments):
            segment = Segment(path)
            questions = look_up(hidden, segment.array("question_keys")) < 0
            parts.append(Part(path, questions, look_up(removed, segment.array("listed_keys")) < 0))
        return parts + list(self._added_parts(layout))

    def added_questions(self, layout: Layout) -> Iterator[pd.DataFrame]:
        for part in self._added_parts(layout):
            yield part.open().questions(np.flatnonzero(part.questions)).to_pandas()

    def _added_parts(self, layout: Layout) -> Iterator[Part]:
        for name in dict.fromkeys(self.added.values()):
            ids = Segment(layout.segment(name)).column("question_id").to_pylist()
            live = np.array([self.added.get(question_id) == name for question_id in ids])
            yield Part(layout.segment(name), live, np.empty(0, np.bool_))


def row_digests(layout: Layout, segments: Sequence[str], ids: Iterable[str]) -> dict[str, str]:
    """A digest of each id's row in these segments, or "" where there is none."""
    digests = dict.fromkeys(ids, "")
    wanted: Array = lookup_table(hash_strings(digests))
    for name in segments if digests else ():
        segment = Segment(layout.segment(name))
        rows = np.flatnonzero(look_up(wanted, segment.array("question_keys")) >= 0)
        # Views rise by themselves, which must not bring a removed question back.
        for row in segment.questions(rows).drop_columns("view_count").to_pylist():
            digests[row["question_id"]] = content_name(list(map(str, row.values())))
    return digests
