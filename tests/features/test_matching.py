"""Kernels find a query's terms by the last bits of their ids, which other terms may share."""

from types import SimpleNamespace

import numpy as np
import pytest

from ltr.features.batch import Batch
from ltr.features.matching import exact_slots, match
from ltr.features.proximity import ProximityGroup
from ltr.index.format.words import Words
from ltr.query.query import Query

QUESTIONS, TERMS = 30, 12


def matches(index, words, terms):
    return match(index, exact_slots(terms, np.ones(3), np.arange(1.0, 4)), words)


def proximities(index, words, terms):
    index.words = lambda _: words
    query = Query("", "", list("abc"), terms)
    batch = Batch([query], np.array([0, QUESTIONS]), np.arange(QUESTIONS))
    return ProximityGroup(index).compute(batch, {})


@pytest.mark.parametrize("measure", [matches, proximities])
def test_values_do_not_depend_on_how_terms_are_numbered(measure):
    random = np.random.default_rng(0)
    lengths = random.integers(0, 9, (QUESTIONS, 3))
    tokens = random.integers(0, TERMS, lengths.sum(), np.int32)

    def values(step):
        df = np.arange(1, TERMS + 1).repeat(step)
        index = SimpleNamespace(size=QUESTIONS, field_totals=lengths.sum(axis=0), df=df)
        words = Words.of_lengths(tokens * step, lengths)
        return measure(index, words, np.array([7, 0, 3], np.int32) * step)

    assert values(1).any()
    np.testing.assert_array_equal(values(2**16), values(1))
