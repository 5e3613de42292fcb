"""Puts every command behind the guard on outputs, by the names of its parameters."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

from ltr.cli.options import DEFAULT_WORKSPACE
from ltr.errors import InputError

_OUTPUTS = ("output", "abilities", "figures", "report", "latex", "backup")
# The guard knows the workspace and the data by their parts; the others never name a file.
_NOT_INPUTS = ("workspace", "data", "description", "model", "format", "context")


def with_guard(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        _refuse_undecodable(arguments)
        outputs = {name: Path(arguments[name]) for name in _OUTPUTS if arguments.get(name)}
        if not outputs:
            return command(**arguments)

        from ltr.data.guard import LATEX_TABLE, LOG_BACKUP, REPORT, Guard, guarded
        from ltr.workspace_options import remembered_paths

        workspace = arguments.get("workspace") or DEFAULT_WORKSPACE
        data, word_files = remembered_paths(workspace)
        inputs = [*_inputs(arguments), *word_files]
        guards = [Guard(inputs, workspace, (arguments.get("data") or data).resolve())]
        if arguments.get("data"):  # The data that the workspace was built from still counts.
            guards.append(Guard((), workspace, data))
        documents = {"report": REPORT, "latex": LATEX_TABLE, "backup": LOG_BACKUP}
        for guard in guards:
            for name, path in outputs.items():
                guard.check(path, documents.get(name))
                guard.written.add(path.resolve())
            guard.written.clear()
        with guarded(guards[0]):
            return command(**arguments)

    return run


def _words(arguments: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, given in arguments.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, str | Path):
                yield name, str(value)


def _inputs(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """Every file that an argument names, also inside `A,B`, `NAME=RUN` or `FILE.py:Class`."""
    from ltr.offline.files import files_in

    for name, word in _words(arguments):
        if name not in _OUTPUTS + _NOT_INPUTS:
            parts = {word, word.partition("=")[2], *re.split("[,=:]", word)}
            # Unlike Path.exists, this does not fail on text that is too long for a file name.
            for path in map(Path, filter(os.path.exists, parts)):
                yield from files_in(path) if path.is_dir() else [path]


def _refuse_undecodable(arguments: Mapping[str, Any]) -> None:
    """Python keeps the bytes of an argument that it cannot decode as lone surrogates."""
    for _, word in _words(arguments):
        if re.search("[\udc80-\udcff]", word):
            raise InputError(
                f"the argument {word!a} is not UTF-8 text; set the terminal to UTF-8, "
                "or rename the file"
            )
