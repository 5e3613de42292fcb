"""Runs and judgments made by hand in Python, brought to the form that the readers give."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltr.data.layouts import PAIR
from ltr.errors import InputError


def conform_qrels(qrels: pd.DataFrame) -> pd.DataFrame:
    """Text ids and one finite grade for each pair."""
    qrels = _with_text_ids(qrels, "the judgments", [*PAIR, "grade"])
    grades = pd.to_numeric(qrels["grade"], errors="coerce").astype(np.float64)
    if qrels.empty or not np.isfinite(grades).all():
        raise InputError("the judgments are empty or lack a grade; give each pair a number")
    return qrels[PAIR].assign(grade=grades)


def conform_run(run: pd.DataFrame) -> pd.DataFrame:
    """Text ids, and a `rank`: if there is none, by falling score as in TREC, or else by row."""
    run = _with_text_ids(run, "the run", PAIR)
    ordering = next((name for name in ("rank", "score") if name in run), None)
    if ordering and len(run) and (run[ordering].dtype.kind not in "iuf" or run[ordering].hasnans):
        raise InputError(f"a {ordering} in the run is not a number; mend or drop that column")
    if ordering == "rank":
        return run
    if ordering == "score":
        run = run.sort_values(["query_id", "score", "question_id"], ascending=[True, False, False])
    return run.assign(rank=run.groupby("query_id").cumcount() + 1).reset_index(drop=True)


def order_within(queries: NDArray[Any], keys: NDArray[Any]) -> NDArray[np.intp]:
    """Rows by query and then by rising key; equal keys keep their order."""
    # Complex numbers sort by one part and then the other. Unlike `lexsort`, this merges stretches
    # that are already in order, so a run from a file costs about one pass.
    pairs = queries.astype(np.complex128)
    pairs.imag = keys
    return np.argsort(pairs, kind="stable")


def _with_text_ids(frame: pd.DataFrame, what: str, columns: list[str]) -> pd.DataFrame:
    if absent := [name for name in columns if name not in frame]:
        raise InputError(f"no column {absent[0]} in {what}; give {', '.join(columns)}")
    if any(frame[name].hasnans for name in PAIR):
        raise InputError(f"a row of {what} has no id; drop or mend it")
    return frame.astype(dict.fromkeys(PAIR, "str"))
