"""Finding damage in an index, and recovering what the data files cannot restore."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from ltr.errors import DamagedError, InputError
from ltr.index.layout import Layout
from ltr.index.manifest import Manifest
from ltr.index.publish import copy_file
from ltr.index.segment import Segment, is_whole
from ltr.index.stored import COLUMNS
from ltr.parallel import map_threads
from ltr.progress import log
from ltr.storage import check_folder, discard, is_intact


def surviving_manifest(layout: Layout) -> Manifest | None:
    """The manifest, or else its newest spare copy. A newer ltr's is refused, not passed over."""
    spares = sorted(layout.spare.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
    for path in (layout.manifest, *spares):
        with suppress(DamagedError, FileNotFoundError):
            return Manifest.read(path)
    return None


def surviving_questions(folder: Path) -> Iterator[pd.DataFrame]:
    """The stored questions that can still be read, even if the index cannot be opened."""
    layout = Layout(folder)
    manifest = surviving_manifest(layout)
    for file in manifest.segments if manifest else ():
        copies = layout.segments / file.name, layout.spare / file.name
        if path := next(filter(is_whole, copies), None):
            yield Segment.read(path).questions(list(COLUMNS))


def damaged_files(layout: Layout, manifest: Manifest) -> list[Path]:
    """Read every file of the index, spare copies included."""
    paths = [layout.folder / name for name in manifest.files]
    checks = zip(paths, manifest.files.values(), strict=True)
    verdicts = dict(zip(paths, map_threads(lambda check: is_intact(*check), checks), strict=True))
    for segment in manifest.added_segments:
        verdicts[layout.spare / segment.name] = is_whole(layout.spare / segment.name)
    for path in (layout.manifest, layout.spare_manifest(manifest)):
        verdicts[path] = False
        with suppress(InputError, OSError):
            verdicts[path] = Manifest.read(path) == manifest
    return [path for path, is_good in verdicts.items() if not is_good]


def discard_damaged_caches(layout: Layout) -> None:
    """Whoever needs one of these builds it again."""
    index_folders = (layout.segments, layout.generations, layout.spare)
    for area in set(layout.folder.glob("*/")) - set(index_folders):
        for folder in {path.parent for path in area.glob("**/*.npy") if not _is_hidden(path, area)}:
            try:
                check_folder(folder)
            except DamagedError:
                log.warning("%s was damaged, and will be computed again.", folder)
                with suppress(OSError):
                    discard(folder)


def _is_hidden(path: Path, below: Path) -> bool:
    return any(part.startswith(".") for part in path.relative_to(below).parts)


def recover_added(layout: Layout, manifest: Manifest | None) -> list[Path]:
    """The segments of the added questions. A damaged one is restored from its spare copy."""
    if manifest:
        names = [segment.name for segment in manifest.added_segments]
    else:
        names = sorted(path.name for path in layout.spare.glob("*.arrow"))
        if layout.manifest.exists() or names:
            log.warning("Both copies of the manifest are damaged; repeat any --remove.")
    recovered = []
    for name in names:
        path, spare = layout.segments / name, layout.spare / name
        if not is_whole(path) and is_whole(spare):
            copy_file(spare, path)
        if is_whole(path):
            recovered.append(path)
        else:
            log.warning("Both copies of some added questions are damaged; repeat their --add.")
    return recovered
