"""The other views of the text (readings, n-grams and so on), derived once per distinct term."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd

from ltr.index.keys import hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, take_lists, unpack_strings
from ltr.storage import Array, Arrays
from ltr.text.analyser import VIEWS, Analyser

_TERMS_AT_ONCE = 50_000


def view_arrays(vocabulary: Arrays, analyser: Analyser, earlier: Sequence[Arrays]) -> Arrays:
    """Each term's view keys. Those of terms in an `earlier` merge are not derived again."""
    keys = vocabulary["term_keys"]
    terms = unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"])
    new = np.flatnonzero(_positions(keys, earlier) < 0)
    sources = list(earlier)
    for some in np.array_split(new, len(new) // _TERMS_AT_ONCE + 1):
        lists = list(map(analyser.view_keys, terms.take(some).to_pylist()))
        view_keys = list(chain.from_iterable(lists))
        views = np.array([VIEWS.index(key[0]) for key in view_keys], np.uint8)
        numbered = _numbered(hash_strings(view_keys), views, starts_of(list(map(len, lists))))
        sources.append(numbered | {"term_table": lookup_table(keys[some])})
    return gather_views(_positions(keys, sources), sources)


def _positions(keys: Array, sources: Sequence[Arrays]) -> Array:
    """Where each term is among the terms of all `sources`, taken end to end, or -1."""
    positions, first = np.full(len(keys), -1), 0
    for source in sources:
        found = look_up(source["term_table"], keys)
        positions = np.where(found >= 0, first + found, positions)
        first += source["term_table"].shape[1]
    return positions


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
