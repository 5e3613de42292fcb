"""Backing up the log, and removing rows from it. A server may go on writing meanwhile."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from ltr.data.output import output_file
from ltr.online.log import file as log_file
from ltr.online.log.impression import Impression


def back_up(path: Path, backup: Path) -> int:
    """Copy the log as it is at one moment, and return its number of searches.

    The copy is checked before it is put in place, so a damaged log never replaces a good backup.
    """
    with output_file(backup) as staging:
        staging.touch()
        staging.chmod(0o600)
        with log_file.reading(path) as database:
            database.execute("VACUUM INTO ?", (str(staging.resolve()),))
        with log_file.reading(staging) as copy:
            return sum(1 for row in log_file.rows(copy, path) if log_file.intact(path, *row))


def purge(path: Path, before: date) -> int:
    """Remove the searches made before this local day, and return how many there were."""

    def is_old(number: int, impression: Impression | None) -> bool:
        return date.fromtimestamp(log_file.intact(path, number, impression).time) < before

    return _remove(path, is_old)


def drop_damaged(path: Path) -> int:
    """Remove the rows that fail their checksums, and return how many there were."""
    return _remove(path, lambda _, impression: impression is None)


def _remove(path: Path, is_unwanted: Callable[[int, Impression | None], bool]) -> int:
    if path.is_file():
        log_file.prepare(path)
    with log_file.reading(path) as database:
        unwanted = [row[:1] for row in log_file.rows(database, path) if is_unwanted(*row)]
    with log_file.writing(path) as database:
        database.execute("PRAGMA secure_delete = ON")
        database.executemany("DELETE FROM searches WHERE number = ?", unwanted)
    # Old copies of a row can remain in the unused parts of pages, so the file is written anew.
    with log_file.connected(path, "rw") as database:
        database.execute("VACUUM")
    return len(unwanted)
