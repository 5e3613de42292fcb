"""Relevance judgments: three columns, with grades or NTCIR's levels, or TREC's four."""

from pathlib import Path

import pandas as pd

from ltr.data.formats.letor import is_letor, read_letor
from ltr.data.formats.pool_table import QRELS_OR_POOL, graded_rows
from ltr.data.layouts import QRELS
from ltr.data.output import (
    column_text,
    joined,
    lines_of,
    open_output,
    without_blanks,
    write_delimited,
)
from ltr.data.tables.grid import BLANKS
from ltr.data.tables.header import Header
from ltr.data.tables.reader import (
    RECORD_SUFFIXES,
    gather,
    read_cells,
    rows_frame,
    text_cells,
    with_our_names,
)
from ltr.data.tables.repeats import without_repeats
from ltr.data.tables.source import TextFile, suffix_of
from ltr.errors import InputError

_TREC = Header(["query_id", "iteration", "question_id", "grade"], line=0, least=4, is_written=False)


def read_qrels(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """`query_id, question_id, grade`."""
    path = Path(path)
    if is_letor(path, encoding=encoding):
        return read_letor(path, encoding=encoding)[list(QRELS.parsers)]
    if suffix_of(path) in RECORD_SUFFIXES:
        batches = read_cells(path, QRELS_OR_POOL, encoding)
    elif _is_trec((text := TextFile(path, encoding)).head):
        batches = text_cells(path, text, QRELS, BLANKS, _TREC)
    else:
        batches = text_cells(path, text, QRELS_OR_POOL)
    table = gather(graded_rows(batches), QRELS)
    if not len(table):
        raise InputError(f"{path}: there are no judgments; write query id, question id and grade")
    return rows_frame(without_repeats(path, table, ["query_id", "question_id"]))


def _is_trec(head: list[str]) -> bool:
    first = next((line.strip() for line in head if line.strip() and line[0] != "#"), "")
    cells = first.split()
    has_three_columns = first.count("\t") == 2 or first.count(",") == 2
    return len(cells) == 4 and cells[3].strip('"')[-1:].isdigit() and not has_three_columns


def write_qrels(qrels: pd.DataFrame, path: Path | str | None, *, format: str = "tsv") -> None:
    """`tsv`: query, question, grade. `ntcir`: the same with L0, L1, ... `trec`: TREC's columns."""
    qrels = with_our_names(qrels, QRELS)[list(QRELS.parsers)]
    if format == "tsv":
        write_delimited(qrels, path, header=False)
        return
    if format not in ("ntcir", "trec"):
        raise InputError(f"{format!r} is not a format for qrels; choose tsv, ntcir or trec")
    unfit = qrels["grade"][(qrels["grade"] % 1 != 0) | ((qrels["grade"] < 0) & (format == "ntcir"))]
    if len(unfit):
        raise InputError(f"{format} qrels cannot carry the grade {unfit.iloc[0]:g}; choose tsv")
    queries, questions, grades = (column_text(column) for _, column in qrels.items())
    queries, questions = (without_blanks(ids, f"{format} qrels") for ids in (queries, questions))
    trec = [queries, "0", questions, grades]
    parts = trec if format == "trec" else [queries, questions, joined(["L", grades], "")]
    with open_output(path) as stream:
        stream.write(lines_of(parts, " "))
