"""Finding damage in an index, and recovering what the data files cannot restore."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ltr.errors import DamagedError, InputError
from ltr.index.format.manifest import Manifest
from ltr.index.format.paths import IndexPaths
from ltr.index.format.segment import Segment, is_whole
from ltr.index.format.stored import COLUMNS
from ltr.index.writing.publish import copy_file
from ltr.parallel import map_threads
from ltr.progress import log
from ltr.storage import check_folder, discard, is_intact


def surviving_manifest(paths: IndexPaths) -> Manifest | None:
    """The manifest, or else its newest spare copy. A newer ltr's is refused, not passed over."""
    spares = sorted(paths.spare.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
    for path in (paths.manifest, *spares):
        with suppress(DamagedError, FileNotFoundError):
            return Manifest.read(path)
    return None


def surviving_questions(folder: Path) -> Iterator[pd.DataFrame]:
    """The stored questions that can still be read, even if the index cannot be opened."""
    paths = IndexPaths(folder)
    manifest = surviving_manifest(paths)
    for file in manifest.segments if manifest else ():
        copies = paths.segments / file.name, paths.spare / file.name
        if path := next(filter(is_whole, copies), None):
            yield Segment.read(path).questions(list(COLUMNS))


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


def discard_damaged_caches(paths: IndexPaths) -> None:
    """Whoever needs one of these builds it again."""
    index_folders = (paths.segments, paths.generations, paths.spare)
    for area in set(paths.folder.glob("*/")) - set(index_folders):
        for folder in {
            path.parent for path in area.glob("**/*.npy*") if not _is_hidden(path, area)
        }:
            try:
                check_folder(folder)
            except DamagedError:
                log.warning("%s was damaged, and will be computed again.", folder)
                with suppress(OSError):
                    discard(folder)


def _is_hidden(path: Path, below: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(below).parts)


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
