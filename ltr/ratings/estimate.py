"""A rating for a question that has none: ridge regression on its first words and its category."""

import numpy as np

from ltr.index.format.words import Words
from ltr.index.keys import hash_strings
from ltr.index.reader import Index
from ltr.storage import Array

_WORDS = 16
# A word's slot comes from its hash, not its term id, so the weights stay valid after an update.
_SLOTS = 2**16
_NO_WORD, _CONSTANT = _SLOTS, _SLOTS + 1
_SAMPLE = 30_000
_RIDGE = 50.0


class TextEstimator:
    def __init__(self, index: Index) -> None:
        self._index = index
        slots = hash_strings(f"category {name}" for name in index.categories) % _SLOTS
        self._category_slots = np.append(slots.astype(np.int32), _NO_WORD)

    def slots(self, docs: Array, words: Words | None = None) -> Array:
        """A row a question: its category, then the first words of its title and body."""
        index = self._index
        terms, starts = words or index.words(docs)
        slots = np.full((len(docs), _WORDS + 1), _NO_WORD, np.int32)
        slots[:, 0] = self._category_slots[index.category_codes[docs]]
        positions = starts[:, :1] + np.arange(_WORDS)
        present = positions < starts[:, 2:3]
        slots[:, 1:][present] = index.term_keys[terms[positions[present]]] & (_SLOTS - 1)
        return slots

    def fit(self, docs: Array, ratings: Array) -> Array:
        """Weights for `estimate`; with no ratings to learn from, its estimates are NaN."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import lsqr

        weights = np.zeros(_SLOTS + 2, np.float32)
        weights[_CONSTANT] = ratings.mean() if len(docs) else np.nan
        if len(docs):
            # The sample is chosen by key, so it does not depend on the index's history.
            keys = self._index.question_keys[docs]
            chosen = np.flatnonzero(
                keys <= np.partition(keys, most := min(_SAMPLE, len(keys)) - 1)[most]
            )
            slots = self.slots(docs[chosen])
            rows, columns = np.nonzero(slots != _NO_WORD)
            counts = csr_array(
                (np.ones(len(rows)), (rows, slots[rows, columns])), (len(slots), _SLOTS)
            )
            targets = ratings[chosen] - weights[_CONSTANT]
            weights[:_SLOTS] = lsqr(counts, targets, damp=_RIDGE**0.5, iter_lim=20)[0]
        return weights


def estimate(weights: Array, slots: Array) -> Array:
    return np.asarray(weights.take(slots).sum(axis=1) + weights[_CONSTANT])
