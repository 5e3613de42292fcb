"""A subfield is another way to match a term, such as its reading or its character n-grams.

Each distinct term's subfield keys are computed once. In the names of stored arrays, a subfield is
called a view.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import ranges, starts_of, strings_of
from ltr.storage import Array, Arrays, NamedArrays
from ltr.text.analyser import SUBFIELDS, Analyser, subfield_key_lines


class Subfields:
    """Collects the subfield keys of terms. It does not derive those that an `earlier` merge has."""

    def __init__(self, analyser: Analyser, earlier: Sequence[NamedArrays] = ()) -> None:
        self._analyser, self._seen = analyser, KeySet()
        self._sources = list(earlier)
        for source in earlier:
            self._seen.add(source["term_keys"])

    def unknown(self, terms: pa.Array, keys: Array) -> tuple[Array, str]:
        """The terms that have not come before: their keys, and a line for each."""
        is_new = self._seen.add(keys)
        return keys[is_new], "\n".join(terms.filter(is_new).to_pylist())

    def add(self, keys: Array, lines: str) -> None:
        """Take what `subfield_key_lines` gave for the terms with these keys."""
        self._sources.append(_source(keys, lines.split("\n") if lines else []))

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        new, lines = self.unknown(strings_of(vocabulary, "term"), keys)
        self.add(new, subfield_key_lines(self._analyser, lines))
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
    hashes, subfields = [], []
    for source in sources:
        sorted_hashes, ids = source["key_table"]
        own_hashes = np.empty_like(sorted_hashes)
        own_hashes[ids] = sorted_hashes
        hashes.append(own_hashes.take(source["view_keys"]))
        subfields.append(source["key_views"].take(source["view_keys"]))
    sizes = np.concatenate([np.diff(source["view_starts"]) for source in sources])
    entries = ranges(starts_of(sizes)[positions], sizes[positions])
    numbers, keys = pd.factorize(np.concatenate(hashes).take(entries))
    key_subfields = np.empty(len(keys), np.uint8)
    key_subfields[numbers] = np.concatenate(subfields).take(entries)
    return {
        "view_starts": starts_of(sizes[positions]),
        "view_keys": numbers.astype(np.int32),
        "key_views": key_subfields,
        "key_table": lookup_table(keys),
    }
