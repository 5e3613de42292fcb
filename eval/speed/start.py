"""`ltr search` as a whole process beside `import pandas`, and the first runs after installing.

    python -m eval.speed.start WORKSPACE WORDS... [--repeats N]
    python -m eval.speed.start --first-run

The first form gives medians of alternating repeats, after one untimed round. The second gives the
commands an empty cache of compiled loops, and then repeats them on fresh data with that cache.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import ltr
from ltr.report.render.text import print_table


def seconds(arguments, folder=None, **variables):
    # Installed packages have their bytecode, whatever the shell's setting.
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    start = time.perf_counter()
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    return time.perf_counter() - start


def print_search_times(workspace, words, repeats):
    search = ["-m", "ltr", "search", *words, "--workspace", workspace]
    commands = {
        "import pandas": ["-c", "import pandas"],
        "ltr search": search,
        "ltr search --explain": [*search, "--explain"],
    }
    rounds = [{name: seconds(one) for name, one in commands.items()} for _ in range(repeats + 1)]
    table = pd.DataFrame({"seconds": pd.DataFrame(rounds[1:]).median()}).rename_axis("process")
    print_table(table.assign(ratio=table["seconds"] / table.loc["import pandas", "seconds"]))


def print_first_times():
    rows = {}
    for commands in (["demo"], ["index", "search 国民年金", "train"]):
        with tempfile.TemporaryDirectory() as cache:
            for turn in ("first run", "later run"):
                with tempfile.TemporaryDirectory() as folder:
                    shutil.copytree(Path(ltr.__file__).with_name("sample"), Path(folder, "data"))
                    for command in commands:
                        arguments = ["-m", "ltr", *command.split()]
                        taken = seconds(arguments, folder, NUMBA_CACHE_DIR=cache)
                        rows.setdefault(arguments[2], {})[turn] = taken
    print_table(pd.DataFrame(rows).T.rename_axis("ltr"), title="Seconds, on the bundled sample")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", nargs="?")
    parser.add_argument("words", nargs="*")
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--first-run", action="store_true")
    arguments = parser.parse_args()
    if arguments.first_run:
        print_first_times()
    elif arguments.words:
        print_search_times(arguments.workspace, arguments.words, arguments.repeats)
    else:
        parser.error("give a workspace and some words, or --first-run")


if __name__ == "__main__":
    main()
