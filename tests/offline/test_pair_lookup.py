import numpy as np
import pandas as pd
import pytest

from ltr.offline.frames import PairLookup


@pytest.mark.parametrize(("queries", "size"), [(1, 1), (1, 9000), (7, 30_000), (5000, 20_000)])
def test_it_finds_what_a_dictionary_finds(queries, size):
    random = np.random.default_rng(size)

    def pairs(numbers):
        ids = random.integers(2 * size // queries, size=size)
        return random.choice(numbers, size), pd.Series(ids).astype("str")

    known, wanted = pairs(2 * np.arange(queries) + 1), pairs(np.arange(-1, 2 * queries + 2))
    first_rows = {}
    for row, pair in enumerate(zip(*known, strict=True)):
        first_rows.setdefault(pair, row)
    for asked in (known, wanted, (wanted[0][:0], wanted[1][:0])):
        expected = [first_rows.get(pair, -1) for pair in zip(*asked, strict=True)]
        assert PairLookup(*known).find(*asked).tolist() == expected
