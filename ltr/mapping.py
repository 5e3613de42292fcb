"""Files mapped into memory."""

import ctypes
import mmap
import os
import threading
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

_PAIRS_A_RELEASE = 50_000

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


def release_mapped_pages() -> None:
    """Stop holding the pages that have been read. Any that is needed again returns by itself.

    Work that passes over a whole index calls this now and then, or it would end up holding all of
    it. The system keeps the pages in its cache while it has room, so they return quickly.
    """
    if not hasattr(mmap, "MADV_DONTNEED"):  # Windows trims a process's pages by itself.
        return
    with _lock:
        contents = list(_in_use.values())
    advise = ctypes.CDLL(None).madvise
    for content in filter(len, contents):
        address, size = ctypes.c_void_p(content.ctypes.data), ctypes.c_size_t(len(content))
        advise(address, size, mmap.MADV_DONTNEED)


def release_now_and_then(start: int, stop: int) -> None:
    """For a long pass over (query, question) pairs, which has just done those of this range."""
    if start // _PAIRS_A_RELEASE < stop // _PAIRS_A_RELEASE:
        release_mapped_pages()
