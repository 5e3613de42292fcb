"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from ltr.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use. numba's cache sees changes to that one file only."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, numba.njit(**options)(function))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling inner loops for this machine; later runs start faster.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
