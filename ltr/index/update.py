"""Adding and removing single questions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.index.analysis import write_segments
from ltr.index.batches import Batch, batches_of
from ltr.index.edits import row_digests, some_ids
from ltr.index.keys import content_name, hash_strings
from ltr.index.layout import Layout, writing
from ltr.index.manifest import Manifest
from ltr.index.publish import merge_all, publish
from ltr.index.reader import Index, open_index
from ltr.index.segment import Segment, SegmentFile
from ltr.index.stored import COLUMNS
from ltr.index.vector_store import forget_vectors
from ltr.progress import log


def update_index(
    folder: Path | str, *, add: Iterable[pd.DataFrame] = (), remove: Sequence[str] = ()
) -> Index:
    """Remove these ids, then add or replace these questions."""
    layout = Layout(Path(folder).resolve())
    with writing(layout):
        update = _Update(layout, open_index(layout.folder))
        added = update.analyse(add)
        dropped = update.drop(set(added), set(remove) - set(added))
        if unknown := [key for key in dict.fromkeys(remove) if key not in dropped]:
            log.warning("Not in the index, so not removed: %s.", some_ids(unknown))
        if added or dropped:
            manifest = update.finish(added, dropped)
            del update  # Its index would keep the old files on disk.
            publish(layout, manifest, has_removed=bool(dropped))
        if dropped:
            forget_vectors(layout.folder, lambda keys: ~np.isin(keys, hash_strings(dropped)))
        replaced = len(dropped.keys() & added)
        counts = len(added) - replaced, replaced, len(dropped.keys() & remove)
        log.info("Added %d, replaced %d, removed %d.", *counts)
        return open_index(layout.folder)


class _Update:
    def __init__(self, layout: Layout, index: Index) -> None:
        self._layout, self._index, self._old = layout, index, index.manifest
        self._segments, self._columns = list(self._old.segments), dict.fromkeys(self._old.columns)

    def _write(self, batches: Iterable[Batch]) -> list[SegmentFile]:
        files = write_segments(self._layout, self._old.settings, batches)
        return [file._replace(is_added=True) for file in files]

    def analyse(self, frames: Iterable[pd.DataFrame]) -> list[str]:
        """Write segments for these questions, and return their ids."""
        ids: list[str] = []

        def noted(batch: Batch) -> Batch:
            ids.extend(batch.questions["question_id"])
            self._columns |= dict.fromkeys(map(str, batch.questions))
            return Batch(batch.questions)

        self._segments += self._write(map(noted, batches_of(frames)))
        return ids

    def drop(self, replaced: set[str], removed: set[str]) -> dict[str, str]:
        """Write the old segments that hold these questions again, without them.

        Returns the ids that were found, each with the digest of the data's own row.
        """
        dropped: dict[str, str] = {}
        keys, removed_keys = hash_strings(replaced | removed), hash_strings(removed)
        for number, file in enumerate(self._old.segments):
            columns = self._index.segment(number)
            questions = np.isin(columns["question_keys"], keys)
            listings = np.isin(
                columns["listed_keys"], removed_keys
            )  # A replaced question keeps its.
            if not questions.any() and not listings.any():
                continue
            segment = Segment.read(self._layout.segments / file.name)
            digests = row_digests(segment.questions(list(COLUMNS), np.flatnonzero(questions)))
            dropped |= (
                {key: self._old.replaced.get(key, "") for key in digests}
                if file.is_added
                else digests
            )
            rest = segment.keeping(~questions, ~listings)
            name = content_name(file.name, questions.tobytes(), listings.tobytes())
            self._segments[number] = rest.write(self._layout.segments, name)._replace(
                is_added=file.is_added
            )
        return dropped

    def finish(self, added: Sequence[str], dropped: dict[str, str]) -> Manifest:
        old, is_added = self._old, set(added).__contains__
        digests = old.removed | old.replaced | dropped
        removed = {key: digests[key] for key in old.removed | dropped if not is_added(key)}
        manifest = replace(
            old,
            columns=list(self._columns),
            segments=self._segments,
            removed=removed,
            replaced={
                key: digest for key, digest in digests.items() if digest and key not in removed
            },
            generation="",
        )
        return merge_all(self._layout, manifest, old)
