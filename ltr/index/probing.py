"""Finding hashes in a sorted array of them, with few reads of memory."""

import numpy as np

from ltr.jit import kernel
from ltr.storage import Array, read_only

_GUESSES = 3


def find(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where the entries of each key start among `sorted_keys`, and how many there are."""
    return probe(read_only(sorted_keys), np.array(keys, sorted_keys.dtype))


@kernel
def probe(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """`find`, for other kernels. Hashes are spread evenly, so a key's value tells its place."""
    size = len(sorted_keys)
    starts, counts = np.zeros(len(keys), np.int64), np.zeros(len(keys), np.int64)
    density = size / 256.0**sorted_keys.itemsize
    # Each round goes through all keys, so that their waits for memory overlap.
    for _ in range(_GUESSES if size else 0):
        for n in range(len(keys)):
            miss = (float(keys[n]) - float(sorted_keys[starts[n]])) * density
            starts[n] = min(max(starts[n] + int(miss), 0), size - 1)
    for n, key in enumerate(keys):
        low = high = starts[n]
        step = 1
        while low > 0 and sorted_keys[low - 1] >= key:
            low, step = max(low - step, 0), 2 * step
        while high < size and sorted_keys[high] <= key:
            high, step = min(high + step, size), 2 * step
        end = high
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if sorted_keys[middle] < key else (low, middle)
        while high < end and sorted_keys[high] == key:
            high += 1
        starts[n], counts[n] = low, high - low
    return starts, counts
