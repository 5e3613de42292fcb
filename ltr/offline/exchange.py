"""Runs and judgments to and from ranx, whose own `from_df` refuses pandas 3's strings."""

from typing import Any

import pandas as pd

from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.offline.frames import conform_qrels, conform_run
from ltr.offline.ranx_worker import Nested


def to_ranx_run(run: pd.DataFrame, name: str | None = None) -> Any:
    """A `ranx.Run` in the same order. It keeps the scores only if they alone give that order."""
    import ranx

    run = ranked(run)
    falling = "score" in run and not (run.groupby("query_id")["score"].diff() >= 0).any()
    scores = nest(run if falling else with_rank_scores(run))
    return ranx.Run(scores, name=name or run.attrs.get("description"))


def from_ranx_run(run: Any) -> pd.DataFrame:
    """The frame of a `ranx.Run`; tied scores are ordered as in a TREC file."""
    frame = run_of(flatten(run.to_dict(), "score"))
    frame.attrs["description"] = run.name or ""
    return frame


def to_ranx_qrels(qrels: pd.DataFrame) -> Any:
    qrels = conform_qrels(qrels)
    if (qrels["grade"] % 1 != 0).any():
        raise InputError("ranx would cut the fractions off these grades; scale them to integers")
    import ranx

    return ranx.Qrels(nest(qrels, "grade"))


def from_ranx_qrels(qrels: Any) -> pd.DataFrame:
    return conform_qrels(flatten(qrels.to_dict(), "grade"))


def ranked(run: pd.DataFrame) -> pd.DataFrame:
    """`run` by query and rank, without a `score` column unless every row has a finite one."""
    run = conform_run(run).sort_values(["query_id", "rank"], kind="stable")
    if "score" in run and not (run["score"].abs() < float("inf")).all():
        return run.drop(columns="score")
    return run


def with_rank_scores(run: pd.DataFrame) -> pd.DataFrame:
    """A ranked run whose scores count down to 1 within each query."""
    return run.assign(score=run.groupby("query_id").cumcount(ascending=False) + 1.0)


def nest(frame: pd.DataFrame, column: str = "score") -> Nested:
    return {
        str(query): dict(zip(rows["question_id"].tolist(), rows[column].tolist(), strict=True))
        for query, rows in frame.groupby("query_id")
    }


def run_of(scores: pd.DataFrame) -> pd.DataFrame:
    """A run from pairs and their scores."""
    return conform_run(scores)[[*PAIR, "rank", "score"]]


def flatten(nested: Nested, column: str) -> pd.DataFrame:
    rows = [(query, *pair) for query, values in nested.items() for pair in values.items()]
    return pd.DataFrame(rows, columns=[*PAIR, column])
