"""`ltr irt`, `hardness`, `ablate` and `tune` on small and large inputs, as whole processes.

Usage: python -m eval.speed.studies [--keep FOLDER] [--data FOLDER]... [--only COMMAND]

Run it from the project's folder. Each command is timed once, after untimed small commands.
The tables are simulated. `ablate` and `tune` get the bundled sample, a simulated feature file, and
each labelled `--data` folder, which is indexed and trained on beforehand.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from eval.speed.evaluation import timed
from ltr.report.render.text import print_table

SAMPLE = Path(__file__).parents[2] / "ltr" / "sample"
COMMANDS = {
    "irt, 1,000 respondents × 30 items": "irt small.csv",
    "irt, 20,000 respondents × 100 items": "irt wide.csv",
    "irt, a million responses in rows, 5,000 items": "irt long.csv",
    "hardness, 300 rows × 13 features": "hardness few.csv",
    "hardness, 100,000 rows × 50 features": "hardness many.csv",
    "ablate, 2,000 queries × 100 rows × 20 features": "ablate features.txt",
    "tune, 2,000 queries × 100 rows × 20 features": "tune features.txt --seconds 15",
}


def write_tables(folder):
    random = np.random.default_rng(0)

    def responses(people, items, person, item):
        ability, slope = random.normal(size=people), random.lognormal(0, 0.3, items)
        lead = slope[item] * (ability[person] - random.normal(size=items)[item])
        return (random.logistic(size=lead.shape) < lead).astype(int)

    for name, people, items in (("small", 1_000, 30), ("wide", 20_000, 100)):
        table = pd.DataFrame(responses(people, items, *np.ogrid[:people, :items]))
        table.add_prefix("item").to_csv(folder / f"{name}.csv", index=False)
    person, item = np.divmod(random.choice(20_000 * 5_000, 10**6, replace=False), 5_000)
    long = {"user_id": person, "item": item, "correct": responses(20_000, 5_000, person, item)}
    pd.DataFrame(long).to_csv(folder / "long.csv", index=False)
    for name, shape in (("few", (300, 13)), ("many", (100_000, 50))):
        table = pd.DataFrame(random.normal(size=shape).round(3)).add_prefix("x")
        table["label"] = table.iloc[:, :5].sum(axis=1) + random.normal(size=len(table)) > 0
        table.to_csv(folder / f"{name}.csv", index=False)
    features = random.normal(size=(200_000, 20))
    grades = np.digitize(features[:, :5].sum(axis=1) + 2 * random.normal(size=200_000), [3, 5])
    line = " ".join(["%d qid:%d", *(f"{number}:%.3f" for number in range(1, 21))])
    rows = np.column_stack([grades, np.arange(200_000) // 100, features])
    np.savetxt(folder / "features.txt", rows, line)


def index_folders(sources, folder):
    """The commands that study each of these data folders."""
    commands = {}
    for number, source in enumerate(sources):
        workspace = f"--workspace workspace{number}"
        timed(["ltr", "train", "--data", str(source.resolve()), *workspace.split()], folder)
        commands[f"ablate, {source.name}"] = f"ablate {workspace}"
        commands[f"tune, {source.name}"] = f"tune {workspace} --seconds 15"
    return commands


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, help="Write the tables into this existing folder.")
    parser.add_argument("--data", type=Path, action="append", default=[], help="A data folder.")
    parser.add_argument("--only", choices=["irt", "hardness", "ablate", "tune"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        write_tables(folder)
        timed(["ltr", "hardness", "few.csv", "--trees", "1"], folder)
        commands = COMMANDS | index_folders([SAMPLE, *arguments.data], folder)
        rows = [
            (name, *timed(["ltr", *command.split()], folder)[1:])
            for name, command in commands.items()
            if arguments.only in (None, command.split()[0])
        ]
    print_table(pd.DataFrame(rows, columns=["command", "seconds", "CPU seconds"]))


if __name__ == "__main__":
    main()
