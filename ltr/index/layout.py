"""Where an index keeps its files, and who may change or delete them.

Everything is immutable but `manifest.json`, which names the current generation and is replaced
in one step. A reader holds a shared lock on its generation, so no writer deletes it.
"""

import errno
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ltr.errors import InputError
from ltr.storage import NoRoomError, damaged, read_manifest, write_manifest

FORMAT = 1
_MANIFEST_KEYS = {"generation", "settings", "dictionary", "source", "data_segments"}
_NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None}  # NumPy gives a short write no number.


@dataclass(frozen=True)
class Layout:
    folder: Path

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def dictionaries(self) -> Path:
        return self.folder / "dictionaries"

    def segment(self, name: str) -> Path:
        return self.folder / "segments" / f"{name}.arrow"

    def generation(self, name: str) -> Path:
        return self.folder / "generations" / name

    def read_manifest(self) -> dict[str, Any]:
        if not self.manifest.exists():
            raise InputError(f"{self.folder}: there is no index yet; build one with `ltr index`")
        manifest = read_manifest(self.manifest, FORMAT)
        if not manifest.keys() >= _MANIFEST_KEYS:
            raise damaged(self.manifest)
        return manifest


def contents_path(generation: Path) -> Path:
    """The file that lists a generation's files and segments."""
    return generation / "contents.json"


def write_contents(generation: Path, segments: Sequence[Path], labels: Mapping[str, Any]) -> None:
    contents = {
        "files": {path.name: path.stat().st_size for path in sorted(generation.iterdir())},
        "segments": {path.stem: path.stat().st_size for path in segments},
    }
    write_manifest(contents_path(generation), FORMAT, contents | dict(labels))


def read_contents(layout: Layout, generation: Path) -> dict[str, Any]:
    """The generation's contents, refused if a file that it lists is missing or cut short."""
    contents = read_manifest(contents_path(generation), FORMAT)
    if not contents.keys() >= {"files", "segments"}:
        raise damaged(contents_path(generation))
    sizes = {generation / name: size for name, size in contents["files"].items()}
    sizes |= {layout.segment(name): size for name, size in contents["segments"].items()}
    for path, size in sizes.items():
        if not path.exists() or path.stat().st_size != size:
            raise damaged(path)
    return contents


def hold(generation: Path, *, alone: bool = False) -> BinaryIO:
    """Lock a generation until the returned file is closed or its process ends."""
    file = contents_path(generation).open("rb")
    if sys.platform != "win32":  # There an open file already keeps its folder from being moved.
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except OSError:
            file.close()
            raise
    return file


def discard(path: Path) -> None:
    """Delete a file or a folder. A kill leaves a folder whole or gone, never in part."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(f".staging-{uuid.uuid4().hex}")))
    else:
        path.unlink(missing_ok=True)


def sweep(layout: Layout, current: str) -> None:
    """Delete what neither the current generation nor a running reader needs."""
    needed: set[Path] = set()
    for generation in list(layout.folder.glob("generations/*")):
        if generation.name == current or not _discard_if_unread(generation):
            with suppress(InputError, OSError):
                names = read_manifest(contents_path(generation), FORMAT)["segments"]
                needed.update(map(layout.segment, names))
    _discard_all(set(layout.folder.glob("segments/*")) - needed)


def _discard_all(paths: Iterable[Path]) -> None:
    for path in sorted(paths):
        with suppress(OSError):  # What cannot go now is tried again by the next writer.
            discard(path)


def _discard_if_unread(generation: Path) -> bool:
    try:
        if sys.platform != "win32" and contents_path(generation).exists():
            with hold(generation, alone=True):
                discard(generation)
        else:
            discard(generation)
    except OSError:
        return False
    return True


@contextmanager
def writing(layout: Layout) -> Iterator[None]:
    """Be the only writer. Bad input leaves no trace; other failures keep finished segments."""
    from filelock import FileLock, Timeout

    created = [path for path in (layout.folder, *layout.folder.parents) if not path.exists()]
    layout.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(layout.folder / "writer.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise InputError(
            f"{layout.folder}: another process is writing this index; try again when it has ended"
        ) from error

    def entries() -> set[Path]:
        return {*layout.folder.glob("*"), *layout.folder.glob("*/*")}

    _discard_all(path for path in entries() if path.name.startswith(".staging-"))  # Of a kill.
    before = entries()
    try:
        yield
    except NoRoomError:
        raise
    except InputError:
        _discard_all(entries() - before)
        if created:
            shutil.rmtree(layout.folder, ignore_errors=True)
            with suppress(OSError):
                for parent in created[1:]:
                    parent.rmdir()
        raise
    except OSError as error:
        if type(error) is not OSError or error.errno not in _NO_ROOM:
            raise
        raise InputError(
            f"{layout.folder}: cannot write the index ({error.strerror or error}); the last one "
            "is intact, so free some disk space and run this again"
        ) from error
    finally:
        lock.release()
