"""Where work runs: on this process's threads, on local processes, or on a Dask cluster."""

import os
import pickle
import re
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, TypeVar

from ltr.errors import InputError
from ltr.progress import log

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_THREADS = 1024
_SECONDS_TO_CONNECT = 5
_STOPPED = "the work stopped because {}; run the command again to resume"


def cores() -> int:
    """The cores that this process may use, or `LTR_THREADS`."""
    if not (chosen := os.environ.get("LTR_THREADS", "").strip()):
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not re.fullmatch("[0-9]{1,4}", chosen) or not 1 <= int(chosen) <= _MOST_THREADS:
        raise InputError(
            f"LTR_THREADS is {chosen!r}; give a whole number from 1 to {_MOST_THREADS}, or unset "
            "it to use every core"
        )
    return int(chosen)


def start_thread(function: Callable[[], object]) -> threading.Thread:
    """Run `function` in the background. It does not keep the process from ending."""
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


def worker_pool(
    count: int, *, processes: bool = False, environment: Mapping[str, str] | None = None
) -> Executor:
    """`count` threads, or processes with these `environment` variables.

    Processes ignore Ctrl-C, and end with their parent. If one dies, its pool raises
    `concurrent.futures.BrokenExecutor` from then on.
    """
    if not processes:
        return ThreadPoolExecutor(count)
    # Unlike multiprocessing's, loky's processes do not run the caller's script again. Its executor
    # is not used, because that restarts a worker whose memory grows, and so loses its caches.
    from loky.backend import get_context

    variables = {"OPENBLAS_NUM_THREADS": "1", **(environment or {})}
    return ProcessPoolExecutor(count, get_context("loky"), _prepare, (os.getpid(), variables))


def stop_pool(pool: Executor) -> None:
    """Drop the tasks that have not begun, and wait for the others."""
    pool.shutdown(cancel_futures=True)


def map_threads(function: Callable[[Task], Result], tasks: Iterable[Task]) -> list[Result]:
    """`map` on all cores, in order."""
    work = list(tasks)
    if len(work) < 2 or cores() == 1:
        return [function(task) for task in work]
    with worker_pool(cores()) as pool:
        return list(pool.map(function, work))


def read_ahead(items: Iterable[Task]) -> Iterator[Task]:
    """The same items, while another thread already produces the next one."""
    remaining = iter(items)
    with worker_pool(1) as pool:

        def fetch() -> Future[list[Task]]:
            return pool.submit(lambda: list(islice(remaining, 1)))

        upcoming = fetch()
        while fetched := upcoming.result():
            upcoming = fetch()
            yield fetched.pop()


def map_tasks(
    function: Callable[[Task], Result], tasks: Iterable[Task], *, scheduler: str | None = None
) -> Iterator[Result]:
    """`map`, in order, on the Dask `scheduler` if there is one, else on threads.

    Only a few tasks are drawn ahead, so `tasks` may be a stream larger than memory.
    """
    remaining = iter(tasks)
    first = list(islice(remaining, 1)) if scheduler else []
    with task_pool(scheduler, example=(function, first)) as (executor, slots):
        running: deque[Future[Result]] = deque()
        for task in chain(first, remaining):
            running.append(executor.submit(function, task))
            while running and (running[0].done() or len(running) > 2 * slots):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def task_pool(
    scheduler: str | None, *, processes: bool = False, example: object = None
) -> Iterator[tuple[Executor, int]]:
    """The Dask `scheduler`'s workers if there is one, else local ones, and how many there are.

    A task may run twice if its Dask worker dies. Each such worker must be able to load `example`.
    """
    if scheduler:
        yield from _cluster(scheduler, example)
        return
    pool = worker_pool(cores(), processes=processes and cores() > 1)
    try:
        yield pool, cores()
    except BrokenExecutor as error:
        raise ChildProcessError(_STOPPED.format("a worker process was killed")) from error
    finally:
        stop_pool(pool)


def _prepare(parent: int, environment: Mapping[str, str]) -> None:
    """A worker leaves Ctrl-C to its parent, and ends when the parent does, even by a kill."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        start_thread(watch)


def _require_loadable(client: Any, example: object) -> None:
    """A Dask worker that cannot load a task shuts down, and the task then waits for ever."""
    from distributed.protocol.pickle import dumps

    try:
        client.run(_load, dumps(example))
    except Exception as error:
        raise InputError(
            f"a worker cannot load the work ({error}). Every worker needs the same ltr, your own "
            "modules, and the workspace under the same path; or drop --scheduler"
        ) from error


def _load(pickled: bytes) -> None:
    pickle.loads(pickled)


def _cluster(scheduler: str, example: object) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask; pip install 'cqa-ltr[cluster]'") from error
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {scheduler}; start one with `dask scheduler` and pass "
            "the address that it prints"
        ) from error
    with client:
        if not client.nthreads():
            log.warning("Waiting for a worker; start one with `dask worker %s`.", scheduler)
            client.wait_for_workers(1)
        if example is not None:
            _require_loadable(client, example)
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(_STOPPED.format("the Dask cluster gave it up")) from error
