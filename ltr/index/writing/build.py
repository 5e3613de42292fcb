"""Building and repairing an index. Whatever happens, the last published one stays usable."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.data.folder import DataFolder
from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths, Manifest, writing
from ltr.index.format.segment import Segment, is_whole
from ltr.index.format.stored import COLUMNS, further_columns
from ltr.index.format.words import FIELDS
from ltr.index.reader import Index, open_index
from ltr.index.writing.analysis import QuestionBatch, stored_batch, write_segments
from ltr.index.writing.edits import Edits, KnownQuestions
from ltr.index.writing.publish import (
    copy_file,
    erase_old_text,
    known_subfields,
    merge_all,
    publish,
    write_spares,
)
from ltr.index.writing.source import describe_source, is_same_collection, is_untouched, same_content
from ltr.parallel import map_threads
from ltr.progress import log
from ltr.storage import is_intact
from ltr.text.analyser import AnalyserSettings, choose_language, dictionary_version


def build_index(
    data: DataFolder | None,
    folder: Path | str,
    settings: AnalyserSettings,
    *,
    scheduler: str | None = None,
    replace: bool = False,
    read_again: bool = False,
) -> Index:
    """Make the index whole, merged and true to `data`, doing only the work that this needs.

    Changes by hand are kept. Another collection is refused, unless it is to `replace` the index.
    Without `data`, the stored questions are used. A language of None keeps the index's language.
    With `read_again`, the data is read even if it has not changed.
    """
    paths = IndexPaths(Path(folder).resolve())
    found = surviving_manifest(paths)
    is_finished = found and not found.pending and _fits(found, data, settings)
    if found and is_finished and not read_again and not damaged_files(paths, found):
        _tidy(paths, data)
        return open_index(paths.folder)

    with writing(paths):
        old = surviving_manifest(paths)
        if old and data and not is_same_collection(paths, old, data, replace):
            if not replace:
                raise InputError(
                    f"{data.path}: {paths.folder.parent} holds other questions, from "
                    f"{old.source['path']}; if this is a later version, put it in that place. "
                    "Otherwise name another --workspace, or start afresh with `ltr index --replace`"
                )
            edits = sum(file.questions for file in old.added_segments), len(old.removed)
            log.warning("The index starts afresh, and forgets %d added, %d removed.", *edits)
            manifest = rebuild(paths, data, settings, scheduler)
        else:
            if old and old.files and (damaged := damaged_files(paths, old)):
                log.warning("%s is damaged, so the index is repaired.", damaged[0])
            added, settings = recover_added(paths, old), _with_language_of(old, settings)
            if old and not read_again and _needs_only_a_merge(paths, old, data, settings):
                source = old.source | (describe_source(data, paths.folder) if data else {})
                subfields = known_subfields(paths, settings, old)
                manifest = merge_all(paths, dataclasses.replace(old, source=source), subfields)
            else:
                manifest = rebuild(paths, data, settings, scheduler, old, added)
        publish(paths, manifest)
        erase_old_text(index := open_index(paths.folder))
    return index


def is_current(data: DataFolder | None, folder: Path | str, settings: AnalyserSettings) -> bool:
    """Whether the index was built from this data, with these settings and today's analyser.

    Data that was only moved or touched is noted as such, so that it is read through only once.
    """
    paths = IndexPaths(Path(folder).resolve())
    manifest = paths.read_manifest() if paths.manifest.exists() else None
    if manifest is None or not _fits(manifest, data, settings):
        return False
    if data and not is_untouched(manifest.source, data.collection_files()):
        _tidy(paths, data)
    return True


def _with_language_of(manifest: Manifest | None, settings: AnalyserSettings) -> AnalyserSettings:
    language = settings.language or (manifest.settings.language if manifest else None)
    return dataclasses.replace(settings, language=language)


def _fits(manifest: Manifest, data: DataFolder | None, settings: AnalyserSettings) -> bool:
    has_analyser = manifest.has_analyser(_with_language_of(manifest, settings))
    return has_analyser and (data is None or same_content(manifest.source, data))


def _tidy(paths: IndexPaths, data: DataFolder | None) -> None:
    """Record the data's new path and times, and delete the files that no reader needs.

    Errors are ignored, because a later run can do both.
    """
    with suppress(InputError, OSError), writing(paths, wait=False):
        manifest = paths.read_manifest()
        if (
            data
            and not is_untouched(manifest.source, data.collection_files())
            and same_content(manifest.source, data)
        ):
            source = manifest.source | describe_source(data, paths.folder)
            manifest = dataclasses.replace(manifest, source=source)
            write_spares(paths, manifest)
            manifest.write(paths.manifest)
        erase_old_text(open_index(paths.folder))


def _needs_only_a_merge(
    paths: IndexPaths, old: Manifest, data: DataFolder | None, settings: AnalyserSettings
) -> bool:
    if not _fits(old, data, settings):
        log.warning("The data or its analysis has changed, so the index is rebuilt.")
        return False
    return all(is_whole(paths.segments / file.name) for file in old.segments)


def surviving_manifest(paths: IndexPaths) -> Manifest | None:
    """The manifest, or else its newest spare copy. A newer ltr's is refused, not passed over."""
    with suppress(DamagedError, FileNotFoundError):
        return Manifest.read(paths.manifest)
    for path in sorted(paths.spare.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns):
        with suppress(DamagedError):
            return Manifest.read(path)
    return None


def damaged_files(paths: IndexPaths, manifest: Manifest) -> list[Path]:
    """Read every file of the index, spare copies included."""
    intact = map_threads(lambda n: is_intact(paths.folder / n, manifest.files[n]), manifest.files)
    verdicts = dict(zip(map(paths.folder.joinpath, manifest.files), intact, strict=True))
    for segment in manifest.added_segments:
        verdicts[paths.spare / segment.name] = is_whole(paths.spare / segment.name)
    for path in (paths.manifest, paths.spare_manifest(manifest)):
        verdicts[path] = False
        with suppress(InputError, OSError):
            verdicts[path] = Manifest.read(path) == manifest
    return [path for path, is_good in verdicts.items() if not is_good]


def recover_added(paths: IndexPaths, manifest: Manifest | None) -> list[Path]:
    """The segments of the added questions. A damaged one is restored from its spare copy."""
    if manifest:
        names = [segment.name for segment in manifest.added_segments]
    else:
        names = sorted(path.name for path in paths.spare.glob("*.arrow"))
        if paths.manifest.exists() or names:
            log.warning("Both copies of the manifest are damaged; repeat any --remove.")
    recovered = []
    for name in names:
        path, spare = paths.segments / name, paths.spare / name
        if not is_whole(path) and is_whole(spare):
            copy_file(spare, path)
        if is_whole(path):
            recovered.append(path)
        else:
            log.warning("Both copies of some added questions are damaged; repeat their --add.")
    return recovered


def rebuild(
    paths: IndexPaths,
    data: DataFolder | None,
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
        return dataclasses.replace(manifest, generation=previous.generation)
    return manifest


def _holds_the_same(old: Manifest, new: Manifest) -> bool:
    was, now = old.source["reading"], new.source["reading"]
    # A migrated index does not know which version read its data.
    is_read_alike = was == now if "version" in was else was["columns"] == now["columns"]
    is_same_data = all(old.source.get(k) == new.source.get(k) for k in ("digests", "next_change"))
    return is_read_alike and is_same_data and (old.settings, old.size) == (new.settings, new.size)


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
    columns, remaining = list(COLUMNS), iter(batches)
    first = list(islice(remaining, 1))
    if settings.language is None:
        texts = (text for batch in first for name in FIELDS for text in batch.questions[name])
        settings = choose_language("".join(text[:200] for text in texts), settings)

    subfields = known_subfields(paths, settings, previous)
    files = write_segments(paths, settings, chain(first, remaining), subfields, columns, scheduler)
    kept = (frame[frame["question_id"].isin(edits.added)] for frame in added)
    batches = (QuestionBatch(frame[[*COLUMNS, *further_columns(frame)]]) for frame in kept)
    by_hand = write_segments(paths, settings, batches, subfields, columns)
    manifest = Manifest(
        settings=settings,
        dictionary=dictionary_version(str(settings.language)),
        source=source,
        columns=columns,
        segments=files + [file._replace(is_added=True) for file in by_hand],
        removed=edits.removed,
        replaced={key: digest for key, digest in edits.added.items() if digest},
    )
    log.info("Questions indexed: %s.", f"{manifest.size:,}")
    return merge_all(paths, manifest, subfields)
