"""Tables as text: aligned for a terminal, or as TSV, Markdown, LaTeX or JSON."""

import contextlib
import io
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

from ltr.data.output import open_output, write_table
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError

_LINE_WIDTH = 100
_SMALLEST_P = 0.0001
_FORMATS = {".csv": "tsv", ".tsv": "tsv", ".json": "json", ".md": "markdown", ".tex": "latex"}
# A post or a file name must not break a row, move the cursor or reverse the text after it.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|&~$]")
_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"†": r"\dag{}", "‡": r"\ddag{}", "…": r"\dots{}", "±": r"$\pm$", "≤": r"$\le$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "λ": r"$\lambda$", "τ": r"$\tau$", "−": "$-$"}
    # After a row's closing \\ these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def print_table(frame: pd.DataFrame, *, title: str | None = None) -> None:
    """Print `frame` aligned and whole, however narrow the terminal."""
    print(("" if title is None else printable(title) + "\n") + render(frame, "table"), end="")


def format_for(output: Path | None, format: str | None) -> str:
    """The format that was asked for, or else the one that the name of the output says."""
    suffix = suffix_of(output) if output else ""
    if suffix == ".csv" and format not in (None, "tsv"):
        raise InputError(f"{output}: a .csv file holds CSV, not the format {format}; rename it")
    return format or _FORMATS.get(suffix, "table")


def write_frame(frame: pd.DataFrame, output: Path | None, format: str) -> None:
    """Write `frame` in that format. In a file whose name ends in .csv, `tsv` becomes CSV."""
    if format == "tsv":
        write_table(frame, output)
    else:
        write_text(render(frame, format), output)


def write_text(text: str, output: Path | str | None) -> None:
    with open_output(output) as file:
        file.write(text)


def render(frame: pd.DataFrame, format: str) -> str:
    """`frame` as `table`, `tsv`, `markdown`, `latex` or `json`, ending in a newline.

    The index is shown only if it has a name. TSV and JSON keep every digit.
    """
    named = any(name is not None for name in frame.index.names)
    frame = frame.reset_index(allow_duplicates=True) if named else frame
    if format == "tsv":
        with contextlib.redirect_stdout(io.StringIO()) as text:
            write_table(frame, None)
        return text.getvalue()
    return to_json(frame) if format == "json" else _tabulate(frame, *_STYLES[format])


def render_paragraph(text: str, format: str) -> str:
    """Prose to stand between tables of that format; in LaTeX, a comment."""
    text = printable(text)
    if format == "markdown":
        return _escape_markdown(text) + "\n"
    margin = "% " if format == "latex" else ""
    lines = textwrap.wrap(text, _LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "".join(f"{margin}{line}\n" for line in lines)


def render_parts(parts: Iterable[Any], format: str = "table") -> str:
    """Paragraphs and tables, one after another."""
    return "\n".join(
        render_paragraph(part, format) if isinstance(part, str) else render(part, format)
        for part in parts
    )


def to_json(content: object) -> str:
    """Strict JSON: a frame is a list of rows, and a missing or infinite number is null."""
    options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATETIME
    return orjson.dumps(content, _plain, options).decode() + "\n"


def printable(text: str) -> str:
    """`text` on one line, with a space in place of each control character."""
    return _CONTROLS.sub(" ", text)


def format_column(name: str, values: "pd.Series[Any]") -> list[str]:
    """Each cell as people read it. A column with the word `p` in its name holds p-values."""
    is_real = values.dtype.kind == "f"
    is_large = is_real and (values.abs() >= 100).any() and values.abs().median() >= 10
    are_p_values = is_real and "p" in re.split("[ _-]", name)

    def cell(value: Any) -> str:
        if pd.isna(value) is True:
            return "–"
        if are_p_values and value < _SMALLEST_P:
            return f"<{_SMALLEST_P}"
        if isinstance(value, float | np.floating):
            return f"{value:z,.{1 if is_large else 4}f}"
        return f"{value:,}" if type(value) is int or isinstance(value, np.integer) else str(value)

    return [cell(value) for value in values]


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return value.to_dict("records")
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping | tuple):  # orjson knows only the plain kinds of these.
        return dict(value) if isinstance(value, Mapping) else list(value)
    return None if pd.isna(value) else str(value)


def _tabulate(frame: pd.DataFrame, style: str, escape: Callable[[str], str]) -> str:
    import tabulate

    tabulate.MIN_PADDING = 0  # Otherwise every column is two spaces wider than its heading.
    header = [escape(printable(str(name))) for name in frame.columns]
    columns = (format_column(str(name), values) for name, values in frame.items())
    rows = [[escape(printable(cell)) for cell in row] for row in zip(*columns, strict=True)]
    sides = ["right" if dtype.kind in "iuf" else "left" for dtype in frame.dtypes] if rows else None
    return f"{tabulate.tabulate(rows, header, style, disable_numparse=True, colalign=sides)}\n"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", text)


def escape_latex(text: str) -> str:
    escaped = text.translate(_LATEX_ESCAPES)
    return escaped.replace("--", "-{}-").replace("–", "--")  # LaTeX sets two hyphens as a dash.


_STYLES: dict[str, tuple[str, Callable[[str], str]]] = {
    "table": ("simple", str),
    "markdown": ("pipe", _escape_markdown),
    "latex": ("latex_raw", escape_latex),
}
