"""Compiled loops: cached on disk and free of the GIL, so that plain threads use every core."""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

unsigned = np.uint64  # In a kernel, an unsigned index saves the test for a negative one.


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function` on first use, with any further `options` of `numba.njit`.

    numba's cache notices changes only to the file that defines a kernel, and it names its files
    after the kernel. So the name gets a digest of everything else that is compiled into it.
    """
    function.__qualname__ += "_" + _digest(function.__module__)
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # Neither the installation nor the home folder can hold a cache.
        return cast(Function, numba.njit(function, **options))


@cache
def _digest(module_name: str) -> str:
    """Covers this file, the module's source, and the kernels and constants that it imports."""
    names = vars(sys.modules[module_name])
    digest = xxhash.xxh3_64(Path(__file__).read_bytes() + Path(names["__file__"]).read_bytes())
    for value in names.values():
        if is_jitted(value):
            digest.update(value.py_func.__qualname__.encode())
        elif isinstance(value, int | float | np.generic | np.ndarray):
            digest.update(np.asarray(value).tobytes())
    return digest.hexdigest()
