"""The questions to add to an index, and the ids to remove from it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ltr.data.questions import conform_questions, read_question_batches


def read_edits(
    add: pd.DataFrame | Path | str | None,
    remove: Sequence[str],
    encoding: str | None,
    columns: Mapping[str, str] | None,
    indexed_ids: Callable[[], "pd.Series[str]"],
) -> tuple[list[pd.DataFrame], list[str]]:
    """Batches of questions, and ids. `indexed_ids` is called only if an id is ambiguous."""

    def meant(ids: "pd.Series[str]") -> "pd.Series[str]":
        # A spreadsheet writes 7 as 7.0, but where the collection's ids have dots, 7.0 is an id.
        is_ambiguous = len(ids) and ids.str.fullmatch(r"-?\d+\.0").all()
        if is_ambiguous and not indexed_ids().str.contains(".", regex=False).any():
            return ids.str.removesuffix(".0")
        return ids

    batches = []
    if isinstance(add, pd.DataFrame):
        batches = [conform_questions(add, exact_ids=True)]
    elif add is not None:
        batches = list(
            read_question_batches(add, encoding=encoding, columns=columns, exact_ids=True)
        )
    batches = [batch.assign(question_id=meant(batch["question_id"])) for batch in batches]
    return batches, meant(pd.Series(list(remove), dtype="str")).tolist()
