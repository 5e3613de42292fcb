"""Plots that are one paper column wide, which also keeps their text legible on a phone."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.cells import cell_len

from ltr.progress import log
from ltr.report.render.text import printable
from ltr.storage import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2166ac", "#e08214", "#e6eaef"
# A scatter plot's dots are one embedded image, because thousands of shapes would be heavy.
DOTS: dict[str, Any] = {"s": 10, "alpha": 0.6, "linewidths": 0, "rasterized": True}
_WIDEST_LABEL = 24  # In terminal columns: a Japanese character takes two.
_WIDTH, _ROW_HEIGHT = 4.0, 0.18  # In inches.
_JAPANESE_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans JP", "Hiragino Sans", "Yu Gothic", "Meiryo"),
    *("IPAexGothic", "IPAGothic", "TakaoGothic"),
)
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text, so that the browser's fonts can draw Japanese.
    "svg.hashsalt": "ltr",
    "savefig.dpi": 300,
    "text.parse_math": False,  # A `$` in a name is not mathematics.
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": GREY,
}


def plot_labels(names: Iterable[str], widest: int = _WIDEST_LABEL) -> dict[str, str]:
    """Each name's label in a plot: the name itself if all of them fit, or else its number."""
    labels = {name: printable(name) for name in names}
    if all(cell_len(label) <= widest for label in labels.values()):
        return labels
    return {name: f"#{number}" for number, name in enumerate(labels, 1)}


def new_plot(height: float = 2.8, *, rows: int | None = None) -> "tuple[Figure, Axes]":
    """A figure and its one axes. With `rows`, it is tall enough for that many labelled rows."""
    figure = new_figure(height if rows is None else 0.8 + _ROW_HEIGHT * max(rows, 5))
    return figure, figure.subplots()


def new_figure(height: float) -> "Figure":
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(_STYLE)
    matplotlib.rcParams["font.family"] = ["DejaVu Sans", *_japanese_fonts(), "sans-serif"]
    return Figure(figsize=(_WIDTH, height), layout="constrained")


def label_rows(axes: "Axes", labels: Sequence[str]) -> None:
    """Name the rows at y = 0, 1, 2, ..., with the first at the top."""
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=3)  # Long labels leave little room for numbers.


def pair_figure(outcomes: Array, labels: Sequence[str], meanings: Mapping[str, str]) -> "Figure":
    """Each run against each other. `outcomes` counts from 0 through the colours of `meanings`."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    figure, axes = new_plot(rows=len(labels))
    colours, edges = ListedColormap(list(meanings)), np.arange(1, len(labels)) - 0.5
    # The cells are one embedded image, because 60 × 60 shapes would weigh a megabyte.
    axes.imshow(
        outcomes, colours, vmin=0, vmax=len(meanings) - 1, aspect="auto", interpolation="none"
    )
    for draw in (axes.hlines, axes.vlines):
        draw(edges, -0.5, len(labels) - 0.5, color="white", linewidth=0.5)
    label_rows(axes, labels)
    places = range(0, len(labels), -(-len(labels) // 10))
    axes.set_xticks(places, [labels[place] for place in places], fontsize=8, rotation=90)
    figure.set_figheight(figure.get_figheight() + 0.07 * max(map(cell_len, labels)))
    legend_below(figure, [Patch(color=colour) for colour in meanings], list(meanings.values()))
    return figure


def legend_below(figure: "Figure", *entries: Any) -> None:
    """`entries` are matplotlib's handles and labels. By default, whatever has a label is listed."""
    legend = figure.legend(*entries, loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    rows = -(-len(legend.texts) // 2)
    figure.set_figheight(figure.get_figheight() + _ROW_HEIGHT * rows)


def evenly(rows: Array, most: int) -> Array:
    """At most `most` of `rows`, evenly spaced."""
    return np.take(rows, np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int))


def image_bytes(figure: "Figure", format: str) -> bytes:
    """The figure as `svg` or `pdf`. It holds no date, so the same plot gives the same bytes."""
    import matplotlib
    from matplotlib.text import Text

    is_japanese = any(max(text.get_text(), default="") >= "\u3000" for text in figure.findobj(Text))
    if is_japanese and format == "pdf" and not _japanese_fonts():
        log.warning(
            "A PDF figure cannot show its Japanese text; install the font Noto Sans CJK JP."
        )
    # Publishers ask for fonts of Type 42, but many Japanese fonts can be embedded only as Type 3.
    fonts = matplotlib.rc_context({"pdf.fonttype": 3 if is_japanese else 42})
    image = io.BytesIO()
    with fonts, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        undated = {"Date" if format == "svg" else "CreationDate": None}
        figure.savefig(image, format=format, metadata=undated)
    return image.getvalue()


@cache
def _japanese_fonts() -> list[str]:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return [name for name in _JAPANESE_FONTS if name in installed][:1]
