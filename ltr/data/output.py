"""Results as UTF-8 text, in a file that appears whole or on standard output."""

import gzip
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.guard import claim_output
from ltr.data.tables import values
from ltr.data.tables.reader import SHEET_SUFFIXES
from ltr.data.tables.records import text_array
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError
from ltr.storage import staged_file

_ROWS_AT_ONCE = 20_000


@contextmanager
def output_file(path: Path | str) -> Iterator[Path]:
    """Yield a path to write. It becomes `path` if the guard allows that and the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file to write")
    claim_output(path)
    with staged_file(path) as staging:
        yield staging


@contextmanager
def open_output(path: Path | str | None) -> Iterator[TextIO]:
    """Standard output for None. A name that ends in .gz is compressed."""
    if path is None or str(path) == "/dev/stdout":  # Opening that again would undo the shell's >>.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        yield sys.stdout
        sys.stdout.flush()
        return
    if (suffix := suffix_of(Path(path))) in (*SHEET_SUFFIXES, ".parquet"):
        raise InputError(f"{path}: ltr writes text, not {suffix}; name it .csv, which Excel opens")
    with output_file(path) as staging, staging.open("wb") as file:
        is_gzip = Path(path).suffix.lower() == ".gz"
        stream = gzip.GzipFile("", "wb", 4, file, mtime=0) if is_gzip else file
        with io.TextIOWrapper(stream, "utf-8", newline="\n") as text:
            yield text


def joined(parts: Sequence[Any], separator: str) -> Any:
    """Arrays of text and constant strings, joined row by row."""
    arrays = [pa.scalar(part, values.TEXT) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*arrays, pa.scalar(separator, values.TEXT))


def lines_of(parts: Sequence[Any], separator: str) -> str:
    last = parts[-1] + "\n" if isinstance(parts[-1], str) else joined([parts[-1], ""], "\n")
    return str(values.content_of(joined([*parts[:-1], last], separator)).data, "utf-8")


def column_text(column: "pd.Series[Any]") -> Any:
    """A column as it is written: numbers in their shortest exact form, nothing for unknown."""
    if column.dtype == object:
        return text_array(column.where(column.notna(), None).tolist())
    array = pa.chunked_array(pa.array(column)).combine_chunks()
    if pa.types.is_timestamp(array.type):
        return pc.replace_substring_regex(values.as_text(array), r"\.0+$", "")
    return values.as_text(array)


def without_blanks(ids: Any, form: str) -> Any:
    """`ids`, for a format in which blanks separate the columns."""
    content = values.content_of(ids)
    if ((content <= ord(" ")) | (content > 127)).any():
        spaced = ids.filter(pc.match_substring_regex(ids, r"[\s\pZ]"))
        if len(spaced):
            raise InputError(
                f"the id {spaced[0].as_py()!r} holds a space, which {form} cannot carry; "
                "rename it or choose a tab-separated format"
            )
    return ids


def write_table(frame: pd.DataFrame, path: Path | str | None) -> None:
    """A table for a person: text that a spreadsheet would run as a formula gets a leading '."""
    write_delimited(frame, path, header=True, for_spreadsheet=True)


def write_delimited(
    frame: pd.DataFrame, path: Path | str | None, *, header: bool, for_spreadsheet: bool = False
) -> None:
    """CSV if the name says so, otherwise TSV."""
    separator = "," if path is not None and suffix_of(Path(path)) == ".csv" else "\t"

    def cells(column: "pd.Series[Any]") -> Any:
        text = column_text(column)
        if pd.api.types.is_numeric_dtype(column):
            return text
        return _quoted(_defused(text) if for_spreadsheet else text, separator)

    with open_output(path) as stream:
        if for_spreadsheet and separator == ",":
            stream.write("\ufeff")  # Without it Excel misreads Japanese.
        if header:
            names = cells(pd.Series(frame.columns.map(str)))
            stream.write(separator.join(names.to_pylist()) + "\n")
        for start in range(0, len(frame), _ROWS_AT_ONCE):
            rows = frame.iloc[start : start + _ROWS_AT_ONCE]
            stream.write(lines_of([cells(column) for _, column in rows.items()], separator))


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Every column as text, which the readers parse as they would a file's."""
    import pyarrow.parquet as pq

    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    columns = [column_text(column) for _, column in frame.items()]
    with staged_file(path) as staging:
        pq.write_table(pa.table(columns, names=list(map(str, frame.columns))), staging)


def _defused(text: Any) -> Any:
    is_formula = pc.match_substring_regex(text, r"^(\s*[=+\-@＝＋－＠]|[\t\r])")
    if not pc.any(is_formula).as_py():
        return text
    is_number = pc.match_substring_regex(text, r"^-\d+(\.\d+)?$")
    return pc.if_else(pc.and_not(is_formula, is_number), joined(["'", text], ""), text)


def _quoted(text: Any, separator: str) -> Any:
    content = values.content_of(text)
    if not ((content < 14) | (content == ord('"')) | (content == ord(separator))).any():
        return text
    quoted = joined(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f'["\r\n{separator}]'), quoted, text)
