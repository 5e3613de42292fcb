"""The cache of compiled loops is used, and is never stale."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

CALLED = "from ltr.jit import kernel\nOFFSET = {}\n@kernel\ndef scale(x): return {} * x\n"
CALLER = """
from called import OFFSET, scale
from ltr.jit import kernel
@kernel
def outer(x): return scale(x) + OFFSET
print(outer(10), sum(outer.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Installs a version of the called kernel, and gives the result and the number of hits."""
    (tmp_path / "caller.py").write_text(CALLER)

    def run(offset, factor, **environment):
        source, path = CALLED.format(offset, factor), tmp_path / "called.py"
        if not path.exists() or path.read_text() != source:
            path.write_text(source)
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | environment
        command = [sys.executable, "-B", "caller.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_an_upgrade_of_only_a_called_kernel_runs_the_new_code(run):
    assert [run(1, 2), run(1, 2)] == [["21", "0"], ["21", "1"]]
    assert run(5, 3) == ["35", "0"]


def test_kernels_run_where_no_cache_can_be_written(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    blocked = str(tmp_path / "__pycache__" / "home")
    assert run(1, 2, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR=blocked) == ["21", "0"]
