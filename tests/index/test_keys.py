import numpy as np
import pytest

from ltr.index.keys import find


@pytest.mark.parametrize("kind", [np.uint32, np.uint64])
@pytest.mark.parametrize("size", [0, 1, 2, 50, 5_000])
@pytest.mark.parametrize("spread", ["even", "repeated", "crowded"])
def test_keys_are_found_where_a_binary_search_finds_them(kind, size, spread):
    random, largest = np.random.default_rng(size), np.iinfo(kind).max
    stored = random.integers(0, 100 if spread == "crowded" else largest, size, kind)
    if spread == "repeated":
        stored = np.append(stored.repeat(random.zipf(2, size)), np.array([0, largest], kind))
    stored.sort()
    others = random.integers(0, largest, 100, kind)
    keys = np.concatenate([stored, stored + 1, others, np.array([0, largest], kind)])

    starts, counts = find(stored, keys[:0])
    assert len(starts) == len(counts) == 0
    starts, counts = find(stored, keys)
    np.testing.assert_array_equal(starts, stored.searchsorted(keys))
    np.testing.assert_array_equal(starts + counts, stored.searchsorted(keys, "right"))
