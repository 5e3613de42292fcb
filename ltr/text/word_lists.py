"""The files that a site writes by hand: words separated by commas or tabs, `#` for comments."""

import csv
import re
from pathlib import Path

from ltr.errors import InputError
from ltr.progress import log

_COMMAS = str.maketrans(dict.fromkeys("\t;；，、", ","))
# A title is one cell above an empty row. A single word may stand there too, so the cell must
# also hold a space, or the rows must be padded with commas as a spreadsheet pads them.
_TITLE = re.compile(r"(?!#|sep=)[^,\s]+(?:[^\S\n][^,\s][^,\n]*,*\n,*|,+\n,+)\n")


def read_word_lists(path: Path | str, *, encoding: str | None) -> list[tuple[int, list[str]]]:
    """The words on each line that has some, with the line's number."""
    from ltr.data.tables.source import text_blocks

    text = b"".join(text_blocks(Path(path), encoding)).decode()
    lines = text.translate(_COMMAS).splitlines()
    if _TITLE.match("\n".join(lines[:3])):
        raise InputError(f"{path}:1: this line looks like a title; delete it or start it with #")
    lists = []
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in next(csv.reader([line]), [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith(("#", "sep=")):
            lists.append((number, cells))
    log.info("Read %s line(s) of words from %s.", f"{len(lists):,}", path)
    return lists
