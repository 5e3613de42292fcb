"""One HTML page from sections of text, tables and plots, with nothing to fetch."""

import base64
import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from ltr.data.output import open_output
from ltr.report.text import format_cell

# Text stays text in the SVG, so the browser's fonts draw Japanese; `$` is not mathematics.
_PLOT_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ltr",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
}

Block = str | pd.DataFrame | Figure


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables (shown without their index) and plots."""

    heading: str
    blocks: Sequence[Block]


def new_figure(width: float = 6.4, height: float = 3.6) -> Figure:
    matplotlib.rcParams.update(_PLOT_STYLE)  # type: ignore[arg-type]
    return Figure(figsize=(width, height), layout="constrained")


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("ltr.report"), autoescape=True)
    pages.tests.update(
        table=lambda block: isinstance(block, pd.DataFrame),
        plot=lambda block: isinstance(block, Figure),
    )
    pages.filters.update(image_source=_image_source, cell=format_cell)
    html = pages.get_template("page.html").render(title=title, sections=sections)
    with open_output(path) as file:
        file.write(html)


def _image_source(figure: Figure) -> str:
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
