"""Classes in a user's own file, named as `FILE.py:Class`: feature groups, learners, retrievers."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ltr.errors import InputError

_MODULE_PREFIX = "ltr_plugin_"
_loading = threading.RLock()


def is_source(name: str) -> bool:
    """Whether `name` has the form `FILE.py:Class`."""
    return ".py:" in name


def load_class(source: str, kind: str, methods: Sequence[str], folder: Path = Path()) -> type[Any]:
    """The class that `source` names, as its file defines it now. It must have these `methods`.

    `kind`, such as "learner", is for messages. A relative path starts at `folder`.
    """
    file, _, name = source.rpartition(":")
    path = (folder / file).resolve()
    if not path.is_file():
        raise InputError(f"{path}: no such file, so the {kind} {name} cannot load")
    found = getattr(_run(path), name, None)
    if not isinstance(found, type):
        raise InputError(f"{path}: defines no class named {name}; name a {kind} as FILE.py:Class")
    if absent := [method for method in methods if not callable(getattr(found, method, None))]:
        raise InputError(f"{path}: {name} is no {kind}; give it the method `{absent[0]}`")
    return found


def is_loaded(cls: type) -> bool:
    """Whether `load_class` made this class, as opposed to the user's own `import`."""
    return cls.__module__.startswith(_MODULE_PREFIX)


def source_of(cls: type) -> str | None:
    """`FILE.py:Class` with an absolute path, from which another process can load a user's class.

    None for our own classes, and for those of a script, a notebook or a function: loading one
    would run the user's whole program again.
    """
    if cls.__module__.split(".")[0] in ("ltr", "__main__") or "<locals>" in cls.__qualname__:
        return None
    return f"{Path(inspect.getfile(cls)).resolve()}:{cls.__qualname__}"


def digest_of(source: str | None) -> str | None:
    """A checksum of the file that `source` names, or None if there is no such file."""
    path = Path((source or "").rpartition(":")[0])
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _run(path: Path) -> ModuleType:
    """Each version of a file runs once, as a module of its own, so an edit takes effect.

    Python's importer is not used: its bytecode cache misses an edit made within a second.
    """
    code = path.read_bytes()
    name = _MODULE_PREFIX + hashlib.sha256(bytes(path) + code).hexdigest()[:16]
    with _loading:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(path)
            try:
                exec(compile(code, path, "exec"), vars(module))
            except Exception as error:
                del sys.modules[name]
                raise InputError(f"{_place(error, path)}: {error!r}; mend that file") from error
        return sys.modules[name]


def _place(error: Exception, path: Path) -> str:
    """The user's file, and the line in it at which `error` arose."""
    frames = inspect.getinnerframes(error.__traceback__) if error.__traceback__ else []
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    return f"{path}, line {lines[-1] if lines else getattr(error, 'lineno', 1)}"
