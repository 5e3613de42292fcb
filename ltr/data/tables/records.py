"""The formats that are not delimited text: JSON, Parquet and Excel workbooks."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from gzip import BadGzipFile
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.data.tables.grid import Grid, grid_of
from ltr.data.tables.source import (
    BLOCK_BYTES,
    NAME_THE_ENCODING,
    open_bytes,
    suffix_of,
    text_blocks,
    text_chunks,
)
from ltr.data.tables.values import TEXT, as_text
from ltr.errors import InputError
from ltr.storage import Array

Record = dict[str, Any]

FORMULA_ERROR = "\ufdd0"  # Unicode keeps this for programs, so no text starts with it.
SHARD = re.compile(r"(.+)-\d+-of-(\d+)(?:-\w+)?\.parquet")  # As in train-00000-of-00002.parquet.
# The XML of a cell that is not empty: its prefix, its attributes and its content.
_CELL = re.compile(rb"<(\w+:|)c\b([^<>]*)(?<!/)>(.*?)</\1c>", re.S)
_STYLED = re.compile(rb'<(?:\w+:)?c r="[A-Z]+(\d+)"[^<>]*? s="(\d+)"[^<>]*(?<!/)>')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^<>]*\bhidden="(?:1|true)")[^<>]*?\br="(\d+)"')
_OFF = ("0", "false")
_MOST_EMPTY_CELLS = 2_000_000
_GROUP_NAMES = ("category", "カテゴリ", "name", "title", "group")
_SHEET_ROWS = 4096
_DAMAGED = (OSError, EOFError, BadGzipFile, zlib.error)


def cell_text(value: Any) -> str:
    """A typed value as a person would have typed it: 7.0 is 7, and a list gives levels."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | tuple):
        value = list(value)
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict) or _holds_objects(value):
        return json.dumps(value, ensure_ascii=False, default=_json_value)
    if isinstance(value, list):
        return " > ".join(map(cell_text, value))
    return str(value)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and dict in map(type, value)


def _json_value(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.number | np.bool_) else str(value)


def text_array(cells: list[Any]) -> Any:
    texts = list(map(cell_text, cells))
    try:
        return pa.array(texts, TEXT)
    except UnicodeEncodeError:  # Half an emoji, from text that was cut short in UTF-16.
        return pa.array([text.encode(errors="replace") for text in texts], TEXT)


def plain_array(column: Any) -> Any:
    """A chunked Arrow column as one array of text, numbers or times."""
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type):
        return text_array(array.to_pylist())
    return as_text(array) if array.type in (pa.string(), TEXT, pa.null()) else array


def series_array(column: "pd.Series[Any]") -> Any:
    if column.dtype == object:
        return text_array(column.where(column.notna(), None).tolist())
    return plain_array(pa.chunked_array(pa.array(column)))


def json_lines(
    path: Path, encoding: str | None, parse_float: Callable[[str], Any] = float
) -> Iterator[dict[int, Record]]:
    """The objects of each block of a JSON Lines file, by their line."""
    decode, line = json.JSONDecoder(strict=False, parse_float=parse_float).decode, 0
    for block in text_blocks(path, encoding):
        records = {}
        for text in block.decode().split("\n")[:-1]:
            line += 1
            # Where files were joined, a later line may start with a byte-order mark.
            if text := text.strip().lstrip("\ufeff"):
                with suppress(ValueError, RecursionError):
                    records[line] = decode(text)
                if not isinstance(records.get(line), dict):
                    raise InputError(
                        f"{path}:{line}: this is not a JSON object; write one whole {{...}} a line"
                    )
        yield records


def table_of(records: list[Record], known: Sequence[str] = ()) -> Any:
    records = list(map(_flattened, records))
    names = dict.fromkeys(name for record in [known, *records] for name in record)
    return pa.table({name: text_array([row.get(name) for row in records]) for name in names})


def _flattened(record: Record) -> Record:
    """An inner object's fields become columns such as `meta.draft`, so that none goes unseen.

    WordPress keeps a text under `rendered`, schema.org under `text`, and chatbot tools list a
    question's wordings under `questions`.
    """
    flat = {}
    for name, value in record.items():
        if not isinstance(value, dict):
            flat[name] = value
            continue
        for key, inner in _flattened(value).items():
            flat[name if key in ("rendered", "text") else f"{name}.{key}"] = inner
    if "acceptedAnswer" in flat and "name" in flat:
        flat["title"] = flat.pop("name")
    wordings = flat.get("questions")
    if isinstance(wordings, list) and wordings and all(isinstance(w, str) for w in wordings):
        first, *others = flat.pop("questions")
        flat |= {"question": first, "phrasings": "\n".join(others)}
    return flat


def json_document(path: Path, encoding: str | None) -> Any:
    """The content of a `.json` file, or None if it is JSON Lines."""
    chunks = text_chunks(path, encoding)  # A document may be one line of any length.
    if re.match(rb"(?:\xef\xbb\xbf)?\s*\{.*\}[ \t\r]*\n\s*\{", first := next(chunks, b"")):
        return None
    try:
        text = b"".join([first, *chunks]).decode("utf-8-sig")
        return json.loads(text if text.strip() else "{}", strict=False)
    except UnicodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text; {NAME_THE_ENCODING}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: broken JSON ({error.msg}); mend it") from error


def json_lists(
    value: Any, name: str = "", group: Mapping[str, Any] = {}
) -> dict[str, list[Record]]:
    """Each list of objects in a JSON document, under its keys joined by dots.

    An object that holds a list is a group, such as a category. The objects in that list get the
    group's name as their category, and its other fields as columns, since it may be a draft.
    """
    lists: dict[str, list[Record]] = {}
    for each in value if isinstance(value, list) else [value]:
        if not isinstance(each, dict):
            continue
        passed = dict(group)
        if isinstance(value, list):
            lists.setdefault(name, []).append(passed | each)
            fields = {k: v for k, v in each.items() if not _holds_objects(v)}
            if label := next((key for key in _GROUP_NAMES if key in fields), None):
                passed["category"] = [*passed.get("category", ()), fields.pop(label)]
            for key in fields.keys() - {"id", "slug", "description"}:
                passed[f"{name.rpartition('.')[2] or 'group'}.{key}"] = fields[key]
        for key, inner in each.items():
            if isinstance(inner, list | dict):
                for path, found in json_lists(inner, f"{name}.{key}".lstrip("."), passed).items():
                    lists.setdefault(path, []).extend(found)
    return lists


def is_squad(path: Path) -> bool:
    """Whether this is a reading-comprehension set in SQuAD's JSON, or as hubs store that."""
    first = shards_of(path)[0]
    if suffix_of(first) == ".json":
        start = next(text_chunks(first, None), b"")
        return bool(re.search(rb'"paragraphs"\s*:\s*\[\s*\{\s*"(qas|context)"', start))
    names = next(parquet_batches(first))[0].column_names if suffix_of(first) == ".parquet" else ()
    return {"id", "context", "question", "answers"} <= set(names)


def squad_table(path: Path, encoding: str | None, part: str) -> Any:
    """The passages as `questions`, the questions as `queries`, or which go together as `qrels`.

    A passage's id is a hash of its text, so it is the same in every split and every format.
    """
    passages, queries = {}, []
    try:
        for row in (row for shard in shards_of(path) for row in _squad_rows(shard, encoding)):
            key = "p" + hashlib.blake2b(row["context"].encode(), digest_size=8).hexdigest()
            title = row.get("title", "")
            body = row["context"].removeprefix(f"{title} [SEP] ")  # JSQuAD repeats the title.
            passages[key] = {"question_id": key, "title": title, "body": body}
            if not row.get("is_impossible") and '"text": []' not in cell_text(row["answers"]):
                pair = {"query_id": row["id"], "question_id": key, "grade": 1}
                queries.append(pair | {"text": row["question"]})
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: not in SQuAD's layout ({error}); fetch it again") from error
    return table_of([*passages.values()] if part == "questions" else queries)


def _squad_rows(path: Path, encoding: str | None) -> list[Record]:
    if suffix_of(path) == ".parquet":
        return [row for table, _ in parquet_batches(path) for row in table.to_pylist()]
    return [
        asked | {"title": article.get("title", ""), "context": paragraph["context"]}
        for article in json_document(path, encoding)["data"]
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"] or [{"is_impossible": True}]
    ]


def shards_of(path: Path) -> list[Path]:
    """The files of one table: those of a folder, all the shards of a split, or one file."""
    if path.is_dir():
        numbered = sorted(path.glob("*_[0-9][0-9][0-9][0-9].json"))  # As in jaquad_dev_0000.json.
        is_one_split = len({file.stem[:-4] for file in numbered}) == 1
        return sorted(path.glob("*.parquet")) or (numbered if is_one_split else [path])
    if not (named := SHARD.fullmatch(path.name)):
        return [path]
    others = ((file, SHARD.fullmatch(file.name)) for file in sorted(path.parent.iterdir()))
    shards = [file for file, match in others if match and match.groups() == named.groups()]
    if len(shards) != int(named[2]):
        raise InputError(
            f"{path}: {len(shards)} of its {int(named[2])} shards are here; fetch the others, or "
            "rename a shard to read it alone"
        )
    return shards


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


def sheets(path: Path, named: Sequence[str] = ()) -> dict[str, Iterator[Grid]]:
    """The rows of each sheet that is `named`, or else of each visible one."""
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
            book = CalamineWorkbook.from_filelike(_checked_workbook(path, stream))
        except (CalamineError, zipfile.BadZipFile, *_DAMAGED) as error:
            raise damaged from error
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    return {name: grids(name) for name in book.sheet_names if name in (named or visible)}


def looks_of_rows(path: Path, name: str) -> dict[int, str]:
    """The lines of a sheet that are hidden or have a struck cell, which calamine does not tell."""
    with open_bytes(path) as stream, suppress(zipfile.BadZipFile, KeyError, StopIteration):
        book = zipfile.ZipFile(stream)

        def elements(part: str, tags: str) -> list[Any]:
            is_there = f"xl/{part}" in book.namelist()
            return ElementTree.XML(book.read(f"xl/{part}")).findall(tags) if is_there else []

        sheet = next(s for s in elements("workbook.xml", "*/{*}sheet") if s.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        files = {r.get("Id"): r.get("Target") for r in elements("_rels/workbook.xml.rels", "*")}
        content = book.read("xl/" + files[link].removeprefix("/xl/"))
        strikes = (font.find("{*}strike") for font in elements("styles.xml", "{*}fonts/*"))
        fonts = [n for n, s in enumerate(strikes) if s is not None and s.get("val") not in _OFF]
        styles = enumerate(elements("styles.xml", "{*}cellXfs/*"))
        struck = {b"%d" % n for n, style in styles if int(style.get("fontId", 0)) in fonts}
        looks = {int(row): "struck row" for row, s in _STYLED.findall(content) if s in struck}
        return looks | {int(row): "hidden row" for row in _HIDDEN_ROW.findall(content)}
    return {}  # The old binary format is not a zip file.


def _checked_workbook(path: Path, workbook: IO[bytes]) -> IO[bytes]:
    """A copy that calamine can read safely. It would fill in every empty cell of a sheet."""
    if not zipfile.is_zipfile(workbook):
        workbook.seek(0)
        return workbook
    copy = io.BytesIO()
    with zipfile.ZipFile(workbook) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if "worksheets/" in name:
                _refuse_far_cells(path, content)
                content = _CELL.sub(_with_error_marked, content)
            target.writestr(name, content)
    copy.seek(0)
    return copy


def _refuse_far_cells(path: Path, sheet: bytes) -> None:
    cells = re.findall(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>', sheet)
    lowest = max(cells, key=lambda cell: int(cell[1]), default=(b"A", b"1"))
    widest = max(cells, key=lambda cell: (len(cell[0]), cell[0]), default=lowest)
    width = sum((letter - 64) * 26**place for place, letter in enumerate(widest[0][::-1]))
    if width * int(lowest[1]) > _MOST_EMPTY_CELLS + 20 * len(cells):
        far = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, widest)))
        raise InputError(
            f"{path}: a sheet reaches to {far}, which is over the limit of {_MOST_EMPTY_CELLS:,} "
            "empty cells; delete the stray cells outside the table"
        )


def _with_error_marked(cell: re.Match[bytes]) -> bytes:
    """Calamine reads `#REF!`, and a formula that was never calculated, as an empty cell."""
    prefix, attributes, content = cell.groups()
    if b"<%bf" % prefix not in content and b't="e"' not in attributes:
        return cell[0]
    value = re.search(rb"<%bv\b[^<>]*>([^<]+)" % prefix, content)
    is_empty_text = b't="str"' in attributes and b"<%bv" % prefix in content
    if b't="e"' not in attributes and (value or is_empty_text):
        return cell[0]
    marked = FORMULA_ERROR.encode() + (value[1] if value else b"=")
    start = re.sub(rb' t="\w+"', b"", attributes) + b' t="str"'
    return b"<%bc%b><%bv>%b</%bv></%bc>" % (prefix, start, prefix, marked, prefix, prefix)
