"""Runs and judgments made by hand in Python, brought to the form that the readers give."""

import numpy as np
import pandas as pd

from ltr.errors import InputError

PAIR = ["query_id", "question_id"]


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
    if "rank" in run:
        return run
    if "score" in run:
        run = run.sort_values(["query_id", "score", "question_id"], ascending=[True, False, False])
    return run.assign(rank=run.groupby("query_id").cumcount() + 1)


def _with_text_ids(frame: pd.DataFrame, what: str, columns: list[str]) -> pd.DataFrame:
    if absent := [name for name in columns if name not in frame]:
        raise InputError(f"no column {absent[0]} in {what}; give {', '.join(columns)}")
    if any(frame[name].hasnans for name in PAIR):
        raise InputError(f"a row of {what} has no id; drop or mend it")
    return frame.astype(dict.fromkeys(PAIR, "str"))
