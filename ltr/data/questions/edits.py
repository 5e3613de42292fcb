"""Changes to an index: questions to add, from a file, a frame or JSON, and ids to remove."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.data.discovery import part_of
from ltr.data.layouts import ANSWERS, QUESTION_IDS, QUESTIONS
from ltr.data.questions.marks import DATED
from ltr.data.questions.table import QuestionTable, no_questions
from ltr.data.tables import records
from ltr.data.tables.reader import read_rows, record_cells
from ltr.errors import InputError

_TEXT_FIELDS = ("title", "body", "best_answer")


def read_added(
    add: pd.DataFrame | Path,
    memory: Mapping[str, Any],
    columns: Mapping[str, str] | None,
    encoding: str | None = None,
    sheets: Sequence[str] = (),
) -> tuple[QuestionTable, list[pd.DataFrame]]:
    """A table of questions to add to a collection that has this `memory`, and its batches."""
    table = QuestionTable(add, columns, encoding, sheets, memory, is_partial=True)
    for cells in table.cells():
        facts = {"answer_id", "accepted"} & ANSWERS.positions(list(cells.others)).keys()
        is_named = isinstance(add, Path) and part_of(add) == "answers"
        blanks_titles = memory.get("has_titles", True) and "question_id" in cells.columns
        if "title" not in cells.columns and (facts or is_named or blanks_titles):
            raise InputError(
                f"{cells.source}: there is no title, and each row would replace a whole question; "
                "add the titles. Answers go in a JSON list in their question's column `answers`"
            )
    return table, _timeless_batches(table)


def read_post(question_id: str, post: object, source: Mapping[str, Any]) -> pd.DataFrame:
    """The row that a JSON object stands for. There is none if the question is not published.

    `source` is the index's record of its data. A fault raises `InputError`, which names the field.
    """
    if not isinstance(post, dict):
        raise InputError('send a JSON object, such as {"title": "…"}')
    columns = source["reading"]["columns"]
    layout = QUESTIONS.with_names(columns)
    fields = {name: value for name, value in post.items() if name != "answers"}
    names = {ours: list(fields)[place] for ours, place in layout.positions(list(fields)).items()}
    if records.cell_text(fields.pop(names.get("question_id"), question_id)) != question_id:
        raise InputError(f"{names['question_id']} differs from the id in the address; leave it out")
    _require_kinds(fields, {name: ours for ours, name in names.items()})
    if not any(str(post.get(names.get(name)) or "").strip() for name in ("title", "body")):
        raise InputError("title and body are both missing or empty; give at least one")
    if (answers := post.get("answers")) is not None:
        if not isinstance(answers, list) or not all(isinstance(a, dict) for a in answers):
            raise InputError('answers must be a list such as [{"body": "…"}]')
        for answer in answers:
            _require_kinds(answer, {name: name for name in ANSWERS.parsers}, "answers: ")
        fields["answers"] = json.dumps(answers)
    try:
        row = records.table_of([fields | {"question_id": question_id}]), np.zeros(1, np.int64)
        cells = next(record_cells("JSON", [row], layout))
        table = QuestionTable(cells, columns, memory=source.get("memory", {}), is_partial=True)
        batches = _timeless_batches(table)
    except RecursionError as error:
        raise InputError("this JSON is nested too deeply") from error
    except InputError as error:
        message = re.sub("^the answers in JSON(:0)?", "answers", str(error))
        raise InputError(re.sub("^JSON(:0)?: ", "", message)) from error
    return batches[0] if batches else no_questions()


def _require_kinds(fields: Mapping[str, Any], ours: Mapping[str, str], where: str = "") -> None:
    for name in fields.keys() & ours.keys():
        value, kinds = fields[name], (dict,) if ours[name] == "category" else (dict, list)
        is_text = isinstance(value, str | None)
        if isinstance(value, kinds) or (ours[name] in _TEXT_FIELDS and not is_text):
            raise InputError(f"{where}{name} cannot be {type(value).__name__}; send plain text")


def _timeless_batches(table: QuestionTable) -> list[pd.DataFrame]:
    batches = list(table.batches())
    if table.coming_changes:
        dated = [name for name, mark in table.publication.marks.items() if mark.kind in DATED]
        names = ", ".join(dated) or "answers"
        raise InputError(
            f"{next(iter(table.publication.sources))}:{min(table.coming_changes.values())}: by "
            f"{names}, this row's period of publication starts or ends later, which an added row "
            "cannot wait for; put the row in the data and run `ltr index`"
        )
    return batches


def read_question_ids(path: Path | str, *, encoding: str | None = None) -> list[str]:
    """One id a line, or the id column of a table, exactly as written."""
    ids = read_rows(Path(path), QUESTION_IDS.with_exact_ids(), encoding)["question_id"].to_pylist()
    # A spreadsheet pads short rows with separators.
    return list(dict.fromkeys(filter(None, (id_.rstrip(",; ") for id_ in ids))))
