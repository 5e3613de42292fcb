"""Building and repairing an index. Whatever happens, the last published one stays usable."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths, Manifest, writing
from ltr.index.format.segment import is_whole
from ltr.index.reader import Index, open_index
from ltr.index.writing.publish import (
    copy_file,
    erase_old_text,
    known_subfields,
    merge_all,
    publish,
    write_spares,
)
from ltr.index.writing.rebuild import rebuild
from ltr.index.writing.source import (
    describe_source,
    is_same_collection,
    is_same_data,
    is_untouched,
    same_content,
)
from ltr.parallel import map_threads
from ltr.progress import log
from ltr.storage import is_intact
from ltr.text.analyser import AnalyserSettings

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder


def build_index(
    data: "DataFolder | None",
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
        previous = surviving_manifest(paths)
        if previous and data and not is_same_collection(paths, previous, data, replace):
            _leave_collection(paths, previous, data, replace)
            manifest = rebuild(paths, data, settings, scheduler)
        else:
            if previous and previous.files and (damaged := damaged_files(paths, previous)):
                log.warning("%s is damaged, so the index is repaired.", damaged[0])
            manifest = _brought_up_to_date(paths, data, settings, scheduler, previous, read_again)
        publish(paths, manifest)
        erase_old_text(index := open_index(paths.folder))
    return index


def is_current(data: "DataFolder | None", folder: Path | str, settings: AnalyserSettings) -> bool:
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


def stored_settings(folder: Path | str) -> AnalyserSettings | None:
    manifest = surviving_manifest(IndexPaths(Path(folder)))
    return manifest.settings if manifest else None


def _with_language_of(manifest: Manifest | None, settings: AnalyserSettings) -> AnalyserSettings:
    language = settings.language or (manifest.settings.language if manifest else None)
    return dataclasses.replace(settings, language=language)


def _fits(manifest: Manifest, data: "DataFolder | None", settings: AnalyserSettings) -> bool:
    has_analyser = manifest.has_analyser(_with_language_of(manifest, settings))
    return has_analyser and (data is None or same_content(manifest.source, data))


def _tidy(paths: IndexPaths, data: "DataFolder | None") -> None:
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


def _leave_collection(paths: IndexPaths, old: Manifest, data: "DataFolder", replace: bool) -> None:
    if not replace:
        raise InputError(
            f"{data.path}: {paths.folder.parent} holds other questions, from {old.source['path']}; "
            "if this is a later version, put it in that place. Otherwise name another --workspace, "
            "or start afresh with `ltr index --replace`"
        )
    log.warning("The index was of %s. It starts afresh from %s.", old.source["path"], data.path)
    if (added := sum(file.questions for file in old.added_segments)) or old.removed:
        log.warning(
            "That drops the changes by hand: %d added, %d removed.", added, len(old.removed)
        )


def _brought_up_to_date(
    paths: IndexPaths,
    data: "DataFolder | None",
    settings: AnalyserSettings,
    scheduler: str | None,
    previous: Manifest | None,
    read_again: bool,
) -> Manifest:
    """The same collection, whole and merged, as `data` and `settings` now make it."""
    added = recover_added(paths, previous)
    if previous and not read_again:
        source = previous.source | (describe_source(data, paths.folder) if data else {})
        if not is_same_data(previous.source, source):
            log.warning("The data's questions differ from those indexed, so the index is rebuilt.")
        elif not _fits(previous, data, settings):
            log.info(
                "The same files are now read or analysed differently, so the index is rebuilt."
            )
        elif all(is_whole(paths.segments / file.name) for file in previous.segments):
            subfields = known_subfields(paths, previous.settings, previous)
            return merge_all(paths, dataclasses.replace(previous, source=source), subfields)
    return rebuild(paths, data, _with_language_of(previous, settings), scheduler, previous, added)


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
    checked = [paths.folder / name for name in manifest.files]
    checks = zip(checked, manifest.files.values(), strict=True)
    verdicts = dict(zip(checked, map_threads(lambda check: is_intact(*check), checks), strict=True))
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
