"""The formats that are not delimited text: JSON, Parquet and Excel workbooks."""

import io
import json
import re
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ltr.data.tables.grid import Grid, grid_of
from ltr.data.tables.source import BLOCK_BYTES, TextFile, open_bytes, text_blocks
from ltr.data.tables.values import TEXT
from ltr.errors import InputError
from ltr.storage import Array

FORMULA_ERROR = "\ufdd0"  # Unicode keeps this for programs, so no text starts with it.
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*\bt=)"e"([^>]*(?<!/)>.*?<(?:\w+:)?v>)', re.S)
_SHEET_ROWS = 4096
_DAMAGED = (OSError, EOFError, BadGzipFile, zlib.error)


def cell_text(value: Any) -> str:
    """A typed value as a person would have typed it: 7.0 is 7, and a list gives levels."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return " > ".join(map(cell_text, value))
    return str(value)


def text_array(cells: list[Any]) -> Any:
    texts = list(map(cell_text, cells))
    try:
        return pa.array(texts, TEXT)
    except UnicodeEncodeError:  # Half an emoji, from text that was cut short in UTF-16.
        return pa.array([text.encode(errors="replace") for text in texts], TEXT)


def json_batches(path: Path, encoding: str | None) -> Iterator[tuple[Any, Array]]:
    """Tables of text, with the line of each row. Each has all the columns of the earlier ones."""
    decode = json.JSONDecoder(strict=False).decode
    line, names = 0, list[str]()
    for block in text_blocks(path, encoding):
        records, lines = [], []
        for text in block.decode().split("\n")[:-1]:
            line += 1
            if not (text := text.strip().lstrip("\ufeff")):
                continue
            try:
                record = decode(text)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{path}:{line}: this is not a JSON object; write one whole {{...}} a line"
                )
            records.append(record)
            lines.append(line)
        if any(records):
            table = _table_of(records, names)
            names = table.column_names
            yield table, np.array(lines)


def _table_of(records: list[dict[str, Any]], known: Sequence[str] = ()) -> Any:
    records = list(map(_flattened, records))
    names = dict.fromkeys(name for record in [known, *records] for name in record)
    return pa.table({name: text_array([row.get(name) for row in records]) for name in names})


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """Plain columns for the nested forms of WordPress, schema.org and chatbot tools."""
    flat = {
        name: value.get("rendered", value.get("text", value)) if isinstance(value, dict) else value
        for name, value in record.items()
    }
    if "acceptedAnswer" in flat and "name" in flat:
        flat["title"] = flat.pop("name")
    wordings = flat.get("questions")
    if isinstance(wordings, list) and wordings and all(isinstance(w, str) for w in wordings):
        first, *others = wordings
        del flat["questions"]
        flat |= {"question": first, "phrasings": "\n".join(others)}
    return flat


def json_lists(path: Path, encoding: str | None) -> dict[str, Any]:
    """A table for each list of objects in a JSON document, by its keys. JSON Lines has none."""
    text = TextFile(path, encoding)
    first, *others = [line.strip() for line in text.head if line.strip()] or ["{}"]
    if first.startswith("{") and first.endswith("}") and others[:1] and others[0].startswith("{"):
        return {}
    try:
        document = json.loads(b"".join(text) or b"{}", strict=False)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: broken JSON ({error.msg}); mend it") from error
    except RecursionError as error:
        raise InputError(
            f"{path}: this JSON is nested too deeply; give a list of objects"
        ) from error
    lists: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    waiting: deque[tuple[tuple[str, ...], Any]] = deque([((), document)])
    while waiting:
        keys, value = waiting.popleft()
        objects = [
            x for x in (value if isinstance(value, list) else [value]) if isinstance(x, dict)
        ]
        lists.setdefault(keys, []).extend(objects)
        waiting += (
            ((*keys, key), inner)
            for each in objects
            for key, inner in each.items()
            if isinstance(inner, list | dict)
        )
    if isinstance(document, dict) and any(map(any, list(lists.values())[1:])):
        del lists[()]  # The wrapper's own title is not a question's.
    return {".".join(keys): _table_of(objects) for keys, objects in lists.items() if any(objects)}


def parquet_batches(path: Path) -> Iterator[tuple[Any, Array]]:
    """Tables, with the number of each row."""
    import pyarrow.parquet as pq

    with open_bytes(path) as stream:
        try:
            file, done = pq.ParquetFile(stream, buffer_size=BLOCK_BYTES), 0
            yield file.schema_arrow.empty_table(), np.arange(0)
            # The file's own sizes are of encoded pages, which says little about the text.
            sample = next(file.iter_batches(1024), None)
            if sample is not None:
                rows = max(1, BLOCK_BYTES * len(sample) // max(1, sample.nbytes))
                for batch in file.iter_batches(rows):
                    yield pa.table(batch), np.arange(done, done + len(batch)) + 1
                    done += len(batch)
        except (pa.ArrowException, *_DAMAGED) as error:
            raise InputError(f"{path}: not a whole Parquet file; export it again") from error


def sheets(path: Path) -> list[tuple[str, Iterator[Grid]]]:
    """The name and rows of each visible sheet."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def grids(name: str) -> Iterator[Grid]:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        except CalamineError as error:
            raise damaged from error
        rows = sheet.to_python(skip_empty_area=False)
        # A cell merged downwards, such as a category, belongs to each of its rows.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        for start in range(0, len(rows), _SHEET_ROWS):
            batch = rows[start : start + _SHEET_ROWS]
            yield grid_of([[cell_text(cell) for cell in row] for row in batch], start + 1)

    damaged = InputError(f"{path}: not a readable workbook; save it as .xlsx, without a password")
    with open_bytes(path) as stream:
        try:
            book = CalamineWorkbook.from_filelike(_with_errors_marked(stream))
        except (CalamineError, zipfile.BadZipFile, *_DAMAGED) as error:
            raise damaged from error
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    return [(name, grids(name)) for name in visible]


def _with_errors_marked(workbook: IO[bytes]) -> IO[bytes]:
    """Calamine reads `#REF!` as an empty cell, so such a cell is turned into marked text."""
    if not zipfile.is_zipfile(workbook):
        workbook.seek(0)
        return workbook
    copy, marked = io.BytesIO(), rb'\1"str"\2' + FORMULA_ERROR.encode()
    with zipfile.ZipFile(workbook) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, _ERROR_CELL.sub(marked, source.read(name)))
    copy.seek(0)
    return copy
