"""The log of a live site: what each search showed and what was clicked, and nothing about who."""

import hashlib
import json
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ltr.errors import InputError

FORMAT = 1
_APPLICATION = int.from_bytes(b"ltrL")
_SECONDS_TO_WAIT = 30
_SCHEMA = (
    """CREATE TABLE impressions (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, time INTEGER NOT NULL,
        query TEXT NOT NULL, models TEXT NOT NULL,
        shown TEXT NOT NULL, rankings TEXT NOT NULL)""",
    """CREATE TABLE clicks (
        impression INTEGER NOT NULL REFERENCES impressions, rank INTEGER NOT NULL,
        PRIMARY KEY (impression, rank)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


@dataclass(frozen=True, slots=True)
class Impression:
    """`models` holds (name, version) by name, and `rankings` their lists in the same order."""

    time: int
    query: str
    models: tuple[tuple[str, str], ...]
    shown: list[str]
    rankings: list[list[str]]
    clicked_ranks: list[int]


class ExperimentLog:
    """Appends to an SQLite file, from any thread. A call that has returned survives a kill."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        with _explained(self.path):
            self._database = sqlite3.connect(
                self.path, _SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False
            )
            try:
                self._set_up()
            except BaseException:
                self._database.close()
                raise

    def _set_up(self) -> None:
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                for statement in _SCHEMA:
                    database.execute(statement)
            _check_format(database, self.path)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")

    def record_impression(
        self,
        query: str,
        rankings: Mapping[str, Sequence[str]],
        shown: Sequence[str],
        *,
        versions: Mapping[str, str] | None = None,
    ) -> str:
        """Log a search and return the unguessable id that its clicks must quote.

        With several rankings, `shown` is their PPM list; with one, its top; with no hit, empty.
        Give `versions` if a name can come to mean another model: results are kept apart by them.
        """
        names, length = sorted(rankings), len(shown)
        lists = [list(dict.fromkeys(rankings[name])) for name in names]
        if len(set(shown)) < length or not all(
            any(question in ids[:rank] for ids in lists) for rank, question in enumerate(shown, 1)
        ):
            raise InputError("the list shown is not a PPM list of these rankings")
        # Below the page, credit depends only on the order of the questions that were shown.
        on_page = set(shown)
        kept = [ids[:length] + [q for q in ids[length:] if q in on_page] for ids in lists]
        models = [[name, (versions or {}).get(name, "")] for name in names]
        impression_id = secrets.token_urlsafe(16)
        row = (
            impression_id,
            int(time.time()),
            _storable(" ".join(query.split())),
            json.dumps(models),
            json.dumps(list(shown)),
            json.dumps(kept if len(kept) > 1 else []),
        )
        with self._lock, _explained(self.path):
            self._database.execute("INSERT INTO impressions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        return impression_id

    def record_click(self, impression_id: str, question_id: str) -> bool:
        """Whether the click counted: not if it is a repeat, or on something never shown."""
        with self._lock, _explained(self.path):
            found = self._database.execute(
                "SELECT number, shown FROM impressions WHERE id = ?", (_storable(impression_id),)
            ).fetchall()
            shown = json.loads(found[0][1]) if found else []
            if question_id not in shown:
                return False
            row = (found[0][0], shown.index(question_id) + 1)
            return (
                self._database.execute("INSERT OR IGNORE INTO clicks VALUES (?, ?)", row).rowcount
                > 0
            )

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def read_impressions(path: Path | str) -> Iterator[Impression]:
    """One consistent view of the log, oldest first, even while a server writes to it."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: there is no such log; `ltr serve` writes one")
    address = f"{path.resolve().as_uri()}?mode=ro"
    with (
        _explained(path),
        closing(sqlite3.connect(address, _SECONDS_TO_WAIT, uri=True)) as database,
    ):
        _check_format(database, path)
        rows = database.execute(
            """SELECT time, query, models, shown, rankings,
                (SELECT json_group_array(rank) FROM clicks WHERE impression = number)
            FROM impressions ORDER BY number"""
        )
        for when, query, models, *lists in rows:
            yield Impression(
                when, query, tuple(map(tuple, json.loads(models))), *map(json.loads, lists)
            )


def read_live_log(path: Path | str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The queries and raw clicks of every search that had a hit, for training."""
    query_ids: dict[str, str] = {}
    shown: list[str] = []
    queries, lengths, clicked = [], [], []
    for impression in read_impressions(path):
        if impression.shown:
            if impression.query not in query_ids:
                digest = hashlib.blake2b(impression.query.encode(), digest_size=8).hexdigest()
                query_ids[impression.query] = f"live-{digest}"
            queries.append(query_ids[impression.query])
            lengths.append(len(impression.shown))
            clicked += [len(shown) + rank - 1 for rank in impression.clicked_ranks]
            shown += impression.shown
    page = np.repeat(np.arange(len(lengths)), lengths)
    clicks = pd.DataFrame(
        {
            "impression_id": pd.array(np.arange(1, len(lengths) + 1), "str").take(page),
            "query_id": pd.array(queries, "str").take(page),
            "question_id": pd.array(shown, "str"),
            "rank": np.arange(len(page)) - np.searchsorted(page, page) + 1,
            "clicked": np.isin(np.arange(len(page)), clicked),
        }
    )
    texts = pd.DataFrame(
        {"query_id": list(query_ids.values()), "text": list(query_ids)}, dtype="str"
    )
    return texts.assign(before=pd.Series(dtype="datetime64[ns]")), clicks


def _storable(text: str) -> str:
    """JSON can carry a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise InputError(f"{path}: this is not a log of `ltr serve`; name another file")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
        raise InputError(
            f"{path}: a newer ltr wrote this (format {version}, this one reads {FORMAT}); "
            "upgrade ltr"
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:  # A full disk, a lock or a permission.
        raise OSError(f"{path}: {error}") from error
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path}: this is damaged, or not a log of `ltr serve` ({error}); name another file"
        ) from error
