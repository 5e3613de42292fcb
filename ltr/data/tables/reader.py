"""The one place where tables are read: any format in, parsed columns and their lines out."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import Layout, name_key, seems_unpublished
from ltr.data.tables import records, values
from ltr.data.tables.grid import Grid, split_blocks
from ltr.data.tables.header import (
    Header,
    find_header,
    first_and_all,
    numbered_header,
    rows_below,
    separator_of,
)
from ltr.data.tables.source import TextFile, suffix_of
from ltr.errors import InputError
from ltr.parallel import read_ahead
from ltr.progress import log
from ltr.storage import Array

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls")
RECORD_SUFFIXES = (*JSON_SUFFIXES, *SHEET_SUFFIXES, ".parquet")
SUFFIXES = (".tsv", ".csv", ".txt", *RECORD_SUFFIXES)
LINE = "line"
ALL = ["*"]  # As `Layout.sheets`: all that have the columns.
_SQUAD_PARTS = ("questions", "queries", "qrels")


@dataclass(frozen=True)
class Cells:
    """Some rows of a table, under our names but not yet parsed."""

    source: Path | str
    columns: dict[str, Any]
    lines: Array
    # Where the layout has extras: the header, what it calls our columns, and its other columns.
    header: Sequence[str] = ()
    their_names: Mapping[str, str] = field(default_factory=dict)
    others: Mapping[str, Any] = field(default_factory=dict)
    sheet: str = ""  # The name of the sheet or JSON list that holds them.
    is_workbook: bool = False
    looks: Mapping[int, str] = field(default_factory=dict)  # See `records.looks_of_rows`.

    def parsed(self, layout: Layout) -> Any:
        """An Arrow table of the layout's columns, and `line`. One that is absent is left blank."""
        columns = {}
        for name, parser in layout.parsers.items():
            if name in self.columns:
                columns[name] = self.parse(name, self.columns[name], parser)
            else:
                kind = parser(pa.array([], values.TEXT)).type
                blank = {values.TEXT: "", pa.bool_(): False, pa.float64(): np.nan}.get(kind)
                columns[name] = pa.repeat(pa.scalar(blank, kind), len(self.lines))
        return pa.table({**columns, LINE: self.lines})

    def parse(self, name: str, column: Any, parser: values.Parser) -> Any:
        """One column, with the file and line in the message of any fault."""
        try:
            if self.is_workbook and column.type == values.TEXT:
                problem = "is a formula without a value; mend it, and save the workbook in Excel"
                values.refuse(pc.starts_with(column, records.FORMULA_ERROR), problem)
            return parser(column)
        except values.BadCellError as error:
            value = records.cell_text(column[error.row].as_py()).lstrip(records.FORMULA_ERROR)
            shown = repr(value if len(value) <= 40 else value[:40] + "…")
            where = f"{self.source}:{self.lines[error.row]}"
            raise InputError(f"{where}: {name} {shown} {error.problem}") from error
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"{self.source}: {name} holds {column.type}; store it as plain text or numbers"
            ) from error

    def text(self, name: str) -> Any:
        """One of our columns as trimmed text, which is blank if the table lacks it."""
        column = self.columns.get(name, pa.nulls(len(self.lines)))
        return replace(self, is_workbook=False).parse(name, column, values.label)

    def where(self, keep: Array) -> "Cells":
        columns, others = (
            {name: column.filter(keep) for name, column in part.items()}
            for part in (self.columns, self.others)
        )
        return replace(self, columns=columns, others=others, lines=self.lines[keep])


def read_table(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Any table with a header, every cell as trimmed text; an empty cell is ""."""
    tables = [
        pa.table({a: cells.parse(a, column, values.label) for a, column in cells.columns.items()})
        for cells in read_cells(Path(path), None, encoding)
    ]
    if not tables:
        raise InputError(f"{path}: the file is empty; give a table with a header")
    return to_frame(pa.concat_tables(tables, promote_options="default")).fillna("")


def read_rows(path: Path, layout: Layout, encoding: str | None) -> Any:
    table = gather(read_cells(path, layout, encoding), layout)
    if not len(table):
        log.warning("%s: the file has no rows", path)
    return table


def gather(batches: Iterable[Cells], layout: Layout) -> Any:
    """One Arrow table with all of the layout's columns, and `line`."""
    tables = [cells.parsed(layout) for cells in batches]
    return pa.concat_tables(tables or [Cells("", {}, np.arange(0)).parsed(layout)])


def with_columns(table: Any, /, **columns: Any) -> Any:
    """An Arrow table with these columns set or added. A list is of text."""
    new = {a: pa.array(b, values.TEXT) if isinstance(b, list) else b for a, b in columns.items()}
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | new)


def to_frame(table: Any) -> pd.DataFrame:
    return cast(pd.DataFrame, table.to_pandas())


def rows_frame(table: Any) -> pd.DataFrame:
    return to_frame(table.drop_columns(LINE))


def read_cells(path: Path, layout: Layout | None, encoding: str | None) -> Iterator[Cells]:
    """The table at `path` in batches. Without a layout, every column under its own name."""
    suffix = suffix_of(path)
    if suffix in SHEET_SUFFIXES:
        return _sheet_cells(path, layout)
    if layout and layout.name in _SQUAD_PARTS and records.is_squad(path):
        table = records.squad_table(path, encoding, layout.name)
        return iter([record_cells(f"{path}, item", table, layout)])
    if suffix == ".parquet" or (path.is_dir() and any(path.glob("*.parquet"))):
        return (
            record_cells(shard, table, layout, rows)
            for shard in records.shards_of(path)
            for table, rows in records.parquet_batches(shard)
        )
    if suffix in JSON_SUFFIXES:
        return _json_cells(path, layout, encoding)
    return text_cells(path, TextFile(path, encoding), layout)


def text_cells(
    path: Path,
    text: TextFile,
    layout: Layout | None,
    separator: str | None = None,
    header: Header | None = None,
) -> Iterator[Cells]:
    """Delimited text. The separator and the header are looked for unless they are given."""
    separator = separator or separator_of(path, text.head, layout)
    return _grid_cells(path, read_ahead(split_blocks(text, separator)), layout, header)


def frame_cells(frame: pd.DataFrame, layout: Layout) -> Cells:
    """A Python user's frame. Its rows count from 0 in messages."""
    names, name = [str(name) for name in frame.columns], f"the {layout.name} frame"

    def column(position: int) -> Any:
        return records.series_array(frame.iloc[:, position])

    found = _positions(name, names, layout)
    return _cells(f"{name}, row", names, found, column, np.arange(len(frame)), layout)


def with_our_names(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Our names for columns that have other tools' names, such as `qid`, `docno` and `label`."""
    names = [str(name) for name in frame.columns]
    ours = {frame.columns[place]: name for name, place in layout.positions(names).items()}
    # A file may call its grades scores, but a frame with scores is a run passed by mistake.
    return frame.rename(
        columns={theirs: name for theirs, name in ours.items() if theirs != "score"}
    )


def _positions(where: Path | str, names: Sequence[str], layout: Layout | None) -> dict[str, int]:
    if layout is None:
        found = {name.strip() or f"column {n + 1}": n for n, name in enumerate(names)}
        repeated = [name for n, name in enumerate(names) if n not in found.values()]
    else:
        found = layout.positions(names)
        if missing := layout.missing(found):
            raise InputError(
                f"{where}: no column {missing[0]} among {', '.join(names)[:200]!r}; name the "
                "columns in a header, or map yours with --columns YOURS=OURS"
                + " (YOURS may be a number, counted from 1)"
                * (not layout.order)
            )
        keys = [name_key(name) for name in names]
        repeated = [names[n] for n in found.values() if keys.count(keys[n]) > 1]
    if repeated:
        raise InputError(f"{where}: two columns are named {repeated[0]!r}; rename one")
    return found


def _cells(
    source: Path | str,
    names: Sequence[str],
    found: dict[str, int],
    column: Callable[[int], Any],
    lines: Array,
    layout: Layout | None,
) -> Cells:
    columns = {name: column(position) for name, position in found.items()}
    if layout is None or not layout.extras:
        return Cells(source, columns, lines)
    header = [name.strip() or f"column {n + 1}" for n, name in enumerate(names)]
    # A name may stand twice, and neither column may be overlooked.
    header = [name + " " * header[:n].count(name) for n, name in enumerate(header)]
    others = {a: column(n) for n, a in enumerate(header) if n not in found.values()}
    return Cells(source, columns, lines, header, {a: header[n] for a, n in found.items()}, others)


def record_cells(
    source: Path | str, table: Any, layout: Layout | None, lines: Array | None = None
) -> Cells:
    """An Arrow table. Without `lines`, its rows count from 1 in messages."""
    table, lines = table.flatten(), np.arange(len(table)) + 1 if lines is None else lines
    names, columns = table.column_names, list(map(records.plain_array, table.columns))
    found = _positions(f"{source}:{lines[0]}" if len(lines) else source, names, layout)
    return _cells(source, names, found, columns.__getitem__, lines, layout)


def _json_cells(path: Path, layout: Layout | None, encoding: str | None) -> Iterator[Cells]:
    """JSON Lines, or lists in a JSON document."""
    try:
        document = records.json_document(path, encoding) if suffix_of(path) == ".json" else None
        lists = records.json_lists(document)
        tables = {name: records.table_of(objects) for name, objects in lists.items()}
    except RecursionError as error:
        raise InputError(f"{path}: this JSON is nested too deeply; give a list") from error
    if document is None:
        names: list[str] = []  # Each batch has all the columns of the earlier ones.
        for rows in filter(None, records.json_lines(path, encoding)):
            table = records.table_of([*rows.values()], names)
            names = table.column_names
            yield record_cells(path, table, layout, np.array([*rows]))
    headers = {name: table.column_names for name, table in tables.items()}
    has_table = _fitting(headers, layout) if layout else tables
    if document and isinstance(document, dict) and not has_table:
        tables[""] = records.table_of([document])  # The file is a single row.
        headers[""] = tables[""].column_names
    for name in _chosen_parts(path, "list", headers, layout):
        source = f"{path}[{name}], item" if name else f"{path}, item"
        yield replace(record_cells(source, tables[name], layout), sheet=name)


def _sheet_cells(path: Path, layout: Layout | None) -> Iterator[Cells]:
    sheets = records.sheets(path, [] if not layout or layout.sheets == ALL else layout.sheets)
    opened, headers = {}, {}
    for name, grids in sheets.items():
        first, opened[name] = first_and_all(grids)
        if first is not None or (layout and name in layout.sheets):
            header = first and (numbered_header(first, layout) or find_header(first, layout))
            headers[name] = header.names if header else ()
    for name in _chosen_parts(path, "sheet", headers, layout):
        source = path.with_name(f"{path.name}[{name}]") if len(headers) > 1 else path
        looks = records.looks_of_rows(path, name) if layout and layout.name == "questions" else {}
        for cells in _grid_cells(source, opened[name], layout, is_sheet=True):
            yield replace(cells, sheet=name, is_workbook=True, looks=looks)


def _chosen_parts(
    path: Path, kind: str, headers: Mapping[str, Sequence[str]], layout: Layout | None
) -> list[str]:
    """The sheets or lists to read. Of several with questions, some may not be public."""
    chosen = (_fitting(headers, layout) if layout else []) or list(headers)[:1]
    if layout and layout.sheets and layout.sheets != ALL:
        chosen = [name for name in headers if name in layout.sheets]
        if missing := [name for name in layout.sheets if name not in headers]:
            raise InputError(f"{path}: there is no {kind} {missing[0]!r}; correct --sheets")
    elif layout and layout.extras and len(chosen) > 1 and not layout.sheets:
        remedy = f"name those to publish, as in --sheets {shlex.quote(chosen[0])}, or A,B for two"
        raise InputError(
            f"{path}: the {kind}s {', '.join(chosen)} all hold {layout.name}; "
            + (remedy if layout.name == "questions" else "keep one")
        )
    elif layout and layout.name == "questions" and not layout.sheets:
        for name in filter(seems_unpublished, chosen):
            raise InputError(
                f"{path}: the {kind} {name} may not be meant for visitors; to publish it, add "
                f"--sheets {shlex.quote(name)}"
            )
    if kind == "sheet" and (others := [name for name in headers if name not in chosen]):
        log.info("%s: not reading the sheet(s) %s", path, ", ".join(others))
    return chosen


def _fitting(headers: Mapping[str, Sequence[str]], layout: Layout) -> list[str]:
    """The sheets or lists that have the columns of this table."""
    found = {part: layout.positions(header) for part, header in headers.items()}
    found = {part: ours for part, ours in found.items() if not layout.missing(ours)}
    if layout.name != "questions":
        return [part for part in found if len(found[part]) == max(map(len, found.values()))]
    ranks = {
        part: tuple(name in ours for name in ("best_answer", "title", "body"))
        for part, ours in found.items()
    }

    def is_lesser(part: str, other: str) -> bool:
        # A list within a list is a category's questions, or a question's comments.
        inner, outer = sorted((part, other), key=len, reverse=True)
        is_nested = not outer or inner.startswith(f"{outer}.")
        is_note = ranks[part] == (False, False, True)  # Such as a sheet that lists the revisions.
        return (is_nested or is_note) and ranks[part] < ranks[other]

    return [part for part in found if not any(is_lesser(part, other) for other in found)]


def _grid_cells(
    path: Path,
    grids: Iterable[Grid],
    layout: Layout | None,
    header: Header | None = None,
    is_sheet: bool = False,
) -> Iterator[Cells]:
    first, grids = first_and_all(grids)
    if first is None:
        return
    header = header or numbered_header(first, layout) or find_header(first, layout)
    if header is None and layout is not None and layout.order:
        header = Header(layout.order, 0, layout.least, is_written=False)
    if header is None:
        widest = int(first.filled[:20].argmax())
        header = Header(first.row(widest), int(first.lines[widest]), 1)
    if is_sheet and layout and layout.extras:  # A remark beside the table is a column too.
        unnamed = [""] * (int(first.widths.max()) - len(header.names))
        header = replace(header, names=[*header.names, *unnamed])
    found = _positions(f"{path}:{header.line}", header.names, layout)
    if layout and layout.order and header.is_written and len(header.names) == 1:
        log.info("%s:%d: %r is read as a header", path, header.line, header.names[0])
    for grid in grids:
        grid = rows_below(path, grid, header)
        yield _cells(path, header.names, found, grid.column, grid.lines, layout)
