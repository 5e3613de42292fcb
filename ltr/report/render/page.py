"""A report: one HTML page that opens with its verdict, prints whole and fetches nothing."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.cells import cell_len

from ltr import __version__
from ltr.data.output import check_output, output_file, write_table
from ltr.errors import InputError
from ltr.progress import log
from ltr.report.render.plots import image_bytes
from ltr.report.render.text import format_column, render, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS = {
    "en": {"made": "Made", "contents": "Contents"},
    "ja": {"made": "作成", "contents": "目次"},
}
_FIRST_ROWS = {
    "en": "These are the first {shown:,} of {total:,} rows. {rest}",
    "ja": "全 {total:,} 行のうち、先頭の {shown:,} 行です。{rest}",
}
# Widths are counted in characters. The style sheet of the page assumes the same limits.
_SIZES = {"small": 40, "medium": 72, "large": 112}  # A phone, a tablet and A4 paper.
_PADDING = 2
_WIDEST_LABEL, _WRAPPED = 18, 15  # Wider text wraps, and can be made this narrow.


@dataclass(frozen=True)
class Plot:
    name: str  # The name of its files under `--figures`, without an extension.
    figure: "Figure"
    caption: str

    @property
    def address(self) -> str:
        return _data_address("image/svg+xml", image_bytes(self.figure, "svg"))


@dataclass(frozen=True)
class Subheading:
    text: str


@dataclass(frozen=True)
class Download:
    """A table that is too long to read, as a link that saves it from the page."""

    file_name: str
    text: str
    table: pd.DataFrame

    @property
    def address(self) -> str:
        return _data_address("text/tab-separated-values", render(self.table, "tsv").encode())


Block = str | pd.DataFrame | Plot | Subheading | Download


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables (shown without their index) and plots."""

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    verdict: Sequence[str]  # Plain sentences, shown first.
    data: Mapping[str, str]  # What the report is about, such as {"Judgments": "qrels.tsv"}.
    sections: Sequence[Section]
    language: str = "en"
    labels: Mapping[str, str] = field(default_factory=dict)  # The runs' `plot_labels`.

    @property
    def plots(self) -> list[Plot]:
        return [b for section in self.sections for b in section.blocks if isinstance(b, Plot)]

    def write(self, path: Path | str | None, figures: Path | str | None = None) -> None:
        """Write the page to `path`, and each plot as PDF and SVG into the folder `figures`."""
        if figures is not None:
            self._save_figures(Path(figures))
        if path is not None:
            write_text(self.html(), path)
            log.info("Wrote %s", path)

    def html(self) -> str:
        import jinja2

        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("ltr.report"), autoescape=True, trim_blocks=True
        )
        pages.filters.update(layout=_layout, kind=lambda block: type(block).__name__)
        made = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}, ltr {__version__}"
        words, key = _WORDS[self.language], key_of(self.labels, "run")
        return pages.get_template("report.html").render(
            report=self, words=words, made=made, key=key
        )

    def _save_figures(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder}: this is a file; give --figures a folder")
        files: dict[Path, Figure] = {}
        for plot in self.plots:
            name = re.sub(r"[^\w.-]+", "-", plot.name).strip("-.")
            files |= {folder / f"{name}.{format}": plot.figure for format in ("pdf", "svg")}
        for path in files:
            check_output(path)
        for path, figure in files.items():
            with output_file(path) as staging:
                staging.write_bytes(image_bytes(figure, path.suffix[1:]))
        for key in key_of(self.labels, "run"):
            write_table(key, folder / "key.tsv")
        log.info("Plots saved in %s as PDF and SVG: %d", folder, len(files) // 2)


def first_rows(table: pd.DataFrame, most: int, rest: str = "", language: str = "en") -> list[Block]:
    """At most `most` rows, after a line that says so if some are left out.

    `rest` is a sentence that tells the reader where to find them all.
    """
    if len(table) <= most:
        return [table]
    note = _FIRST_ROWS[language].format(shown=most, total=len(table), rest=rest)
    return [note.strip(), table.head(most)]


def key_of(labels: Mapping[str, str], thing: str) -> list[pd.DataFrame]:
    """The table that explains these `plot_labels`, if they are numbers."""
    table = pd.DataFrame({"in the plots": [*labels.values()], thing: [*labels]})
    return [] if all(name == label for name, label in labels.items()) else [table]


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Tagged:
    """A cell of text after a small badge, which is green if `is_good` and grey if that is False."""

    tag: str
    text: str
    is_good: bool | None = None

    def __str__(self) -> str:
        return f"{self.tag} {self.text}"


def _layout(frame: pd.DataFrame) -> tuple[list[dict[str, object]], str]:
    """The table's columns and size. Where there is no room for that size, rows become cards.

    A column's `kind` is the class of its cells in the style sheet.
    """
    columns, width = [], 0
    for name, values in frame.items():
        texts = format_column(str(name), values)
        cells = [v if isinstance(v, Tagged) else t for v, t in zip(values, texts, strict=True)]
        widest = max(map(cell_len, [*texts, *str(name).split()]), default=0)
        kind = "number" if values.dtype.kind in "iuf" else "label"
        if widest > _WIDEST_LABEL or any(isinstance(cell, Tagged) for cell in cells):
            kind, widest = "prose", _WRAPPED
        columns.append({"name": name, "cells": cells, "kind": kind})
        width += _PADDING + widest
    return columns, next((size for size, most in _SIZES.items() if width <= most), "huge")
