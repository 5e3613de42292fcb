"""What an index was built from, and whether a data folder still holds it."""

import codecs
import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from ltr.data.folder import READER_VERSION, DataFolder
from ltr.data.tables import values
from ltr.index.format.paths import IndexPaths, Manifest


def describe_files(paths: Sequence[Path]) -> dict[str, Any]:
    stamps = _stamps(paths)
    return {"stamps": stamps, "digests": [_digest(*stamp) for stamp in stamps]}


def is_untouched(described: Mapping[str, Any], paths: Sequence[Path]) -> bool:
    return bool(_stamps(paths) == described["stamps"])


def same_files(described: Mapping[str, Any], paths: Sequence[Path]) -> bool:
    """Untouched files are taken on trust; touched, copied or moved ones are read."""
    if is_untouched(described, paths):
        return True
    return bool(describe_files(paths)["digests"] == described["digests"])


def describe_source(data: DataFolder, index_folder: Path) -> dict[str, Any]:
    files = describe_files(data.collection_files())
    return {**describe_place(data.path, index_folder), "reading": _reading(data), **files}


def describe_place(data_path: Path, index_folder: Path) -> dict[str, str]:
    """The relative path stays the same when the data is moved together with the workspace."""
    path = data_path.resolve()
    relative = os.path.relpath(path, index_folder) if path.drive == index_folder.drive else path
    return {"path": str(path), "relative_path": str(relative)}


def same_content(source: Mapping[str, Any], data: DataFolder) -> bool:
    """Whether `data` gives the rows that `source` gave. Periods of publication may have changed."""
    is_due = (source.get("next_change") or "9999") <= values.now().isoformat()
    is_read_alike = source["reading"] == _reading(data)
    return is_read_alike and not is_due and same_files(source, data.collection_files())


def is_same_collection(
    paths: IndexPaths, old: Manifest, data: DataFolder, replace: bool = False
) -> bool:
    """Whether `data` has the indexed files, or lies in their place and is not to `replace` them."""
    place = describe_place(data.path, paths.folder)
    is_in_place = any(old.source[name] == path for name, path in place.items())
    return (is_in_place and not replace) or same_files(old.source, data.collection_files())


def _reading(data: DataFolder) -> dict[str, Any]:
    return {
        "kind": data.kind,
        "encoding": codecs.lookup(data.encoding or "utf-8").name.removesuffix("-sig"),
        "columns": dict(data.columns or {}),
        "sheets": data.sheets,
        "version": READER_VERSION,
    }


def _stamps(paths: Sequence[Path]) -> list[list[Any]]:
    # The change time reveals an edit even if the modification time was set back afterwards.
    files = [(path.resolve(), path.stat()) for path in paths]
    return [[str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for path, stat in files]


@lru_cache(maxsize=16)
def _digest(path: str, *_stamp: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
