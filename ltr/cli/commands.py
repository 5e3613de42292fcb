"""Commands are plain functions. Their annotated parameters become Click's options and arguments.

Typer does the same, but checks values with pydantic, whose import slows every command by 50 ms.
"""

import inspect
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextvars import copy_context
from datetime import datetime
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from ltr.errors import InputError

Function = Callable[..., None]
DEFAULT_WORKSPACE = Path(".ltr")
_FOLDERS = ("workspace", "data")  # The guard has its own rules for these.


class Option:
    """The parameter `query_id` is `--query-id`, unless it has `names`. A `bool` is a flag.

    `min` and `max` bound a number, and the other settings are those of `click.Option`. No output
    may replace a file that a command reads. A `Path` names such a file, unless the option `writes`
    it; for a text, `reads` gives the files that it names.
    """

    def __init__(
        self,
        *names: str,
        min: float | None = None,
        max: float | None = None,
        reads: Callable[[str], Iterable[str]] | None = None,
        writes: Literal["file", "report", "latex", "backup"] | None = None,
        **settings: Any,
    ) -> None:
        self.names, self.min, self.max, self.settings = names, min, max, settings
        self.reads, self.writes = reads, writes


class Argument(Option):
    """A positional parameter."""


class Commands(dict[str, tuple[Function, dict[str, Any]]]):
    """A module's commands by name, each with its settings for `click.Command`."""

    def command(self, name: str | None = None, **settings: Any) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self[name or function.__name__] = function, settings
            return function

        return register


def click_command(name: str, function: Function, settings: dict[str, Any]) -> click.Command:
    """A parameter called `context` is given Click's context."""
    parameters = inspect.signature(function).parameters
    own = [each for each in parameters.values() if each.name != "context"]
    declared = {each.name: get_args(each.annotation)[1] for each in own}

    def run(**values: Any) -> None:
        lists = {key: list(value) or None for key, value in values.items() if type(value) is tuple}
        context = {"context": click.get_current_context()} if "context" in parameters else {}
        try:
            copy_context().run(_run_guarded, function, values | lists | context, declared)
        except InputError as error:  # A message names a parameter as in Python: `top_k`.
            flags = {f"`{each.name}`": each.opts[0] for each in params if each.opts[0][0] == "-"}
            error.args = (re.sub(r"`\w+`", lambda name: flags.get(name[0], name[0]), str(error)),)
            raise

    params = list(map(_click_parameter, own))
    return click.Command(name, callback=run, params=params, help=function.__doc__, **settings)


def _run_guarded(
    command: Function, arguments: dict[str, Any], declared: Mapping[str, Option]
) -> None:
    """Run a command behind the guard on outputs, with the files that its options declare."""
    words = [
        (name, word)
        for name, given in arguments.items()
        for word in (given if isinstance(given, list) else [given])
        if isinstance(word, str | Path)
    ]
    for _, word in words:
        if re.search("[\udc80-\udcff]", str(word)):  # Python keeps undecodable bytes so.
            raise InputError(
                f"the argument {str(word)!a} is not UTF-8 text; set the terminal to UTF-8, "
                "or rename the file"
            )
    if outputs := [(Path(path), kind) for name, path in words if (kind := declared[name].writes)]:
        from ltr.data.output import Guard, active_guard
        from ltr.offline.files import files_in
        from ltr.workspace_options import remembered_paths

        workspace = arguments.get("workspace") or DEFAULT_WORKSPACE
        data, word_files = remembered_paths(workspace)
        inputs = list(word_files)
        for name, word in words:
            option = declared[name]
            is_file = isinstance(word, Path) and not (option.writes or name in _FOLDERS)
            named = option.reads(str(word)) if option.reads else [str(word)] * is_file
            # Unlike Path.exists, this does not fail on text that is too long for a file name.
            for path in map(Path, filter(os.path.exists, named)):
                inputs += files_in(path) if path.is_dir() else [path]
        guard = Guard(inputs, workspace, [(arguments.get("data") or data).resolve(), data])
        for path, kind in outputs:
            guard.claim(path, kind)
        guard.written.clear()  # Each is claimed again when it is written.
        active_guard.set(guard)
    command(**arguments)


def _click_parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, option = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        kind, _ = get_args(kind)  # The other is None.
    if is_list := get_origin(kind) is list:
        (kind,) = get_args(kind)
    settings = {"type": _click_type(kind, option), "required": parameter.default is parameter.empty}
    if parameter.default not in (None, parameter.empty):
        settings["default"] = parameter.default
    if isinstance(option, Argument):
        settings["nargs"] = -1 if is_list else 1
        return click.Argument([parameter.name], **settings | option.settings)
    names = option.names or ["--" + parameter.name.replace("_", "-")]
    # Of two numbers or choices the last counts, as usual. Of two files or names, both are meant.
    refuses_repeats = kind in (Path, str) and not is_list
    settings |= {"is_flag": kind is bool, "multiple": is_list or refuses_repeats}
    if refuses_repeats:
        settings["callback"] = _only_value
        if "default" in settings:
            settings["default"] = [settings["default"]]
    settings["show_default"] = True
    return click.Option([*names, parameter.name], **settings | option.settings)


def _only_value(_context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """Click would keep the last value in silence, and `--remove A --remove B` would leave A's."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[0]} takes one value, but was given {len(values)}")
    return values[0] if values else None


def _click_type(kind: Any, option: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind), case_sensitive=False)
    if (option.min, option.max) != (None, None):
        return (click.IntRange if kind is int else _Number)(option.min, option.max)
    if kind is datetime:
        return click.DateTime(["%Y-%m-%d", "%Y/%m/%d"])
    return _Path(path_type=Path) if kind is Path else kind


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-":
            self.fail("'-' is no file; read /dev/stdin, or leave out --output.", param, ctx)
        return super().convert(value, param, ctx)


class _Number(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(number := super().convert(value, param, ctx)):  # NaN would pass any bound.
            self.fail(f"{value!r} is not a valid number.", param, ctx)
        return number
