"""The other views of the text (readings, n-grams and so on), derived once per distinct term."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, take_lists, unpack_strings
from ltr.storage import Array, Arrays
from ltr.text.analyser import VIEWS, Analyser

_TERMS_AT_ONCE = 50_000


class Views:
    """Collects the view keys of terms. It does not derive those that an `earlier` merge has."""

    def __init__(self, analyser: Analyser, earlier: Sequence[Arrays] = ()) -> None:
        self._analyser, self._sources, self._seen = analyser, list(earlier), KeySet()
        for source in earlier:
            self._seen.add(source["term_keys"])

    def add(self, terms: pa.Array, keys: Array) -> None:
        new = np.flatnonzero(self._seen.add(keys))
        for some in np.array_split(new, len(new) // _TERMS_AT_ONCE + 1):
            lists = list(map(self._analyser.view_keys, terms.take(some).to_pylist()))
            view_keys = list(chain.from_iterable(lists))
            views = np.array([VIEWS.index(key[0]) for key in view_keys], np.uint8)
            numbered = _numbered(hash_strings(view_keys), views, starts_of(list(map(len, lists))))
            self._sources.append(numbered | {"term_keys": keys[some]})

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        self.add(unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"]), keys)
        known = lookup_table(np.concatenate([source["term_keys"] for source in self._sources]))
        return gather_views(look_up(known, keys), self._sources)


def gather_views(positions: Array, sources: Sequence[Arrays]) -> Arrays:
    """The view arrays of the terms at these `positions` among the terms of all `sources`."""
    hashes, views = [], []
    for source in sources:
        sorted_hashes, key_ids = source["key_table"]
        by_id = np.empty_like(sorted_hashes)
        by_id[key_ids] = sorted_hashes
        hashes.append(by_id[source["view_keys"]])
        views.append(source["key_views"][source["view_keys"]])
    starts = starts_of(np.concatenate([np.diff(source["view_starts"]) for source in sources]))
    entries, view_starts = take_lists(np.arange(starts[-1]), starts, positions)
    return _numbered(np.concatenate(hashes)[entries], np.concatenate(views)[entries], view_starts)


def _numbered(hashes: Array, views: Array, starts: Array) -> Arrays:
    """Keys are numbered in the order in which the terms first give them."""
    numbers, distinct = pd.factorize(hashes)
    key_views = np.zeros(len(distinct), np.uint8)
    key_views[numbers] = views
    return {
        "view_starts": starts,
        "view_keys": numbers.astype(np.int32),
        "key_views": key_views,
        "key_table": lookup_table(distinct),
    }
