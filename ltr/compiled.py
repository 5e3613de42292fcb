"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ltr.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile `function` on first use. numba's cache sees changes to that one file only."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, numba.njit(**options)(function))


def cores() -> int:
    """The cores that this process may use, or `LTR_THREADS`."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(os.environ.get("LTR_THREADS") or usable or 1)


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` on all cores, in order."""
    work = list(items)
    if len(work) < 2 or cores() == 1:
        return [function(item) for item in work]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, work))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling inner loops for this machine; later runs start faster.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
