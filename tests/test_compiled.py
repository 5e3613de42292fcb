"""Kernels are compiled once, and later processes load them without the compiler."""

import subprocess
import sys

KERNELS = """
import numpy as np
from ltr.compiled import kernel

@kernel
def squares(count):
    values = np.zeros(count, np.int64)
    for number in range(count):
        values[number] = max(number, 1) ** 2
    return values
"""


def test_a_cached_kernel_loads_without_the_compiler(tmp_path):
    (tmp_path / "mine.py").write_text(KERNELS)
    code = "import sys, mine; print(mine.squares(4), 'numba.np.arrayobj' in sys.modules)"
    printed = [
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
        for _ in range(2)
    ]
    assert printed == ["[1 1 4 9] True\n", "[1 1 4 9] False\n"]
