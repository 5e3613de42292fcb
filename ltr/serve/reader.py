"""Following a workspace: a new index or model is checked and warmed before anyone searches it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ltr.errors import InputError
from ltr.index.reader import current_generation
from ltr.learn.models.model import BM25
from ltr.parallel import start_thread
from ltr.serve.snapshot import Contents, Snapshot
from ltr.workspace import Workspace

Answer = TypeVar("Answer")

_LONGEST_PAUSE_SECONDS = 30


class Status(NamedTuple):
    contents: Contents
    refusal: str | None  # Why what the workspace now holds is not being served.
    is_behind: bool  # The workspace holds something newer, or something to try again.
    is_loading: bool


class Reader:
    """Holds the newest snapshot of a workspace that could be loaded, from the first `poll` on."""

    def __init__(self, path: Path, models: tuple[str, ...]) -> None:
        self._workspace, self._models = Workspace(path), models
        self._stamp: object = None
        self._refusal: str | None = None
        self._refused_at, self._pause = 0.0, 0.0
        self._loading: threading.Thread | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a reference, so that each worker process keeps one Reader and its snapshot."""
        return _reader_of_this_process, (self._workspace.path, self._models)

    def ask(self, method: Callable[..., Answer], *arguments: object) -> Answer:
        """Call a method of `Snapshot` on the current one."""
        return method(self._snapshot, *arguments)

    def poll(self, may_reload: bool = True) -> Status:
        """Load the first snapshot, or start loading a newer one while searches go on."""
        if self._stamp is None:
            self._load()
        is_loading = bool(self._loading and self._loading.is_alive())
        is_behind = is_loading or self._is_behind()
        if is_behind and may_reload and not is_loading:
            self._loading, is_loading = start_thread(self._reload), True
        return Status(self._snapshot.contents, self._refusal, is_behind, is_loading)

    def _is_behind(self) -> bool:
        # A refused index or model is tried again, since it may have been only half copied.
        is_due = bool(self._refusal) and time.monotonic() > self._refused_at + self._pause
        return is_due or self._workspace.stamp(self._models) != self._stamp

    def _load(self) -> None:
        # The stamp is read first, so that a change during the load leads to another load.
        stamp = self._workspace.stamp(self._models)
        self._snapshot, self._stamp = self._verified(self._models), stamp

    def _verified(self, models: tuple[str, ...]) -> Snapshot:
        snapshot = Snapshot(self._workspace, models)
        snapshot.index.files.verify()
        return snapshot

    def _reload(self) -> None:
        self._stamp = self._workspace.stamp(self._models)
        try:
            self._load()
            self._refusal, self._pause = None, 0
        except Exception as error:  # A user's feature group may raise anything.
            self._refusal, self._refused_at = str(error) or repr(error), time.monotonic()
            self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE_SECONDS)
            with suppress(InputError, OSError):  # The index itself may be what is damaged.
                self._serve_new_index_without_a_model()

    def _serve_new_index_without_a_model(self) -> None:
        """The older index may hold questions that the owner has since withdrawn."""
        newest = current_generation(self._workspace.path / "index")
        if newest != self._snapshot.contents.generation:
            self._snapshot = self._verified((BM25,))


@cache
def _reader_of_this_process(path: Path, models: tuple[str, ...]) -> Reader:
    return Reader(path, models)
