"""The one guard on outputs: no command may write over something that the user still needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from ltr.data.discovery import part_of, recognised_files
from ltr.data.tables.source import open_bytes, suffix_of
from ltr.errors import InputError

_WORKSPACE_ENTRIES = ("workspace.json", "workspace.spare.json", "index", "models", "clicks.sqlite")


@dataclass(frozen=True)
class Document:
    """A kind of output that may replace only an earlier one of its kind."""

    name: str
    suffixes: Sequence[str]  # If empty, any file name will do.
    marks: Sequence[bytes]  # An earlier one holds one of these near its start.


REPORT = Document(
    "a report of ltr",
    (".html", ".htm", ""),
    # Reports of release 0.1.0 name no generator, and are known by their style sheet.
    (b'<meta name="generator" content="ltr">', b'"Noto Sans CJK JP", sans-serif; color: #1c2430'),
)
LATEX_TABLE = Document("a table of ltr", (), (b"% Written by ltr",))
LOG_BACKUP = Document("a copy of the log", (), (b"ltrL",))


@dataclass
class Guard:
    """What one command reads, and what it has written so far."""

    inputs: Sequence[Path]
    workspace: Path
    data: Path
    written: set[Path] = field(default_factory=set)

    def check(self, path: Path, document: Document | None = None) -> None:
        """Raise unless `path` is safe to write."""
        if path.exists() and not path.is_file():
            return  # A folder's files are checked one by one, and a pipe holds nothing.
        if problem := self._conflict(path.resolve()) or (document and _misfit(path, document)):
            raise InputError(f"{path}: {problem}; write to another file")

    def _conflict(self, path: Path) -> str | None:
        if path in self.written or _is_among(path, self.inputs):
            return "this command already uses that file"
        workspaces = [folder for folder in path.parents if (folder / "workspace.json").exists()]
        for workspace in (self.workspace, *workspaces):
            entries = [workspace.resolve() / name for name in _WORKSPACE_ENTRIES]
            sidecars = list(workspace.glob("clicks.sqlite-*"))
            if any(map(path.is_relative_to, entries)) or _is_among(path, entries + sidecars):
                return f"that file belongs to the workspace {workspace}"
        recognised = recognised_files(self.data)
        # Data that lies in the project's own folder shares it with runs and reports.
        is_shared = any(p.resolve().is_relative_to(self.data) for p in (Path(), self.workspace))
        if _is_among(path, recognised if is_shared else [self.data]):
            return f"that file belongs to the data in {self.data}"
        if path.parent == self.data and part_of(path) in set(map(part_of, recognised)) - {None}:
            return f"that file would be taken for a table that {self.data} already has"
        return None


def _is_among(path: Path, places: Sequence[Path]) -> bool:
    """Whether `path` is one of these files or in one of these folders, under any name."""
    return path.exists() and any(
        file.is_file() and file.samefile(path)
        for place in places
        for file in (place, *place.rglob("*"))
    )


def _misfit(path: Path, document: Document) -> str | None:
    if document.suffixes and suffix_of(path) not in document.suffixes:
        return f"the name of {document.name} ends in {document.suffixes[0]}"
    if path.exists() and path.stat().st_size:
        with open_bytes(path) as file:
            start = file.read(2048)
        if not any(mark in start for mark in document.marks):
            return f"that file exists and is not {document.name}"
    return None


_active: ContextVar[Guard | None] = ContextVar("guard", default=None)


@contextmanager
def guarded(guard: Guard) -> Iterator[None]:
    token = _active.set(guard)
    try:
        yield
    finally:
        _active.reset(token)


def check_output(path: Path) -> None:
    """Refuse `path` early, before a command writes the first of several files."""
    if guard := _active.get():
        guard.check(path)


def claim_output(path: Path) -> None:
    """Check a file that is about to be written, so that no other output can replace it."""
    if guard := _active.get():
        guard.check(path)
        guard.written.add(path.resolve())
