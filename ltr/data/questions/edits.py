"""The questions to add to an index, and the ids to remove from it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.data.layouts import QUESTIONS
from ltr.data.questions.table import (
    Conventions,
    Earlier,
    QuestionTable,
    no_questions,
    with_lasting_ids,
    withheld_ids,
)
from ltr.errors import InputError


def read_edits(
    add: pd.DataFrame | Path | str | None,
    remove: Sequence[str],
    encoding: str | None,
    columns: Mapping[str, str] | None,
    indexed_ids: Callable[[], "pd.Series[str]"],
    earlier: Earlier,
    conventions: Conventions | None,
) -> tuple[list[pd.DataFrame], list[str]]:
    """Batches of questions, and ids. The index is asked only if an id is unclear or absent."""

    def meant(given: "Sequence[str] | pd.Series[str]") -> "pd.Series[str]":
        # A spreadsheet writes 7 as 7.0, but where the collection's ids have dots, 7.0 is an id.
        ids = pd.Series(given, dtype="str")
        is_ambiguous = len(ids) and ids.str.fullmatch(r"-?\d+\.0").all()
        if is_ambiguous and not indexed_ids().str.contains(".", regex=False).any():
            return ids.str.removesuffix(".0")
        return ids

    if add is None:
        return [], meant(remove).tolist()
    source = add if isinstance(add, pd.DataFrame) else Path(add)
    layout = QUESTIONS.with_exact_ids().with_names(columns)
    conventions = conventions or Conventions(marking_columns=[], has_articles=False)
    table = QuestionTable(source, layout, encoding, added_to=conventions)
    batches = with_lasting_ids(table, earlier, is_whole=False)
    added = [batch.assign(question_id=meant(batch["question_id"])) for batch in batches]
    if table.coming_changes:
        line = min(table.coming_changes.values())
        raise InputError(
            f"{table.name}:{line}: this row's period of publication starts or ends later, "
            "which --add cannot wait for; put the row in the data and run `ltr index`"
        )
    # A row that comes marked as unpublished takes its published version out of the index.
    return added, [*meant(remove), *meant(withheld_ids(table, earlier))]


def read_post(question_id: str, post: object, source: Mapping[str, Any]) -> pd.DataFrame:
    """The row that a JSON object stands for. There is none if the question is not published.

    `source` is the index's record of its data. A fault raises `InputError`, which names the field.
    """
    if not isinstance(post, dict):
        raise InputError('send a JSON object, such as {"title": "…"}')
    layout = QUESTIONS.with_exact_ids().with_names(source["reading"]["columns"])
    table = QuestionTable(pd.DataFrame([post | {"question_id": question_id}]), layout)
    return pd.concat([*table.batches()] or [no_questions()])
