"""Normalisation within the query, which makes scores comparable between queries."""

import numpy as np

from ltr.retrieve.batch import Batch
from ltr.storage import Array

OF_BEST = "as a share of the best candidate's"  # For the descriptions of such features.


def share_of_best(values: Array, batch: Batch) -> Array:
    """Non-negative values divided by their query's largest.

    Unlike a z-score, this does not change with the number of candidates.
    """
    shares = np.zeros(values.shape, np.float32)
    for _, pairs in batch.spans():
        best = values[pairs].max(axis=0, initial=0)
        shares[pairs] = values[pairs] / np.where(best > 0, best, 1)
    return shares


def above_median(values: Array, batch: Batch) -> Array:
    """Values less the median of their query's known ones."""
    centred = values.astype(np.float32)
    for _, pairs in batch.spans():
        known = values[pairs][~np.isnan(values[pairs])]
        if len(known):
            centred[pairs] -= np.partition(known, len(known) // 2)[len(known) // 2]
    return centred
