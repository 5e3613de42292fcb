"""Files and folders that appear whole or not at all, and the checksums that guard them.

Every stored file is read in one way: it is mapped into memory, and verified before its first use.
A path stands for one content. So a backup that is copied over mapped files can end the process
that reads them, but can never show it other bytes.
"""

import errno
import io
import json
import math
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from ltr.errors import DamagedError, InputError

Array = NDArray[Any]
Arrays = dict[str, Array]
NamedArrays = Mapping[str, Array]
Checksums = dict[str, list[Any]]  # For each relative path, the file's size and checksum.

FORMAT = 3
STAGING = ".staging-"  # The prefix of a file or folder that is still being written.

_CHECKSUMS = "checksums.json"
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}

# A server that opens the index again after an update maps and verifies only the new files.
_mapped = WeakValueDictionary[tuple[object, ...], Array]()
_verified = WeakValueDictionary[tuple[int, str], Array]()
_parsing = threading.Lock()  # NumPy parses headers with `ast`, not thread-safe in Python 3.11.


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

    The checksums of its files are stored in it, for `read_arrays`. A cache is not flushed to the
    disk: it is verified whenever it is read, and can be built again.
    """
    with _staging_for(path) as staging:
        staging.mkdir()
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        checksums = {file.relative_to(staging).as_posix(): checksum_of(file) for file in files}
        (staging / _CHECKSUMS).write_bytes(_sealed(FORMAT, {"files": checksums}))
        for written in () if is_cache else [*staging.rglob("*"), staging]:
            _flush(written)
        try:
            staging.rename(path)
        except OSError:
            if not path.is_dir():
                raise
        if not is_cache:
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
    return json.dumps(sealed, ensure_ascii=False).encode(errors="backslashreplace")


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


def old_manifest(manifest: Path, version: int = 1) -> dict[str, Any] | None:
    """The content of a manifest, if it is in this format. Format 1 had no checksums."""
    with suppress(OSError, ValueError), manifest.open("rb") as file:
        if b'"format": %d,' % version in (start := file.read(32)):
            content: dict[str, Any] = json.loads(start + file.read())
            return content if ("checksum" in content) == (version > 1) else None
    return None


def mapped(path: Path) -> Array:
    """The bytes of a file, read-only. They stay readable after the file is deleted."""
    import pyarrow as pa  # Python's own maps each keep a file descriptor, and those are limited.

    stat = path.stat()
    key = str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns
    if (content := _mapped.get(key)) is None:
        with pa.memory_map(key[0]) as file:
            content = _mapped[key] = np.frombuffer(file.read_buffer(), np.uint8)
    return content


def checksum_of(path: Path) -> list[Any]:
    content = mapped(path)
    return [len(content), xxh3_64_hexdigest(content.data)]


def is_intact(path: Path, checksum: list[Any]) -> bool:
    with suppress(FileNotFoundError):  # A writer may delete it at any moment.
        return path.is_file() and checksum_of(path) == checksum
    return False


class MappedFiles:
    """The bytes of some files. All are mapped at once, and each is verified on its first use."""

    def __init__(self, folder: Path, checksums: Checksums) -> None:
        self.folder, self.checksums, self._contents = folder, checksums, Arrays()
        for name, (size, _) in checksums.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                self._contents[name] = mapped(folder / name)
            if name not in self._contents or len(self._contents[name]) != size:
                raise damaged(folder / name)

    def read(self, name: str) -> Array:
        content, (_, checksum) = self._contents[name], self.checksums[name]
        if (id(content), checksum) not in _verified:
            if xxh3_64_hexdigest(content.data) != checksum:
                raise damaged(self.folder / name)
            _verified[id(content), checksum] = content
        return content

    def verify(self) -> None:
        """Raise `DamagedError` now, and not when a damaged file is first used."""
        for name in self.checksums:
            self.read(name)


def checksums_in(folder: Path) -> Checksums:
    """The files of a folder that `staged_folder` wrote, with the list of checksums itself."""
    try:
        checksums: Checksums = read_manifest(folder / _CHECKSUMS, FORMAT)["files"]
        return checksums | {_CHECKSUMS: checksum_of(folder / _CHECKSUMS)}
    except (FileNotFoundError, NotADirectoryError) as error:
        raise damaged(folder / _CHECKSUMS) from error


def check_folder(folder: Path) -> MappedFiles:
    """Raise `DamagedError` unless every file is as `staged_folder` wrote it."""
    files = MappedFiles(folder, checksums_in(folder))
    files.verify()
    return files


def save_arrays(folder: Path, arrays: Mapping[str, Array]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        values = np.asarray(array, order="C")
        # Unlike `np.save`, a plain write reports a full disk as such.
        with (folder / f"{name}.npy").open("wb") as file:
            npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(values))
            file.write(values.reshape(-1).view(np.uint8).data)


class StoredArrays(Mapping[str, Array]):
    """The arrays among `files`, each named by its path after `prefix` and without its suffix."""

    def __init__(self, files: MappedFiles, prefix: str = "") -> None:
        self._files, self._arrays = files, Arrays()
        self._names = {
            name.removeprefix(prefix).removesuffix(".npy"): name
            for name in files.checksums
            if name.startswith(prefix) and name.endswith(".npy")
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            content = self._files.read(self._names[name])
            header = io.BytesIO(content[:1024].tobytes())
            npy.read_magic(header)
            with _parsing:
                shape, _, dtype = npy.read_array_header_1_0(header)
            values = np.frombuffer(content, dtype, math.prod(shape), header.tell())
            self._arrays[name] = values.reshape(shape)
        return self._arrays[name]


def read_arrays(folder: Path) -> Arrays:
    """The arrays of a staged folder, read-only. All of its files are verified."""
    return dict(StoredArrays(check_folder(folder)))


def cached_arrays(
    folder: Path, build: Callable[[], Arrays], may_store: Callable[[], bool] = lambda: True
) -> Arrays:
    """The arrays that are cached in `folder`. They are built if they are absent or damaged."""
    for entry in folder.glob("[!.]*"):
        with suppress(InputError, OSError):
            return read_arrays(entry)
        with suppress(OSError):
            discard(entry)
    # Two builds may differ in their bytes, so each has a path of its own.
    arrays, entry = build(), folder / uuid.uuid4().hex
    with suppress(OSError, NoRoomError):  # It is then computed in each run.
        if may_store():
            with staged_folder(entry, is_cache=True) as staging:
                save_arrays(staging, arrays)
            if not may_store():
                discard(entry)
    return {name: read_only(np.asarray(array, order="C")) for name, array in arrays.items()}


def read_only(array: Array) -> Array:
    """A view like a stored array: numba would compile a kernel again for a writable one."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
