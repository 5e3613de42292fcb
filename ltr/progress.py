"""Notes and progress, sent to the `ltr` logger so that results keep standard output."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("ltr")

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def progress(task: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`: a bar on a terminal, otherwise a line every few seconds."""
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            row = bar.add_task(task, total=total)
            yield lambda amount: bar.advance(row, amount)
        return

    done, last_line = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %s", task, f"{done / total:.0%}" if total else f"{done:,.0f}")

    yield advance
