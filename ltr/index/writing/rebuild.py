"""A new index from the data files or the stored text, with the changes by hand laid over it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths, Manifest
from ltr.index.format.segment import Segment, is_whole
from ltr.index.format.stored import COLUMNS, further_columns
from ltr.index.format.words import FIELDS
from ltr.index.writing.analysis import write_segments
from ltr.index.writing.batches import QuestionBatch, stored_batch
from ltr.index.writing.edits import Edits, KnownQuestions
from ltr.index.writing.publish import known_subfields, merge_all
from ltr.index.writing.source import describe_source, is_same_data
from ltr.progress import log
from ltr.text.analyser import AnalyserSettings, choose_language, dictionary_version

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder


def rebuild(
    paths: IndexPaths,
    data: "DataFolder | None",
    settings: AnalyserSettings,
    scheduler: str | None,
    previous: Manifest | None = None,
    added_segments: Sequence[Path] = (),
) -> Manifest:
    """Write and merge the segments. The result is ready to be published."""
    columns = previous.columns if previous else list(COLUMNS)
    added = [Segment.read(path).questions(columns) for path in added_segments]
    removed, replaced = (previous.removed, previous.replaced) if previous else ({}, {})
    edits = Edits(
        dict(removed), {key: replaced.get(key, "") for f in added for key in f["question_id"]}
    )
    if data:
        source = describe_source(data, paths.folder)
        batches = edits.applied_to_data(data, source, KnownQuestions(paths, previous))
    elif previous:
        source, batches = previous.source, _stored_batches(paths, previous)
    else:
        raise InputError(f"{paths.folder}: there is no index yet; name your data with --data")

    manifest = index_batches(paths, settings, source, batches, added, edits, scheduler, previous)
    if previous and _holds_the_same(previous, manifest):
        # Models name the generation that they were trained on, so a repair keeps that name.
        return replace(manifest, generation=previous.generation)
    return manifest


def _holds_the_same(old: Manifest, new: Manifest) -> bool:
    # A migrated index does not know which version read its data.
    is_read_alike = (
        old.source["reading"] == new.source["reading"] or "version" not in old.source["reading"]
    )
    is_same_period = old.source.get("next_change") == new.source.get("next_change")
    is_same_source = is_read_alike and is_same_period and is_same_data(old.source, new.source)
    return is_same_source and (old.settings, old.size) == (new.settings, new.size)


def _stored_batches(paths: IndexPaths, manifest: Manifest) -> Iterator[QuestionBatch]:
    for path in (paths.segments / file.name for file in manifest.data_segments):
        if not is_whole(path):
            raise DamagedError(
                f"{path}: it is damaged, and the data that could repair it is gone; name the data "
                "with `ltr index --data`, or restore a backup"
            )
        yield stored_batch(Segment.read(path), manifest.columns)


def index_batches(
    paths: IndexPaths,
    settings: AnalyserSettings,
    source: dict[str, Any],
    batches: Iterable[QuestionBatch],
    added: Sequence[pd.DataFrame],
    edits: Edits,
    scheduler: str | None = None,
    previous: Manifest | None = None,
) -> Manifest:
    """Analyse and merge the data's `batches`, and those of the `added` that `edits` keeps."""
    columns, remaining = dict.fromkeys(COLUMNS), iter(batches)
    first = list(islice(remaining, 1))
    if settings.language is None:
        texts = (text for batch in first for name in FIELDS for text in batch.questions[name])
        settings = choose_language("".join(text[:200] for text in texts), settings)

    def noting_columns() -> Iterator[QuestionBatch]:
        for batch in chain(first, remaining):
            columns.update(dict.fromkeys(batch.questions.columns))
            yield batch

    subfields = known_subfields(paths, settings, previous)
    files = write_segments(paths, settings, noting_columns(), subfields, scheduler)
    kept = [frame[frame["question_id"].isin(edits.added)] for frame in added]
    columns |= {name: None for frame in kept for name in further_columns(frame)}
    by_hand = write_segments(paths, settings, map(QuestionBatch, kept), subfields)
    manifest = Manifest(
        settings=settings,
        dictionary=dictionary_version(str(settings.language)),
        source=source,
        columns=list(columns),
        segments=files + [file._replace(is_added=True) for file in by_hand],
        removed=edits.removed,
        replaced={key: digest for key, digest in edits.added.items() if digest},
    )
    if edits.added or edits.removed:
        counts = len(edits.added), len(edits.removed)
        log.info("Kept the changes by hand: %d added, %d removed.", *counts)
    log.info("Questions indexed: %s.", f"{manifest.size:,}")
    return merge_all(paths, manifest, subfields)
