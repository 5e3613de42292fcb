"""A site's own table of questions, and OpenLiveQ's listings."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

import pandas as pd
import pyarrow as pa

from ltr.data import values
from ltr.data.layouts import LISTINGS, QUESTION_IDS, QUESTIONS, Layout
from ltr.data.repeats import stream_without_repeats
from ltr.data.tables import Cells, complete, frame_cells, gather, read_cells, read_rows, rows_frame
from ltr.progress import log

_IDENTITY = ("title", "body", "best_answer", "category")


def read_question_batches(
    path: Path | str,
    *,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    exact_ids: bool = False,
) -> Iterator[pd.DataFrame]:
    """Frames of about 4 MB of text, each question once. With `exact_ids`, 7.0 never becomes 7."""
    layout = (QUESTIONS.with_exact_ids() if exact_ids else QUESTIONS).with_names(columns)
    return _questions(path, layout, lambda: read_cells(Path(path), layout, encoding))


def conform_questions(frame: pd.DataFrame, *, exact_ids: bool = False) -> pd.DataFrame:
    """A Python user's frame, checked and completed as a file would be."""
    layout = QUESTIONS.with_exact_ids() if exact_ids else QUESTIONS
    cells = frame_cells(frame, layout)
    batches = list(_questions(cells.source, layout, lambda: [cells]))
    return batches[0] if batches else no_questions()


def no_questions() -> pd.DataFrame:
    return rows_frame(gather([], QUESTIONS))


def read_listing_batches(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """OpenLiveQ's question data: a question once for each query that lists it."""

    def read() -> Iterator[Any]:
        for cells in read_cells(path, LISTINGS, encoding):
            yield complete(cells.parsed(LISTINGS), LISTINGS)

    tables = stream_without_repeats(path, read, ["query_id", "question_id"])
    return (rows_frame(table) for table in tables if len(table))


def read_question_ids(path: Path | str, *, encoding: str | None = None) -> list[str]:
    """One id a line, or the id column of a table, exactly as written."""
    ids = read_rows(Path(path), QUESTION_IDS.with_exact_ids(), encoding)["question_id"].to_pylist()
    # A spreadsheet pads short rows with separators.
    return list(dict.fromkeys(filter(None, (id_.rstrip(",; ") for id_ in ids))))


def _questions(
    source: Path | str, layout: Layout, read: Callable[[], Iterable[Cells]]
) -> Iterator[pd.DataFrame]:
    said = set()

    def tables() -> Iterator[Any]:
        for cells in read():
            for note in _notes(cells):
                if note not in said:
                    said.add(note)
                    log.info("%s: %s", source, note)
            table = complete(cells.parsed(layout), layout)
            if "question_id" not in cells.columns:
                table = table.set_column(0, "question_id", _derived_ids(table))
            yield table

    unique = stream_without_repeats(source, tables, ["question_id"])
    return (rows_frame(table) for table in unique if len(table))


def _notes(cells: Cells) -> Iterator[str]:
    if "question_id" not in cells.columns:
        yield "there is no id column, so each question's id is made from its text"
    if cells.unused:
        yield f"not using the column(s) {', '.join(cells.unused)}; --columns YOURS=OURS maps one"


def _derived_ids(table: Any) -> Any:
    """Ids from the text alone, blanks aside, so that no other row or file can change them."""
    rows = zip(*(table[name].to_pylist() for name in _IDENTITY), strict=True)
    texts = (" ".join(normalize("NFC", "\0".join(row)).split()).encode() for row in rows)
    ids = ["q" + hashlib.blake2b(text, digest_size=8).hexdigest() for text in texts]
    return pa.array(ids, values.TEXT)
