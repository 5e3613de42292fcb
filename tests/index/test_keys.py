import numpy as np
import pytest

from ltr.index.keys import KeySet, find, look_up, lookup_table


@pytest.mark.parametrize("size", [0, 1, 500])
def test_keys_are_found_as_in_a_list(size):
    random = np.random.default_rng(size)
    stored, keys = (2**64 - 1 - random.integers(0, 300, n, np.uint64) for n in (size, 200))
    listed, wanted, seen = stored.tolist(), keys.tolist(), KeySet()
    places = [listed.index(key) if key in listed else -1 for key in wanted]
    assert look_up(lookup_table(stored), keys).tolist() == places
    assert find(np.sort(stored), keys)[1].tolist() == list(map(listed.count, wanted))
    seen.add(stored)
    assert seen.add(keys).tolist() == [
        key not in listed + wanted[:n] for n, key in enumerate(wanted)
    ]
