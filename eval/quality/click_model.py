"""Held-out perplexity of the fitted position-based model, beside click rates by rank alone.

python -m eval.quality.click_model DATA/click-log
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.clicks.bias import fit_position_model
from ltr.data.formats.clicklogs import read_clicks
from ltr.report.render.text import print_table

RESAMPLES = 500


def click_chances(model, shown):
    """For rows of query_id, question_id and rank; an unknown pair is an average one."""
    attraction = shown[["query_id", "question_id"]].merge(model.pairs, how="left")["attraction"]
    attraction = attraction.fillna(model.pairs["attraction"].mean()).to_numpy()
    return attraction * model.examined(shown["rank"].to_numpy())


def perplexity(log, chances):
    """How well `chances` predict a raw log's clicks, by rank: 1 is perfect, 2 is a coin toss."""
    surprise = pd.Series(-np.log2(np.where(log["clicked"], chances, 1 - chances)))
    return 2 ** surprise.groupby(log["rank"].to_numpy()).mean()


def compare(rows, model, by_rank):
    """Mean perplexity over ranks, and an interval for the gain from resampled queries."""
    rows = rows.assign(baseline=rows["rank"].map(by_rank), fitted=click_chances(model, rows))

    def perplexities(sample):
        return [
            perplexity(sample, sample[name].to_numpy()).mean() for name in ("baseline", "fitted")
        ]

    queries, random = list(rows.groupby("query_id").indices.values()), np.random.default_rng(0)
    gains = [
        np.subtract(*perplexities(rows.take(np.concatenate([queries[pick] for pick in picks]))))
        for picks in random.integers(len(queries), size=(RESAMPLES, len(queries)))
    ]
    baseline, fitted = perplexities(rows)
    low, high = np.quantile(gains, [0.025, 0.975])
    return {
        "impressions": rows["impression_id"].nunique(),
        "rank only": baseline,
        "fitted": fitted,
        "gain": baseline - fitted,
        "low": low,
        "high": high,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of train.tsv and test.tsv")
    folder = parser.parse_args().data
    train, test = (read_clicks(next(folder.glob(f"{part}.tsv*"))) for part in ("train", "test"))
    model, by_rank = fit_position_model(train), train.groupby("rank")["clicked"].mean()
    print_table(
        pd.DataFrame([compare(test, model, by_rank)]),
        title="Held-out perplexity, lower is better; 95% intervals",
    )


if __name__ == "__main__":
    main()
