"""The one place where tables are read: any format in, parsed columns and their lines out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data import records, values
from ltr.data.grid import Grid, split_blocks
from ltr.data.header import Header, find_header, first_and_all, rows_below, separator_of
from ltr.data.layouts import Layout, name_key
from ltr.data.source import TextFile, suffix_of
from ltr.errors import InputError
from ltr.parallel import read_ahead
from ltr.progress import log
from ltr.storage import Array

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls")
RECORD_SUFFIXES = (*JSON_SUFFIXES, *SHEET_SUFFIXES, ".parquet")
SUFFIXES = (".tsv", ".csv", ".txt", *RECORD_SUFFIXES)
LINE = "line"


@dataclass(frozen=True)
class Cells:
    """Some rows of a table, under our names but not yet parsed."""

    source: Path | str
    columns: dict[str, Any]
    lines: Array
    unused: Sequence[str] = ()

    def parsed(self, layout: Layout) -> Any:
        """An Arrow table of the layout's columns that are there, and `line`."""
        columns = {}
        for name in filter(self.columns.__contains__, layout.parsers):
            try:
                columns[name] = layout.parsers[name](self.columns[name])
            except values.BadCellError as error:
                value = records.cell_text(self.columns[name][error.row].as_py())
                shown = repr(value if len(value) <= 40 else value[:40] + "…")
                where = f"{self.source}:{self.lines[error.row]}"
                raise InputError(f"{where}: {name} {shown} {error.problem}") from error
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(
                    f"{self.source}: {name} holds {self.columns[name].type}; store it as plain "
                    "text or numbers"
                ) from error
        return pa.table({**columns, LINE: self.lines})


def read_table(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Any table with a header, every cell as trimmed text; an empty cell is ""."""
    tables = [
        pa.table({name: values.label(column) for name, column in cells.columns.items()})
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
    tables = [complete(cells.parsed(layout), layout) for cells in batches]
    return pa.concat_tables(tables or [complete(pa.table({LINE: np.arange(0)}), layout)])


def complete(table: Any, layout: Layout) -> Any:
    """`table` with the columns that it lacks, as if their cells were empty."""
    columns = {}
    for name, parse in layout.parsers.items():
        if name in table.column_names:
            columns[name] = table[name]
        else:
            kind = parse(pa.array([], values.TEXT)).type
            blank = {values.TEXT: "", pa.bool_(): False, pa.float64(): np.nan}.get(kind)
            columns[name] = pa.repeat(pa.scalar(blank, kind), len(table))
    return pa.table({**columns, LINE: table[LINE]})


def to_frame(table: Any) -> pd.DataFrame:
    return cast(pd.DataFrame, table.to_pandas())


def rows_frame(table: Any) -> pd.DataFrame:
    return to_frame(table.drop_columns(LINE))


def read_cells(path: Path, layout: Layout | None, encoding: str | None) -> Iterator[Cells]:
    """The table at `path` in batches. Without a layout, every column under its own name."""
    suffix = suffix_of(path)
    if suffix in SHEET_SUFFIXES:
        return _sheet_cells(path, layout)
    if suffix == ".parquet":
        return _record_cells(path, records.parquet_batches(path), layout)
    if suffix in JSON_SUFFIXES:
        return _record_cells(path, records.json_batches(path, encoding), layout)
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
    source, names = f"the {layout.name} frame, row", [str(name) for name in frame.columns]
    columns = {}
    for name, position in _positions(f"the {layout.name} frame", names, layout).items():
        series = frame.iloc[:, position]
        if series.dtype == object:
            columns[name] = records.text_array(series.where(series.notna(), None).tolist())
        else:
            columns[name] = _plain(pa.chunked_array(pa.array(series)))
    return Cells(source, columns, np.arange(len(frame)))


def _plain(column: Any) -> Any:
    array = column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return values.as_text(array) if array.type in (pa.string(), values.TEXT, pa.null()) else array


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
            )
        keys = [name_key(name) for name in names]
        repeated = [names[n] for n in found.values() if keys.count(keys[n]) > 1]
    if repeated:
        raise InputError(f"{where}: two columns are named {repeated[0]!r}; rename one")
    return found


def _unused(names: Sequence[str], found: dict[str, int]) -> list[str]:
    return [name for n, name in enumerate(names) if name.strip() and n not in found.values()]


def _record_cells(
    path: Path, batches: Iterable[tuple[Any, Array]], layout: Layout | None
) -> Iterator[Cells]:
    for table, lines in batches:
        names = table.column_names
        found = _positions(f"{path}:{lines[0]}" if len(lines) else path, names, layout)
        columns = {name: _plain(table.column(position)) for name, position in found.items()}
        yield Cells(path, columns, lines, _unused(names, found))


def _grid_cells(
    path: Path, grids: Iterable[Grid], layout: Layout | None, header: Header | None = None
) -> Iterator[Cells]:
    first, grids = first_and_all(grids)
    if first is None:
        return
    header = header or find_header(first, layout)
    if header is None and layout is not None and layout.order:
        header = Header(layout.order, 0, layout.least, is_written=False)
    if header is None:
        widest = int(first.filled[:20].argmax())
        header = Header(first.row(widest), int(first.lines[widest]), 1)
    found = _positions(f"{path}:{header.line}", header.names, layout)
    if layout and layout.order and header.is_written and len(header.names) == 1:
        log.info("%s:%d: %r is read as a header", path, header.line, header.names[0])
    for grid in grids:
        grid = rows_below(path, grid, header)
        columns = {name: grid.column(position) for name, position in found.items()}
        yield Cells(path, columns, grid.lines, _unused(header.names, found))


def _sheet_cells(path: Path, layout: Layout | None) -> Iterator[Cells]:
    """The sheets whose headers fit best; if none has one, the first that has anything."""
    opened = [(name, *first_and_all(grids)) for name, grids in records.sheets(path)]
    filled = {name: (first, grids) for name, first, grids in opened if first is not None}
    headers = {name: find_header(first, layout) for name, (first, _) in filled.items()}
    fits = {name: len(layout.positions(h.names)) for name, h in headers.items() if layout and h}
    chosen = [name for name in fits if fits[name] == max(fits.values())] or list(filled)[:1]
    if len(filled) > 1:
        log.info("%s: reading the sheet(s) %s, of %d", path, ", ".join(chosen), len(filled))
    for name in chosen:
        source = path.with_name(f"{path.name}[{name}]") if len(filled) > 1 else path
        yield from map(_without_errors, _grid_cells(source, filled[name][1], layout))


def _without_errors(cells: Cells) -> Cells:
    for name, column in cells.columns.items():
        for row in np.flatnonzero(pc.starts_with(column, records.FORMULA_ERROR))[:1]:
            raise InputError(
                f"{cells.source}:{cells.lines[row]}: {name} {column[row].as_py()[1:]!r} is the "
                "error of a formula; mend that cell"
            )
    return cells
