"""The other views of the text (readings, n-grams and so on), derived once per distinct term."""

from itertools import chain

import numpy as np
import pandas as pd

from ltr.index.keys import hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, take_lists, unpack_strings
from ltr.storage import Arrays
from ltr.text.analyser import VIEWS, Analyser

_TERMS_AT_ONCE = 50_000


def view_arrays(vocabulary: Arrays, analyser: Analyser, earlier: Arrays | None) -> Arrays:
    """Each term's view keys, numbered in the order in which the terms first give them."""
    terms = unpack_strings(vocabulary["term_bytes"], vocabulary["term_starts"])
    # Lists of keys, end to end: first the earlier terms', then those of the new ones.
    sizes: list[int] = []
    hashes, views = [np.empty(0, np.uint64)], [np.empty(0, np.uint8)]
    list_of_term = np.full(len(terms), -1)
    if earlier:
        list_of_term[:] = look_up(earlier["term_table"], vocabulary["term_keys"])
        sizes += np.diff(earlier["view_starts"]).tolist()
        sorted_hashes, key_ids = earlier["key_table"]
        hashes.append(sorted_hashes[np.argsort(key_ids)][earlier["view_keys"]])
        views.append(earlier["key_views"][earlier["view_keys"]])
    new = np.flatnonzero(list_of_term < 0)
    list_of_term[new] = len(sizes) + np.arange(len(new))
    for first in range(0, len(new), _TERMS_AT_ONCE):
        some = terms.take(new[first : first + _TERMS_AT_ONCE]).to_pylist()
        lists = list(map(analyser.view_keys, some))
        keys = list(chain.from_iterable(lists))
        sizes += map(len, lists)
        hashes.append(hash_strings(keys))
        views.append(np.array([VIEWS.index(key[0]) for key in keys], np.uint8))

    entries, view_starts = take_lists(np.arange(sum(sizes)), starts_of(sizes), list_of_term)
    numbers, distinct = pd.factorize(np.concatenate(hashes)[entries])
    key_views = np.zeros(len(distinct), np.uint8)
    key_views[numbers] = np.concatenate(views)[entries]
    return {
        "view_starts": view_starts,
        "view_keys": numbers.astype(np.int32),
        "key_views": key_views,
        "key_table": lookup_table(distinct),
    }
