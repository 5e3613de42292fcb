"""What an index was built from, and whether a data folder still holds it."""

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder


def describe_source(data: "DataFolder") -> dict[str, Any]:
    stamps = _stamps(data)
    return {
        "path": str(Path(data.path).resolve()),
        "reading": _reading(data),
        "stamps": stamps,
        "digests": [_digest(*stamp) for stamp in stamps],
    }


def same_content(source: Mapping[str, Any], data: "DataFolder") -> bool:
    """Untouched files are taken on trust; touched, copied or moved ones are read."""
    stamps = _stamps(data)
    sizes, recorded_sizes = ([stamp[1] for stamp in s] for s in (stamps, source["stamps"]))
    if source["reading"] != _reading(data) or sizes != recorded_sizes:
        return False
    return bool(
        stamps == source["stamps"] or [_digest(*stamp) for stamp in stamps] == source["digests"]
    )


def _reading(data: "DataFolder") -> dict[str, Any]:
    return {"kind": data.kind, "encoding": data.encoding, "columns": dict(data.columns or {})}


def _stamps(data: "DataFolder") -> list[list[Any]]:
    # The change time also tells of an edit after which the modification time was put back.
    files = [(path.resolve(), path.stat()) for path in data.collection_files()]
    return [[str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for path, stat in files]


@lru_cache(maxsize=16)
def _digest(path: str, *_stamp: int) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
