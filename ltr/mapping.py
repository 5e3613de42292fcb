"""Files mapped into memory."""

import os
import threading
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

_in_use = WeakValueDictionary[tuple[object, ...], NDArray[np.uint8]]()
_lock = threading.Lock()


def mapped(path: Path, stat: os.stat_result | None = None) -> NDArray[np.uint8]:
    """The bytes of a file, read-only.

    A file that is mapped already is not mapped again. A server that opens the index after an
    update therefore keeps the pages that its searches have used.
    """
    import pyarrow as pa  # Python's own maps each keep a file descriptor, and those are limited.

    stat = stat or path.stat()
    key = str(path), stat.st_ino, stat.st_size, stat.st_ctime_ns
    if (content := _in_use.get(key)) is None:
        with pa.memory_map(key[0]) as file:
            content = np.frombuffer(file.read_buffer(), np.uint8)
        content.flags.writeable = False
        with _lock:
            _in_use[key] = content
    return content
