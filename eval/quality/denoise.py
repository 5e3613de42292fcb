"""Does down-weighting the pairs that instance hardness marks as noise improve the ranking?"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from ltr.learn.recipe import Recipe
from ltr.offline.significance import mean_interval
from ltr.report.render.text import print_table
from ltr.workspace import Workspace


def comparison(data: Path, folds: int) -> tuple:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(scratch, data)
        plain, denoised = (
            workspace.train(Recipe(denoise=denoise), folds=folds).quality["model"]["ndcg@10"]
            for denoise in (False, True)
        )
    gains = (denoised - plain).to_numpy()
    return data.name, plain.mean(), denoised.mean(), gains.mean(), *mean_interval(gains)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="data folders with labels")
    parser.add_argument("--folds", type=int, default=3)
    arguments = parser.parse_args()
    rows = [comparison(data, arguments.folds) for data in arguments.data]
    columns = ["data", "plain", "denoised", "gain", "low", "high"]
    print_table(pd.DataFrame(rows, columns=columns), title="Cross-validated nDCG@10")


if __name__ == "__main__":
    main()
