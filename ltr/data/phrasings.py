"""Rows that ask for one answer in several ways become one question."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.lasting_ids import STOCK_ANSWER
from ltr.data.tables import LINE, to_frame
from ltr.data.values import TEXT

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
    shortest = 1 if has_ids else _SHORTEST_SHARED_ANSWER
    is_phrasing = (rows["best_answer"].str.len() >= shortest) & (rows["title"] != "")
    is_phrasing &= has_ids | ~rows["best_answer"].str.fullmatch(STOCK_ANSWER)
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
