"""Kernels are compiled once, and later processes load them without the compiler."""

import json
import subprocess
import sys

import numba
import numpy as np
import pytest

from ltr.compiled import inner_kernel
from ltr.index.words import Words
from ltr.precompile import KERNEL_LIST, named, type_from_json, type_to_json
from ltr.storage import read_only

KERNELS = """
import numpy as np
from ltr.compiled import kernel

@kernel
def squares(count):
    values = np.zeros(count, np.int64)
    for number in range(count):
        values[number] = max(number, 1) ** 2
    return values

@kernel
def total(count):
    return squares(count)[-1] + squares(2)[-1]
"""


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    code = "import sys, mine; print(mine.squares(4), 'numba.np.arrayobj' in sys.modules)"
    printed = [
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        for _ in range(2)
    ]
    assert printed == ["[1 1 4 9] True\n", "[1 1 4 9] False\n"]


def test_a_kernel_calls_one_that_was_loaded_from_the_cache(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    for calls, expected in (
        ("", "9\n"),
        (", mine.total(4)", "9 10\n"),
        (", mine.total(3)", "9 5\n"),
    ):
        code = f"import mine; print(mine.squares(4)[-1]{calls})"
        assert (
            subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
            == expected
        )


def test_listed_kernels_are_compiled_ahead_and_stale_lines_are_passed_over(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    lines = [["mine.gone", []], ["mine.squares", ["int64 1 C"]], ["mine.squares", ["int32"]]]
    (tmp_path / "list").write_text("\n".join(map(json.dumps, lines)))
    code = """
import pathlib, numpy, mine, ltr.precompile as ahead
ahead.KERNEL_LIST = pathlib.Path("list")
ahead._compile_listed(set())
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    code = (
        "import numpy, mine; print(mine.squares(numpy.int32(3)), mine.squares.stats.cache_misses)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed == "[1 1 4] Counter()\n"


def test_a_kernel_is_not_compiled_again_for_each_constant():
    @inner_kernel
    def twice(number):
        return 2 * number

    assert numba.njit(lambda number: twice(1) + twice(2) + twice(number))(3) == 12
    assert twice.signatures == [(numba.int64,)]


@pytest.mark.parametrize(
    "value",
    [
        *(1, 0.5, True, None, np.uint8(1), (), (1, 2), (np.zeros(2, bool), 0.5)),
        read_only(np.zeros((2, 2), np.float32)),
        Words._make(np.zeros(2, np.int32) for _ in Words._fields),
    ],
)
def test_a_type_survives_being_written_down(value):
    kind = numba.typeof(value)
    assert type_from_json(json.loads(json.dumps(type_to_json(kind)))) == kind


def test_the_list_names_todays_kernels():
    """If this fails, run eval/make_kernel_list.py."""
    for name, arguments in map(json.loads, KERNEL_LIST.read_bytes().splitlines()):
        assert named(name).py_func.__code__.co_argcount == len(list(map(type_from_json, arguments)))
