"""Rows that share a key: read once with a warning if they agree, refused if they differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ltr.data.tables import LINE, to_frame
from ltr.data.values import as_text, content_of
from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import Array

_ROWS_IN_CACHE = 2**15
_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)
_MULTIPLIERS = np.array([0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)  # SplitMix64's.


def codes_of(column: Any) -> tuple[Array, Any]:
    """Each value's number, in order of first appearance, and the distinct values."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    return encoded.indices.to_numpy(zero_copy_only=False), encoded.dictionary


def without_repeats(source: Path | str, table: Any, key: Sequence[str]) -> Any:
    """`table` with the first row of each key."""
    hashes = _hashes(table, key)
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return table
    _report(source, to_frame(table.filter(np.isin(hashes, repeated))), key)
    return table.take(np.sort(np.unique(hashes, return_index=True)[1]))


def stream_without_repeats(
    source: Path | str, read: Callable[[], Iterable[Any]], key: Sequence[str]
) -> Iterator[Any]:
    """Keeps eight bytes a row, and reads again to compare rows only if a key was repeated."""
    seen = np.array([np.iinfo(np.uint64).max], np.uint64)
    repeats = []
    for table in read():
        hashes = _hashes(table, key)
        distinct, firsts = np.unique(hashes, return_index=True)
        places = np.searchsorted(seen, distinct)
        is_new = seen[places] != distinct
        seen = np.insert(seen, places[is_new], distinct[is_new])
        if np.count_nonzero(is_new) < len(table):
            repeats.append(np.delete(hashes, firsts[is_new]))
            table = table.take(np.sort(firsts[is_new]))
        yield table
    if repeats:
        repeated = np.concatenate(repeats)
        rows = [_digest(t.filter(np.isin(_hashes(t, key), repeated)), key) for t in read()]
        _report(source, pd.concat(rows, ignore_index=True), key)


def _hashes(table: Any, key: Sequence[str]) -> Array:
    """64 bits for each row's key: sorting these beats a hash table of a million ids."""
    hashes, done = np.zeros(len(table), np.uint64), 0
    for batch in table.select(key).to_batches(_ROWS_IN_CACHE):
        for column in batch.columns:
            _absorb(hashes[done : done + len(batch)], as_text(column))
        done += len(batch)
    return hashes


def _absorb(hashes: Array, texts: Any) -> None:
    """Mix each text into its hash, eight bytes at a time."""
    content = np.append(content_of(texts), np.zeros(8, np.uint8))
    words = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    left = pc.binary_length(texts).to_numpy()
    starts = np.cumsum(left) - left
    hashes += left.astype(np.uint64) * _MULTIPLIERS[0]
    rows: Array | slice = slice(None)
    while len(left):
        mixed = hashes[rows] ^ (words[starts] & _MASKS[np.minimum(left, 8)])
        for multiplier in _MULTIPLIERS:
            mixed *= multiplier
            mixed ^= mixed >> 32
        hashes[rows] = mixed
        if not (goes_on := left > 8).all():
            rows = np.flatnonzero(goes_on) if isinstance(rows, slice) else rows[goes_on]
            starts, left = starts[goes_on], left[goes_on]
        starts, left = starts + 8, left - 8


def _digest(table: Any, key: Sequence[str]) -> pd.DataFrame:
    rows = to_frame(table)
    content = pd.util.hash_pandas_object(rows.drop(columns=LINE), index=False)
    return rows[[*key, LINE]].assign(content=content)


def _report(source: Path | str, rows: pd.DataFrame, key: Sequence[str]) -> None:
    """`rows` holds every row of the keys that are repeated."""
    versions = rows.drop_duplicates([name for name in rows.columns if name != LINE])
    conflicts = versions[versions.duplicated(list(key))]
    later = conflicts if len(conflicts) else rows[rows.duplicated(list(key))]
    example = later.iloc[0]
    first = rows[(rows[list(key)] == example[list(key)]).all(axis=1)].iloc[0]
    named = " and ".join(f"{name} {str(example[name])!r}" for name in key)
    where = f"{source}:{example[LINE]}: {named} is also on line {first[LINE]}"
    if len(conflicts):
        raise InputError(
            f"{where}, with other content ({len(later):,} such row(s)); keep one row for each"
        )
    log.warning("%s; %s repeated row(s) read once", where, f"{len(later):,}")
