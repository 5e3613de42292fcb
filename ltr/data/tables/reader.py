"""The one place where tables are read: any format in, parsed columns and their lines out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import UNPUBLISHED_NAME, Layout, name_key
from ltr.data.tables import records, values
from ltr.data.tables.grid import Grid, split_blocks
from ltr.data.tables.header import Header, find_header, first_and_all, rows_below, separator_of
from ltr.data.tables.headerless import numbered_header, refuse_headerless_questions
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

    def parsed(self, layout: Layout) -> Any:
        """An Arrow table of the layout's columns that are there, and `line`."""
        present = filter(self.columns.__contains__, layout.parsers)
        columns = {n: self.parse(n, self.columns[n], layout.parsers[n]) for n in present}
        return pa.table({**columns, LINE: self.lines})

    def parse(self, name: str, column: Any, parser: values.Parser) -> Any:
        """One column, with the file and line in the message of any fault."""
        try:
            return parser(column)
        except values.BadCellError as error:
            value = records.cell_text(column[error.row].as_py())
            shown = repr(value if len(value) <= 40 else value[:40] + "…")
            where = f"{self.source}:{self.lines[error.row]}"
            raise InputError(f"{where}: {name} {shown} {error.problem}") from error
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"{self.source}: {name} holds {column.type}; store it as plain text or numbers"
            ) from error

    def where(self, keep: Array) -> "Cells":
        columns, others = (
            {name: column.filter(keep) for name, column in part.items()}
            for part in (self.columns, self.others)
        )
        return replace(self, columns=columns, others=others, lines=self.lines[keep])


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
    names = [str(name) for name in frame.columns]

    def column(position: int) -> Any:
        series = frame.iloc[:, position]
        if series.dtype == object:
            return records.text_array(series.where(series.notna(), None).tolist())
        return _plain(pa.chunked_array(pa.array(series)))

    found = _positions(f"the {layout.name} frame", names, layout)
    return _cells(
        f"the {layout.name} frame, row", names, found, column, np.arange(len(frame)), layout
    )


def with_our_names(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Our names for columns that have other tools' names, such as `qid`, `docno` and `label`."""
    names = [str(name) for name in frame.columns]
    ours = {frame.columns[place]: name for name, place in layout.positions(names).items()}
    # A file may call its grades scores, but a frame with scores is a run passed by mistake.
    return frame.rename(
        columns={theirs: name for theirs, name in ours.items() if theirs != "score"}
    )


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
    header = [name.strip() for name in names]
    # A name may stand twice, and neither column may be overlooked.
    header = [name + " " * header[:n].count(name) for n, name in enumerate(header)]
    others = {a: column(n) for n, a in enumerate(header) if a.strip() and n not in found.values()}
    return Cells(source, columns, lines, header, {a: header[n] for a, n in found.items()}, others)


def _record_cells(
    source: Path | str, batches: Iterable[tuple[Any, Array]], layout: Layout | None
) -> Iterator[Cells]:
    for table, lines in batches:
        names, columns = table.column_names, [_plain(column) for column in table.columns]
        found = _positions(f"{source}:{lines[0]}" if len(lines) else source, names, layout)
        yield _cells(source, names, found, columns.__getitem__, lines, layout)


def _json_cells(path: Path, layout: Layout | None, encoding: str | None) -> Iterator[Cells]:
    """JSON Lines, or the lists in a JSON document whose objects fit the layout best."""
    lists = records.json_lists(path, encoding) if suffix_of(path) == ".json" else {}
    if not lists:
        yield from _record_cells(path, records.json_batches(path, encoding), layout)
    lists = _published(path, lists) if layout and layout.extras else lists
    headers = {name: table.column_names for name, table in lists.items()}
    chosen = (layout.best_fitting(headers) if layout else []) or list(lists)[:1]
    if len(lists) > 1:
        log.info(
            "%s: reading the list(s) %s, of %d", path, ", ".join(chosen) or "at the top", len(lists)
        )
    for name in chosen:
        batch = lists[name], np.arange(len(lists[name])) + 1
        yield from _record_cells(f"{path}{f'[{name}]' if name else ''}, item", [batch], layout)


def _published(path: Path, parts: dict[str, Any]) -> dict[str, Any]:
    """The sheets or lists whose names do not mark them as drafts."""
    drafts = [name for name in parts if UNPUBLISHED_NAME.search(name)]
    if drafts:
        log.info("%s: leaving out %s, as not published", path, ", ".join(drafts))
    return {name: part for name, part in parts.items() if name not in drafts}


def _grid_cells(
    path: Path, grids: Iterable[Grid], layout: Layout | None, header: Header | None = None
) -> Iterator[Cells]:
    first, grids = first_and_all(grids)
    if first is None:
        return
    header = header or numbered_header(first, layout) or find_header(first, layout)
    if header is None and layout is not None and layout.order:
        header = Header(layout.order, 0, layout.least, is_written=False)
    if header is None:
        refuse_headerless_questions(path, first, layout)
        widest = int(first.filled[:20].argmax())
        header = Header(first.row(widest), int(first.lines[widest]), 1)
    found = _positions(f"{path}:{header.line}", header.names, layout)
    if layout and layout.order and header.is_written and len(header.names) == 1:
        log.info("%s:%d: %r is read as a header", path, header.line, header.names[0])
    for grid in grids:
        grid = rows_below(path, grid, header)
        yield _cells(path, header.names, found, grid.column, grid.lines, layout)


def _sheet_cells(path: Path, layout: Layout | None) -> Iterator[Cells]:
    """The sheets whose headers fit best; if none has one, the first that has anything."""
    opened = [(name, *first_and_all(grids)) for name, grids in records.sheets(path)]
    filled = {name: (first, grids) for name, first, grids in opened if first is not None}
    filled = _published(path, filled) if layout and layout.extras else filled
    found = {name: find_header(first, layout) for name, (first, _) in filled.items()}
    headers = {name: header.names for name, header in found.items() if header}
    chosen = (layout.best_fitting(headers) if layout else []) or list(filled)[:1]
    if len(filled) > 1:
        log.info("%s: reading the sheet(s) %s, of %d", path, ", ".join(chosen), len(opened))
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
