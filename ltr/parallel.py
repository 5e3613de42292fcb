"""Where work runs: on this process's threads, on local processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager
from typing import TypeVar

from ltr.errors import InputError
from ltr.progress import log

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_TO_CONNECT = 5
_STOPPED = "the work stopped because {}; run the command again to resume"


def map_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    scheduler: str | None = None,
    processes: bool = False,
) -> Iterator[Result]:
    """`map`, in order, on the Dask `scheduler` if there is one, else on all local cores.

    Only a few tasks are drawn ahead, so `tasks` may be a stream larger than memory. A task may
    run twice if its Dask worker dies.
    """
    with _cluster(scheduler) if scheduler else _local(processes) as (executor, slots):
        running: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                running.append(executor.submit(function, task))
                if len(running) > 2 * slots:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        except InputError:
            wait(running)  # The caller undoes their work, so none may finish after that.
            raise


@contextmanager
def _local(processes: bool) -> Iterator[tuple[Executor, int]]:
    from ltr.compiled import cores

    if not processes or cores() == 1:
        with ThreadPoolExecutor(cores()) as threads:
            yield threads, cores()
        return
    # Unlike multiprocessing, loky does not run the caller's script again in each worker.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        cores(), initializer=_follow, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
    )
    try:
        yield pool, cores()
    except BrokenExecutor as error:
        raise ChildProcessError(_STOPPED.format("a worker process was killed")) from error
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does, even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(scheduler: str) -> Iterator[tuple[Executor, int]]:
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
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(_STOPPED.format("the Dask cluster gave it up")) from error
