"""A view is another way to match a term, such as its reading or its character n-grams.

Each distinct term's view keys are computed once.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.compiled import kernel
from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, unpack_strings
from ltr.storage import Array, Arrays, NamedArrays
from ltr.text.analyser import VIEWS, Analyser
from ltr.text.jobs import view_key_lines

_TERMS_AT_ONCE = 8_000


class Views:
    """Collects the view keys of terms. It does not derive those that an `earlier` merge has."""

    def __init__(self, analyser: Analyser, earlier: Sequence[NamedArrays] = ()) -> None:
        self._analyser, self._seen = analyser, KeySet()
        self._sources = list(earlier) or [_source(np.empty(0, np.uint64), [])]
        for source in earlier:
            self._seen.add(source["term_keys"])

    def unknown(self, terms: pa.Array, keys: Array) -> Iterator[tuple[Array, str]]:
        """The terms that have not come before, some at a time: their keys, and a line for each."""
        new = np.flatnonzero(self._seen.add(keys))
        for first in range(0, len(new), _TERMS_AT_ONCE):
            some = new[first : first + _TERMS_AT_ONCE]
            yield keys[some], "\n".join(terms.take(some).to_pylist())

    def add(self, keys: Array, lines: str) -> None:
        """Take what `view_key_lines` gave for the terms with these keys."""
        self._sources.append(_source(keys, lines.split("\n")))

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        terms = unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"])
        for some, lines in self.unknown(terms, keys):
            self.add(some, view_key_lines(self._analyser, lines))
        known = lookup_table(np.concatenate([source["term_keys"] for source in self._sources]))
        return gather_views(look_up(known, keys), self._sources)


def _source(term_keys: Array, lines: list[str]) -> NamedArrays:
    lists = pc.split_pattern(pa.array(lines, pa.string()), "\t")
    encoded = lists.values.dictionary_encode()
    letters = pc.utf8_slice_codeunits(encoded.dictionary, 0, 1)
    return {
        "term_keys": term_keys,
        "view_starts": lists.offsets.to_numpy(),
        "view_keys": encoded.indices.to_numpy(),
        "key_views": pc.index_in(letters, pa.array(list(VIEWS))).to_numpy().astype(np.uint8),
        "key_table": lookup_table(hash_strings(encoded.dictionary)),
    }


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
