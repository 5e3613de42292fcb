import errno
import json
import os
import shutil

import numpy as np
import pytest

from ltr.errors import DamagedError, InputError
from ltr.parallel import cores, read_ahead
from ltr.storage import (
    FORMAT,
    cached_arrays,
    read_arrays,
    read_manifest,
    save_arrays,
    staged_file,
    staged_folder,
    write_manifest,
)


def test_no_flipped_bit_changes_a_manifest_unnoticed(tmp_path):
    path, content = tmp_path / "manifest.json", {"名前": [1, 2.5], "path": os.fsdecode(b"\x83e")}
    write_manifest(path, FORMAT, content)
    whole, refused = path.read_bytes(), 0
    assert read_manifest(path, FORMAT) == content
    for bit in range(8 * len(whole)):
        flipped = bytearray(whole)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        try:
            assert read_manifest(path, FORMAT) == content
        except InputError:
            refused += 1
    assert refused > 7 * len(whole)


def test_a_manifest_without_its_checksum_is_damaged(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": FORMAT}))
    with pytest.raises(DamagedError):
        read_manifest(tmp_path / "manifest.json", FORMAT)


def test_arrays_of_any_shape_are_stored_as_numpy_reads_them(tmp_path):
    arrays = {
        "scalar": np.array(1.5),
        "empty": np.empty((0, 3), np.int32),
        "turned": np.arange(6).reshape(2, 3).T,
        "text": np.array(["猫", "dog"]),
        "dates": np.array(["2020-01-01"], "M8[s]"),
    }
    with staged_folder(tmp_path / "arrays") as staging:
        save_arrays(staging, arrays)
    for name, stored in read_arrays(tmp_path / "arrays").items():
        np.testing.assert_array_equal(stored, arrays[name], strict=True)
        np.testing.assert_array_equal(np.load(tmp_path / f"arrays/{name}.npy"), stored, strict=True)


def test_an_array_in_a_subfolder_is_named_by_its_path(tmp_path):
    with staged_folder(tmp_path / "arrays") as staging:
        for name in ("one", "other"):
            save_arrays(staging / name, {"values": np.zeros(1)})
    assert set(read_arrays(tmp_path / "arrays")) == {"one/values", "other/values"}


@pytest.mark.parametrize("staged", [staged_file, staged_folder])
def test_a_full_disk_is_named_and_leaves_nothing_behind(tmp_path, staged):
    with pytest.raises(InputError, match="free some disk space"), staged(tmp_path / "a") as staging:
        staging.touch()
        raise OSError(errno.ENOSPC, "full")
    assert not list(tmp_path.iterdir())


def test_reading_ahead_keeps_order_empty_items_and_errors():
    assert list(read_ahead([0, None, [], 3])) == [0, None, [], 3]
    with pytest.raises(ZeroDivisionError):
        list(read_ahead(1 / number for number in (1, 0)))


def test_a_map_is_shared_only_while_its_file_is_unchanged(tmp_path):
    with staged_folder(tmp_path / "arrays") as staging:
        save_arrays(staging, {"values": np.arange(9)})
    held = read_arrays(tmp_path / "arrays")["values"]
    assert np.shares_memory(held, read_arrays(tmp_path / "arrays")["values"])
    (tmp_path / "other").write_bytes(b"?")
    (tmp_path / "other").replace(tmp_path / "arrays" / "values.npy")
    with pytest.raises(InputError, match="damaged"):
        read_arrays(tmp_path / "arrays")
    assert held.tolist() == list(range(9))


def test_a_backup_of_a_cache_never_changes_the_arrays_that_a_reader_has(tmp_path):
    cached_arrays(tmp_path / "backup", lambda: {"values": np.arange(9)})
    cached_arrays(tmp_path / "cache", lambda: {"values": np.ones(9, np.int64)})
    held = cached_arrays(tmp_path / "cache", dict)["values"]
    shutil.copytree(tmp_path / "backup", tmp_path / "cache", dirs_exist_ok=True)
    assert held.tolist() == [1] * 9


@pytest.mark.parametrize("value", ["0", "auto", "-1", "1.5", "²", "99999"])
def test_a_bad_number_of_threads_is_refused_in_one_line(cli, monkeypatch, value):
    monkeypatch.setenv("LTR_THREADS", value)
    with pytest.raises(InputError, match="LTR_THREADS"):
        cores()
    assert cli("search", "猫").code == 2
