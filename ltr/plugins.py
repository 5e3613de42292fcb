"""Classes in a user's own file, named as `FILE.py:Class`: feature groups, learners, retrievers."""

import dis
import hashlib
import inspect
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ltr.errors import InputError

_MODULE_PREFIX = "ltr_plugin_"
_LIBRARIES = ("ltr", "abc", "builtins")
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


def digest_of_class(cls: type) -> str | None:
    """A checksum of a user's class: of its file or, in a notebook, of the code that it runs."""
    if source := source_of(cls):
        return digest_of(source)
    own = [base for base in cls.__mro__ if base.__module__.split(".")[0] not in _LIBRARIES]
    members = [value for base in own for name, value in vars(base).items() if name[-2:] != "__"]
    members += [vars(base).get("__init__") for base in own]
    parts = repr(list(_behaviour(members, cls.__module__, set())))
    return hashlib.sha256(parts.encode()).hexdigest() if own else None


def _behaviour(values: Sequence[Any], module: str, seen: set[int]) -> Iterator[Any]:
    """Constants and bytecode, with those of the functions and constants that the code names."""
    for value in values:
        if isinstance(value, classmethod | staticmethod):
            value = value.__func__
        if isinstance(value, str | int | float):
            yield value
        elif isinstance(value, tuple):
            yield from _behaviour(value, module, seen)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_names
            yield from _behaviour(value.co_consts, module, seen)
        elif inspect.isfunction(value) and id(value) not in seen:
            seen.add(id(value))
            if value.__module__ == module:  # The functions of libraries are not read.
                code, cells = value.__code__, value.__closure__ or ()
                named = [value.__globals__.get(name) for name in _global_names(code)]
                enclosed = [cell.cell_contents for cell in cells]
                yield from _behaviour([code, value.__defaults__, *named, *enclosed], module, seen)


def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names + [name for one in inner for name in _global_names(one)]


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
