"""Vectors of the questions' texts, which are too costly to compute again after each update.

Each encoder has a folder of parts. A part's rows are `questions` (their keys), `texts` (hashes)
and `vectors`.
"""

import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from ltr.errors import DamagedError
from ltr.storage import Array, Arrays, discard, read_arrays, save_arrays, staged_folder

_FOLDER = "embeddings"
_MOST_ENCODERS = 4


class VectorStore:
    def __init__(self, index_folder: Path, encoder: str) -> None:
        self._folder = index_folder / _FOLDER / encoder

    def read(self, texts: Array) -> list[Arrays]:
        """The parts, without the rows of any text but these. A damaged part is deleted."""
        return list(_prune(self._folder, "texts", lambda stored: np.isin(stored, texts)))

    def add(self, part: Arrays) -> None:
        _write(self._folder, part)
        # Each training can adapt the encoder anew, so the vectors of older ones must not pile up.
        encoders = sorted(self._folder.parent.glob("[!.]*"), key=lambda path: path.stat().st_mtime)
        for old in encoders[:-_MOST_ENCODERS]:
            discard(old)


def forget_vectors(index_folder: Path, is_kept: Callable[[Array], Array]) -> None:
    """Delete the vectors of removed questions. `is_kept` is given question keys."""
    for folder in (index_folder / _FOLDER).glob("[!.]*"):
        for _ in _prune(folder, "questions", is_kept):
            pass


def _prune(folder: Path, column: str, is_kept: Callable[[Array], Array]) -> Iterator[Arrays]:
    for path in sorted(folder.glob("part-*")):
        try:
            part = read_arrays(path)
        except DamagedError:
            _delete(path)
            continue
        if not (kept := is_kept(part[column])).all():
            part = {name: values[kept] for name, values in part.items()}
            if kept.any():
                _write(folder, part)
            _delete(path)
        yield part


def _write(folder: Path, part: Arrays) -> None:
    with staged_folder(folder / f"part-{uuid.uuid4().hex}") as staging:
        save_arrays(staging, part)


def _delete(part: Path) -> None:
    with suppress(FileNotFoundError):  # Another process has deleted it first.
        discard(part)
