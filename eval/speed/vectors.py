"""What word vectors add to training, and to a search. Times are processor time."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import ltr
from ltr.features.vectors import VectorsGroup
from ltr.report.render.text import print_table

QUERIES, ROUNDS = 100, 5


def seconds(work, *arguments) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def search_times(space: ltr.Workspace, recipe: ltr.Recipe) -> list[float]:
    """The median milliseconds of a search without the vectors, and with them, taken in turns."""
    space.train(replace(recipe, without=["vectors"]), model="speed-without")
    space.train(recipe, model="speed-with")
    searchers = [space.searcher(name) for name in ("speed-without", "speed-with")]
    texts = space.data.queries()["text"][:QUERIES]
    times = [
        [[seconds(lambda s=s, t=text: s.search(t).rows) for s in searchers] for text in texts]
        for _ in range(ROUNDS)
    ]
    return (1000 * np.median(np.min(times, axis=0), axis=0)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data folder with queries")
    parser.add_argument("--workspace", type=Path, help="use the index here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        space = ltr.Workspace(options.workspace or scratch, options.data)
        index = space.index()
        fitting = seconds(VectorsGroup(index).prepare, space.data)
        # Without labels a model has the fewest groups, so the vectors' share is at its largest.
        without, with_them = search_times(space, ltr.Recipe(labels="collection"))
    row = {"questions": index.size, "fitting s": fitting, "search ms without": without}
    row |= {"with": with_them, "added": f"{with_them / without - 1:.0%}"}
    print_table(pd.DataFrame([row]), title="Word vectors; `ltr index` does no work for them")


if __name__ == "__main__":
    main()
