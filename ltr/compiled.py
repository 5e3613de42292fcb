"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.cpython.hashing  # Registers symbols that cached code with a set or a dict needs.
import numpy as np
from numba.core import event
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys

from ltr.progress import log

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64  # In a kernel, an unsigned index saves the test for a negative one.

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LeanEntries(CompileResultCacheImpl):  # type: ignore[misc]
    """Leaves out the empty environments of numba's own functions, such as `np.zeros`.

    Machine code never reads them, and loading one would import the compiler's array modules.
    """

    def reduce(self, result: Any) -> Any:
        *parts, environments = super().reduce(result)
        return *parts, tuple(filter(self._is_needed, environments))

    @staticmethod
    def _is_needed(environment: Any) -> bool:
        return bool(environment.consts) or not environment.globals["__name__"].startswith("numba.")


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing numba's whole compiler, and SciPy with it.

    That import takes a quarter of a second in every command, and only compiling needs it.
    """

    _impl_class = _LeanEntries

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` on first use. numba's cache sees changes to that one file only."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # Neither the installation nor the home folder is writable.
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and calls only `inner_kernel`s.

    It does not count references to its arrays, which can take longer than a short loop.
    """
    return kernel(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. It is cached as a part of them."""
    return cast(Function, numba.njit(**_OPTIONS, _nrt=False, no_cpython_wrapper=True)(function))


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling inner loops for this machine; later runs start faster.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
