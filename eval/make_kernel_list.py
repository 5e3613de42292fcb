"""Write ltr/kernels.jsonl: the kernels that the demo compiles, the slowest first.

    python eval/make_kernel_list.py

Run it after adding a kernel, or changing the types of a kernel's arguments.
"""

import json
import os
import tempfile

from ltr.cli.main import run
from ltr.precompile import KERNEL_LIST, type_to_json


def compiled_kernels(folder):
    """The seconds, name and argument types of each kernel that Python called."""
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        run(["demo", folder])
    starts = []
    for time, happened in recorder.buffer:
        if happened.is_start:
            starts.append(time)
            continue
        seconds, function = time - starts.pop(), happened.data["dispatcher"].py_func
        if not starts and function.__module__.startswith("ltr."):
            name = f"{function.__module__}.{function.__name__}"
            yield seconds, name, list(map(type_to_json, happened.data["args"]))


def main():
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = cache
        kernels = sorted(compiled_kernels(folder), key=lambda kernel: -kernel[0])
    KERNEL_LIST.write_text("".join(json.dumps(kernel[1:]) + "\n" for kernel in kernels))


if __name__ == "__main__":
    main()
