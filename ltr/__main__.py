"""`ltr` as a process of its own."""

import os
import sys
from contextlib import suppress
from io import RawIOBase
from pathlib import Path
from typing import TextIO

from ltr.cli.main import main


def run_process() -> None:
    sys.stdout, sys.stderr = _dependable(sys.stdout), _dependable(sys.stderr)
    try:
        main()
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            with suppress(OSError):  # `main` has reported output that cannot be written.
                sys.stdout.close()
        raise


def _dependable(stream: TextIO | None) -> TextIO:
    """A stream that writes all that it is given, or raises an error."""
    if stream is None:  # The shell has closed it.
        return Path(os.devnull).open("w", encoding="utf-8")
    if isinstance(stream.buffer, RawIOBase):  # With PYTHONUNBUFFERED, a short write goes unnoticed.
        return os.fdopen(stream.fileno(), "w", 1, stream.encoding, stream.errors, closefd=False)
    return stream


if __name__ == "__main__":
    run_process()
