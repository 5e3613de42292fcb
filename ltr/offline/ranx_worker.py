"""ranx's fusion, run in a process of its own and without compiling.

Compiling takes ranx far longer than fusing does, and importing it changes numba's threading
layer. numba reads the switch once, at import, so only a new process can have it to itself.
"""

import atexit
import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from loky import ProcessPoolExecutor

Nested = dict[str, dict[str, float]]
Result = TypeVar("Result")

_IDLE_SECONDS = 30


def fused(runs: list[Nested], method: str, norm: str | None, params: dict[str, Any]) -> Nested:
    return _in_worker(_fuse, runs, method, norm, params)


def normalised(runs: list[Nested], norm: str) -> list[Nested]:
    return _in_worker(_normalise, runs, norm)


@cache
def _worker() -> Any:
    scratch = tempfile.TemporaryDirectory(prefix="ltr-")
    atexit.register(scratch.cleanup)
    settings = {
        "NUMBA_DISABLE_JIT": "1",
        # A run may lack a query, and NumPy warns of the empty list's mean.
        "PYTHONWARNINGS": "ignore",
        # Importing ranx would otherwise make folders in the user's home.
        "IR_DATASETS_HOME": scratch.name,
    }
    return ProcessPoolExecutor(max_workers=1, timeout=_IDLE_SECONDS, env=settings)


def _in_worker(work: Callable[..., Result], *arguments: object) -> Result:
    result: Result = _worker().submit(work, *arguments).result()
    return result


def _fuse(runs: list[Nested], method: str, norm: str | None, params: dict[str, Any]) -> Nested:
    import ranx

    return dict(ranx.fuse([ranx.Run(run) for run in runs], norm, method, params).to_dict())


def _normalise(runs: list[Nested], norm: str) -> list[Nested]:
    import ranx

    return [dict(ranx.normalize(ranx.Run(run), norm).to_dict()) for run in runs]
