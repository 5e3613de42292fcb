"""A report: one HTML page that opens with its verdict, prints whole and fetches nothing."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ltr import __version__
from ltr.data.guard import check_output
from ltr.data.output import open_output, output_file
from ltr.errors import InputError
from ltr.progress import log
from ltr.report.render.page_tables import tables_of
from ltr.report.render.plots import image_bytes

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
