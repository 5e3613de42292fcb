"""Converting runs and judgments to and from ranx, whose `from_df` refuses pandas 3's strings."""

from typing import Any

import numpy as np
import pandas as pd

from ltr.data.formats.runs import Pairs, by_query
from ltr.data.layouts import PAIR
from ltr.errors import InputError
from ltr.offline.frames import conform_qrels, conform_run


def to_ranx_run(run: Pairs, name: str | None = None) -> Any:
    """A `ranx.Run` in the same order. It keeps the scores only if they alone give that order."""
    import ranx

    run = conform_run(run).sort_values(["query_id", "rank"], kind="stable")
    lists = run.groupby("query_id")
    has_scores = "score" in run and np.isfinite(run["score"]).all()
    if not has_scores or (lists["score"].diff() == 0).any():
        run = run.assign(score=lists.cumcount(ascending=False) + 1.0)
    return ranx.Run(by_query(run, "score"), name=name or run.attrs.get("description"))


def from_ranx_run(run: Any) -> pd.DataFrame:
    """The frame of a `ranx.Run`; tied scores are ordered as in a TREC file."""
    frame = conform_run(run.to_dict())[[*PAIR, "rank", "score"]]
    frame.attrs["description"] = run.name or ""
    return frame


def to_ranx_qrels(qrels: Pairs) -> Any:
    qrels = conform_qrels(qrels)
    if (qrels["grade"] % 1 != 0).any():
        raise InputError("ranx would cut the fractions off these grades; scale them to integers")
    import ranx

    return ranx.Qrels(by_query(qrels, "grade"))


def from_ranx_qrels(qrels: Any) -> pd.DataFrame:
    return conform_qrels(qrels.to_dict())
