"""Strings as stable 64-bit keys, so that sorted arrays can stand in for dictionaries."""

import hashlib
import json
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ltr.jit import kernel
from ltr.storage import Array, read_only

_SIPHASH_KEY = "0123456789123456"
_GUESSES = 3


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
    places, counts = find(table[0], keys)
    found = np.full(len(places), -1, np.int32)
    found[counts > 0] = table[1, places[counts > 0]]
    return found


def content_name(description: object, *contents: bytes) -> str:
    """A file name that changes when the JSON `description` or any of `contents` does."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for content in contents:
        digest.update(content)
    return digest.hexdigest()[:24]


class KeySet:
    """A set of keys that takes only eight bytes for each."""

    def __init__(self) -> None:
        self._sorted = np.empty(0, np.uint64)

    def add(self, keys: Array) -> Array:
        """Add `keys`, and say which of them come for the first time."""
        distinct, positions = np.unique(keys, return_index=True)
        places, counts = find(self._sorted, distinct)
        self._sorted = np.insert(self._sorted, places[counts == 0], distinct[counts == 0])
        is_new = np.zeros(len(keys), np.bool_)
        is_new[positions[counts == 0]] = True
        return is_new


def find(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where the entries of each key start among `sorted_keys`, and how many there are."""
    return probe(read_only(sorted_keys), np.array(keys, sorted_keys.dtype))


@kernel
def probe(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """`find`, for other kernels. Hashes are spread evenly, so a key's value tells its place."""
    size = len(sorted_keys)
    starts, counts = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
    density = size / 256.0**sorted_keys.itemsize
    # Each round goes through all keys, so that their waits for memory overlap.
    for _ in range(_GUESSES if size else 0):
        for n in range(len(keys)):
            miss = (float(keys[n]) - float(sorted_keys[starts[n]])) * density
            starts[n] = min(max(starts[n] + int(miss), 0), size - 1)
    for n, key in enumerate(keys):
        low = high = starts[n]
        step = 1
        while low > 0 and sorted_keys[low - 1] >= key:
            low, step = max(low - step, 0), 2 * step
        while high < size and sorted_keys[high] <= key:
            high, step = min(high + step, size), 2 * step
        end = high
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if sorted_keys[middle] < key else (low, middle)
        while high < end and sorted_keys[high] == key:
            high += 1
        starts[n], counts[n] = low, high - low
    return starts, counts
