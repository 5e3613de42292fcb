"""Lists of lists as two arrays: list `i` is `values[starts[i]:starts[i + 1]]`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ltr.storage import Array


def starts_of(sizes: Array | Sequence[int]) -> Array:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def take_lists(values: Array, starts: Array, chosen: Array) -> tuple[Array, Array]:
    """The values and starts of the `chosen` lists, in that order."""
    sizes = starts[chosen + 1] - starts[chosen]
    return values[ranges(starts[chosen], sizes)], starts_of(sizes)


def ranges(starts: Array, sizes: Array) -> Array:
    """The positions from each start to that start plus its size, end to end."""
    positions: Array = (starts - (sizes.cumsum() - sizes)).repeat(sizes)
    return positions + np.arange(len(positions))


def pack_strings(strings: pa.Array) -> tuple[Array, Array]:
    """The UTF-8 bytes and starts of Arrow large strings."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(data, np.uint8)[starts[0] : starts[-1]], starts - starts[0]


def unpack_strings(data: Array, starts: Array) -> pa.Array:
    """The reverse of `pack_strings`, without copying."""
    buffers = pa.py_buffer(starts), pa.py_buffer(data)
    return pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers)
