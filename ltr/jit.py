"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from numba.core import event
from numba.extending import register_jitable

from ltr.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64  # In a kernel, an unsigned index saves the test for a negative one.


def kernel(function: Function) -> Function:
    """Compile `function` on first use.

    numba's cache notices changes only to the file that defines a kernel, and it names its files
    after the kernel. So the name gets a digest of everything else that is compiled into it.
    """
    function.__qualname__ += "_" + _digest(function.__module__)
    try:
        return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # Neither the installation nor the home folder can hold a cache.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy"))


def inner_kernel(function: Function) -> Function:
    """A function that only kernels call. It compiles sooner, as it needs no entry from Python."""
    function.__qualname__ += "_" + _digest(function.__module__)
    return cast(Function, register_jitable(error_model="numpy", forceinline=True)(function))


@cache
def _digest(module_name: str) -> str:
    """Covers this file, the module's source, and the kernels and constants that it imports."""
    names = vars(sys.modules[module_name])
    digest = xxhash.xxh3_64(Path(__file__).read_bytes() + Path(names["__file__"]).read_bytes())
    for value in names.values():
        if isinstance(function := getattr(value, "py_func", value), FunctionType):
            digest.update(function.__qualname__.encode())
        elif isinstance(value, int | float | np.generic | np.ndarray):
            digest.update(np.asarray(value).tobytes())
    return digest.hexdigest()


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    is_told = False

    def on_start(self, compilation: Any) -> None:
        if not self.is_told and compilation.data["dispatcher"].__module__.startswith("ltr."):
            self.is_told = True
            log.info("Compiling inner loops for this machine; later runs start faster.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
