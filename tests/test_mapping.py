import sys
from pathlib import Path

import numpy as np
import pytest

from ltr.errors import DamagedError
from ltr.mapping import mapped, release_mapped_pages
from ltr.storage import cached_arrays, read_arrays


def test_a_file_is_mapped_once_until_it_is_replaced(tmp_path):
    (path := tmp_path / "file").write_bytes(b"old")
    first = mapped(path)
    assert mapped(path) is first
    (tmp_path / "next").write_bytes(b"new")
    (tmp_path / "next").replace(path)
    assert (first.tobytes(), mapped(path).tobytes()) == (b"old", b"new")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_released_pages_leave_memory_and_return_even_from_a_deleted_file(tmp_path):
    def resident_kilobytes():
        after_name = Path("/proc/self/smaps").read_text().partition(str(path))[2]
        return int(after_name.partition("Rss:")[2].split()[0])

    values = np.random.default_rng(0).integers(256, size=2**22, dtype=np.uint8)
    (path := tmp_path / "file").write_bytes(values)
    (tmp_path / "empty").touch()
    part, empty = mapped(path)[100:], mapped(tmp_path / "empty")
    path.unlink()
    assert np.array_equal(part, values[100:])
    assert resident_kilobytes() == 4096
    release_mapped_pages()
    assert resident_kilobytes() == len(empty) == 0
    assert np.array_equal(part, values[100:])


def test_a_small_cache_is_verified_even_when_it_is_mapped(tmp_path):
    def cache():
        return cached_arrays(tmp_path / "c", lambda: {"a": np.zeros(5000)}, always_mapped=True)

    cache()
    path = tmp_path / "c" / "a.npy"
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    (tmp_path / "c" / "checksums.json").touch()
    with pytest.raises(DamagedError):
        read_arrays(tmp_path / "c", always_mapped=True)
    assert not cache()["a"].any()
