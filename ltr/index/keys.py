"""Strings as stable 64-bit keys, so that sorted arrays can stand in for dictionaries."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ltr.storage import Array

_SIPHASH_KEY = "0123456789123456"


def hash_strings(strings: Iterable[str]) -> Array:
    """The SipHash of each string: the same in every process and on every machine."""
    values = np.asarray(strings if hasattr(strings, "__array__") else list(strings), dtype=object)
    return pd.util.hash_array(values, hash_key=_SIPHASH_KEY, categorize=False)


def pair_keys(query_keys: Array, question_keys: Array) -> Array:
    keys: Array = query_keys * np.uint64(0x9E3779B97F4A7C15) + question_keys
    return keys


def lookup_table(keys: Array) -> Array:
    """A table for `look_up`: row 0 has the sorted keys, and row 1 their positions in `keys`."""
    order = np.argsort(keys, kind="stable")
    return np.stack([keys[order], order.astype(np.uint64)])


def look_up(table: Array, keys: Array) -> Array:
    """Each key's first position among the table's keys, or -1."""
    found = np.full(len(keys), -1, np.int32)
    if table.shape[1]:
        order = np.argsort(keys)  # Searching in order spares the processor's cache.
        wanted = keys[order]
        slots = np.minimum(np.searchsorted(table[0], wanted), table.shape[1] - 1)
        found[order] = np.where(table[0, slots] == wanted, table[1, slots].astype(np.int32), -1)
    return found


def content_name(description: object, *contents: bytes) -> str:
    """A file name that changes when the JSON `description` or any of `contents` does."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:24]


class KeySet:
    """A set of keys that takes eight bytes for each.

    It is kept as sorted arrays, and two of them are merged when they are of similar size.
    """

    def __init__(self) -> None:
        self._runs: list[Array] = []

    def add(self, keys: Array) -> Array:
        """Add `keys`, and say which of them come for the first time."""
        new, positions = np.unique(keys, return_index=True)
        for run in self._runs:
            unseen = run[np.minimum(np.searchsorted(run, new), len(run) - 1)] != new
            new, positions = new[unseen], positions[unseen]
        while self._runs and len(self._runs[-1]) <= 2 * len(new):
            new = np.sort(np.concatenate([self._runs.pop(), new]))
        if len(new):
            self._runs.append(new)
        is_new = np.zeros(len(keys), np.bool_)
        is_new[positions] = True
        return is_new
