"""Searching in other processes, because one search is mostly Python and threads cannot share it.

Each worker maps the same index, and answers a line of JSON with a line of JSON. It ends with its
input, so it outlives neither the searcher that it was started for nor a killed server.
"""

import gc
import os
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from pydantic import TypeAdapter

from ltr.errors import InputError
from ltr.serve.loading import load_searcher
from ltr.serve.schemas import Search
from ltr.serve.searcher import Found, ServedModels

_FOUND = TypeAdapter(Found)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LTR_THREADS"), "1")


class _Worker:
    def __init__(self, workspace: Path, models: Sequence[str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, workspace, *models],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
            start_new_session=True,  # Ctrl-C is for the server, which first finishes its requests.
        )
        weakref.finalize(self, _stop, self.process)

    def ask(self, line: bytes) -> bytes:
        """Empty if the worker has ended."""
        requests, answers = self.process.stdin, self.process.stdout
        with suppress(OSError):
            if requests and answers:
                requests.write(line + b"\n")
                requests.flush()
                return answers.readline()
        return b""


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()  # It only reads, so there is nothing to finish.
    with suppress(OSError), process:
        pass


class Workers:
    """They load what the workspace holds now, and are warm when this returns."""

    def __init__(self, workspace: Path, models: Sequence[str], count: int) -> None:
        self._all = [_Worker(workspace, models) for _ in range(count)]
        self._idle = SimpleQueue[_Worker]()
        for worker in self._all:
            if not worker.ask(Search(q="").model_dump_json().encode()):
                raise InputError("a search process could not start; try --workers 0")
            self._idle.put(worker)

    @property
    def are_alive(self) -> bool:
        return all(worker.process.poll() is None for worker in self._all)

    def search(self, request: Search) -> Found | None:
        """None if the worker failed, and the server must search, or meet the error, itself."""
        worker = self._idle.get()
        try:
            answer = worker.ask(request.model_dump_json().encode())
        finally:
            self._idle.put(worker)
        return _FOUND.validate_json(answer) if answer.endswith(b"]\n") else None


def _answer(searcher: ServedModels, line: bytes) -> bytes:
    try:
        return _FOUND.dump_json(searcher.search(Search.model_validate_json(line)))
    except (InputError, OSError):
        return b"null"


def _work(workspace: str, *models: str) -> None:
    # What a library prints must not pass for an answer.
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)
        searcher = load_searcher(Path(workspace), models)
        gc.freeze()
        for line in sys.stdin.buffer:
            answers.write(_answer(searcher, line) + b"\n")
            answers.flush()


if __name__ == "__main__":
    try:
        _work(*sys.argv[1:])
    except BrokenPipeError:  # The server was killed.
        pass
    except InputError as error:
        sys.exit(f"ltr: {error}")
