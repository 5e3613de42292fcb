"""Results as UTF-8 text, in a file that appears whole or on standard output.

A guard sees that no command writes over something that the user still needs.
"""

import gzip
import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.discovery import part_of, recognised_files
from ltr.data.tables import values
from ltr.data.tables.reader import SHEET_SUFFIXES
from ltr.data.tables.records import series_array
from ltr.data.tables.source import open_bytes, suffix_of
from ltr.errors import InputError
from ltr.storage import staged_file

_WORKSPACE_ENTRIES = ("workspace.json", "workspace.spare.json", "index", "models", "clicks.sqlite")


@contextmanager
def output_file(path: Path | str) -> Iterator[Path]:
    """Yield a path to write. It becomes `path` if the guard allows that and the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file to write")
    if guard := active_guard.get():
        guard.claim(path)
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
    array = series_array(column)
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
        stream.write(lines_of([cells(column) for _, column in frame.items()], separator))


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Every column as text, which the readers parse as they would a file's."""
    import pyarrow.parquet as pq

    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    columns = [column_text(column) for _, column in frame.items()]
    with staged_file(path) as staging:
        pq.write_table(pa.table(columns, names=list(map(str, frame.columns))), staging)


def _defused(text: Any) -> Any:
    is_formula = pc.match_substring_regex(text, r"^(\s*[=+\-@＝＋－＠]|[\t\r])")
    is_number = pc.match_substring_regex(text, r"^-\d+(\.\d+)?$")
    return pc.if_else(pc.and_not(is_formula, is_number), joined(["'", text], ""), text)


def _quoted(text: Any, separator: str) -> Any:
    content = values.content_of(text)
    if not ((content < 14) | (content == ord('"')) | (content == ord(separator))).any():
        return text
    quoted = joined(['"', pc.replace_substring(text, '"', '""'), '"'], "")
    return pc.if_else(pc.match_substring_regex(text, f'["\r\n{separator}]'), quoted, text)


# The kinds of output that may replace only an earlier one of their kind, which holds one of these
# near its start. Reports of release 0.1.0 name no generator, and are known by their style sheet.
_SIGNATURES = {
    "report": [
        '<meta name="generator" content="ltr">',
        '"Noto Sans CJK JP", sans-serif; color: #1c2430',
    ],
    "latex": ["% Written by ltr"],
    "backup": ["ltrL"],
}
_NAMES = {"report": "a report of ltr", "latex": "a table of ltr", "backup": "a copy of the log"}


@dataclass
class Guard:
    """What one command reads, and what it has written so far."""

    inputs: Sequence[Path]
    workspace: Path
    data: Sequence[Path]  # That of the command, and that which the workspace was built from.
    written: set[Path] = field(default_factory=set)

    def check(self, path: Path, kind: str = "file") -> None:
        """Raise unless `path` is safe to write."""
        if path.exists() and not path.is_file():
            return  # A folder's files are checked one by one, and a pipe holds nothing.
        if problem := self._conflict(path.resolve()) or (
            kind in _SIGNATURES and _misfit(path, kind)
        ):
            raise InputError(f"{path}: {problem}; write to another file")

    def claim(self, path: Path, kind: str = "file") -> None:
        """Check a file that is about to be written, so that no other output can replace it."""
        self.check(path, kind)
        self.written.add(path.resolve())

    def _conflict(self, path: Path) -> str | None:
        if path in self.written or _is_among(path, self.inputs):
            return "this command already uses that file"
        workspaces = [folder for folder in path.parents if (folder / "workspace.json").exists()]
        for workspace in (self.workspace, *workspaces):
            entries = [workspace.resolve() / name for name in _WORKSPACE_ENTRIES]
            sidecars = list(workspace.glob("clicks.sqlite-*"))
            if any(map(path.is_relative_to, entries)) or _is_among(path, entries + sidecars):
                return f"that file belongs to the workspace {workspace}"
        for data in self.data:
            recognised = recognised_files(data)
            # Data that lies in the project's own folder shares it with runs and reports.
            is_shared = any(p.resolve().is_relative_to(data) for p in (Path(), self.workspace))
            if _is_among(path, recognised if is_shared else [data]):
                return f"that file belongs to the data in {data}"
            if path.parent == data and part_of(path) in set(map(part_of, recognised)) - {None}:
                return f"that file would be taken for a table that {data} already has"
        return None


def _is_among(path: Path, places: Sequence[Path]) -> bool:
    """Whether `path` is one of these files or in one of these folders, under any name."""
    return path.exists() and any(
        file.is_file() and file.samefile(path)
        for place in places
        for file in (place, *place.rglob("*"))
    )


def _misfit(path: Path, kind: str) -> str | None:
    if kind == "report" and suffix_of(path) not in (".html", ".htm", ""):
        return f"the name of {_NAMES[kind]} ends in .html"
    if path.exists() and path.stat().st_size:
        with open_bytes(path) as file:
            start = file.read(2048)
        if not any(signature.encode() in start for signature in _SIGNATURES[kind]):
            return f"that file exists and is not {_NAMES[kind]}"
    return None


active_guard: ContextVar[Guard | None] = ContextVar("guard", default=None)


def check_output(path: Path) -> None:
    """Refuse `path` early, before a command writes the first of several files."""
    if guard := active_guard.get():
        guard.check(path)
