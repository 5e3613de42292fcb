"""`ltr` as a process of its own."""

import atexit
import os
import sys
from contextlib import suppress

from ltr.cli.main import main
from ltr.plugins import has_loaded_any


def run_process() -> None:
    atexit.register(_skip_teardown)  # The first to be registered is the last to run.
    try:
        main()
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            atexit.unregister(_skip_teardown)
        raise


def _skip_teardown() -> None:
    """End with success now. Freeing every module would add a twentieth to a short command."""
    if has_loaded_any():  # A user's class may leave a file for Python to close.
        return
    with suppress(OSError, ValueError, AttributeError):  # Python then reports the broken stream.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


if __name__ == "__main__":
    run_process()
