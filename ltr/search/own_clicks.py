"""A query's own clicks, joined with a run at ranking time. No model is trained on this."""

import pandas as pd

from ltr.clicks.attraction import estimate_attraction
from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.learn.labels.sources import read_clicks
from ltr.progress import log
from ltr.retrieve.given import same_queries


def rerank_by_clicks(run: pd.DataFrame, queries: pd.DataFrame, data: DataFolder) -> pd.DataFrame:
    """Score each pair by a weighted mean of its position-corrected click rate and a guess.

    The guess for the run's k-th shown pair is the query's k-th highest click rate. The more often
    a pair was examined, the more its own clicks count.
    """
    clicks, same = read_clicks(data, None), same_queries(data, queries)
    if clicks is None or not clicks["query_id"].isin(same).any():
        raise InputError(f"{data.path}: there are no clicks for these queries; drop --use-clicks")
    attraction = estimate_attraction(clicks)
    log.info("%s", attraction.summary)
    table = run.merge(
        attraction.pairs[attraction.pairs["query_id"].isin(same)],
        how="left",
        on=["query_id", "question_id"],
    )
    shown = table[table["attraction"].notna()]
    owners = pd.Series(pd.factorize(table["query_id"])[0])
    best_first = shown.assign(owner=owners).sort_values(
        ["owner", "attraction"], ascending=[True, False]
    )
    guess = pd.Series(best_first["attraction"].to_numpy(), shown.index).reindex(table.index)
    guess = guess.groupby(owners).ffill().groupby(owners).bfill()
    trust = table["confidence"].fillna(0)
    score = ((guess + trust * table["attraction"].fillna(0)) / (1 + trust)).fillna(table["score"])
    table = run.assign(score=score, owner=owners).sort_values(
        ["owner", "score", "rank"], ascending=[True, False, True]
    )
    return table.drop(columns="owner").assign(rank=run["rank"].to_numpy()).reset_index(drop=True)
