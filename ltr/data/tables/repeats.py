"""Rows that share a key: read once with a warning if they agree, refused if they differ."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ltr.data.tables.reader import LINE, to_frame
from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import Array


def codes_of(column: Any) -> tuple[Array, Any]:
    """Each value's number, in order of first appearance, and the distinct values."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    return encoded.indices.to_numpy(zero_copy_only=False), encoded.dictionary


def without_repeats(source: Path | str, table: Any, key: Sequence[str]) -> Any:
    """`table` with the first row of each key."""
    if not len(table):
        return table
    keys = np.zeros(len(table), np.int64)
    for name in key:
        # A value needs a distinct code only among the rows that agree on the earlier key columns.
        # If those rows are next to each other, the column is coded in parts, because small hash
        # tables are much faster.
        is_grouped = (keys[1:] >= keys[:-1]).all()
        cuts = np.unique(np.searchsorted(keys, keys[::4096])) if is_grouped else [0]
        parts = [codes_of(table[name][a:b])[0] for a, b in pairwise([*cuts, len(table)])]
        codes = np.concatenate(parts)
        keys = keys * (int(codes.max()) + 1) + codes
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return table
    _warn_or_refuse(source, to_frame(table.filter(np.isin(keys, repeated))), key)
    return table.take(np.sort(np.unique(keys, return_index=True)[1]))


def stream_without_repeats(
    source: Path | str, read: Callable[[], Iterable[Any]], key: Sequence[str]
) -> Iterator[Any]:
    """`without_repeats` for a file that is too large for memory. It keeps a hash of each key.

    If a key was repeated, the file is read a second time to compare those rows.
    """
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
        found = [to_frame(t.filter(np.isin(_hashes(t, key), repeated))) for t in read()]
        # A column that only some batches have is empty in the others.
        _warn_or_refuse(source, pd.concat(found, ignore_index=True).astype(object).fillna(""), key)


def _hashes(table: Any, key: Sequence[str]) -> Array:
    columns = (pd.util.hash_array(table[name].to_numpy(), categorize=False) for name in key)
    return reduce(lambda earlier, column: pd.util.hash_array(earlier) ^ column, columns)


def _warn_or_refuse(source: Path | str, rows: pd.DataFrame, key: Sequence[str]) -> None:
    """Warn of repeated rows, or raise an error if they differ.

    `rows` holds every row of the keys that are repeated.
    """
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
