"""A report: one HTML page that opens with its verdict, prints whole and fetches nothing."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.cells import cell_len

from ltr import __version__
from ltr.data.guard import check_output
from ltr.data.output import open_output, output_file
from ltr.errors import InputError
from ltr.progress import log
from ltr.report.render.labels import LABEL_WIDTH
from ltr.report.render.plots import image_bytes
from ltr.report.render.text import format_column

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_WORDS = {
    "en": {
        "made": "Made",
        "contents": "Contents",
        "part": "These are the first {shown:,} of {total:,} rows. {rest}",
        "continued": "The same rows, further columns:",
    },
    "ja": {
        "made": "作成",
        "contents": "目次",
        "part": "全 {total:,} 行のうち、先頭の {shown:,} 行です。{rest}",
        "continued": "同じ行の続きの列:",
    },
}
# Widths are counted in characters. The style sheet of the page assumes the same limits.
_PAPER, _TABLET, _PHONE = 104, 72, 40
_PADDING = 2
_WRAPPED = 15  # Text that is wider than a label wraps, and can be made this narrow.


@dataclass(frozen=True)
class Plot:
    name: str  # The name of its files under `--figures`, without an extension.
    figure: "Figure"
    caption: str


@dataclass(frozen=True)
class Subheading:
    text: str


Block = str | pd.DataFrame | Plot | Subheading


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

    @property
    def plots(self) -> list[Plot]:
        return [b for section in self.sections for b in section.blocks if isinstance(b, Plot)]

    def write(self, path: Path | str | None, figures: Path | str | None = None) -> None:
        """Write the page to `path`, and each plot as PDF and SVG into the folder `figures`."""
        if figures is not None:
            self._save_figures(Path(figures))
        if path is not None:
            with open_output(path) as file:
                file.write(self.html())
            log.info("Wrote %s", path)

    def html(self) -> str:
        import jinja2

        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("ltr.report"), autoescape=True, trim_blocks=True
        )
        pages.tests.update(
            table=lambda block: isinstance(block, pd.DataFrame),
            plot=lambda block: isinstance(block, Plot),
        )
        pages.filters.update(image_source=_image_source, tables=tables_of)
        made = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}, ltr {__version__}"
        page = pages.get_template("report.html")
        return page.render(report=self, words=_WORDS[self.language], made=made)

    def _save_figures(self, folder: Path) -> None:
        if folder.is_file():
            raise InputError(f"{folder}: this is a file; give --figures a folder")
        files: dict[Path, Figure] = {}
        for plot in self.plots:
            name, copies = re.sub(r"[^\w.-]+", "-", plot.name).strip("-."), 1
            while folder / f"{name}.pdf" in files:
                name, copies = f"{name.removesuffix(f'-{copies}')}-{copies + 1}", copies + 1
            files |= {folder / f"{name}.{format}": plot.figure for format in ("pdf", "svg")}
        for path in files:
            check_output(path)
        for path, figure in files.items():
            with output_file(path) as staging:
                staging.write_bytes(image_bytes(figure, path.suffix[1:]))
        log.info("Plots saved in %s as PDF and SVG: %d", folder, len(files) // 2)


def first_rows(table: pd.DataFrame, most: int, rest: str = "", language: str = "en") -> list[Block]:
    """At most `most` rows, after a line that says so if some are left out.

    `rest` is a sentence that tells the reader where to find them all.
    """
    if len(table) <= most:
        return [table]
    note = _WORDS[language]["part"].format(shown=most, total=len(table), rest=rest)
    return [note.strip(), table.head(most)]


def _image_source(figure: "Figure") -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(image_bytes(figure, "svg")).decode()


@dataclass(frozen=True)
class Tagged:
    """A cell of text after a small badge, which is green if `is_good` and grey if that is False."""

    tag: str
    text: str
    is_good: bool | None = None

    def __str__(self) -> str:
        return f"{self.tag} {self.text}"


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str | Tagged]
    kind: str  # number, label or prose: the class of its cells in the style sheet.
    width: int


@dataclass(frozen=True)
class Table:
    columns: list[Column]

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    @property
    def size(self) -> str:
        """On a screen that is too narrow for this size, each row is shown as a card."""
        return "large" if self.width > _TABLET else "medium" if self.width > _PHONE else "small"


def tables_of(frame: pd.DataFrame) -> list[Table]:
    """The frame in parts that each fit A4. Every part repeats the columns that name the rows."""
    columns = [_column(str(name), values) for name, values in frame.items()]
    names_rows = 2 if len(columns) > 2 and {c.kind for c in columns[:2]} == {"label"} else 1
    keys = columns[:names_rows]
    tables = [Table(keys.copy())]
    for column in columns[names_rows:]:
        if tables[-1].width + column.width > _PAPER:
            tables.append(Table(keys.copy()))
        tables[-1].columns.append(column)
    return tables


def _column(name: str, values: pd.Series) -> Column:
    texts = format_column(name, values)
    widest = max(map(cell_len, [*texts, *name.split()]), default=0)
    kind = "prose" if widest > LABEL_WIDTH else "number" if values.dtype.kind in "iuf" else "label"
    cells = [v if isinstance(v, Tagged) else text for v, text in zip(values, texts, strict=True)]
    if any(isinstance(cell, Tagged) for cell in cells):
        kind = "prose"
    return Column(name, cells, kind, _PADDING + (_WRAPPED if kind == "prose" else widest))
