"""Building and mending an index. Whatever happens, the last published one stays usable."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ltr.errors import DamagedError, InputError
from ltr.index.analysis import write_segments
from ltr.index.batches import Batch, batches_of, stored_batch
from ltr.index.edits import Edits
from ltr.index.identity import is_same_collection
from ltr.index.layout import Layout, sweep, writing
from ltr.index.manifest import Manifest
from ltr.index.mending import (
    damaged_files,
    discard_damaged_caches,
    recover_added,
    surviving_manifest,
)
from ltr.index.publish import merge_all, publish, write_spares
from ltr.index.reader import Index, open_index
from ltr.index.segment import Segment, is_whole
from ltr.index.source import describe_source, is_untouched, same_content
from ltr.index.stored import COLUMNS
from ltr.index.update import update_index as update_index
from ltr.index.vector_store import forget_vectors
from ltr.index.words import FIELDS
from ltr.progress import log
from ltr.text.analyser import AnalyserSettings, choose_language, dictionary_version

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder


def build_index(
    data: "DataFolder | None",
    folder: Path | str,
    settings: AnalyserSettings,
    *,
    scheduler: str | None = None,
    replace: bool = False,
) -> Index:
    """Make the index whole, merged and true to `data`, doing only the work that this needs.

    Changes by hand are kept. Another collection is refused, unless it is to `replace` the index.
    Without `data`, the stored questions are used. A language of None keeps the index's language.
    """
    layout = Layout(Path(folder).resolve())
    discard_damaged_caches(layout)
    found = surviving_manifest(layout)
    if (
        found
        and not found.pending
        and _fits(found, data, settings)
        and not damaged_files(layout, found)
    ):
        _tidy(layout, data)
        return open_index(layout.folder)

    with writing(layout):
        previous = surviving_manifest(layout)
        if previous and data and not is_same_collection(layout, previous, data):
            _leave_collection(layout, previous, data, replace)
            manifest = _rebuilt(layout, data, settings, scheduler, None, [])
        else:
            if previous and previous.files and (damaged := damaged_files(layout, previous)):
                log.warning("%s is damaged, so the index is mended.", damaged[0])
            manifest = _brought_up_to_date(layout, data, settings, scheduler, previous)
        publish(layout, merge_all(layout, manifest, previous))
        index = open_index(layout.folder)
        forget_vectors(layout.folder, lambda keys: index.docs_of_keys(keys) >= 0)
        return index


def is_current(data: "DataFolder | None", folder: Path | str, settings: AnalyserSettings) -> bool:
    """Whether the index was built from this data, with these settings and today's analyser.

    Data that was only moved or touched is noted as such, so that it is read through only once.
    """
    layout = Layout(Path(folder).resolve())
    if not layout.manifest.exists() or not _fits(
        manifest := layout.read_manifest(), data, settings
    ):
        return False
    if data and not is_untouched(manifest.source, data.collection_files()):
        _tidy(layout, data)
    return True


def stored_settings(folder: Path | str) -> AnalyserSettings | None:
    manifest = surviving_manifest(Layout(Path(folder)))
    return manifest.settings if manifest else None


def _with_language_of(manifest: Manifest | None, settings: AnalyserSettings) -> AnalyserSettings:
    language = settings.language or (manifest.settings.language if manifest else None)
    return dataclasses.replace(settings, language=language)


def _fits(manifest: Manifest, data: "DataFolder | None", settings: AnalyserSettings) -> bool:
    return (
        manifest.settings == _with_language_of(manifest, settings)
        and manifest.dictionary == dictionary_version(str(manifest.settings.language))
        and (data is None or same_content(manifest.source, data))
    )


def _tidy(layout: Layout, data: "DataFolder | None") -> None:
    """Note where the data is now, and delete what readers have let go. Both can wait."""
    with suppress(InputError, OSError), writing(layout):
        manifest = layout.read_manifest()
        if (
            data
            and same_content(manifest.source, data)
            and describe_source(data) != manifest.source
        ):
            manifest = dataclasses.replace(manifest, source=describe_source(data))
            write_spares(layout, manifest)
            manifest.write(layout.manifest)
        sweep(layout, manifest)


def _leave_collection(layout: Layout, old: Manifest, data: "DataFolder", replace: bool) -> None:
    if not replace:
        raise InputError(
            f"{data.path}: these are other questions than those indexed in {layout.folder.parent} "
            f"(from {old.source['path']}); name another --workspace, or replace that collection "
            "with `ltr index --replace`"
        )
    log.warning("The index was of %s. It starts afresh from %s.", old.source["path"], data.path)
    if (added := sum(file.questions for file in old.added_segments)) or old.removed:
        log.warning(
            "That drops the changes by hand: %d added, %d removed.", added, len(old.removed)
        )


def _brought_up_to_date(
    layout: Layout,
    data: "DataFolder | None",
    settings: AnalyserSettings,
    scheduler: str | None,
    previous: Manifest | None,
) -> Manifest:
    """A manifest whose segments are whole and fit `data` and `settings`, but are not yet merged."""
    added = recover_added(layout, previous)
    if previous and _fits(previous, data, settings):
        if all(is_whole(layout.segments / file.name) for file in previous.segments):
            source = describe_source(data) if data else previous.source
            return dataclasses.replace(previous, source=source)
    elif previous and data and not same_content(previous.source, data, by_any_reader=True):
        log.warning("The data's questions differ from those indexed, so the index is rebuilt.")
    elif previous:
        log.info("The settings or the version of ltr have changed, so the index is rebuilt.")
    return _rebuilt(layout, data, _with_language_of(previous, settings), scheduler, previous, added)


def _rebuilt(
    layout: Layout,
    data: "DataFolder | None",
    settings: AnalyserSettings,
    scheduler: str | None,
    previous: Manifest | None,
    added_segments: Sequence[Path],
) -> Manifest:
    columns = previous.columns if previous else list(COLUMNS)
    added = [Segment.read(path).questions(columns) for path in added_segments]
    replaced = previous.replaced if previous else {}
    edits = Edits(
        previous.removed if previous else {},
        {key: replaced.get(key, "") for frame in added for key in frame["question_id"]},
    )
    if data:
        source = describe_source(data)
        # Rows may differ only because the files are read in another way, which edits nothing.
        always_keep = not previous or previous.source["reading"] != source["reading"]
        batches = edits.applied_to(batches_of(_frames(data)), always_keep=always_keep)
    elif previous:
        source, batches = previous.source, _stored_batches(layout, previous)
    else:
        raise InputError(f"{layout.folder}: there is no index yet; name your data with --data")

    manifest = analyse_collection(layout, settings, source, batches, added, edits, scheduler)
    if (
        previous
        and (previous.source["digests"], previous.settings, previous.size)
        == (
            source["digests"],
            manifest.settings,
            manifest.size,
        )
        and previous.source["reading"]["columns"] == source["reading"]["columns"]
    ):
        return dataclasses.replace(manifest, generation=previous.generation)
    return manifest


def _frames(data: "DataFolder") -> Iterator[pd.DataFrame]:
    frames = (frame for frame in data.question_batches() if len(frame))
    if (first := next(frames, None)) is None:
        raise InputError(f"{data.path}: there are no questions to index; check the files")
    return chain([first], frames)


def _stored_batches(layout: Layout, manifest: Manifest) -> Iterator[Batch]:
    for path in (layout.segments / file.name for file in manifest.data_segments):
        if not is_whole(path):
            raise DamagedError(
                f"{path}: it is damaged, and the data that could mend it is gone; name the data "
                "with `ltr index --data`, or restore a backup"
            )
        yield stored_batch(Segment.read(path), manifest.columns)


def analyse_collection(
    layout: Layout,
    settings: AnalyserSettings,
    source: dict[str, Any],
    batches: Iterable[Batch],
    added: Sequence[pd.DataFrame],
    edits: Edits,
    scheduler: str | None = None,
) -> Manifest:
    """Write segments for the data's `batches`, and for those of the `added` that `edits` keeps."""
    columns, remaining = dict.fromkeys(COLUMNS), iter(batches)
    first = [batch for batch in [next(remaining, None)] if batch is not None]
    if settings.language is None:
        texts = (text for batch in first for name in FIELDS for text in batch.questions[name])
        settings = choose_language("".join(text[:200] for text in texts), settings)

    def noting_columns() -> Iterator[Batch]:
        for batch in chain(first, remaining):
            columns.update(dict.fromkeys(batch.questions.columns))
            yield batch

    files = write_segments(layout, settings, noting_columns(), scheduler)
    kept = [frame[frame["question_id"].isin(edits.added)] for frame in added]
    columns |= {
        name: None for frame in kept for name in frame.columns if frame[name].astype(bool).any()
    }
    files += [f._replace(is_added=True) for f in write_segments(layout, settings, map(Batch, kept))]
    manifest = Manifest(
        settings,
        dictionary_version(str(settings.language)),
        source,
        list(columns),
        files,
        edits.removed,
        {key: digest for key, digest in edits.added.items() if digest},
    )
    if edits.added or edits.removed:
        log.info(
            "Kept the changes by hand: %d added, %d removed.", len(edits.added), len(edits.removed)
        )
    log.info("Questions indexed: %s.", f"{manifest.size:,}")
    return manifest
