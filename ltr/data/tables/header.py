"""Finding the header of delimited text or of a sheet, and naming the cells below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from ltr.data.layouts import Layout, name_key
from ltr.data.tables.grid import BLANKS, Grid, commonest, split_blocks
from ltr.data.tables.source import suffix_of
from ltr.data.tables.values import label
from ltr.errors import InputError
from ltr.progress import log
from ltr.storage import Array

_ROWS_ABOVE = 20
_SHORTEST_PROSE = 25
_TOTAL = r"(?i)^((grand |sub)?totals?|sum|合計|総計|小計|計):?$"


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    line: int  # The last line above the data.
    least: int  # The fewest cells that a row may have.
    open_ended: bool = False  # Whether cells past the last name may be passed over.
    is_written: bool = True  # False if the names come from the format and are not in the file.


def separator_of(path: Path, head: Sequence[str], layout: Layout | None) -> str:
    """The separator that gives a header with the most known column names.

    Without such a header, it is the first separator that splits at least half of the lines. The one
    that the file's suffix suggests is tried first.
    """
    separators = [",", ";", "\t"] if suffix_of(path) == ".csv" else ["\t", ",", ";"]
    samples = {mark: sample(head, mark) for mark in [*separators, "|"]}
    if layout is not None:
        headers = {mark: find_header(grid, layout) for mark, grid in samples.items()}
        known = {m: len(layout.positions(h.names)) for m, h in headers.items() if h is not None}
        if known and max(known.values()) > 1:
            return max(known, key=lambda mark: known[mark])
        if separators[0] in known or len(layout.order) == 1:
            return separators[0]
    for mark in [*separators, BLANKS]:
        widths = sample(head, mark).widths
        if 2 * np.count_nonzero(widths > 1) >= max(1, len(widths)):
            return mark
    return separators[0]


def sample(head: Sequence[str], separator: str) -> Grid:
    """The first lines, cut at `separator`."""
    grids = split_blocks([("".join(head) + "\n").encode()], separator)
    return max(grids, key=len)


def find_header(grid: Grid, layout: Layout | None) -> Header | None:
    """The row that names most of the layout's columns; without a layout, the first full row."""
    top = grid.select(slice(_ROWS_ABOVE))
    if not len(top):
        return None
    if layout is None:
        usual = commonest(top.filled)
        number = int(np.argmax(top.filled >= max(usual - 1, min(usual, 2))))
        return Header(top.row(number), int(top.lines[number]), min(usual, 2))
    best, most = None, 0
    for number in range(len(top)):
        names, line = top.row(number), int(top.lines[number])
        found = layout.positions(names)
        # A row with only one known column name may be data that happens to hold that word. It is
        # taken for the header only if its position or its spelling also suggests that.
        is_alone = top.filled.max() == 1
        if layout.order:
            has_id = 0 in found.values() and name_key(names[0]).endswith(("id", "番号"))
            is_sure = number == 0 and (is_alone or has_id)
        else:
            is_sure = is_alone or top.filled[number] > top.filled[:number].max(initial=0)
        if len(found) <= most or not (is_sure or len(found) > 1):
            continue
        if not layout.missing(found):
            best, most = Header(names, line, min(2, len(names))), len(found)
        elif layout.order and is_sure and not is_alone:
            best = Header(layout.order, line, layout.least, is_written=False)
    return best


def numbered_header(grid: Grid, layout: Layout | None) -> Header | None:
    """The names 1, 2, ... if `--columns` gives numbers and the file has no header of its own."""
    if layout is None or layout.order or not any(map(str.isdecimal, layout.renamed)):
        return None
    named = {theirs: ours for theirs, ours in layout.renamed.items() if not theirs.isdecimal()}
    if own := find_header(grid, replace(layout, renamed=named)):
        return own
    # Lone cells above a wider table are its heading, unless they are sentences.
    first, width = int(np.argmax(grid.filled > 1)), int(grid.widths.max())
    first = 0 if any(is_prose(grid.row(number)) for number in range(first)) else first
    names = [str(number + 1) for number in range(width)]
    return Header(names, int(grid.lines[first]) - 1, min(width, 2), is_written=False)


def is_prose(texts: list[str]) -> bool:
    """Whether most of these cells are sentences, rather than names, codes or addresses."""
    texts = [text.strip() for text in texts if text.strip()]
    sentences = (
        re.search(r"[。！？]|\w[.!?]$|です|ます|ださい|ません|</", text)
        or (len(text) >= _SHORTEST_PROSE and re.search("[ぁ-ん]| [a-z]+ ", text))
        for text in texts
    )
    return 2 * sum(map(bool, sentences)) >= max(len(texts), 1)


def first_and_all(grids: Iterable[Grid]) -> tuple[Grid | None, Iterator[Grid]]:
    """The first grid that has rows, and an iterator over all such grids, including that one."""
    filled = (grid for grid in grids if len(grid))
    first = next(filled, None)
    return first, chain([] if first is None else [first], filled)


def rows_below(path: Path, grid: Grid, header: Header) -> Grid:
    """The rows of data, checked for width: no blank rows, comments or repeats of the header."""
    if header.line >= grid.lines[0]:
        grid = grid.select(grid.lines > header.line)
    grid = _without_non_data(path, grid, header)
    width = len(header.names)
    is_short = grid.widths < header.least
    if header.is_written and (partial := grid.widths < width).any():
        # A short row is allowed, because editors drop empty cells from the end of a row. But two
        # short rows that together fit in one may be a single row split by a line break.
        is_short[:-1] |= partial[:-1] & (grid.widths[:-1] + grid.widths[1:] <= width + 1)
    for number in np.flatnonzero(is_short | ((grid.filled > width) & (not header.open_ended))):
        cells = grid.row(int(number))
        if is_short[number] or "".join(cells[width:]).strip():
            raise InputError(
                f"{path}:{grid.lines[number]}: found {grid.widths[number]} column(s), expected "
                f"{width} ({', '.join(header.names)}); check the separators, and put quotes round "
                "text that holds one or a line break"
            )
    return grid


def _without_non_data(path: Path, grid: Grid, header: Header) -> Grid:
    names = [name.strip() for name in header.names]
    # For speed, only rows that start with one of these bytes are examined. They are the first bytes
    # of a comment, a code fence, a blank, a byte-order mark and the header.
    initials = b"#` \t\xc2\xe3\xef" + names[0].encode()[:1] * header.is_written
    is_initial = np.isin(np.arange(256), list(initials))
    suspects = np.flatnonzero(is_initial[grid.initials()])
    dropped = [_rows_equal_to([""] * len(names), grid, suspects)]
    if header.is_written and len(names) > 1:
        dropped.append(_rows_equal_to(names, grid, suspects))
    if len(suspects):
        rows = grid.select(suspects)
        firsts = label(rows.column(0))
        is_comment = np.asarray(pc.match_substring_regex(firsts, r"^(#|```\w*$)"))
        is_plain = np.asarray(pc.match_substring_regex(firsts, r"^(#( |$)|```)"))
        is_plain = is_plain & (not header.is_written)
        dropped.append(suspects[is_comment & (is_plain | (rows.widths < header.least))])
    if len(grid) and len(names) > 1 and _is_total(grid.row(len(grid) - 1), header):
        log.warning("%s:%d: this row of totals is left out", path, grid.lines[-1])
        dropped.append(np.array([len(grid) - 1]))
    numbers = np.concatenate(dropped)
    return grid.select(np.delete(np.arange(len(grid)), numbers)) if len(numbers) else grid


def _rows_equal_to(cells: Sequence[str], grid: Grid, numbers: Array) -> Array:
    for position, cell in enumerate(cells):
        if len(numbers):
            column = label(grid.select(numbers).column(position))
            numbers = numbers[np.asarray(pc.equal(column, cell))]
    return numbers


def _is_total(cells: Sequence[str], header: Header) -> bool:
    """Whether the row is a word such as "total" or 合計, then only numbers and empty cells."""
    has_gap = "" in cells or len(cells) < header.least
    has_words = not all(re.fullmatch(r"[-\d,.\s]*", cell) for cell in cells[1:])
    is_possible = (header.is_written or has_gap) and not has_words
    return is_possible and re.match(_TOTAL, cells[0].strip()) is not None
