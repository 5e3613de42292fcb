"""How much of the encoder's gain its first tokens, or titles alone, keep. No labels are used.

python -m eval.quality.encoder DATA/localgovfaq DATA/small-sites/*
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import ltr
from eval.quality.ranking import leave_out
from ltr.embeddings import granite, questions

ENCODER = ltr.Recipe(labels="collection", semantic=True, adapt_seconds=0)
READS = {
    "titles": patch.object(questions, "texts_of", lambda row, _: [row["title"] or ""] * 2),
    **{f"{n} tokens": patch.object(granite, "MOST_TOKENS", n) for n in (32, 64, 128)},
}


def ndcg(space, recipe):
    # Stored vectors are known by their question's text, not by how much of it was read.
    shutil.rmtree(space.path / "index" / "embeddings", ignore_errors=True)
    space.train(recipe)
    run = space.rank(space.data.queries(), depth=10)
    return ltr.evaluate(run, space.data.qrels())["ndcg@10"].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    rows = {}
    for folder in parser.parse_args().folders:
        leave_out(folder.name)
        with tempfile.TemporaryDirectory() as scratch:
            space, row = ltr.Workspace(scratch, folder), rows.setdefault(folder.name, {})
            row["no encoder"] = ndcg(space, ltr.Recipe(labels="collection", semantic=False))
            for name, reading in READS.items():
                with reading:
                    row[name] = ndcg(space, ENCODER)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
