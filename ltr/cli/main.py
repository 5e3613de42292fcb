"""The `ltr` program: gathers the commands and turns a user's mistake into one line."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from ltr import __version__
from ltr.cli import evaluation, indexing, online, ranking, ratings, serving, training
from ltr.cli import log as search_log
from ltr.cli.guard import with_guard
from ltr.errors import InputError
from ltr.progress import log

app = typer.Typer(
    help="Rank questions in Japanese community Q&A, and judge the rankings.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (indexing, training, ranking, evaluation, online, ratings, serving, search_log):
    for command in commands.app.registered_commands:
        command.callback = command.callback and with_guard(command.callback)
    app.add_typer(commands.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print("ltr", __version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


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
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="ltr", standalone_mode=False))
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
