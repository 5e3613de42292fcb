"""Vectors of the questions' texts, which are too costly to compute again after each update.

Each encoder has one file of records, named after the encoder and the size of a record. New records
are appended, and those of removed questions are overwritten with zeros. A record is the question's
key, a seal, and the vectors. The seal is the key of the encoded text plus a checksum of the rest,
so a damaged or half-written record matches no text, and its question is encoded again.
"""

import os
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from ltr.progress import log
from ltr.storage import STAGING, Array, NoRoomError, discard, read_only, staged_file

_FOLDER = "embeddings"
_MOST_ENCODERS = 4
_QUESTION, _SEAL, _VECTORS = range(3)  # Where each starts in a record, in words of 8 bytes.
FIRST_NUMBER = 4 * _VECTORS  # The same, in 16-bit numbers.


class VectorStore:
    """The records that the file held when it was opened, and those added through this object.

    The file stays open, so a record keeps its number even if another process compacts the file.
    """

    def __init__(self, index_folder: Path, encoder: str, numbers: int) -> None:
        """The vectors of a record are this many 16-bit `numbers` in all."""
        self._words = _VECTORS + -(-numbers // 4)
        self._path = index_folder / _FOLDER / f"{encoder}.{self._words}"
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

    @property
    def numbers(self) -> Array:
        """A row for each record, whose vectors start at `FIRST_NUMBER`."""
        return self._records.view(np.int16)

    def texts(self) -> Array:
        """The key of each record's text; 0 for an erased one."""
        return _texts(self._records)

    def add(self, questions: Array, texts: Array, numbers: Array) -> Array:
        """Append records, and give their numbers. Those that cannot be written stay in memory."""
        new = np.zeros((len(texts), self._words), np.uint64)
        new.view(np.int16)[:, FIRST_NUMBER : FIRST_NUMBER + numbers.shape[1]] = numbers
        new[:, _QUESTION] = questions
        new[:, _SEAL] = texts + new.sum(axis=1)
        try:
            self._records = self._appended(new)
        except OSError:
            if self._file:
                log.warning("Cannot write %s, so questions are encoded in each run.", self._path)
            self._file, self._records = None, read_only(np.concatenate([self._records, new]))
        return np.arange(len(self._records) - len(new), len(self._records))

    def _appended(self, new: Array) -> Array:
        if self._file is None:
            raise PermissionError
        with _locked(self._path):
            # This overwrites a record that a killed process left unfinished.
            self._file.seek(_mapped(self._file, self._words).nbytes)
            if self._file.write(new.data) != new.nbytes:
                raise OSError("the disk is full")
            return _mapped(self._file, self._words)

    def forget_texts(self, texts: Array) -> None:
        with suppress(OSError):
            _erase(self._path, lambda records: np.isin(_texts(records), texts))


def forget_vectors(index_folder: Path, is_kept: Callable[[Array], Array]) -> None:
    """Erase the vectors of removed questions. `is_kept` is given question keys."""
    for path in (index_folder / _FOLDER).glob("*"):
        if path.is_dir() or path.name.startswith(STAGING):  # Earlier releases kept folders.
            with _locked(path):
                discard(path)
        elif path.suffix[1:].isdigit():
            _erase(path, lambda records: ~is_kept(records[:, _QUESTION].copy()))


def _create(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with _locked(path):
        path.touch()
        # Each training can adapt the encoder anew, so the vectors of older ones must not pile up.
        for old in sorted(path.parent.glob("[!.]*"), key=os.path.getmtime)[:-_MOST_ENCODERS]:
            discard(old)


def _erase(path: Path, is_stale: Callable[[Array], Array]) -> None:
    with _locked(path), suppress(FileNotFoundError), path.open("r+b") as file:
        records = _mapped(file, int(path.suffix[1:]))
        is_used = records[:, _SEAL] != 0
        if not len(stale := np.flatnonzero(is_used & is_stale(records))):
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


def _texts(records: Array) -> Array:
    keys: Array = records[:, _SEAL] - (records.sum(axis=1) - records[:, _SEAL])
    return keys


def _mapped(file: IO[bytes], words: int) -> Array:
    shape = os.fstat(file.fileno()).st_size // (8 * words), words
    return read_only(
        np.memmap(file, np.uint64, "r", shape=shape) if shape[0] else np.zeros(shape, np.uint64)
    )


def _locked(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(path.with_name(".lock"))
