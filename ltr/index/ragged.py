"""Lists of lists as two arrays: list `i` is `values[starts[i]:starts[i + 1]]`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ltr.storage import Array, Arrays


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


def string_arrays(subject: str, strings: pa.Array) -> Arrays:
    """Arrow large strings as two arrays named after `subject`: their UTF-8 bytes and starts."""
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    content = np.frombuffer(data, np.uint8)[starts[0] : starts[-1]]
    return {f"{subject}_bytes": content, f"{subject}_starts": starts - starts[0]}


def strings_of(arrays: Any, subject: str) -> pa.Array:
    """The reverse of `string_arrays`, without copying."""
    content, starts = arrays[f"{subject}_bytes"], arrays[f"{subject}_starts"]
    buffers = pa.py_buffer(starts), pa.py_buffer(content)
    return pa.LargeStringArray.from_buffers(len(starts) - 1, *buffers)
