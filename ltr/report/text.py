"""Tables as text: aligned for a terminal, or as TSV, Markdown, LaTeX or JSON."""

import contextlib
import io
import json
import math
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TextIO

import numpy as np
import pandas as pd
from rich.cells import cell_len

from ltr.data.output import write_table
from ltr.errors import InputError

_LINE_WIDTH = 100
# A post or a file name must not break a row, move the cursor or reverse the text after it.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--"}
    # After a row's closing \\ these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def print_table(
    frame: pd.DataFrame, *, title: str | None = None, file: TextIO | None = None
) -> None:
    """Print `frame` aligned and whole, however narrow the terminal."""
    heading = "" if title is None else printable(title) + "\n"
    (file or sys.stdout).write(heading + render(frame, "table"))


def render(frame: pd.DataFrame, format: str) -> str:
    """`frame` as `table`, `tsv`, `markdown`, `latex` or `json`, ending in a newline.

    The index is shown only if it has a name. TSV and JSON keep every digit.
    """
    if format not in _RENDERERS:
        raise InputError(f"{format!r} is not a table format; use {', '.join(_RENDERERS)}")
    named = any(name is not None for name in frame.index.names)
    return _RENDERERS[format](frame.reset_index(allow_duplicates=True) if named else frame)


def render_paragraph(text: str, format: str) -> str:
    """Prose to stand between tables of that format; in LaTeX, a comment."""
    text = printable(text)
    if format == "markdown":
        return _escape_markdown(text) + "\n"
    margin = "% " if format == "latex" else ""
    lines = textwrap.wrap(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"{margin}{line}\n" for line in lines)


def to_json(content: object) -> str:
    """Strict JSON: a frame is a list of rows, and a missing or infinite number is null."""
    return json.dumps(_plain(content), ensure_ascii=False, allow_nan=False, indent=1) + "\n"


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return _CONTROLS.sub(" ", text)


def format_cell(value: Any) -> str:
    """A table's cell as people read it."""
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, float | np.floating):
        return f"{value:z,.4f}" if abs(float(value)) < 100 else f"{value:,.1f}"
    return f"{value:,}" if type(value) is int or isinstance(value, np.integer) else str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.generic | np.ndarray):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, int | str):
        return value
    return None if pd.isna(value) else str(value)


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "iuf" for dtype in frame.dtypes]


def _aligned_rows(frame: pd.DataFrame, escape: Callable[[str], str] = str) -> list[list[str]]:
    """The header and the rows, each cell padded to its column's width on a screen."""
    columns = []
    for (name, values), numeric in zip(frame.items(), _numeric(frame), strict=True):
        cells = [escape(printable(text)) for text in (str(name), *map(format_cell, values))]
        width = max(map(cell_len, cells))
        gaps = (" " * (width - cell_len(cell)) for cell in cells)
        columns.append([g + c if numeric else c + g for c, g in zip(cells, gaps, strict=True)])
    return [list(row) for row in zip(*columns, strict=True)] or [[]]


def _table(frame: pd.DataFrame) -> str:
    header, *rows = _aligned_rows(frame)
    rule = ["-" * cell_len(cell) for cell in header]
    return "".join("  ".join(row).rstrip() + "\n" for row in (header, rule, *rows))


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)


def _markdown(frame: pd.DataFrame) -> str:
    header, *rows = _aligned_rows(frame, _escape_markdown)
    rule = [
        "-" * max(cell_len(cell) - 1, 2) + (":" if numeric else "-")
        for cell, numeric in zip(header, _numeric(frame), strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _latex(frame: pd.DataFrame) -> str:
    cells = _aligned_rows(frame, lambda text: text.translate(_LATEX_ESCAPES))
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if numeric else "l" for numeric in _numeric(frame))
    body = [r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])


def _tsv(frame: pd.DataFrame) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        write_table(frame, None)
    return text.getvalue()


_RENDERERS: dict[str, Callable[[pd.DataFrame], str]] = {
    "table": _table,
    "tsv": _tsv,
    "markdown": _markdown,
    "latex": _latex,
    "json": to_json,
}
