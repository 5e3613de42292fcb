"""Relevance judgments: three columns with grades or NTCIR's levels, TREC's four, or ranx's."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.formats.letor import is_letor, read_letor
from ltr.data.formats.runs import Pairs, is_ranx, pair_frame, read_ranx, write_ranx
from ltr.data.layouts import PAIR, QRELS
from ltr.data.output import (
    column_text,
    joined,
    lines_of,
    open_output,
    without_blanks,
    write_delimited,
)
from ltr.data.tables import values
from ltr.data.tables.grid import BLANKS
from ltr.data.tables.header import Header
from ltr.data.tables.reader import (
    RECORD_SUFFIXES,
    Cells,
    gather,
    read_cells,
    rows_frame,
    text_cells,
)
from ltr.data.tables.repeats import without_repeats
from ltr.data.tables.source import TextFile, suffix_of
from ltr.errors import InputError
from ltr.progress import log
from ltr.public import public
from ltr.storage import Array

_TREC = Header(["query_id", "iteration", "question_id", "grade"], line=0, least=4, is_written=False)
PYTERRIER_NAMES = {"query_id": "qid", "question_id": "docno", "text": "query", "grade": "label"}
PAIR_KEY = "pair_key"
_QRELS_OR_POOL = replace(QRELS, parsers={**QRELS.parsers, PAIR_KEY: values.label})
_KEY = re.compile(r"pair/([^/\s]+)/([^/\s]+)/")  # The last slash shows that nothing was cut off.


class _Qrels(pd.DataFrame):
    """A frame of judgments that `pt.Experiment` can take as it is.

    That function first joins the judgments to its topics' `qid`. pandas refuses a join without a
    shared column, so in just that case the judgments take PyTerrier's names.
    """

    @property
    def _constructor(self) -> type[pd.DataFrame]:  # A selection of rows is of this class too.
        return _Qrels

    def merge(self, right: Any, *options: Any, **named: Any) -> pd.DataFrame:  # type: ignore[override]
        frame = pd.DataFrame(self)
        if list(pd.DataFrame(right).columns) == ["qid"] and not (options or named or "qid" in self):
            frame = frame.rename(columns=PYTERRIER_NAMES)
        return frame.merge(right, *options, **named)


@public
def read_qrels(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Read judgments as `query_id, question_id, grade`. Grades are integers if all are whole.

    `path` is a table of those three columns, TREC's or NTCIR's qrels, ranx's JSON, a LETOR file,
    or a filled table from `pool`. Name its `encoding` if that is not UTF-8.
    """
    qrels = _read(Path(path), encoding)
    # trec_eval's bindings, which PyTerrier and ir_measures use, refuse a grade such as 1.0.
    is_whole = ((qrels["grade"] % 1 == 0) & (qrels["grade"].abs() < 2**31)).all()
    return _Qrels(qrels.astype({"grade": "int64"}) if is_whole else qrels)


def _read(path: Path, encoding: str | None) -> pd.DataFrame:
    if is_letor(path, encoding=encoding):
        return read_letor(path, encoding=encoding)[list(QRELS.parsers)]
    batches: Iterable[Cells]
    if is_ranx(path):
        batches = [read_ranx(path, "grade")]
    elif suffix_of(path) in RECORD_SUFFIXES or path.is_dir():
        batches = read_cells(path, _QRELS_OR_POOL, encoding)
    elif _is_trec((text := TextFile(path, encoding)).head):
        batches = text_cells(path, text, QRELS, BLANKS, _TREC)
    else:
        batches = text_cells(path, text, _QRELS_OR_POOL)
    table = gather(_graded_rows(batches), QRELS)
    if not len(table):
        raise InputError(f"{path}: there are no judgments; write query id, question id and grade")
    return rows_frame(without_repeats(path, table, ["query_id", "question_id"]))


def _is_trec(head: list[str]) -> bool:
    first = next((line.strip() for line in head if line.strip() and line[0] != "#"), "")
    cells = first.split()
    has_three_columns = first.count("\t") == 2 or first.count(",") == 2
    return len(cells) == 4 and cells[3].strip('"')[-1:].isdigit() and not has_three_columns


@public
def write_qrels(
    qrels: Pairs,
    path: Path | str | None,
    *,
    format: Literal["tsv", "ntcir", "trec", "json"] | None = None,
) -> None:
    """Write `qrels` to `path`, or to standard output if that is None.

    `format` is `tsv` (query, question, grade), `ntcir` (the same with L0, L1, ...), `trec`, or
    `json` for ranx. By default it is `json` for a name that ends in .json, and otherwise `tsv`.
    """
    qrels = pair_frame(qrels, read_qrels, QRELS, "the judgments")[list(QRELS.parsers)]
    if qrels["grade"].hasnans:
        raise InputError("a row of the judgments has no grade; drop or mend it")
    format = format or ("json" if path and suffix_of(Path(path)) == ".json" else "tsv")
    if format == "tsv":
        write_delimited(qrels, path, header=False)
        return
    unfit = qrels["grade"][(qrels["grade"] % 1 != 0) | ((qrels["grade"] < 0) & (format == "ntcir"))]
    if len(unfit):
        raise InputError(f"{format} qrels cannot carry the grade {unfit.iloc[0]:g}; choose tsv")
    if format == "json":
        write_ranx(qrels.astype({"grade": "int64"}), "grade", path)
        return
    queries, questions, grades = (column_text(column) for _, column in qrels.items())
    queries, questions = (without_blanks(ids, f"{format} qrels") for ids in (queries, questions))
    trec = [queries, "0", questions, grades]
    parts = trec if format == "trec" else [queries, questions, joined(["L", grades], "")]
    with open_output(path) as stream:
        stream.write(lines_of(parts, " "))


def pair_key(query_id: str, question_id: str) -> str:
    """Both ids in a form that spreadsheets leave alone. They turn 007 into 7, and 1-2 into a date.

    The table that `ltr pool` writes has this key in each row, and the ids are read back from it.
    """
    return f"pair/{quote(query_id, safe='')}/{quote(question_id, safe='')}/"


def _graded_rows(batches: Iterable[Cells]) -> Iterator[Cells]:
    """A pool table's rows that have a grade, with their true ids. Other tables pass unchanged."""
    blank = 0
    for cells in batches:
        if PAIR_KEY not in cells.columns:
            yield cells
            continue
        is_graded = np.asarray(pc.not_equal(values.label(cells.columns["grade"]), ""))
        cells, blank = cells.where(is_graded), blank + int((~is_graded).sum())
        pairs = [_ids(cells, row) for row in range(len(cells.lines))]
        ids = {name: pa.array([p[n] for p in pairs], values.TEXT) for n, name in enumerate(PAIR)}
        yield replace(cells, columns=cells.columns | ids)
    if blank:
        log.info("%s: rows without a grade, which stay unjudged: %d", cells.source, blank)


def _ids(cells: Cells, row: int) -> list[str]:
    key = str(cells.columns[PAIR_KEY][row].as_py() or "").strip()
    if not key:  # The judge added this row.
        return [values.label(cells.columns[name][row : row + 1])[0].as_py() for name in PAIR]
    if not (ids := _KEY.fullmatch(key)):
        raise InputError(
            f"{cells.source}:{cells.lines[row]}: {PAIR_KEY} {key[:40]!r} is not as `ltr pool` "
            "wrote it; restore that cell, or empty it to use the row's own ids"
        )
    return [unquote(part) for part in ids.groups()]


def drop_unknown(
    labels: pd.DataFrame, column: str, is_known: "Array | pd.Series[bool]", source: object
) -> pd.DataFrame:
    """The rows whose `column` (`question_id` or `query_id`) is known; the rest are reported.

    `source` names the labels in the message. If no row is left, the ids do not match at all.
    """
    known = np.asarray(is_known, bool)
    if known.all():
        return labels
    unknown = labels[column][~known]
    thing = column.removesuffix("_id")
    found = (
        f"{source}: {len(unknown):,} of {len(labels):,} rows name an unknown {thing} "
        f"({unknown.nunique():,} distinct), such as {unknown.iloc[0]!r}"
    )
    if not known.any():
        raise InputError(f"{found}; use the same {thing} ids in every file")
    log.warning("%s; they are left out", found)
    return labels[known].reset_index(drop=True)
