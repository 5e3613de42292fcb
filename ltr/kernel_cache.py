"""numba's cache of machine code, changed so that loading a kernel takes about a millisecond.

numba's own loading prepares for compiling too, which would double the time of a short command.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llvmlite.binding as llvm
import numba.cpython.hashing  # noqa: F401  Registers the symbols that a set or a dict needs.
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import _nrt_python

if TYPE_CHECKING:
    from filelock import BaseFileLock


class _Entries(CompileResultCacheImpl):  # type: ignore[misc]
    """Leaves out the parts of a compiled kernel that are slow to load, and that no call needs."""

    def reduce(self, result: Any) -> Any:
        (name, kind, (machine_code, _)), *parts, environments = super().reduce(result)
        # Bitcode is for linking into other kernels. Of that, a call needs only its entry's name.
        entry = llvm.parse_assembly(f'@"{result.fndesc.llvm_cpython_wrapper_name}" = global i8 0')
        # The empty environment of a function such as `np.zeros` would import much of the compiler.
        kept = [
            e for e in environments if e.consts or not e.globals["__name__"].startswith("numba.")
        ]
        return (name, kind, (machine_code, entry.as_bitcode())), *parts, tuple(kept)


class KernelCache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Entries

    def load_overload(self, signature: Any, context: Any) -> Any:
        _register_memory_functions()  # In place of importing the whole compiler, and SciPy with it.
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


@cache
def _register_memory_functions() -> None:
    """The C half of numba's runtime. Machine code has its own copy of the other half."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
