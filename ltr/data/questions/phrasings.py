"""Rows that ask for one answer in several ways become one question."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.questions.lasting_ids import STOCK_ANSWER
from ltr.data.tables.reader import LINE, Cells, to_frame
from ltr.data.tables.values import TEXT, label
from ltr.storage import Array

# Without ids, a shorter answer such as はい。 may well be shared by different questions.
_SHORTEST_SHARED_ANSWER = 10
_MOST_WAITING_ROWS = 100_000


def with_phrasings_merged(tables: Iterable[Any], note: Callable[[str], None]) -> Iterator[Any]:
    """The first phrasing is the title, and the others become hidden `keywords`.

    Phrasings agree in all but their title. They share an id or, without ids, follow one another.
    """
    waiting, is_first = None, True
    for table in filter(len, tables):
        if waiting is not None:
            # The last question of a batch may have further phrasings in the next one.
            goes_on = _is_one_question(waiting[-1:], table[:1])
            if goes_on and len(waiting) < _MOST_WAITING_ROWS:
                table = pa.concat_tables([waiting, table], promote_options="default")
            else:
                yield _merged(waiting, note)
                is_first = False
        waiting = table
    if waiting is not None:
        # Without ids, one answer on every row of the whole table is only a placeholder.
        is_uniform = is_first and pc.count_distinct(waiting["best_answer"]).as_py() == 1
        yield waiting if is_uniform and not _has_ids(waiting) else _merged(waiting, note)


class Phrasings:
    """Owners often mark only the first row of a question, and leave the cells below it empty."""

    def __init__(self) -> None:
        self._last_question: list[str] = []
        self._last_values: dict[str, bool] = {}
        self._continues = np.zeros(0, bool)  # Whether each row rephrases the one above it.

    def start_batch(self, cells: Cells) -> None:
        self._continues = np.zeros(len(cells.lines), bool)
        if "best_answer" not in cells.columns or not len(cells.lines):
            return
        names = [name for name in ("best_answer", "question_id") if name in cells.columns]
        rows = to_frame(pa.table({n: cells.parse(n, cells.columns[n], label) for n in names}))
        continues = (rows == rows.shift()).all(axis="columns")
        continues.iloc[0] = rows.iloc[0].tolist() == self._last_question
        answers = rows["best_answer"][continues]
        self._continues[answers.index] = _may_be_shared(answers, "question_id" in names)
        self._last_question = rows.iloc[-1].tolist()

    def inherited(self, name: str, values: Array, is_blank: Array) -> Array:
        """`values`, where a further phrasing whose cell is blank has that of the row above."""
        rows = np.where(self._continues & is_blank, 0, np.arange(len(values)) + 1)
        filled = np.append(self._last_values.get(name, False), values)[np.maximum.accumulate(rows)]
        self._last_values[name] = bool(filled[-1:].any())
        return filled


def _may_be_shared(answers: "pd.Series[str]", has_ids: bool) -> "pd.Series[bool]":
    """Whether rows that have this answer in common are one question."""
    if has_ids:
        return answers != ""
    return (answers.str.len() >= _SHORTEST_SHARED_ANSWER) & ~answers.str.fullmatch(STOCK_ANSWER)


def _has_ids(table: Any) -> bool:
    return bool(table["question_id"][0].as_py())


def _is_one_question(first: Any, second: Any) -> bool:
    names = ("question_id", "best_answer")
    return all(first[n][0] == second[n][0] for n in names) and first["best_answer"][0].as_py() != ""


def _merged(table: Any, note: Callable[[str], None]) -> Any:
    has_ids = _has_ids(table)
    answers = table["best_answer"]
    repeats = len(table) - pc.count_distinct(table["question_id"] if has_ids else answers).as_py()
    if not repeats:
        return table
    rows = to_frame(table)
    shared = rows.drop(columns=["title", "keywords", LINE], errors="ignore")
    groups = pd.util.hash_pandas_object(shared, index=False).to_numpy()
    if not has_ids:
        groups = np.cumsum(np.append(True, groups[1:] != groups[:-1]))
    is_phrasing = _may_be_shared(rows["best_answer"], has_ids) & (rows["title"] != "")
    firsts = pd.Series(np.arange(len(rows))).groupby(groups).transform("first").to_numpy()
    is_varied = rows["title"].groupby(groups).transform("nunique") > 1
    is_later = is_phrasing & is_varied & (firsts != np.arange(len(rows)))
    if not is_later.any():
        return table
    example = rows[is_later].iloc[0]
    note(
        f"{is_later.sum():,} row(s) are read as other wordings of an earlier question with the "
        f"same answer, such as {example['title'][:40]!r} on line {example[LINE]}"
    )
    keywords = rows["keywords"].fillna("").tolist() if "keywords" in rows else [""] * len(rows)
    lines = {first: keywords[first].splitlines() for first in firsts[is_later]}
    for row in np.flatnonzero(is_later).tolist():
        lines[firsts[row]] += [rows["title"].iat[row], *keywords[row].splitlines()]
    for first, texts in lines.items():
        keywords[first] = "\n".join(dict.fromkeys(texts))
    table = table.drop_columns(["keywords"] * ("keywords" in rows))
    return table.append_column("keywords", pa.array(keywords, TEXT)).filter(~is_later.to_numpy())
