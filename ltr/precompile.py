"""Shortens the first run after installing: a second process compiles the kernels that come later.

`kernels.jsonl` lists the kernels with their usual argument types, the slowest to compile first, and
`eval/make_kernel_list.py` writes it. A line that is out of date only loses some of the gain.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from ltr.progress import log

KERNEL_LIST = Path(__file__).with_name("kernels.jsonl")

_waiting: list[Callable[[], None]] = []


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """If the block has to compile any kernel, the second process works until the block ends."""
    with ExitStack() as stack:
        _waiting[:] = [lambda: _start_process(stack)]
        stack.callback(_waiting.clear)
        yield


def note_compilation() -> None:
    """Called when a kernel is not in the cache."""
    _announce()
    while _waiting:
        _waiting.pop()()


@cache
def _announce() -> None:
    log.info("Compiling inner loops for this machine; later runs start faster.")


def _start_process(stack: ExitStack) -> None:
    from ltr.parallel import cores, stop_pool, worker_pool

    if cores() > 1:
        with suppress(OSError):  # The command can do without it.
            pool = worker_pool(1, processes=True, idle_seconds=1, collects_garbage=False)
            stack.callback(stop_pool, pool)
            pool.submit(_compile_listed, set(sys.modules))


def _compile_listed(imported: set[str]) -> None:
    """The command is likely to need the kernels of the modules that it has `imported`."""
    from numba.core.errors import NumbaError

    if hasattr(os, "nice"):
        os.nice(10)  # The command's own work comes first.
    kernels = map(json.loads, KERNEL_LIST.read_bytes().splitlines())
    for name, arguments in sorted(kernels, key=lambda k: k[0].rpartition(".")[0] not in imported):
        with suppress(ImportError, AttributeError, TypeError, NumbaError):
            named(name).compile_ahead(tuple(map(type_from_json, arguments)))


def named(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(module), attribute)


def type_to_json(kind: Any) -> Any:
    """A numba type: "int64", "int32 2 C read-only", or a tuple as its class and its items."""
    from numba import types

    if isinstance(kind, types.BaseTuple):
        cls = getattr(kind, "instance_class", tuple)
        return [f"{cls.__module__}.{cls.__name__}", *map(type_to_json, kind)]
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + " read-only" * (not kind.mutable)
    return str(kind)


def type_from_json(described: Any) -> Any:
    from numba import types

    if isinstance(described, list):
        cls, *items = described
        return types.BaseTuple.from_types(list(map(type_from_json, items)), named(cls))
    name, *array = described.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(scalar, int(array[0]), array[1], "read-only" in array) if array else scalar
