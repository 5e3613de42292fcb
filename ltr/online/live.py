"""The log of a live site: recording searches and clicks, and reading them back."""

import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ltr.data.formats.ubi import click_frames, is_ubi, plain_query, read_ubi
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError
from ltr.online.log import file as log_file
from ltr.online.log.file import Impression
from ltr.parallel import start_thread
from ltr.progress import log
from ltr.public import public

# While the log cannot be written, this many searches wait in memory. Later ones are not logged.
_MAX_QUEUED = 20_000
# A transaction costs far more than a row, so on a busy site the searches of this time share one.
_SECONDS_BETWEEN_WRITES = 0.2


def new_impression_id() -> str:
    """An id that cannot be guessed. It starts with the time, so new rows lie together on disk."""
    return f"{int(time.time()):09x}{secrets.token_urlsafe(16)}"


class ExperimentLog:
    """Records searches and clicks, from any thread.

    `problem` says why the last write failed, and is None while writes succeed.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.problem: str | None = None
        self._queue: deque[tuple[str, Impression]] = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        log_file.prepare(self.path)
        self._writer = start_thread(self._keep_writing)

    def record_impression(
        self,
        query: str,
        rankings: Mapping[str, Sequence[str]],
        shown: Sequence[str],
        *,
        versions: Mapping[str, str] | None = None,
        match: str = "good",
        corrected: str | None = None,
        missing_words: Sequence[str] = (),
        filtered: bool = False,
        pinned: Sequence[str] = (),
        impression_id: str | None = None,
        wait: bool = True,
    ) -> str:
        """Log a search, and return the id that its clicks must quote.

        `shown` is the PPM list of the `rankings`, or the top of the only one. `pinned` results
        stand above it and are in no ranking. Results are kept apart by the models' `versions`.
        An `impression_id` that is already logged extends that search instead of adding one.
        With `wait=False` the call returns at once, and another thread or `close` writes it.
        """
        names = sorted(rankings)
        impression = Impression(
            int(time.time()),
            log_file.storable(plain_query(query)),
            tuple((name, (versions or {}).get(name, "")) for name in names),
            list(shown),
            _rankings_for_credit([rankings[name] for name in names], shown),
            match=match if shown else "none",
            corrected=corrected,
            missing_words=list(missing_words),
            filtered=filtered,
            pinned=list(pinned),
            first_model=next(iter(rankings)) if len(rankings) > 1 else None,
        )
        impression_id = impression_id or new_impression_id()
        if not (impression_id.isascii() and impression_id.isprintable()):
            raise InputError("that is not an impression id; use one that a search returned")
        if len(self._queue) < _MAX_QUEUED:
            self._queue.append((impression_id, impression))
        if wait:
            self.flush()
        return impression_id

    def record_click(self, impression_id: str, question_id: str) -> bool:
        """Whether the click counted, in which case it is in the file.

        A repeated click does not count, nor does one on a question that the search did not show.
        """
        with self._transaction() as database:
            found = log_file.find(database, impression_id)
            if found is None or question_id not in found.displayed or question_id in found.clicked:
                return False
            found = found._replace(clicked=[*found.clicked, question_id])
            log_file.store(database, impression_id, found)
        return True

    def flush(self) -> None:
        """Write the searches that are still waiting."""
        if self._queue:
            with self._transaction():
                pass

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        try:
            self.flush()
        except (OSError, InputError) as error:
            log.warning("%d searches were not logged: %s", len(self._queue), error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_writing(self) -> None:
        while not self._closing.wait(_SECONDS_BETWEEN_WRITES):
            with suppress(OSError, InputError):  # The searches stay in the queue for the next try.
                self.flush()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """A transaction that writes the waiting searches first, since a click may be on one."""
        if not self._lock.acquire(timeout=log_file.SECONDS_TO_WAIT):
            raise OSError(f"{self.path}: another program has locked the log")
        try:
            was_deleted = not self.path.exists()
            with log_file.writing(self.path) as database:
                waiting = self._queue.copy()
                for impression_id, impression in waiting:
                    earlier = log_file.find(database, impression_id)
                    merged = earlier.extended_by(impression) if earlier else impression
                    log_file.store(database, impression_id, merged)
                yield database
                has_written = database.total_changes > 0
            for _ in waiting:
                self._queue.popleft()
            if has_written:
                self.problem = None
            if was_deleted:
                log.warning("%s was deleted, so a new log has been started.", self.path)
        except (OSError, InputError) as error:
            if self.problem is None:
                log.warning("Searches and clicks are not being logged: %s", error)
            self.problem = str(error)
            raise
        finally:
            self._lock.release()


def _rankings_for_credit(rankings: list[Sequence[str]], shown: Sequence[str]) -> list[list[str]]:
    """As much of the rankings as credit depends on: their tops, and the order of what was shown."""
    lists, on_page = [list(dict.fromkeys(ids)) for ids in rankings], set(shown)
    if len(on_page) < len(shown) or not all(
        any(question in ids[:rank] for ids in lists) for rank, question in enumerate(shown, 1)
    ):
        raise InputError("the list shown is not a PPM list of these rankings")
    if len(lists) == 1:
        return []
    return [ids[: len(shown)] + [q for q in ids[len(shown) :] if q in on_page] for ids in lists]


def read_impressions(path: Path | str) -> Iterator[Impression]:
    """Every search in the log, oldest first. A server may go on writing meanwhile."""
    path = Path(path)
    with log_file.reading(path) as database:
        for number, impression in log_file.rows(database, path):
            yield log_file.intact(path, number, impression)


@public
def read_live_log(
    path: Path | str, *, encoding: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The queries, and a row for each result shown, for training.

    Searches with pinned results are left out, because those results draw clicks from the others.
    `path` may also be another engine's log in the User Behavior Insights format, whose `encoding`
    is UTF-8 by default.
    """
    if suffix_of(Path(path)) in (".json", ".jsonl", ".ndjson") or is_ubi(path, encoding=encoding):
        return read_ubi(path, encoding=encoding)
    return click_frames(
        (one.query, np.datetime64(one.time, "s"), one.shown, range(1, size + 1), one.clicked)
        for one in read_impressions(path)
        if (size := len(one.shown)) and not one.pinned
    )
