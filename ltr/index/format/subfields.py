"""A subfield is another way to match a term, such as its reading or its character n-grams.

Each distinct term's subfield keys are computed once. In the names of stored arrays, a subfield is
called a view.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, unpack_strings
from ltr.jit import kernel, unsigned
from ltr.storage import Array, Arrays, NamedArrays
from ltr.text.analyser import SUBFIELDS, Analyser, subfield_key_lines

_TERMS_AT_ONCE = 8_000


class Subfields:
    """Collects the subfield keys of terms. It does not derive those that an `earlier` merge has."""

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
        """Take what `subfield_key_lines` gave for the terms with these keys."""
        self._sources.append(_source(keys, lines.split("\n")))

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        terms = unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"])
        for some, lines in self.unknown(terms, keys):
            self.add(some, subfield_key_lines(self._analyser, lines))
        known = lookup_table(np.concatenate([source["term_keys"] for source in self._sources]))
        return gather_subfields(look_up(known, keys), self._sources)


def _source(term_keys: Array, lines: list[str]) -> NamedArrays:
    lists = pc.split_pattern(pa.array(lines, pa.string()), "\t")
    encoded = lists.values.dictionary_encode()
    letters = pc.utf8_slice_codeunits(encoded.dictionary, 0, 1)
    return {
        "term_keys": term_keys,
        "view_starts": lists.offsets.to_numpy(),
        "view_keys": encoded.indices.to_numpy(),
        "key_views": pc.index_in(letters, pa.array(list(SUBFIELDS))).to_numpy().astype(np.uint8),
        "key_table": lookup_table(hash_strings(encoded.dictionary)),
    }


def gather_subfields(positions: Array, sources: Sequence[NamedArrays]) -> Arrays:
    """The subfield arrays of the terms at these `positions` among the terms of all `sources`.

    Keys are numbered in the order in which those terms first give them.
    """

    def joined(arrays: Iterable[Array], firsts: Array) -> Array:
        """The arrays end to end, each with its source's first number added."""
        arrays = list(arrays)
        whole = np.concatenate(arrays, dtype=np.int32, casting="unsafe")
        ends = starts_of(list(map(len, arrays)))[1:-1]
        for part, first in zip(np.split(whole, ends)[1:], firsts[1:-1].tolist(), strict=True):
            part += first
        return whole

    first_ids = starts_of([len(source["key_views"]) for source in sources])
    hashes = np.concatenate([source["key_table"][0] for source in sources])
    starts = starts_of(np.concatenate([np.diff(source["view_starts"]) for source in sources]))
    subfield_starts = starts_of(np.diff(starts)[positions])
    subfield_keys, key_subfields, key_table = _renumber(
        joined((source["view_keys"] for source in sources), first_ids),
        starts,
        positions.astype(np.int64),
        subfield_starts[-1],
        np.concatenate([source["key_views"] for source in sources]),
        hashes,
        joined((source["key_table"][1] for source in sources), first_ids),
        np.argsort(hashes, kind="stable"),  # This is quick, because each source is sorted.
    )
    return {
        "view_starts": subfield_starts,
        "view_keys": subfield_keys,
        "key_views": key_subfields,
        "key_table": key_table,
    }


@kernel
def _renumber(
    lists: Array,
    starts: Array,
    chosen: Array,
    total: int,
    subfields: Array,
    hashes: Array,
    ids: Array,
    order: Array,
) -> tuple[Array, Array, Array]:
    """The chosen lists with their keys numbered, each key's subfield, and the table of the keys."""
    same = np.empty(len(ids), np.int32)  # For each id, the first id that has its hash.
    for n in range(len(order)):
        is_repeat = n > 0 and hashes[order[n]] == hashes[order[n - 1]]
        same[ids[order[n]]] = same[ids[order[n - 1]]] if is_repeat else ids[order[n]]

    numbers = np.zeros(len(ids), np.int32)  # One more than each id's number, once it has come.
    taken, key_subfields = np.empty(total, np.int32), np.empty(len(ids) + 1, np.uint8)
    count = filled = 0
    for position in chosen:
        for entry in range(starts[position], starts[position + 1]):
            key = unsigned(same[unsigned(lists[entry])])
            is_new = numbers[key] == 0
            key_subfields[unsigned(count)], count = subfields[key], count + is_new
            numbers[key] += count * is_new
            taken[unsigned(filled)], filled = numbers[key] - 1, filled + 1

    table, filled = np.empty((2, count), np.uint64), 0
    for place in order:
        number = numbers[ids[place]]
        if number:
            table[0, filled], table[1, filled], filled = hashes[place], number - 1, filled + 1
    return taken, key_subfields[:count], table


@kernel
def invert_subfields(
    subfield_starts: Array, subfield_keys: Array, is_word: Array, keys: int
) -> tuple[Array, Array]:
    """For each key, the words that have it, in rising order: their ids and each key's start."""
    starts = np.zeros(keys + 2, np.int32)
    for term in range(len(is_word)):
        for entry in range(subfield_starts[term], subfield_starts[term + 1]):
            starts[unsigned(subfield_keys[entry] + 2)] += is_word[term]
    for key in range(keys):
        starts[key + 2] += starts[key + 1]
    # While its list is filled, `starts[key + 1]` moves from that key's start to its end.
    holders = np.empty(starts[-1], np.int32)
    for term in range(len(is_word)):
        if is_word[term]:
            for entry in range(subfield_starts[term], subfield_starts[term + 1]):
                end = unsigned(subfield_keys[entry] + 1)
                holders[unsigned(starts[end])] = term
                starts[end] += 1
    return holders, starts[:-1]
