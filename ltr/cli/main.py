"""The `ltr` program: gathers the commands and turns a user's mistake into one line."""

import logging
import os
import sys

import click

from ltr import __version__
from ltr.cli import evaluation, indexing, online, ranking, ratings, serving, training
from ltr.cli.commands import click_command
from ltr.errors import InputError
from ltr.parallel import cores
from ltr.progress import log

_MODULES = indexing, training, ranking, evaluation, online, ratings, serving
COMMANDS = {name: command for module in _MODULES for name, command in module.app.items()}


def program(name: str | None = None) -> click.Group:
    """With all of its commands, or only with the one of this `name`, which is quicker to build."""
    group = click.Group(
        "ltr",
        help="Rank questions in Japanese community Q&A, and judge the rankings.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for chosen in [name] if name and name in COMMANDS else COMMANDS:
        function, settings = COMMANDS[chosen]
        group.add_command(click_command(chosen, function, settings))
    option = click.version_option(__version__, message="ltr %(version)s", help="Print the version.")
    return option(group)


def run(arguments: list[str]) -> int | None:
    """Run one command line, and return its exit status unless that is 0."""
    status: int | None = program(arguments[0])(arguments, "ltr", standalone_mode=False)
    return status


class _StandardError(logging.Handler):
    """Looks the stream up at each note, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def main() -> None:
    log.handlers = [_StandardError()]
    log.setLevel(logging.INFO)
    log.propagate = False
    # By default each idle thread of OpenBLAS keeps a core busy for a tenth of a second.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    try:
        cores()  # A bad LTR_THREADS is refused before any work.
        status = run(sys.argv[1:] or ["--help"])
        sys.stdout.flush()  # A full disk may show only now.
        sys.exit(status)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except SystemError as error:  # This is what Ctrl-C becomes while a kernel returns.
        if not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        sys.exit(130)
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        sys.exit(1)
    except click.ClickException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "ltr")
        message = error.format_message().rstrip(".")
        _fail(f"{message}{' See' if message.endswith('?') else '; see'} `{command} --help`")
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
