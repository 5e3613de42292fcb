"""Finding the header of delimited text or of a sheet, and naming the cells below it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ltr.data.grid import BLANKS, Grid, split_blocks
from ltr.data.layouts import Layout, name_key
from ltr.data.source import suffix_of
from ltr.data.values import label
from ltr.errors import InputError

_ROWS_ABOVE = 20


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    line: int  # The last line above the data.
    least: int  # The cells that a row needs.
    open_ended: bool = False  # Whether cells past the last name may be passed over.
    is_written: bool = True  # Or known from the format.


def separator_of(path: Path, head: Sequence[str], layout: Layout | None) -> str:
    """The separator that reveals a header; else the commonest, the suffix's own on a tie."""
    separators = [",", ";", "\t"] if suffix_of(path) == ".csv" else ["\t", ",", ";"]
    samples = {mark: _sample(head, mark) for mark in [*separators, "|", BLANKS]}
    if layout is not None:
        headers = {mark: find_header(grid, layout) for mark, grid in samples.items()}
        known = {m: len(layout.positions(h.names)) for m, h in headers.items() if h is not None}
        if known and max(known.values()) > 1:
            return max(known, key=lambda mark: known[mark])
        if separators[0] in known:
            return separators[0]
    for mark in [*separators, BLANKS]:
        if 2 * np.count_nonzero(samples[mark].widths > 1) >= max(1, len(samples[mark])):
            return mark
    return separators[0]


def _sample(head: Sequence[str], separator: str) -> Grid:
    grids = split_blocks([("".join(head) + "\n").encode()], separator, quoting=True)
    return max(grids, key=len)


def find_header(grid: Grid, layout: Layout | None) -> Header | None:
    """The row that names most of the layout's columns; without a layout, the first full row."""
    top = grid.select(slice(_ROWS_ABOVE))
    if not len(top):
        return None
    if layout is None:
        usual = Counter(top.filled.tolist()).most_common(1)[0][0]
        number = int(np.argmax(top.filled >= min(usual, 2)))
        return Header(top.row(number), int(top.lines[number]), least=1)
    best, most = None, 0
    for number in range(len(top)):
        names = top.row(number)
        found = layout.positions(names)
        # One familiar word may be data: in a row of several cells, or below the first row.
        is_sure = len(found) > 1 or not layout.order or (number == 0 and top.filled.max() == 1)
        if is_sure and len(found) > most and not layout.missing(found):
            best = Header(names, int(top.lines[number]), least=min(2, len(names)))
            most = len(found)
    return best


def first_and_all(grids: Iterable[Grid]) -> tuple[Grid | None, Iterator[Grid]]:
    filled = (grid for grid in grids if len(grid))
    first = next(filled, None)
    return first, chain([] if first is None else [first], filled)


def rows_below(path: Path, grid: Grid, header: Header) -> Grid:
    """The rows of data, checked for width: no blank rows, comments or repeats of the header."""
    if header.line >= grid.lines[0]:
        grid = grid.select(grid.lines > header.line)
    grid = _without_non_data(grid, header)
    width = len(header.names)
    is_short = grid.widths < header.least
    if header.is_written and (partial := grid.widths < width).any():
        # Editors drop empty cells from a row's end, but two such rows may be one broken in two.
        is_short[:-1] |= partial[:-1] & (grid.widths[:-1] + grid.widths[1:] <= width + 1)
    for number in np.flatnonzero(is_short | ((grid.filled > width) & (not header.open_ended))):
        cells = grid.row(number)
        if is_short[number] or "".join(cells[width:]).strip():
            raise InputError(
                f"{path}:{grid.lines[number]}: found {grid.widths[number]} column(s), expected "
                f"{width} ({', '.join(header.names)}); check the separators, and put quotes round "
                "text that holds one or a line break"
            )
    return grid


def _without_non_data(grid: Grid, header: Header) -> Grid:
    initials = grid.initials()
    suspect = np.isin(
        initials, list(b"# \t\xc2\xe3\xef" + header.names[0].encode()[:1] * header.is_written)
    )
    if not suspect.any():
        return grid
    numbers = np.flatnonzero(suspect)
    firsts: Any = label(grid.select(numbers).column(0))
    is_odd = pc.or_(pc.equal(firsts, ""), pc.equal(firsts, header.names[0].strip()))
    keep = np.ones(len(grid), bool)
    names = [name_key(name) for name in header.names]
    for number in numbers[np.asarray(pc.or_(is_odd, pc.starts_with(firsts, "#")))]:
        cells = grid.row(number)
        is_comment = cells[0].strip() == "#" or cells[0].startswith("# ")
        is_comment |= cells[0].startswith("#") and len(cells) < header.least
        is_comment &= len(names) > 1 and (header.open_ended or len(cells) < len(names))
        is_header = header.is_written and [name_key(cell) for cell in cells] == names
        keep[number] = bool("".join(cells).strip()) and not is_comment and not is_header
    return grid if keep.all() else grid.select(keep)
