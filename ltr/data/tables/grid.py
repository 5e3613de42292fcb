"""Delimited text cut into cells with array operations, each row keeping its line number.

CSV libraries let one stray quote swallow the rows after it, and cannot split on runs of blanks
or say which line a value came from. Here a cell is quoted only if a quote opens it and the
matching quote ends it; any other quote is text.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.tables.source import MAX_ROW_BYTES
from ltr.storage import Array

BLANKS = " "  # As a separator: any run of spaces and tabs.
NO_SEPARATOR = "\n"
_LINE_FEED, _QUOTE = b'\n"'


@dataclass(frozen=True)
class Grid:
    """Rows of any width. Cell `i` is `pieces[2 * i]`; the pieces between are separators."""

    pieces: Any
    escaped: Array | None  # By cell: whether its quotes are doubled.
    firsts: Array  # By row: its first cell.
    widths: Array  # By row: its number of cells.
    filled: Array  # By row: its number of cells, not counting empty ones at the end.
    lines: Array

    def __len__(self) -> int:
        return len(self.firsts)

    def select(self, rows: Array | slice) -> "Grid":
        return replace(
            self,
            firsts=self.firsts[rows],
            widths=self.widths[rows],
            filled=self.filled[rows],
            lines=self.lines[rows],
        )

    def cells(self, numbers: Array) -> Any:
        """The cells with these numbers. The number -1 gives an empty cell."""
        cells = self.pieces.take(np.where(numbers < 0, len(self.pieces) - 1, 2 * numbers))
        if self.escaped is None or not (escaped := self.escaped[numbers]).any():
            return cells
        return pc.if_else(escaped, pc.replace_substring(cells, '""', '"'), cells)

    def column(self, position: int) -> Any:
        return self.cells(np.where(position < self.widths, self.firsts + position, -1))

    def initials(self) -> Array:
        """The first byte of each row."""
        _, offsets, data = self.pieces.buffers()
        starts = np.frombuffer(offsets, np.int64)[2 * self.firsts]
        return np.asarray(np.frombuffer(data, np.uint8)[starts])

    def row(self, number: int) -> list[str]:
        return list(self.cells(self.firsts[number] + np.arange(self.filled[number])).to_pylist())


def grid_of(rows: Sequence[Sequence[str]], first_line: int) -> Grid:
    """The grid of a sheet's rows."""
    pieces = [piece for row in rows for cell in row for piece in (cell, "")]
    widths = np.array([len(row) for row in rows], np.int64)
    has_text = np.array([cell != "" for cell in pieces[::2]], bool)
    lines = first_line + np.arange(len(rows))
    return _grid(pa.array([*pieces, ""], pa.large_string()), None, has_text, widths, lines)


def split_blocks(blocks: Iterable[bytes], separator: str) -> Iterator[Grid]:
    """One grid for each block, without empty rows. A quoted cell may continue in a later block."""
    line, rest, width = 1, b"", 0
    for block in blocks:
        data = rest + block
        grid, used, lines = _split(data, separator, line, width, more=True)
        line, rest, width = line + lines, data[used:], width or commonest(grid.widths)
        yield grid
    if rest:
        yield _split(rest, separator, line, width, more=False)[0]


def commonest(widths: Array) -> int:
    """The most frequent width, or the largest such width on a tie. It is 0 if there are none."""
    counts = np.bincount(widths, minlength=1)
    return len(counts) - 1 - int(counts[::-1].argmax())


def _split(
    data: bytes, separator: str, line: int, width: int, *, more: bool
) -> tuple[Grid, int, int]:
    """The grid of the whole rows in `data`, and how many bytes and lines they take.

    `width` is the usual number of cells in the earlier rows, or 0 if there were none. `more` says
    that more data follows. A mark is a byte that ends a cell: a separator or a line feed.
    """
    text = np.frombuffer(data, np.uint8)
    if separator == BLANKS:
        is_mark = text <= ord(BLANKS)
    else:
        is_mark = (text == _LINE_FEED) | (text == ord(separator))
    ends = np.flatnonzero(is_mark)
    is_break = text[ends] == _LINE_FEED
    opens = None
    if b'"' in data:
        breaks = ends[is_break]
        opens, closes, unclosed = _quoted_cells(text, is_mark)
        if separator not in ",;":
            real = ~_are_stray_quotes(opens, closes, ends, is_break, width)
            opens, closes = opens[real], closes[real]
        outside = np.searchsorted(opens, ends) == np.searchsorted(closes, ends)
        if more and len(data) - unclosed < MAX_ROW_BYTES:
            outside &= ends < unclosed
        count = np.flatnonzero(outside & is_break).max(initial=-1) + 1
        ends, is_break = ends[:count][outside[:count]], is_break[:count][outside[:count]]

    lasts = np.flatnonzero(is_break)
    used = int(ends[-1]) + 1 if len(ends) else 0
    offsets = np.zeros(2 * len(ends) + 2, np.int64)
    offsets[1:-1:2], offsets[-1] = ends, used
    np.add(ends, 1, out=offsets[2::2])
    starts, stops = offsets[:-2:2], offsets[1:-1:2]
    widths = np.diff(lasts, prepend=-1)
    lines, line_count, escaped = line + np.arange(len(lasts)), len(lasts), None
    if opens is not None:
        lines = line + np.searchsorted(breaks, starts[lasts + 1 - widths])
        line_count = int(np.searchsorted(breaks, used))
        is_open = np.zeros(len(text), bool)
        is_open[opens] = True
        escaped = is_open[starts]
        starts += escaped
        stops -= escaped
    has_text = stops > starts
    if separator == BLANKS and not has_text.all():
        widths = np.diff(np.cumsum(has_text)[lasts], prepend=0)
        offsets = np.concatenate([offsets[:-2].reshape(-1, 2)[has_text].ravel(), offsets[-2:]])
        escaped = None if escaped is None else escaped[has_text]
        has_text = has_text[has_text]
    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    pieces = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
    return _grid(pieces, escaped, has_text, widths, lines), used, line_count


def _grid(pieces: Any, escaped: Array | None, has_text: Array, widths: Array, lines: Array) -> Grid:
    stops = np.cumsum(widths)
    firsts, filled = stops - widths, widths
    if not has_text.all():
        reach = np.maximum.accumulate(np.append(0, has_text * np.arange(1, len(has_text) + 1)))
        filled = reach[stops] - firsts
    grid = Grid(pieces, escaped, firsts, widths, filled, lines)
    return grid if (filled > 0).all() else grid.select(filled > 0)


def _quoted_cells(text: Array, is_mark: Array) -> tuple[Array, Array, int]:
    """The positions of the quotes that open cells, and of those that close them.

    The third result is where a last cell opens that is never closed, or else `len(text)`. A run is
    a group of quotes with nothing between them, and it is odd if their number is odd.
    """
    quotes = np.flatnonzero(text == _QUOTE)
    firsts = quotes[np.diff(quotes, prepend=-2) > 1]  # Of each run of quotes.
    lasts = quotes[np.diff(quotes, append=len(text) + 1) > 1]
    may_open, may_close = is_mark[firsts - 1], is_mark[lasts + 1]
    # Inside a cell quotes come in pairs, so an odd run is closed by the next odd run.
    is_odd = (lasts - firsts) % 2 == 0
    odd = np.flatnonzero(is_odd)
    fits = may_open[odd[:-1]] & may_close[odd[1:]]
    # A run that closes one cell cannot also open the next. So where several neighbouring pairs of
    # runs fit, only the first, the third and so on are cells.
    place = np.arange(len(fits))
    fits &= (place - np.maximum.accumulate(np.where(fits, -1, place))) % 2 == 1
    opens, closes = firsts[odd[:-1][fits]], lasts[odd[1:][fits]]
    is_unclosed = len(odd) and may_open[odd[-1]] and not fits[-1:].any()
    unclosed = int(firsts[odd[-1]]) if is_unclosed else len(text)

    alone = ~is_odd & may_open & may_close  # Such as "", the empty cell.
    alone[alone] = np.searchsorted(opens, firsts[alone]) == np.searchsorted(closes, firsts[alone])
    return (
        np.sort(np.concatenate([opens, firsts[alone]]), kind="stable"),
        np.sort(np.concatenate([closes, lasts[alone]]), kind="stable"),
        unclosed,
    )


def _are_stray_quotes(
    opens: Array, closes: Array, marks: Array, is_break: Array, width: int
) -> Array:
    """Whether each pair of quotes is ordinary text, and not the two ends of a quoted cell.

    That is so if there are separators or line breaks between the quotes, and every line that they
    touch already has the usual number of cells when the quotes are ignored.
    """
    breaks, widths = marks[is_break], np.diff(np.flatnonzero(is_break), prepend=-1)
    first, last = np.searchsorted(breaks, opens), np.searchsorted(breaks, closes)
    holds_marks = np.searchsorted(marks, opens) < np.searchsorted(marks, closes)
    if not width:
        lines = np.arange(len(breaks))
        begun = np.searchsorted(first[holds_marks], lines, "right")
        is_plain = begun == np.searchsorted(last[holds_marks], lines)
        width = commonest(widths[is_plain & (widths > 1)]) or int(widths.max())
    misfits_before = np.append(0, np.cumsum(widths != width))
    return np.asarray(holds_marks & (misfits_before[first] == misfits_before[last + 1]))
