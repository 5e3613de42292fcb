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


def lookup_table(keys: Array, positions: Array | None = None) -> Array:
    """For `look_up`: a row of sorted keys, and one of their positions, by default in `keys`."""
    order = np.argsort(keys, kind="stable")
    return np.stack([keys[order], (order if positions is None else positions[order]).astype("u8")])


def inverse(order: Array) -> Array:
    """The place of each item in this `order` of them."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def find(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where the entries of each key start among `sorted_keys`, and how many there are."""
    keys = np.asarray(keys, sorted_keys.dtype)
    order, (starts, ends) = keys.argsort(), np.empty((2, len(keys)), np.int64)
    wanted = keys[order]  # Searching in order spares the processor's cache.
    starts[order] = sorted_keys.searchsorted(wanted)
    ends[order] = sorted_keys.searchsorted(wanted, "right")
    return starts, ends - starts


def look_up(table: Array, keys: Array) -> Array:
    """Each key's first position among the table's keys, or -1."""
    keys, found = np.asarray(keys, table.dtype), np.full(len(keys), -1, np.int32)
    if table.size:
        order = keys.argsort()  # Searching in order spares the processor's cache.
        nearest, positions = table.take(table[0].searchsorted(keys[order]), axis=1, mode="clip")
        found[order] = np.where(nearest == keys[order], positions.astype(np.int32), -1)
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
