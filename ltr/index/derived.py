"""A cache on disk for arrays that other parts compute from one generation of the index."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ltr.errors import InputError
from ltr.index.layout import FORMAT, contents_path, discard
from ltr.progress import log
from ltr.storage import (
    Arrays,
    load_arrays,
    read_manifest,
    read_only,
    save_arrays,
    staged_folder,
    write_manifest,
)


def cached_arrays(folder: Path, build: Callable[[], Arrays]) -> Arrays:
    """The arrays in `folder`, built first if they are absent or damaged."""
    with suppress(InputError, OSError):
        arrays = load_arrays(folder)
        if sorted(arrays) == read_manifest(contents_path(folder), FORMAT)["arrays"]:
            return arrays
    is_damaged = folder.exists()
    arrays = build()
    try:
        if is_damaged:
            discard(folder)
        with staged_folder(folder) as staging:
            save_arrays(staging, arrays)
            write_manifest(contents_path(staging), FORMAT, {"arrays": sorted(arrays)})
        return load_arrays(folder)
    except OSError as error:
        log.info("Cannot keep %s (%s); it is computed in each run.", folder, error.strerror)
    return {name: read_only(array) for name, array in arrays.items()}
