"""Files and folders that appear whole or not at all, and the arrays and manifests in them."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ltr.errors import DamagedError, InputError

Array = NDArray[Any]
Arrays = dict[str, Array]


def _staging_path(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".staging-{uuid.uuid4().hex}")


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def staged_file(path: Path) -> Iterator[Path]:
    """Yield a path to write, which replaces `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # A device or pipe, such as /dev/stdout.
        yield path
        return
    path = path.resolve()
    staging = _staging_path(path)
    try:
        yield staging
        _flush(staging)
        staging.replace(path)
        _flush(path.parent)
    finally:
        staging.unlink(missing_ok=True)


@contextmanager
def staged_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes the immutable `path`. The first writer wins."""
    staging = _staging_path(path)
    staging.mkdir()
    try:
        yield staging
        for written in [*staging.rglob("*"), staging]:
            _flush(written)
        try:
            staging.rename(path)
        except OSError:
            if not path.is_dir():
                raise
        _flush(path.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def save_arrays(folder: Path, arrays: Mapping[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array, allow_pickle=False)


def load_arrays(folder: Path) -> Arrays:
    """Every array in `folder`, memory-mapped and read-only."""
    arrays = {}
    for path in sorted(folder.glob("*.npy")):
        try:
            arrays[path.stem] = np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise damaged(path) from error
    return arrays


def read_only(array: Array) -> Array:
    """A view like a mapped array: numba would compile a kernel again for a writable one."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def damaged(path: Path) -> DamagedError:
    return DamagedError(
        f"{path}: the workspace is damaged; rebuild it with `ltr index` or `ltr train`"
    )


def write_manifest(path: Path, version: int, content: Mapping[str, Any]) -> None:
    with staged_file(path) as staging:
        text = json.dumps({"format": version, **content}, ensure_ascii=False, indent=1)
        staging.write_text(text, encoding="utf-8")


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    """The manifest at `path`, refused if it is damaged or newer than `version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        newer = content["format"] > version
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error
    if newer:
        raise InputError(
            f"{path}: a newer ltr wrote this (format {content['format']}, this one reads "
            f"{version}); upgrade ltr"
        )
    return content
