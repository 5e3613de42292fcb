"""The table that `ltr pool` writes, read back as judgments after a spreadsheet has saved it.

Spreadsheets change ids: 007 becomes 7, and 1-2 becomes a date. So each row also has a key that
holds both ids in a form that they leave alone, and the ids are read from that key.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa

from ltr.data.layouts import PAIR, QRELS
from ltr.data.tables import values
from ltr.data.tables.reader import Cells
from ltr.errors import InputError
from ltr.progress import log

PAIR_KEY = "pair_key"
QRELS_OR_POOL = replace(QRELS, parsers={**QRELS.parsers, PAIR_KEY: values.label})
_KEY = re.compile(r"pair/([^/\s]+)/([^/\s]+)/")  # The last slash shows that nothing was cut off.


def pair_key(query_id: str, question_id: str) -> str:
    return f"pair/{quote(query_id, safe='')}/{quote(question_id, safe='')}/"


def graded_rows(batches: Iterable[Cells]) -> Iterator[Cells]:
    """A pool table's rows that have a grade, with their true ids. Other tables pass unchanged."""
    blank = 0
    for cells in batches:
        if PAIR_KEY not in cells.columns:
            yield cells
            continue
        grades = values.label(cells.columns["grade"]).to_pylist()
        rows = np.flatnonzero([bool(grade) for grade in grades])
        blank += len(grades) - len(rows)
        pairs = [_ids(cells, row) for row in rows.tolist()]
        columns = {
            name: pa.array([p[n] for p in pairs], values.TEXT) for n, name in enumerate(PAIR)
        }
        columns["grade"] = cells.columns["grade"].take(rows)
        yield replace(cells, columns=columns, lines=cells.lines[rows])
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
