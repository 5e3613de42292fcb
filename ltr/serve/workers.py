"""The threads or processes that answer the server's requests, and follow the workspace.

Copying a backup over a mapped file can kill the process that reads it. So `ltr serve` searches in
worker processes, and replaces any that dies.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fastapi import HTTPException

from ltr.errors import InputError
from ltr.index.reader import current_generation
from ltr.learn.models.model import BM25
from ltr.parallel import cores, start_thread, stop_pool, worker_pool
from ltr.serve.snapshot import Contents, Snapshot
from ltr.workspace import Workspace

Answer = TypeVar("Answer")

# The server has its own logger, so that its messages show when those of each search are silenced.
notes = logging.getLogger("ltr.serve")

MAX_WAITING = 500
_MOST_WORKERS, _LARGE_INDEX = 4, 100_000
_SECONDS_BETWEEN_POLLS = 0.05
_SECONDS_TO_RESTART = 10
_LONGEST_PAUSE_SECONDS = 30
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "LTR_THREADS"), "1")
_start_process = partial(worker_pool, 1, processes=True, environment=_ONE_THREAD)


class Status(NamedTuple):
    contents: Contents
    refusal: str | None  # Why what the workspace now holds is not being served.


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

    def poll(self) -> Status:
        """Load the first snapshot, or start loading a newer one while searches go on."""
        if not (self._loading and self._loading.is_alive()):
            # The stamp is read first, so that a change during the load leads to another load.
            stamp = self._workspace.stamp(self._models)
            # A refused index or model is tried again, since it may have been only half copied.
            is_due = self._refusal and time.monotonic() > self._refused_at + self._pause
            if self._stamp is None:
                self._load(self._models)
            elif is_due or stamp != self._stamp:
                self._loading = start_thread(self._reload)
            self._stamp = stamp
        return Status(self._snapshot.contents, self._refusal)

    def _load(self, models: tuple[str, ...]) -> None:
        snapshot = Snapshot(self._workspace, models)
        snapshot.index.files.verify()
        self._snapshot = snapshot

    def _reload(self) -> None:
        try:
            self._load(self._models)
            self._refusal, self._pause = None, 0
        except Exception as error:  # A user's feature group may raise anything.
            self._refusal, self._refused_at = str(error) or repr(error), time.monotonic()
            self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE_SECONDS)
            # The older index may hold withdrawn questions, so BM25 serves the new one if it can.
            with suppress(InputError, OSError):
                newest = current_generation(self._workspace.path / "index")
                if newest != self._snapshot.contents.generation:
                    self._load((BM25,))


@cache
def _reader_of_this_process(path: Path, models: tuple[str, ...]) -> Reader:
    return Reader(path, models)


class _Worker:
    """`status` is None while it cannot answer. `waiting` counts the requests that it was sent."""

    def __init__(self, is_process: bool) -> None:
        self.status: Status | None = None
        self.waiting = 0
        # With two threads, quick searches can pass a slow one.
        self.pool = _start_process() if is_process else worker_pool(2)

    def poll(self, reader: Reader) -> Future[Status]:
        try:
            return self.pool.submit(Reader.poll, reader)
        except BrokenExecutor:
            raise
        except RuntimeError as error:  # Python shuts every pool down when the program ends.
            raise CancelledError from error


class Workers:
    """`count` processes, ready when this returns. With 0, this process's own threads search."""

    def __init__(self, reader: Reader, count: int) -> None:
        self._reader, self._closed, self._lock = reader, threading.Event(), threading.Lock()
        self._all = [_Worker(is_process=count > 0) for _ in range(count or 1)]
        self._refusal: str | None = None
        self._slow_lane, self._slow_waiting = asyncio.Lock(), 0
        try:
            loads = [worker.poll(reader) for worker in self._all]
            for worker, load in zip(self._all, loads, strict=True):
                worker.status = load.result()
                self.contents = worker.status.contents
        except BaseException:
            self.close()
            raise
        for worker in self._all:
            start_thread(partial(self._watch, worker))

    @property
    def problem(self) -> str | None:
        if not any(worker.status for worker in self._all):
            return "the workspace cannot be read, so searches fail"
        return self._refusal and "the newest index or model was refused; the server says why"

    async def ask(
        self, method: Callable[..., Answer], *arguments: object, is_slow: bool = False
    ) -> Answer:
        """Call a method of `Snapshot` in the least busy worker. If that dies, try once more."""
        if is_slow:  # Slow requests take turns, so that they never occupy every worker.
            refuse_if_full(self._slow_waiting)
            self._slow_waiting += 1
            try:
                async with self._slow_lane:
                    return await self.ask(method, *arguments)
            finally:
                self._slow_waiting -= 1
        for _ in range(2):
            worker = await self._least_busy()
            worker.waiting += 1
            try:
                task = worker.pool.submit(self._reader.ask, method, *arguments)
                return await asyncio.wrap_future(task)
            except BrokenExecutor:
                worker.status = None
            finally:
                worker.waiting -= 1
        raise ChildProcessError("two search processes in a row have ended")

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        for worker in self._all:
            stop_pool(worker.pool)

    async def _least_busy(self) -> _Worker:
        deadline = time.monotonic() + _SECONDS_TO_RESTART
        while not (ready := [worker for worker in self._all if worker.status]):
            if time.monotonic() > deadline:
                raise HTTPException(503, "the workspace cannot be read; try again later")
            await asyncio.sleep(_SECONDS_BETWEEN_POLLS)
        refuse_if_full(sum(worker.waiting for worker in ready))
        return min(ready, key=lambda worker: worker.waiting)

    def _watch(self, worker: _Worker) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_POLLS if worker.status else 0.5):
            try:
                worker.status = worker.poll(self._reader).result()
                self._announce()
            except CancelledError:
                return
            except BrokenExecutor:
                with self._lock, suppress(OSError):
                    if not self._closed.is_set():
                        notes.warning("A search process has ended; starting another.")
                        worker.status = None
                        worker.pool = _start_process()
            except Exception as error:  # A new worker found nothing that it could load.
                if self._refusal != str(error) and not self._closed.is_set():
                    notes.warning("The workspace cannot be served: %s", error)
                self._refusal = str(error)

    def _announce(self) -> None:
        """A change is told once, when every worker that can answer has made it."""
        with self._lock:
            statuses = [status for worker in self._all if (status := worker.status)]
            if statuses and all(status == statuses[0] for status in statuses):
                contents, refusal = statuses[0]
                if contents.versions != self.contents.versions:
                    notes.info("Now serving %s.", contents)
                if refusal and refusal != self._refusal:
                    notes.warning("Still serving %s, because: %s", contents, refusal)
                self.contents, self._refusal = contents, refusal


def usual_workers(questions: int, *, is_writing: bool) -> int:
    """A small site does not need a process of some hundred MB. Writing needs a core of its own."""
    return min(max(cores() - is_writing, 1), _MOST_WORKERS) if questions >= _LARGE_INDEX else 0


def refuse_if_full(waiting: int) -> None:
    if waiting >= MAX_WAITING:
        raise HTTPException(429, "too many requests wait; try again", {"Retry-After": "1"})
