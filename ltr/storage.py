"""Files and folders that appear whole or not at all, and the checksums that guard them."""

import errno
import io
import json
import math
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from ltr.errors import DamagedError, InputError
from ltr.mapping import mapped
from ltr.progress import log

Array = NDArray[Any]
Arrays = dict[str, Array]
NamedArrays = Mapping[str, Array]
Checksums = dict[str, list[Any]]  # For each relative path, the file's size and checksum.

FORMAT = 3
STAGING = ".staging-"  # The prefix of a file or folder that is still being written.
ALWAYS_VERIFIED_BYTES = 200_000_000

_CHECKSUMS = "checksums.json"
_COMPRESSED_SIZES = range(8_000, 5_000_000)  # The largest takes about 5 ms to expand.
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

_copies = WeakValueDictionary[tuple[Path, tuple[int, ...]], Array]()


class NoRoomError(InputError):
    """The disk is full, or a file has reached the limit on its size."""


def damaged(path: Path) -> DamagedError:
    return DamagedError(
        f"{path}: the workspace is damaged; rebuild it with `ltr index` or `ltr train`"
    )


@contextmanager
def _staging_for(path: Path) -> Iterator[Path]:
    staging = path.with_name(STAGING + uuid.uuid4().hex)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield staging
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise NoRoomError(
            f"{path}: cannot write this ({os.strerror(error.errno)}), and what was there before "
            "is intact; free some disk space and run this again"
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()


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
    with _staging_for(path) as staging:
        yield staging
        _flush(staging)
        staging.replace(path)
        _flush(path.parent)


@contextmanager
def staged_folder(path: Path, *, is_cache: bool = False) -> Iterator[Path]:
    """Yield a folder to fill, which becomes the immutable `path`. The first writer wins.

    The checksums of its files are stored in it, for `check_folder` and `read_arrays`. A small
    cache is not flushed to the disk: it is verified whenever it is read, and can be built again.
    """
    with _staging_for(path) as staging:
        staging.mkdir()
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        checksums = {file.relative_to(staging).as_posix(): checksum_of(file) for file in files}
        (staging / _CHECKSUMS).write_bytes(_sealed(FORMAT, {"files": checksums}))
        is_flushed = not (is_cache and is_small(checksums))
        for written in [*staging.rglob("*"), staging] if is_flushed else ():
            _flush(written)
        try:
            staging.rename(path)
        except OSError:
            if not path.is_dir():
                raise
        if is_flushed:
            _flush(path.parent)


def discard(path: Path) -> None:
    """Delete a file or a folder. A kill leaves a folder whole or gone, never in part."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(STAGING + uuid.uuid4().hex)))
    else:
        path.unlink(missing_ok=True)


def write_manifest(path: Path, version: int, content: Mapping[str, Any]) -> None:
    """Write `content` as JSON, together with its format's `version` and its own checksum."""
    with staged_file(path) as staging:
        staging.write_bytes(_sealed(version, content))


def _sealed(version: int, content: Mapping[str, Any]) -> bytes:
    checksum = xxh3_64_hexdigest(json.dumps(dict(content)).encode())
    sealed = {"format": version, **content, "checksum": checksum}
    # A path that is not valid UTF-8 is kept in JSON's escapes.
    return json.dumps(sealed, ensure_ascii=False, indent=1).encode(errors="backslashreplace")


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    """The content that `write_manifest` was given, refused if damaged or newer than `version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        found, checksum = int(content.pop("format")), content.pop("checksum", None)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path) from error
    if found > version:
        raise InputError(
            f"{path}: a newer ltr wrote this (format {found}, this one reads "
            f"{version}); upgrade ltr"
        )
    is_unsealed = found == 1 and checksum is None  # Format 1 had no checksums.
    if not is_unsealed and checksum != xxh3_64_hexdigest(json.dumps(content).encode()):
        raise damaged(path)
    return content


def checksum_of(path: Path) -> list[Any]:
    content = mapped(path)
    return [len(content), xxh3_64_hexdigest(content.data)]


def is_intact(path: Path, checksum: list[Any]) -> bool:
    return path.is_file() and checksum_of(path) == checksum


@lru_cache(maxsize=10_000)
def _checksum_while_unchanged(path: Path, *_stamp: int) -> list[Any]:
    return checksum_of(path)


def _copied(path: Path, *stamp: int) -> Array:
    """The bytes of a file. A server's next index and model share the copies that it still holds."""
    if (content := _copies.get((path, stamp))) is None:
        content = _copies[path, stamp] = np.fromfile(path, np.uint8)
        content.flags.writeable = False
    return content


def is_small(checksums: Checksums) -> bool:
    return bool(sum(size for size, _ in checksums.values()) < ALWAYS_VERIFIED_BYTES)


def read_files(
    folder: Path,
    checksums: Checksums,
    listed_in: Path,
    *,
    verify: bool | None = None,
    always_mapped: bool = False,
) -> Arrays:
    """The bytes of each file, read-only. `listed_in` is the manifest that holds `checksums`.

    Up to 200 MB in all, the files are copied into memory and verified there, so whatever happens
    to them later cannot reach the reader. Beyond that they are memory-mapped, and `verify`
    decides: by default only a file that was modified after its manifest is read through.
    Small files that are `always_mapped` are spared the copy, but are still verified.
    """
    is_copied, verify = is_small(checksums) and not always_mapped, is_small(checksums) or verify
    listed_at, contents = listed_in.stat().st_mtime_ns, {}
    for name, (size, checksum) in checksums.items():
        path = folder / name
        try:
            stat = path.stat()
            stamp = stat.st_ino, stat.st_ctime_ns
            content = _copied(path, *stamp) if is_copied else mapped(path, stat)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise damaged(path) from error
        found = checksum
        if is_copied:
            found = xxh3_64_hexdigest(content.data)
        elif verify or (verify is None and stat.st_mtime_ns > listed_at):
            _, found = _checksum_while_unchanged(path, *stamp)
        if (len(content), found) != (size, checksum):
            raise damaged(path)
        contents[name] = content
    return contents


def checksums_in(folder: Path) -> Checksums:
    """The files of a folder that `staged_folder` wrote."""
    try:
        checksums: Checksums = read_manifest(folder / _CHECKSUMS, FORMAT)["files"]
    except (FileNotFoundError, NotADirectoryError) as error:
        raise damaged(folder / _CHECKSUMS) from error
    return checksums


def folder_checksums(folder: Path) -> Checksums:
    """The same, with the list of checksums itself."""
    return checksums_in(folder) | {_CHECKSUMS: checksum_of(folder / _CHECKSUMS)}


def check_folder(folder: Path) -> None:
    """Raise `DamagedError` unless every file is as `staged_folder` wrote it."""
    for name, checksum in checksums_in(folder).items():
        if not is_intact(folder / name, checksum):
            raise damaged(folder / name)


def save_arrays(folder: Path, arrays: Mapping[str, Array], *, compress: bool = False) -> None:
    """With `compress`, arrays that shrink well and are quick to expand become `.npy.zst` files."""
    import pyarrow as pa

    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        values, header = np.asarray(array, order="C"), io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(values))
        suffix, pieces = ".npy", [header.getbuffer(), values.reshape(-1).view(np.uint8).data]
        if compress and values.nbytes in _COMPRESSED_SIZES:
            packed = pa.compress(b"".join(pieces), "zstd")
            if len(packed) < 0.7 * values.nbytes:
                suffix, pieces = ".npy.zst", [packed]
        # Unlike `np.save`, a plain write reports a full disk as such.
        with (folder / (name + suffix)).open("wb") as file:
            file.writelines(pieces)


class StoredArrays(Mapping[str, Array]):
    """The arrays among the bytes of some files in `folder`. Each is read when first asked for.

    An array's name is its file's path within the folder, without the suffix.
    """

    def __init__(self, folder: Path, contents: Mapping[str, Array]) -> None:
        self._folder, self._contents, self._arrays = folder, contents, Arrays()
        self._files = {file.rpartition(".npy")[0]: file for file in contents if ".npy" in file}

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            try:
                self._arrays[name] = self._read(self._files[name])
            except (ValueError, OSError) as error:
                raise damaged(self._folder / self._files[name]) from error
        return self._arrays[name]

    def _read(self, file: str) -> Array:
        import pyarrow as pa

        content = self._contents[file]
        if file.endswith(".zst"):
            expanded = pa.input_stream(content.data, "zstd").read_buffer()
            content = read_only(np.frombuffer(expanded, np.uint8))
        header = io.BytesIO(content[:1024].tobytes())
        npy.read_magic(header)
        shape, _, dtype = npy.read_array_header_1_0(header)
        return np.frombuffer(content, dtype, math.prod(shape), header.tell()).reshape(shape)


def read_arrays(folder: Path, *, verify: bool | None = None, always_mapped: bool = False) -> Arrays:
    """The arrays of a staged folder, verified as `read_files` does."""
    listed = checksums_in(folder), folder / _CHECKSUMS
    files = read_files(folder, *listed, verify=verify, always_mapped=always_mapped)
    return dict(StoredArrays(folder, files))


def cached_arrays(
    folder: Path,
    build: Callable[[], Arrays],
    *,
    verify: bool | None = None,
    always_mapped: bool = False,
    may_store: Callable[[], bool] = lambda: True,
) -> Arrays:
    """The arrays in `folder`, which are built first if they are absent or damaged."""
    with suppress(InputError, OSError):
        return read_arrays(folder, verify=verify, always_mapped=always_mapped)
    is_damaged = folder.exists()
    arrays = build()
    try:
        if is_damaged:
            discard(folder)
        if may_store():
            with staged_folder(folder, is_cache=True) as staging:
                save_arrays(staging, arrays, compress=not always_mapped)
    except (OSError, NoRoomError):
        log.info("Cannot write the cache %s, so it is computed in each run.", folder)
    return {name: read_only(np.asarray(array, order="C")) for name, array in arrays.items()}


def read_only(array: Array) -> Array:
    """A view like a stored array: numba would compile a kernel again for a writable one."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
