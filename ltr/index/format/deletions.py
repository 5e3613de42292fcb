"""The list of what has left the index since the last merge."""

import numpy as np

from ltr.index.format.segment import Segment
from ltr.index.format.vocabulary import SNIPPET_DF, count_terms, term_map
from ltr.index.keys import look_up
from ltr.storage import Array, Arrays, NamedArrays

# Docs, listings and terms are numbered as they were in that merge.
NO_DELETIONS: Arrays = {
    "deleted_docs": np.empty(0, np.int32),  # In rising order, as are the listings.
    "deleted_listings": np.empty(0, np.int32),
    "deleted_terms": np.empty(0, np.int32),  # A term may come more than once.
    "deleted_counts": np.empty((0, SNIPPET_DF + 1), np.int32),  # What each of those terms lost.
}


class Deletions:
    def __init__(self, merged: NamedArrays, pending: NamedArrays) -> None:
        self._merged = merged
        self.arrays = {name: pending.get(name, empty) for name, empty in NO_DELETIONS.items()}

    @property
    def count(self) -> int:
        return len(self.arrays["deleted_docs"])

    def add(self, number: int, before: Segment, after: Segment) -> None:
        """Note what the merged segment of this `number` has lost."""
        for name, table, keys in (
            ("deleted_docs", "question_table", "question_keys"),
            ("deleted_listings", "listing_table", "listing_keys"),
        ):
            gone = look_up(self._merged[table], np.setdiff1d(before[keys], after[keys]))
            self.arrays[name] = np.union1d(self.arrays[name], gone)

        terms = term_map(self._merged, number)
        lost = count_terms(before, len(terms))[0] - count_terms(after, len(terms))[0]
        for name, values in (("deleted_terms", terms), ("deleted_counts", lost)):
            self.arrays[name] = np.concatenate([self.arrays[name], values[lost.any(axis=1)]])

    def unused_terms(self) -> Array:
        """The merged terms that only deleted questions had."""
        terms, slots = np.unique(self.arrays["deleted_terms"], return_inverse=True)
        left = self._merged["term_counts"][terms]
        np.subtract.at(left, slots, self.arrays["deleted_counts"])
        unused: Array = terms[~left.any(axis=1)]
        return unused
