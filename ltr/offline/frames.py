"""Runs and judgments made in Python, brought to the form that the readers give."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ltr.data.layouts import PAIR, QRELS, RUN, Layout
from ltr.errors import InputError


def conform_qrels(qrels: pd.DataFrame) -> pd.DataFrame:
    """Text ids and one finite grade for each pair."""
    qrels = _with_text_ids(_renamed(qrels, QRELS), "the judgments", [*PAIR, "grade"])
    grades = pd.to_numeric(qrels["grade"], errors="coerce").astype(np.float64)
    if qrels.empty or not np.isfinite(grades).all():
        raise InputError("the judgments are empty or lack a grade; give each pair a number")
    return qrels[PAIR].assign(grade=grades)


def conform_run(run: pd.DataFrame) -> pd.DataFrame:
    """The run with text ids and a `rank`.

    Without ranks, the order is by falling score as in TREC, and without scores it is by row.
    """
    run = _with_text_ids(_renamed(run, RUN), "the run", PAIR)
    ordering = next((name for name in ("rank", "score") if name in run), None)
    if ordering and len(run) and (run[ordering].dtype.kind not in "iuf" or run[ordering].hasnans):
        raise InputError(f"a {ordering} in the run is not a number; mend or drop that column")
    if ordering == "rank":
        _check_scores_follow_ranks(run)
        return run
    if ordering == "score":
        run = run.sort_values(["query_id", "score", "question_id"], ascending=[True, False, False])
    return run.assign(rank=run.groupby("query_id").cumcount() + 1).reset_index(drop=True)


def order_within(queries: NDArray[Any], keys: NDArray[Any]) -> NDArray[np.intp]:
    """Rows by query and then by rising key; equal keys keep their order."""
    # Complex numbers sort by their real part and then their imaginary part. This is much faster
    # than `lexsort` when the rows are nearly in order already, as those of a run file are.
    pairs = queries.astype(np.complex128)
    pairs.imag = keys
    return np.argsort(pairs, kind="stable")


def places_within(sorted_queries: NDArray[Any]) -> NDArray[np.intp]:
    """1 for each query's first row, 2 for its second, and so on."""
    starts = np.flatnonzero(np.diff(sorted_queries, prepend=-1))
    lengths = np.diff(starts, append=len(sorted_queries))
    return np.arange(1, len(sorted_queries) + 1) - np.repeat(starts, lengths)


def repeated_pair(row: "pd.Series[str]", where: str) -> InputError:
    return InputError(
        f"question {row['question_id']} is repeated under query {row['query_id']} in {where}; "
        "keep one row for each pair"
    )


def _check_scores_follow_ranks(run: pd.DataFrame) -> None:
    """Refuse a run whose scores were replaced while its old ranks were left in place."""
    if "score" not in run or run.empty:
        return
    if run["score"].dtype.kind not in "iuf":
        raise InputError("a score in the run is not a number; mend or drop that column")
    queries, query_ids = pd.factorize(run["query_id"])
    scores = run["score"].to_numpy(np.float64, na_value=np.nan)
    order = order_within(queries, run["rank"].to_numpy())
    order = order[~np.isnan(scores[order])]
    queries, scores = queries[order], scores[order]
    if len(rising := np.flatnonzero((scores[1:] > scores[:-1]) & (queries[1:] == queries[:-1]))):
        raise InputError(
            f"rank and score disagree for query {query_ids[queries[rising[0]]]}: a lower place "
            "has a higher score; drop the column that is out of date, as in "
            "run.drop(columns='rank')"
        )


def _renamed(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Our names for columns that have other tools' names, such as `qid`, `docno` and `label`."""
    names = [str(name) for name in frame.columns]
    ours = {frame.columns[place]: name for name, place in layout.positions(names).items()}
    # A file may call its grades scores, but a frame with scores is a run passed by mistake.
    return frame.rename(
        columns={theirs: name for theirs, name in ours.items() if theirs != "score"}
    )


def _with_text_ids(frame: pd.DataFrame, what: str, columns: list[str]) -> pd.DataFrame:
    if absent := [name for name in columns if name not in frame]:
        raise InputError(f"no column {absent[0]} in {what}; give {', '.join(columns)}")
    if any(frame[name].hasnans for name in PAIR):
        raise InputError(f"a row of {what} has no id; drop or mend it")
    return frame.astype(dict.fromkeys(PAIR, "str"))
