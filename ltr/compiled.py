"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from ltr.kernel_cache import KernelCache
from ltr.precompile import note_compilation

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64  # In a kernel, an unsigned index saves the test for a negative one.

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _InnerKernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels call it. It is compiled into them."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options | {"no_cpython_wrapper": True})

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile it again for each constant that it is passed."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A kernel as Python calls it. While one process compiles it, the others wait to load it."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as stack:
            if self._is_missing(signature):
                note_compilation()
                with suppress(OSError):  # Some file systems have no locks.
                    stack.enter_context(self._cache.lock())
            return super().compile(signature)

    def compile_ahead(self, signature: Any) -> None:
        """Put it in the cache, unless it is there or another process is busy with it."""
        if self._is_missing(signature):
            with suppress(TimeoutError), self._cache.lock().acquire(blocking=False):
                super().compile(signature)

    def _is_missing(self, signature: Any) -> bool:
        """Whether there is a cache, and it lacks this signature."""
        try:
            self._cache = KernelCache(self.py_func)
        except RuntimeError:  # Neither the installation nor the home folder is writable.
            return False
        return not self._cache.holds(signature, self.targetctx)

    @cached_property
    def _inner(self) -> _InnerKernel:
        return _InnerKernel(self.py_func, self.targetoptions)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel calls, because cached code cannot be linked into it."""
        return self._inner._numba_type_

    def _compilation_chain_init_hook(self) -> None:
        """No kernel uses an extension of numba, so the installed packages are not searched."""


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` on first use. numba's cache sees changes to that one file only."""
    if numba.config.DISABLE_JIT:
        return function
    return cast(Function, _Kernel(function, targetoptions=_OPTIONS | options))


def lean_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and calls only `inner_kernel`s.

    It does not count references to its arrays, which can take longer than a short loop.
    """
    return kernel(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. It is cached as a part of them."""
    if numba.config.DISABLE_JIT:
        return function
    return cast(Function, _InnerKernel(function, _OPTIONS | {"_nrt": False}))
