"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numba
import numba.cpython.hashing  # Registers symbols that cached code with a set or a dict needs.
import numpy as np
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from ltr.precompile import note_compilation

if TYPE_CHECKING:
    from filelock import BaseFileLock

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64  # In a kernel, an unsigned index saves the test for a negative one.

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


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

    def save_overload(self, signature: Any, result: Any) -> None:
        # numba lists a file before it writes it. If the process were killed in between, the code
        # of an older source would be taken for the new one.
        if not self._cache_file._load_index():
            for stale in Path(self.cache_path).glob(f"{self._impl.filename_base}.*.nbc"):
                stale.unlink(missing_ok=True)
        super().save_overload(signature, result)

    def holds(self, signature: Any, context: Any) -> bool:
        return self._index_key(signature, context.codegen()) in self._cache_file._load_index()

    def lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(Path(self.cache_path, f"{self._impl.filename_base}.lock"))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile a kernel again for each constant that another kernel passes it."""
        return super().get_call_template(tuple(map(numba.types.unliteral, arguments)), keywords)


class _CachedKernel(_Kernel):
    """Only one process compiles it at a time. The others wait, and then load the result."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, **options)
        self._cache = _QuickCache(function)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as stack:
            if not self._cache.holds(signature, self.targetctx):
                note_compilation()
                with suppress(OSError):  # Some file systems have no locks.
                    stack.enter_context(self._cache.lock())
            return super().compile(signature)

    def compile_ahead(self, signature: Any) -> None:
        """Put it in the cache, unless it is there or another process is busy with it."""
        if not self._cache.holds(signature, self.targetctx):
            with suppress(TimeoutError), self._cache.lock().acquire(blocking=False):
                super().compile(signature)


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` on first use. numba's cache sees changes to that one file only."""
    if numba.config.DISABLE_JIT:
        return function
    try:
        return cast(Function, _CachedKernel(function, **options))
    except RuntimeError:  # Neither the installation nor the home folder is writable.
        return cast(Function, _Kernel(function, **options))


def lean_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and calls only `inner_kernel`s.

    It does not count references to its arrays, which can take longer than a short loop.
    """
    return kernel(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. It is cached as a part of them."""
    if numba.config.DISABLE_JIT:
        return function
    return cast(Function, _Kernel(function, _nrt=False, no_cpython_wrapper=True))
