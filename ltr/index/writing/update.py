"""Adding and removing single questions, at a cost that does not grow with the collection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ltr.index.format.paths import IndexPaths, Manifest, writing
from ltr.index.format.pending import Deletions, has_recent
from ltr.index.format.stored import COLUMNS
from ltr.index.format.vocabulary import Subfields
from ltr.index.keys import content_name, hash_strings
from ltr.index.ragged import string_arrays, strings_of
from ltr.index.reader import Index, open_index
from ltr.index.writing.analysis import QuestionBatch, batches_of, write_segments
from ltr.index.writing.edits import row_digests, some_ids
from ltr.index.writing.publish import (
    SMALL_SEGMENT,
    erase_old_text,
    joined,
    known_subfields,
    merge,
    merge_all,
    publish,
    read_segments,
    store,
)
from ltr.progress import log

# Every update merges the recent questions again, so this many changes lead to a merge of all.
_MOST_PENDING = 5_000
_ALWAYS_MERGED = 2_000  # Merging this many questions costs no more than leaving an update pending.


def update_index(
    old: Index | Path, *, add: Iterable[pd.DataFrame] = (), remove: Sequence[str] = ()
) -> Index:
    """Remove these ids, then add or replace these questions.

    `old` is the index's folder, or the index as the caller opened it after it began `writing`.
    """
    paths = IndexPaths(old.folder if isinstance(old, Index) else old.resolve())
    with writing(paths):
        update = _Update(paths, old if isinstance(old, Index) else open_index(paths.folder))
        added = update.analyse(add)
        dropped = update.drop(added, set(remove) - added)
        if unknown := [key for key in dict.fromkeys(remove) if key not in dropped]:
            log.warning("Not in the index, so not removed: %s.", some_ids(unknown))
        if added or dropped:
            manifest = update.finish(added, dropped)
            del update  # Its index would keep the old files on disk.
            publish(paths, manifest)
        index = open_index(paths.folder)
        if remove or dropped:  # Even with nothing dropped: an earlier removal may have been killed.
            erase_old_text(index)
    replaced = len(dropped.keys() & added)
    counts = len(added) - replaced, replaced, len(dropped.keys() & remove)
    log.info("Added %d, replaced %d, removed %d.", *counts)
    return index


class _Update:
    """One update: `analyse` the new questions, `drop` the old ones, and then `finish`."""

    def __init__(self, paths: IndexPaths, index: Index) -> None:
        self._paths, self._index, self._old = paths, index, index.manifest
        self._segments, self._columns = list(self._old.segments), list(self._old.columns)
        self._pending = index.stored(self._old.pending)
        self._deletions = Deletions(index.stored(self._old.merged), self._pending)

    @cached_property
    def _subfields(self) -> Subfields:
        return Subfields(self._index.analyser, [self._pending] if has_recent(self._pending) else [])

    def analyse(self, frames: Iterable[pd.DataFrame]) -> set[str]:
        """Write segments for these questions, and return their ids."""
        batches = [QuestionBatch(batch.questions) for batch in batches_of(frames)]
        if batches:  # A removal does not need the analyser, which takes time to load.
            settings = self._old.settings
            files = write_segments(self._paths, settings, batches, self._subfields, self._columns)
            self._segments += [file._replace(is_added=True) for file in files]
        return {key for batch in batches for key in batch.questions["question_id"]}

    def drop(self, replaced: set[str], removed: set[str]) -> dict[str, str]:
        """Write the old segments that hold these questions again, without them.

        Returns the ids that were found, each with the digest of the data's own row. A replaced
        question keeps its listings.
        """
        dropped: dict[str, str] = {}
        keys, removed_keys = hash_strings(replaced | removed), hash_strings(removed)
        docs = self._index.docs_of_keys(keys)
        holders = set(self._index.segments_of(docs[docs >= 0]).tolist())
        for number, file in enumerate(self._old.segments):
            if number not in holders and not (removed and file.listings):
                continue
            segment = self._index.segment(number)
            questions = np.isin(segment["question_keys"], keys)
            listings = np.isin(segment["listed_keys"], removed_keys)
            if not questions.any() and not listings.any():
                continue
            digests = row_digests(segment.questions(COLUMNS, np.flatnonzero(questions)))
            if file.is_added:
                digests = {key: self._old.replaced.get(key, "") for key in digests}
            dropped |= digests

            rest = segment.keeping(~questions, ~listings)
            name = content_name(file.name, questions.tobytes(), listings.tobytes())
            written = rest.write(self._paths.segments, name)
            self._segments[number] = written._replace(is_added=file.is_added)
            if number < self._old.merged_segments:
                self._deletions.add(number, segment, rest)
        return dropped

    def finish(self, added: set[str], dropped: dict[str, str]) -> Manifest:
        """The new manifest, with the update either pending or merged."""
        old = self._old
        digests = old.removed | old.replaced | dropped
        removed = {key: digests[key] for key in old.removed | dropped if key not in added}
        replaced = {key: digest for key, digest in digests.items() if digest and key not in removed}
        new = replace(old, columns=self._columns, removed=removed, replaced=replaced, generation="")

        recent = [file for file in self._segments[old.merged_segments :] if file.questions]
        arrays = dict(self._deletions.arrays)
        changes = len(arrays["deleted_docs"]) + sum(file.questions for file in recent)
        if old.size - len(dropped) <= _ALWAYS_MERGED or changes > _MOST_PENDING:
            new = replace(new, segments=self._segments)
            return merge_all(self._paths, new, known_subfields(self._paths, old.settings, old))

        if recent:
            recent = joined(self._paths, new, recent, self._subfields, SMALL_SEGMENT)
            arrays |= merge(read_segments(self._paths, recent), self._subfields)
        segments = self._segments[: old.merged_segments] + recent
        name = content_name([old.merged, old.pending, segments])
        pending = store(self._paths, f"{name}-pending", arrays)
        return replace(new, segments=segments, spellings=self._spellings(name), pending=pending)

    def _spellings(self, name: str) -> str:
        """The folder of the merged terms' spellings, without those of terms no longer used."""
        gone = self._deletions.unused_terms()
        arrays = self._index.stored(self._old.spellings)
        starts = arrays["term_starts"]
        if (starts[gone] == starts[gone + 1]).all():
            return self._old.spellings
        is_gone = np.zeros(len(starts) - 1, np.bool_)
        is_gone[gone] = True
        spelled = pc.if_else(is_gone, "", strings_of(arrays, "term"))
        return store(self._paths, f"{name}-spellings", string_arrays("term", spelled))
