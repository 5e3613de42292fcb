"""Lays a frame out for a page, so that no column is lost on paper or on a phone."""

from dataclasses import dataclass

import pandas as pd
from rich.cells import cell_len

from ltr.report.render.labels import LABEL_WIDTH
from ltr.report.render.text import format_column

# Widths are counted in characters. The style sheet of the page assumes the same limits.
_PAPER, _TABLET, _PHONE = 104, 72, 40
_PADDING = 2
_WRAPPED = 15  # Text that is wider than a label wraps, and can be made this narrow.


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
