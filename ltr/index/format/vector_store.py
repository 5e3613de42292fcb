"""Vectors of the questions' texts, which are too costly to compute again after each update.

Each encoder has one file of records, named after the encoder and the size of a record. New records
are appended, and those of removed questions are overwritten with zeros. A record is a seal and
the vectors. The seal is the key of the question's text plus a checksum of the vectors, so a damaged
or half-written record matches no text, and its question is encoded again.
"""

import os
import weakref
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from ltr.index.keys import hash_strings, look_up, lookup_table
from ltr.index.reader import Index, current_generation, open_index
from ltr.progress import log
from ltr.storage import STAGING, Array, Arrays, NoRoomError, discard, read_only, staged_file

_FOLDER = "embeddings"
_MOST_ENCODERS = 4
_ENCODED = "question_id", "title", "body", "best_answer"
_ROWS_AT_ONCE = 20_000
FIRST_NUMBER = 4  # Where a record's vectors start, in 16-bit numbers.


class VectorStore:
    """The records that the file held when it was opened, and those added through this object.

    The file stays open, so a record keeps its number even if another process compacts the file.
    """

    def __init__(self, index: Index, encoder: str, numbers: int) -> None:
        """The vectors of a record are this many 16-bit `numbers` in all."""
        self._index, self._words = index, 1 + -(-numbers // 4)
        self._path = index.folder / _FOLDER / f"{encoder}.{self._words}"
        self._records: Array = read_only(np.zeros((0, self._words), np.uint64))
        self._file: IO[bytes] | None = None
        try:
            if not self._path.exists():
                _create(self._path)
            self._file = self._path.open("r+b", buffering=0)
            weakref.finalize(self, self._file.close)
            self._records = _mapped(self._file, self._words)
        except OSError:
            with suppress(OSError), self._path.open("rb") as file:
                self._records = _mapped(file, self._words)
        self._keys = _text_keys(index)
        self.rows = look_up(lookup_table(_keys_of(self._records)), self._keys)  # Or -1, by doc.
        self._seals = self._records[:, 0].copy()

    def read(self, docs: Array) -> tuple[Array, Array] | None:
        """All records as 16-bit numbers, and these docs' rows. A removed doc's row may be zeros.

        None if another file, such as a backup, has been copied over this one.
        """
        rows = self.rows[docs]
        seals = self._records[rows, 0]
        is_same = ((seals == self._seals[rows]) | (seals == 0)).all()
        return (self._records.view(np.int16), rows) if is_same else None

    def add(self, docs: Array, numbers: Array) -> None:
        """Append a record for each doc. Those that cannot be written stay in memory."""
        new = np.zeros((len(docs), self._words), np.uint64)
        new.view(np.int16)[:, FIRST_NUMBER : FIRST_NUMBER + numbers.shape[1]] = numbers
        new[:, 0] = self._keys[docs] + new.sum(axis=1)
        try:
            self._records = self._appended(new)
        except OSError:
            if self._file:
                log.warning("Cannot write %s, so questions are encoded in each run.", self._path)
            self._file, self._records = None, read_only(np.concatenate([self._records, new]))
        self._seals = np.append(self._seals, self._records[len(self._seals) :, 0])
        self.rows[docs] = np.arange(len(self._records) - len(new), len(self._records))
        if self._file and current_generation(self._index.folder) != self._index.generation:
            # The vectors of a question that has been removed meanwhile must not come back.
            current = _text_keys(open_index(self._index.folder))
            if len(gone := np.setdiff1d(self._keys[docs], current, assume_unique=True)):
                _erase(self._path, gone)

    def _appended(self, new: Array) -> Array:
        if self._file is None:
            raise PermissionError
        with _locked(self._path):
            # This overwrites a record that a killed process left unfinished.
            self._file.seek(_mapped(self._file, self._words).nbytes)
            if self._file.write(new.data) != new.nbytes:
                raise OSError("the disk is full")
            return _mapped(self._file, self._words)


def forget_vectors(index: Index) -> None:
    """Erase the vectors of every text that the index lacks. Only its writer may call this."""
    for path in (index.folder / _FOLDER).glob("*"):
        if path.is_dir() or path.name.startswith(STAGING):  # Earlier releases kept folders.
            with _locked(path):
                discard(path)
        elif path.suffix[1:].isdigit():
            _erase(path, _text_keys(index), all_but=True)


def _text_keys(index: Index) -> Array:
    """A hash of each doc's id and texts. After an update, only the recent docs are read."""

    def read(docs: Array) -> Array:
        parts = (docs[at : at + _ROWS_AT_ONCE] for at in range(0, len(docs), _ROWS_AT_ONCE))
        texts = (["\x1f".join(r[n] or "" for n in _ENCODED) for r in index.rows(p)] for p in parts)
        return np.concatenate([np.empty(0, np.uint64), *map(hash_strings, texts)])

    def of_merged() -> Arrays:
        return {"questions": lookup_table(merged), "texts": read(np.arange(len(merged)))}

    merged = index.question_keys[: index.merged_size]
    cached = index.cache("text-keys", of_merged, lasting=True)
    places = look_up(cached["questions"], merged)
    keys = np.empty(index.size, np.uint64)
    keys[np.flatnonzero(places >= 0)] = cached["texts"][places[places >= 0]]
    # The cache lacks the recent docs, and any that had left the index when it was built.
    others = np.append(np.flatnonzero(places < 0), index.recent_docs)
    keys[others] = read(others)
    return keys


def _create(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with _locked(path):
        path.touch()
        # Each training can adapt the encoder anew, so the vectors of older ones must not pile up.
        for old in sorted(path.parent.glob("[!.]*"), key=os.path.getmtime)[:-_MOST_ENCODERS]:
            discard(old)


def _erase(path: Path, keys: Array, *, all_but: bool = False) -> None:
    with _locked(path), suppress(FileNotFoundError), path.open("r+b") as file:
        records = _mapped(file, int(path.suffix[1:]))
        is_used, is_named = records[:, 0] != 0, look_up(lookup_table(keys), _keys_of(records)) >= 0
        if not len(stale := np.flatnonzero(is_used & (is_named != all_but))):
            return
        for row in stale.tolist():
            file.seek(row * records[0].nbytes)
            file.write(bytes(records[0].nbytes))
        file.flush()
        os.fsync(file.fileno())
        is_used[stale] = False
        if 2 * is_used.sum() < len(records):
            # Compaction can wait if the disk is full, or if Windows has the file open elsewhere.
            with suppress(OSError, NoRoomError), staged_file(path) as staging:
                staging.write_bytes(records[is_used].tobytes())


def _keys_of(records: Array) -> Array:
    keys: Array = records[:, 0] - records[:, 1:].sum(axis=1)
    return keys


def _mapped(file: IO[bytes], words: int) -> Array:
    shape = os.fstat(file.fileno()).st_size // (8 * words), words
    return read_only(
        np.memmap(file, np.uint64, "r", shape=shape) if shape[0] else np.zeros(shape, np.uint64)
    )


def _locked(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(path.with_name(".lock"))
