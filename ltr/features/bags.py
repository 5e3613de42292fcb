"""Questions as sparse bags of terms, and saved terms found again in today's index."""

from typing import TYPE_CHECKING

import numpy as np

from ltr.index.reader import Index
from ltr.retrieve.batch import offsets_of, ranges
from ltr.storage import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def sample_docs(index: Index, most: int) -> Array:
    """The same questions in the same order, however the index came to hold them."""
    return np.argsort(index.question_keys, kind="stable")[:most]


def words_of(index: Index, docs: Array, first: int = 0, last: int = 2) -> tuple[Array, Array]:
    """The terms of the fields from `first` to `last`, end to end, and each question's count."""
    texts = 3 * docs.astype(np.int64)
    starts = index.starts[texts + first]
    sizes = index.starts[texts + last + 1] - starts
    return index.tokens[ranges(starts, sizes)], sizes


def term_counts(index: Index, docs: Array, first: int = 0, last: int = 2) -> "csr_array":
    from scipy.sparse import csr_array

    terms, sizes = words_of(index, docs, first, last)
    ones = np.ones(len(terms), np.float32)
    counts = csr_array((ones, terms, offsets_of(sizes)), (len(docs), index.term_count))
    counts.sum_duplicates()
    return counts


def find(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where the entries of each key start among `sorted_keys`, and how many there are."""
    starts = np.searchsorted(sorted_keys, keys)
    return starts, np.searchsorted(sorted_keys, keys, "right") - starts
