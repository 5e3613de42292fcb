"""Questions as sparse bags of terms."""

from typing import TYPE_CHECKING

import numpy as np

from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.storage import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def sample_docs(index: Index, most: int) -> Array:
    """A random sample that depends only on the questions' ids, not on the index's history."""
    return np.argsort(index.question_keys, kind="stable")[:most]


def term_counts(index: Index, docs: Array, first: int = 0, last: int = 2) -> "csr_array":
    """A (docs, terms) matrix of counts in the fields from `first` to `last`."""
    from scipy.sparse import csr_array

    terms, sizes = index.words(docs).in_fields(first, last)
    ones = np.ones(len(terms), np.float32)
    counts = csr_array((ones, terms, starts_of(sizes)), (len(docs), index.term_count))
    counts.sum_duplicates()
    return counts
