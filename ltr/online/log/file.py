"""The log on disk: an SQLite file with one row, and one checksum, for each impression.

The file uses SQLite's rollback journal and not its write-ahead log, so that whatever has been
committed is in the one file that people copy. Everything here may run while a server writes.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path
from typing import NamedTuple

import orjson

from ltr.data.output import output_file
from ltr.errors import DamagedError, InputError
from ltr.progress import log

FORMAT = 2
SECONDS_TO_WAIT = 3
_APPLICATION = int.from_bytes(b"ltrL")
_ROWS_AT_ONCE = 5000
_SCHEMA = """CREATE TABLE searches (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL, checksum INTEGER)"""
_ROWS = "SELECT number, CAST(id || record AS BLOB), length(id), checksum FROM searches"
_FORMAT_1_ROWS = """SELECT number, id, time, query, models, shown, rankings,
    (SELECT json_group_array(rank) FROM clicks WHERE impression = number) FROM impressions"""
_SYSTEM_ERRORS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}
_RESTORE = "use `ltr log --restore BACKUP`, or move the file away to start a new log"


class Impression(NamedTuple):
    """One search, with nothing that identifies the visitor. docs/log.md describes each field.

    `models` holds (name, version) pairs, sorted by name. If there are several, `rankings` holds
    their lists in the same order. Only the questions in `shown` earn credit: `pinned` ones were
    placed by the owner, and `unranked` ones were added after the index or the models changed.
    """

    time: int
    query: str
    models: tuple[tuple[str, str], ...]
    shown: Sequence[str] = ()
    rankings: Sequence[Sequence[str]] = ()
    clicked: Sequence[str] = ()
    match: str = "good"
    corrected: str | None = None
    missing_words: Sequence[str] = ()
    filtered: bool = False
    pinned: Sequence[str] = ()
    unranked: Sequence[str] = ()
    first_model: str | None = None

    @property
    def displayed(self) -> list[str]:
        return [*self.pinned, *self.shown, *self.unranked]

    @property
    def clicked_ranks(self) -> list[int]:
        """The clicked places of `shown`, counted from 1."""
        return sorted(self.shown.index(one) + 1 for one in self.clicked if one in self.shown)

    def extended_by(self, later: "Impression") -> "Impression":
        """This search after it was shown again, perhaps with more results. Its clicks stay."""
        displayed = set(self.displayed)
        added = [question for question in later.displayed if question not in displayed]
        if later.query != self.query or not added:
            return self
        if later.models == self.models and [*self.shown, *added] == list(later.shown):
            return self._replace(shown=later.shown, rankings=later.rankings)
        return self._replace(unranked=[*self.unranked, *added])


@contextmanager
def writing(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on the file that is at `path` now, which is created or upgraded if need be.

    No connection is kept open, so a log that is deleted or restored under a server is noticed.
    """
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    with _connected(path, "rw") as database:
        if _format(database, path) < FORMAT:
            _upgrade(database, path)
        database.execute("BEGIN IMMEDIATE")
        yield database
        database.execute("COMMIT")


def prepare(path: Path) -> None:
    """Create the log, or upgrade it, or do nothing if it is ready."""
    with writing(path):
        pass


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection to a log whose structure has been checked."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such log; `ltr serve` writes one")
    # A writer that was killed leaves a journal, and only another writer can roll that back.
    with _connected(path, "rw" if Path(f"{path}-journal").exists() else "ro") as database:
        _format(database, path)
        if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise DamagedError(f"{path}: this log is damaged; {_RESTORE}")
        yield database


@contextmanager
def _connected(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """A connection in which each of SQLite's errors becomes one line that names the file."""
    address = f"{path.resolve().as_uri()}?mode={mode}"
    try:
        with closing(
            sqlite3.connect(address, SECONDS_TO_WAIT, isolation_level=None, uri=True)
        ) as database:
            # Text that is not valid UTF-8 must not stop the reading here. The checksum finds the
            # damaged row later, and can say which row it is.
            database.text_factory = lambda content: content.decode(errors="replace")
            # Deleting the journal is what commits, so that too must reach the disk.
            database.execute("PRAGMA synchronous = EXTRA")
            yield database
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _SYSTEM_ERRORS:
            raise OSError(f"{path}: {error}") from error
        raise DamagedError(
            f"{path}: this is damaged, or not a log of `ltr serve`; {_RESTORE}"
        ) from error


def store(database: sqlite3.Connection, impression_id: str, impression: Impression) -> None:
    """Add the impression, or replace the one with this id."""
    defaults = Impression._field_defaults
    fields = {
        name: value
        for name, value in impression._asdict().items()
        if name not in defaults or (value and value != defaults[name])
    }
    record = storable(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))
    database.execute(
        """INSERT INTO searches VALUES (NULL, ?1, ?2, ?3)
        ON CONFLICT (id) DO UPDATE SET record = ?2, checksum = ?3""",
        (impression_id, record, zlib.crc32((impression_id + record).encode())),
    )


def find(database: sqlite3.Connection, impression_id: str) -> Impression | None:
    """The impression with this id. A damaged one is left for the log's readers to report."""
    row = database.execute(f"{_ROWS} WHERE id = ?", (storable(impression_id),)).fetchone()
    return _decoded(*row[1:]) if row else None


def rows(database: sqlite3.Connection, path: Path) -> Iterator[tuple[int, Impression | None]]:
    """Each row's number and impression, oldest first. A damaged row gives None."""
    version = _format(database, path)
    if version == 1:
        yield from ((row[0], _from_format_1(*row[2:])) for row in database.execute(_FORMAT_1_ROWS))
    # The server cannot commit while a statement runs, so each one reads only a few rows.
    statement, number = f"{_ROWS} WHERE number > ? ORDER BY number LIMIT {_ROWS_AT_ONCE}", -(2**63)
    while version == FORMAT and (batch := database.execute(statement, (number,)).fetchall()):
        for number, content, id_length, checksum in batch:
            yield number, _decoded(content, id_length, checksum)


def intact(path: Path, number: int, impression: Impression | None) -> Impression:
    """The impression of one of `rows`, unless the row is damaged."""
    if impression is None:
        raise DamagedError(
            f"{path}: row {number} of this log is damaged; use `ltr log --restore BACKUP`, or keep "
            "the other rows with `ltr log --drop-damaged`"
        )
    return impression


def storable(text: str) -> str:
    """`text` without lone surrogates, which a JSON request can carry and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def back_up(path: Path, backup: Path) -> int:
    """Copy the log as it is at one moment, and return its number of searches.

    The copy is checked before it is put in place, so a damaged log never replaces a good backup.
    """
    with output_file(backup) as staging:
        staging.touch()
        staging.chmod(0o600)
        with reading(path) as database:
            database.execute("VACUUM INTO ?", (str(staging.resolve()),))
        with reading(staging) as copy:
            return sum(1 for row in rows(copy, path) if intact(path, *row))


def restore(path: Path, backup: Path) -> int:
    """Replace the log's searches with those of a backup, and return their number.

    SQLite does the copying. If the file were simply replaced, a journal that a killed server had
    left beside it would be rolled back into the new file, and damage it.
    """
    with reading(backup) as copy:
        searches = sum(1 for row in rows(copy, backup) if intact(backup, *row))
        try:
            prepare(path)
        except DamagedError:
            log.warning("The damaged log is kept as %s.", path.replace(f"{path}.damaged"))
            prepare(path)
        with _connected(path, "rw") as database:
            copy.backup(database)
    prepare(path)
    return searches


def purge(path: Path, before: date) -> int:
    """Remove the searches made before this local day, and return how many there were."""
    return _remove(path, lambda *row: date.fromtimestamp(intact(path, *row).time) < before)


def drop_damaged(path: Path) -> int:
    """Remove the rows that fail their checksums, and return how many there were."""
    return _remove(path, lambda _, impression: impression is None)


def _remove(path: Path, is_unwanted: Callable[[int, Impression | None], bool]) -> int:
    if path.is_file():
        prepare(path)
    with reading(path) as database:
        unwanted = [row[:1] for row in rows(database, path) if is_unwanted(*row)]
    with writing(path) as database:
        database.execute("PRAGMA secure_delete = ON")
        database.executemany("DELETE FROM searches WHERE number = ?", unwanted)
    # Old copies of a row can remain in the unused parts of pages, so the file is written anew.
    with _connected(path, "rw") as database:
        database.execute("VACUUM")
    return len(unwanted)


def _decoded(content: bytes | None, id_length: int, checksum: int | None) -> Impression | None:
    if content is None or zlib.crc32(content) != checksum:
        return None
    fields = orjson.loads(content[id_length:])  # Reading a log is mostly this line.
    fields["models"] = tuple(map(tuple, fields["models"]))
    return Impression(**fields)


def _format(database: sqlite3.Connection, path: Path) -> int:
    """The log's format, or 0 for a file that is still empty."""
    application, version, tables = database.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
        FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if tables == 0 and application == 0:
        return 0
    if application != _APPLICATION or version < 1:
        raise InputError(f"{path}: this is damaged, or not a log of `ltr serve`; name another file")
    if version > FORMAT:
        raise InputError(
            f"{path}: a newer ltr wrote this (format {version}, this one reads {FORMAT}); "
            "upgrade ltr"
        )
    return int(version)


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Turn an empty file or a log of format 1 into this format, in one transaction."""
    # This also moves the clicks that are still in format 1's -wal file into the log itself.
    database.execute("PRAGMA journal_mode = DELETE")
    database.execute("PRAGMA secure_delete = ON")
    database.execute("BEGIN IMMEDIATE")
    version = _format(database, path)  # Another process may have upgraded it meanwhile.
    if version < FORMAT:
        database.execute(_SCHEMA)
    if version == 1:
        for _, impression_id, *row in database.execute(_FORMAT_1_ROWS):
            if impression := _from_format_1(*row):
                store(database, impression_id, impression)
            else:  # It is kept without a checksum, so that readers still report it.
                damaged = (impression_id, repr(row))
                database.execute("INSERT INTO searches VALUES (NULL, ?, ?, NULL)", damaged)
        database.execute("DROP TABLE clicks")
        database.execute("DROP TABLE impressions")
    database.execute(f"PRAGMA application_id = {_APPLICATION}")
    database.execute(f"PRAGMA user_version = {FORMAT}")
    database.execute("COMMIT")
    path.chmod(0o600)


def _from_format_1(time: int, query: str, *lists: str) -> Impression | None:
    """Format 1 had no checksums, so only damage that breaks a row's structure can be seen."""
    try:
        models, shown, rankings, ranks = map(json.loads, lists)
        clicked, match = [shown[rank - 1] for rank in ranks], "good" if shown else "none"
        return Impression(time, query, tuple(map(tuple, models)), shown, rankings, clicked, match)
    except (ValueError, TypeError, IndexError):
        return None
