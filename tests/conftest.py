import contextlib
import io
import logging
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from ltr.cli.main import main
from ltr.progress import log

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """Finds a public data set, or skips: none is shipped with the project."""

    def find(name):
        if not (PUBLIC_DATA / name).exists():
            pytest.skip(f"the public data set {name} is not in ../shared/data")
        return PUBLIC_DATA / name

    return find


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def cli():
    """Runs `ltr` in this process, as typed."""

    def run(*arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in "12")
        with (
            pytest.MonkeyPatch.context() as patch,
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            patch.setattr(sys, "argv", ["ltr", *map(str, arguments)])
            try:
                with pytest.raises(SystemExit) as stop:
                    main()
            finally:
                log.handlers, log.propagate = [], True
                log.setLevel(logging.NOTSET)
        return Finished(stop.value.code or 0, *(s.buffer.getvalue().decode() for s in (out, err)))

    return run
