"""Where an index keeps its files, and who may change them.

Everything is immutable except `manifest.json`, which is replaced in one step. A reader maps all of
a manifest's files when it opens them, so a writer may delete them at once.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from ltr.errors import InputError
from ltr.index.format.segment import SegmentFile
from ltr.index.keys import content_name
from ltr.progress import log
from ltr.storage import (
    FORMAT,
    STAGING,
    Checksums,
    NoRoomError,
    damaged,
    discard,
    read_manifest,
    write_manifest,
)
from ltr.text.analyser import AnalyserSettings, dictionary_version


@dataclass(frozen=True)
class Manifest:
    settings: AnalyserSettings
    dictionary: str  # The version of the analyser that made the terms.
    source: dict[str, Any]  # The data files; see `ltr.index.writing.source`.
    columns: list[str]
    segments: list[SegmentFile]  # Docs are numbered through these, in order.
    # The changes by hand. Each id has a digest of the data's own row, or "" if there is none.
    removed: dict[str, str] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)

    generation: str = ""  # Changes whenever the questions or the settings do.
    merged: str = ""  # The folder of arrays that were merged from the first `merged_segments`.
    merged_segments: int = 0
    spellings: str = ""  # The folder with the spelling of the merged terms.
    pending: str = ""  # The folder with the updates since that merge, if there are any.
    files: Checksums = field(default_factory=dict)  # All that a reader opens.

    @cached_property
    def state(self) -> str:
        """A name for exactly these files."""
        return content_name([self.files, self.generation])

    @property
    def size(self) -> int:
        return sum(segment.questions for segment in self.segments)

    @property
    def data_segments(self) -> list[SegmentFile]:
        return [segment for segment in self.segments if not segment.is_added]

    @property
    def added_segments(self) -> list[SegmentFile]:
        return [segment for segment in self.segments if segment.is_added]

    def has_analyser(self, settings: AnalyserSettings) -> bool:
        """Whether these settings, with the installed analyser, would give the same terms."""
        installed = dictionary_version(str(settings.language))
        return (self.settings, self.dictionary) == (settings, installed)

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        content = read_manifest(path, FORMAT)
        try:
            content["settings"] = AnalyserSettings(**content["settings"])
            content["segments"] = [SegmentFile(*segment) for segment in content["segments"]]
            return cls(**content)
        except (KeyError, TypeError) as error:
            raise damaged(path) from error

    def write(self, path: Path) -> None:
        content = {each.name: getattr(self, each.name) for each in fields(self)}
        write_manifest(path, FORMAT, content | {"settings": asdict(self.settings)})


_WRITER_LOCK, _SECONDS_IN_SILENCE = "writer.lock", 2


class IndexPaths:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, folder / "manifest.json"
        self.segments, self.generations = folder / "segments", folder / "generations"
        self.caches, self.dictionaries = folder / "derived", folder / "dictionaries"
        # A second copy of what the data files cannot restore: the manifest and added questions.
        self.spare = folder / "spare"

    def spare_manifest(self, manifest: Manifest) -> Path:
        return self.spare / f"{manifest.state}.json"

    def read_manifest(self) -> Manifest:
        if not self.manifest.exists():
            raise InputError(f"{self.folder}: there is no index yet; build one with `ltr index`")
        return Manifest.read(self.manifest)


def sweep(paths: IndexPaths, current: Manifest) -> None:
    """Delete what the current manifest does not need."""
    folders = current.merged, current.spellings, current.pending
    needed = {
        paths.spare_manifest(current),
        *(paths.segments / segment.name for segment in current.segments),
        *(paths.spare / segment.name for segment in current.added_segments),
        *(paths.generations / name for name in folders),
        *(paths.caches / name for name in (current.state, current.merged)),
    }
    for folder in (paths.spare, paths.segments, paths.generations, paths.caches):
        _discard_all(set(folder.glob("*")) - needed)


def _discard_all(paths: Iterable[Path]) -> None:
    for path in sorted(paths):
        with suppress(OSError):  # What cannot go now is tried again by the next writer.
            discard(path)


@contextmanager
def writing(paths: IndexPaths, *, wait: bool = True) -> Iterator[None]:
    """Be the only writer, after waiting for any other. Without `wait`, raise `TimeoutError`.

    A thread may nest these blocks. Bad input leaves no trace, but other failures keep the finished
    segments, from which the next attempt resumes.
    """
    from filelock import FileLock

    created = [path for path in (paths.folder, *paths.folder.parents) if not path.exists()]
    paths.folder.mkdir(parents=True, exist_ok=True)
    writer = FileLock(paths.folder.resolve() / _WRITER_LOCK, is_singleton=True)
    try:
        writer.acquire(_SECONDS_IN_SILENCE if wait else 0)
    except TimeoutError:
        if not wait:
            raise
        log.info("Waiting for another process that is writing %s.", paths.folder)
        writer.acquire()

    def entries() -> set[Path]:
        return {*paths.folder.glob("*"), *paths.folder.glob("*/*")}

    def published() -> bytes | None:
        return paths.manifest.read_bytes() if paths.manifest.exists() else None

    try:
        # Only a writer that was killed leaves these behind.
        _discard_all(path for path in entries() if path.name.startswith(STAGING))
        before, manifest = entries(), published()
        try:
            yield
        except InputError as error:
            if not isinstance(error, NoRoomError) and published() == manifest:
                _discard_all(entries() - before)
                if created and not manifest:
                    shutil.rmtree(paths.folder, ignore_errors=True)
                    with suppress(OSError):
                        for parent in created[1:]:
                            parent.rmdir()
            raise
    finally:
        writer.release()
