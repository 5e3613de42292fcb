"""The `ltr` program: gathers the commands and turns a user's mistake into one line."""

import atexit
import gc
import logging
import os
import sys
from typing import Annotated

import typer
from typer.models import CommandInfo

from ltr import __version__
from ltr.cli import evaluation, indexing, online, ranking, ratings, serving, training
from ltr.cli import log as search_log
from ltr.cli.guard import with_guard
from ltr.errors import InputError
from ltr.progress import log

_COMMANDS = [
    command
    for module in (indexing, training, ranking, evaluation, online, ratings, serving, search_log)
    for command in module.app.registered_commands
]
for command in _COMMANDS:
    command.callback = command.callback and with_guard(command.callback)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print("ltr", __version__)
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _name_of(command: CommandInfo) -> str:
    return command.name or getattr(command.callback, "__name__", "")


def _program(name: str | None = None) -> typer.Typer:
    """Only the command of this `name`, if there is one: Typer builds every command that it has."""
    program = typer.Typer(
        help="Rank questions in Japanese community Q&A, and judge the rankings.",
        callback=_options,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    named = [each for each in _COMMANDS if name == _name_of(each)]
    program.registered_commands = named or _COMMANDS
    return program


app = _program()


class _StandardError(logging.Handler):
    """Looks the stream up at each note, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    log.handlers = [_StandardError()]
    log.setLevel(logging.INFO)
    log.propagate = False
    # Searching pandas and numba for garbage, at import and at exit, would slow a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # By default each idle thread of OpenBLAS keeps a core busy for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    arguments = sys.argv[1:] or ["--help"]
    try:
        sys.exit(_program(arguments[0])(arguments, prog_name="ltr", standalone_mode=False))
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "ltr")
        _fail(f"{error.format_message().rstrip('.')}; see `{command} --help`")
    except InputError as error:
        _fail(str(error))
    except UnicodeEncodeError as error:  # A file in a folder may have a name that is not UTF-8.
        name = error.object[max(error.start - 30, 0) : error.end + 30]
        _fail(
            f"cannot write {name!a} as {error.encoding}; use UTF-8 file names and a UTF-8 terminal"
        )
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    print("ltr:", *message.splitlines(), file=sys.stderr)
    sys.exit(2)
