"""A view is another way to match a term, such as its reading or its character n-grams.

Each distinct term's view keys are computed once.
"""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from ltr.compiled import kernel
from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, unpack_strings
from ltr.storage import Array, Arrays, NamedArrays
from ltr.text.analyser import VIEWS, Analyser

_TERMS_AT_ONCE = 50_000


class Views:
    """Collects the view keys of terms. It does not derive those that an `earlier` merge has."""

    def __init__(self, analyser: Analyser, earlier: Sequence[NamedArrays] = ()) -> None:
        self._analyser, self._sources, self._seen = analyser, list(earlier), KeySet()
        for source in earlier:
            self._seen.add(source["term_keys"])

    def add(self, terms: pa.Array, keys: Array) -> None:
        new = np.flatnonzero(self._seen.add(keys))
        for some in np.array_split(new, len(new) // _TERMS_AT_ONCE + 1):
            lists = list(map(self._analyser.view_keys, terms.take(some).to_pylist()))
            view_keys = list(chain.from_iterable(lists))
            views = np.array([VIEWS.index(key[0]) for key in view_keys], np.uint8)
            # In this source each key has an id of its own, even if it repeats another.
            self._sources.append(
                {
                    "term_keys": keys[some],
                    "view_starts": starts_of(list(map(len, lists))),
                    "view_keys": np.arange(len(view_keys), dtype=np.int32),
                    "key_views": views,
                    "key_table": lookup_table(hash_strings(view_keys)),
                }
            )

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        self.add(unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"]), keys)
        known = lookup_table(np.concatenate([source["term_keys"] for source in self._sources]))
        return gather_views(look_up(known, keys), self._sources)


def gather_views(positions: Array, sources: Sequence[NamedArrays]) -> Arrays:
    """The view arrays of the terms at these `positions` among the terms of all `sources`.

    Keys are numbered in the order in which those terms first give them.
    """
    first_ids = starts_of([len(source["key_views"]) for source in sources])[:-1]
    shifted = list(zip(sources, first_ids.tolist(), strict=True))
    hashes = np.concatenate([source["key_table"][0] for source in sources])
    ids = np.concatenate([source["key_table"][1].view(np.int64) + n for source, n in shifted])
    order = np.argsort(hashes, kind="stable")  # This is quick, because each source is sorted.
    hashes, ids = hashes[order], ids[order]
    # A key's slot is the place of its hash among the distinct hashes.
    is_first = np.append(np.ones(len(hashes[:1]), np.bool_), hashes[1:] != hashes[:-1])
    slots = np.empty(len(ids), np.int32)
    slots[ids] = np.cumsum(is_first, dtype=np.int32) - 1

    lists = slots[np.concatenate([source["view_keys"] + n for source, n in shifted])]
    starts = starts_of(np.concatenate([np.diff(source["view_starts"]) for source in sources]))
    view_starts = starts_of(np.diff(starts)[positions])
    view_keys = np.empty(view_starts[-1], np.int32)
    numbers = np.full(np.count_nonzero(is_first), -1, np.int32)
    _renumber(lists, starts, positions.astype(np.int64), numbers, view_keys)

    used = np.flatnonzero(is_first)[numbers >= 0]
    numbers = numbers[numbers >= 0]
    key_views = np.empty(len(numbers), np.uint8)
    key_views[numbers] = np.concatenate([source["key_views"] for source in sources])[ids[used]]
    return {
        "view_starts": view_starts,
        "view_keys": view_keys,
        "key_views": key_views,
        "key_table": np.stack([hashes[used], numbers.astype(np.uint64)]),
    }


@kernel
def _renumber(lists: Array, starts: Array, chosen: Array, numbers: Array, taken: Array) -> None:
    """Fill `taken` with the chosen lists, and give each slot a number when it first comes."""
    count = filled = 0
    for position in chosen:
        for entry in range(starts[position], starts[position + 1]):
            if numbers[lists[entry]] < 0:
                numbers[lists[entry]] = count
                count += 1
            taken[filled] = numbers[lists[entry]]
            filled += 1


@kernel
def invert_views(
    view_starts: Array, view_keys: Array, is_word: Array, keys: int
) -> tuple[Array, Array]:
    """For each key, the words that have it, in rising order: their ids and each key's start."""
    starts = np.zeros(keys + 2, np.int32)
    for term in range(len(is_word)):
        for entry in range(view_starts[term], view_starts[term + 1]):
            starts[view_keys[entry] + 2] += is_word[term]
    for key in range(keys):
        starts[key + 2] += starts[key + 1]
    # While its list is filled, `starts[key + 1]` moves from that key's start to its end.
    holders = np.empty(starts[-1], np.int32)
    for term in range(len(is_word)):
        if is_word[term]:
            for entry in range(view_starts[term], view_starts[term + 1]):
                holders[starts[view_keys[entry] + 1]] = term
                starts[view_keys[entry] + 1] += 1
    return holders, starts[:-1]
