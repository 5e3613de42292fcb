"""Puts every command behind the guard on outputs, with the files that its options declare."""

import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextvars import copy_context
from functools import wraps
from pathlib import Path
from typing import Any, get_args

from ltr.cli.commands import Option
from ltr.cli.options import DEFAULT_WORKSPACE
from ltr.errors import InputError


def with_guard(command: Callable[..., None]) -> Callable[..., None]:
    parameters = inspect.signature(command).parameters.values()
    declared = {p.name: get_args(p.annotation)[1] for p in parameters if p.name != "context"}

    @wraps(command)
    def run(**arguments: Any) -> None:
        _refuse_undecodable(arguments)
        outputs = [
            (path, declared[name].writes)
            for name, path in _words(arguments)
            if declared[name].writes
        ]
        if not outputs:
            return command(**arguments)

        from ltr.data.output import Guard, active_guard
        from ltr.workspace_options import remembered_paths

        workspace = arguments.get("workspace") or DEFAULT_WORKSPACE
        data, word_files = remembered_paths(workspace)
        inputs = [*_inputs(arguments, declared), *word_files]
        guard = Guard(inputs, workspace, [(arguments.get("data") or data).resolve(), data])
        for path, kind in outputs:
            guard.claim(path, kind)
        guard.written.clear()  # Each is claimed again when it is written.
        context = copy_context()
        context.run(active_guard.set, guard)
        return context.run(lambda: command(**arguments))

    return run


def _words(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, given in arguments.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, str | Path):
                yield name, value


def _inputs(arguments: Mapping[str, Any], declared: Mapping[str, Option]) -> Iterator[Path]:
    """The files that the command reads, apart from the workspace and the data."""
    from ltr.offline.files import files_in

    for name, value in _words(arguments):
        option = declared[name]
        is_file = (
            isinstance(value, Path) and not option.writes and name not in ("workspace", "data")
        )
        named = option.reads(value) if option.reads else [value] * is_file
        # Unlike Path.exists, this does not fail on text that is too long for a file name.
        for path in map(Path, filter(os.path.exists, filter(None, named))):
            yield from files_in(path) if path.is_dir() else [path]


def _refuse_undecodable(arguments: Mapping[str, Any]) -> None:
    """Python keeps the bytes of an argument that it cannot decode as lone surrogates."""
    for _, word in _words(arguments):
        if re.search("[\udc80-\udcff]", str(word)):
            raise InputError(
                f"the argument {str(word)!a} is not UTF-8 text; set the terminal to UTF-8, "
                "or rename the file"
            )
