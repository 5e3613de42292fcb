"""The Heart study of instance hardness, and how well negative slopes find flipped labels."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.tables.reader import read_table
from ltr.report.irt import hardness_report
from ltr.report.render.text import print_table
from ltr.studies.hardness import HardnessSettings, table_hardness

# 100 forests of each size would be a million trees. They are drawn from a pool in each fold.
STUDY = HardnessSettings(pool="forests", runs=100, trees=4_000)
FLIPPED_SHARE = 0.1


def detection(table: pd.DataFrame, settings: HardnessSettings) -> list[dict[str, object]]:
    """Flip some labels, and score each way of finding them."""
    random = np.random.default_rng(settings.seed)
    flipped = random.permutation(len(table)) < round(FLIPPED_SHARE * len(table))
    labels = table.iloc[:, -1]
    first, second = labels.unique()
    noisy = labels.mask(flipped, labels.map({first: second, second: first}))
    found = table_hardness(table.assign(**{labels.name: noisy}), settings=settings).instances
    marks = {
        "negative slope": found["noise"],
        "average error above 0.5": found["average_error"] > 0.5,
        "average error, as many marked": found["average_error"].rank(
            ascending=False, method="first"
        )
        <= found["noise"].sum(),
    }
    return [
        {
            "pool": settings.pool,
            "marked by": name,
            "marked": marked.sum(),
            "precision": flipped[marked].mean(),
            "recall": marked[flipped].mean(),
        }
        for name, marked in marks.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("heart", type=Path, help="Statlog Heart, with a header and the class last")
    parser.add_argument("--flips", type=int, default=5, help="how many times to flip labels")
    parser.add_argument("--report", type=Path, default=Path("eval/out/heart.html"))
    arguments = parser.parse_args()

    table = read_table(arguments.heart)
    study = table_hardness(table, settings=STUDY)
    hardness_report(study, "Statlog Heart").write(arguments.report)
    print_table(study.summary, title=study.fit.summary)
    sizes = study.models.groupby("model", sort=False)[["ability", "accuracy"]].mean()
    print()
    print_table(sizes, title=f"Figures are in {arguments.report}")

    pools = replace(STUDY, trees=500), HardnessSettings()
    trials = [replace(pool, seed=seed) for pool in pools for seed in range(arguments.flips)]
    rows = pd.DataFrame([row for settings in trials for row in detection(table, settings)])
    groups = rows.groupby(["pool", "marked by"], sort=False)
    errors = groups[["precision", "recall"]].sem().add_suffix("_se")
    title = f"A tenth of the labels flipped; means of {arguments.flips} trials"
    print()
    print_table(groups.mean().join(errors), title=title)


if __name__ == "__main__":
    main()
