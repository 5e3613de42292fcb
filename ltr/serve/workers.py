"""The threads or processes that read the index and answer the server's requests.

A large index is mapped from disk. Overwriting a mapped file, as restoring a backup with `cp` does,
kills the process that reads it. So only worker processes read one, and a dead one is replaced.

Only half of the workers load a new index or model at a time. Loading takes a whole core, so all
would end late if they started together, and none would be free to answer meanwhile.
"""

import asyncio
import gc
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import asynccontextmanager, suppress
from functools import partial

from fastapi import HTTPException

from ltr.parallel import start_thread, stop_pool, worker_pool
from ltr.serve.reader import Answer, Reader, Status

# The server has its own logger, so that its messages show when those of each search are silenced.
notes = logging.getLogger("ltr.serve")

MAX_WAITING = 500
_SECONDS_BETWEEN_POLLS = 0.1
_SECONDS_WHILE_LOADING = 0.02
_SECONDS_TO_RESTART = 10
# A request avoids a worker that is loading, or out of date, unless so many more wait elsewhere.
_LOADING_HANDICAP, _OUTDATED_HANDICAP = 3, 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "LTR_THREADS"), "1")
_start_process = partial(worker_pool, 1, processes=True, environment=_ONE_THREAD)


class _Worker:
    """`status` is None while it cannot answer. `waiting` counts the requests that it was sent."""

    def __init__(self, is_process: bool) -> None:
        self.status: Status | None = None
        self.waiting = 0
        # With two threads, quick searches can pass a slow one.
        self.pool = _start_process() if is_process else worker_pool(2)
        self._is_process = is_process

    def poll(self, reader: Reader, *, may_reload: bool = False) -> Future[Status]:
        try:
            if self._is_process and not self.status:
                return self.pool.submit(_load_and_freeze, reader)
            return self.pool.submit(Reader.poll, reader, may_reload)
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
        self._turns_to_load = threading.Semaphore(max(count // 2, 1))
        self._slow_lane, self._slow_waiting = asyncio.Lock(), 0
        try:
            loads = [worker.poll(reader) for worker in self._all]
            for worker, load in zip(self._all, loads, strict=True):
                worker.status = load.result()
                self.contents = self._newest = worker.status.contents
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

    async def ask(self, method: Callable[..., Answer], *arguments: object) -> Answer:
        """Call a method of `Snapshot` in the least busy worker. If that dies, try once more."""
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

    @asynccontextmanager
    async def slow_lane(self) -> AsyncIterator[None]:
        """Slow requests take turns, so that they never occupy every worker."""
        _refuse_if_full(self._slow_waiting)
        self._slow_waiting += 1
        try:
            async with self._slow_lane:
                yield
        finally:
            self._slow_waiting -= 1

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
        _refuse_if_full(sum(worker.waiting for worker in ready))
        return min(ready, key=lambda worker: worker.waiting + self._handicap(worker.status))

    def _handicap(self, status: Status | None) -> int:
        is_outdated = not status or status.contents != self._newest
        return (
            is_outdated * _OUTDATED_HANDICAP
            + bool(status and status.is_loading) * _LOADING_HANDICAP
        )

    def _watch(self, worker: _Worker) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_POLLS if worker.status else 0.5):
            try:
                worker.status = status = worker.poll(self._reader).result()
                if status.is_behind and self._turns_to_load.acquire(timeout=_SECONDS_BETWEEN_POLLS):
                    try:
                        self._reload(worker)
                    finally:
                        self._turns_to_load.release()
                self._announce()
            except CancelledError:
                return
            except BrokenExecutor:
                with self._lock, suppress(OSError):
                    if not self._closed.is_set():
                        notes.warning("A search process has ended; starting another.")
                        worker.status, worker.pool = None, _start_process()
            except Exception as error:  # A new worker found nothing that it could load.
                if self._refusal != str(error) and not self._closed.is_set():
                    notes.warning("The workspace cannot be served: %s", error)
                self._refusal = str(error)

    def _reload(self, worker: _Worker) -> None:
        worker.status = status = worker.poll(self._reader, may_reload=True).result()
        while status.is_loading and not self._closed.wait(_SECONDS_WHILE_LOADING):
            worker.status = status = worker.poll(self._reader).result()
        self._newest = status.contents

    def _announce(self) -> None:
        """A change is told once, when every worker that can answer has made it."""
        with self._lock:
            statuses = [status[:2] for worker in self._all if (status := worker.status)]
            if statuses and all(status == statuses[0] for status in statuses):
                contents, refusal = statuses[0]
                if contents != self.contents:
                    notes.info("Now serving %s.", contents)
                if refusal and refusal != self._refusal:
                    notes.warning("Still serving %s, because: %s", contents, refusal)
                self.contents, self._refusal = contents, refusal


def _load_and_freeze(reader: Reader) -> Status:
    """A full garbage collection, as loky makes after a first task, would keep visitors waiting."""
    status = reader.poll(may_reload=False)
    gc.freeze()
    return status


def _refuse_if_full(waiting: int) -> None:
    if waiting >= MAX_WAITING:
        raise HTTPException(429, "too many requests wait; try again", {"Retry-After": "1"})
