"""The files that a site writes by hand: words separated by commas or tabs, `#` for comments."""

import csv
from pathlib import Path

from ltr.errors import InputError
from ltr.progress import log

_COMMAS = str.maketrans(dict.fromkeys("\t;；，、", ","))


def read_word_lists(path: Path | str, *, encoding: str | None) -> list[tuple[int, list[str]]]:
    """The words on each line that has some, with the line's number."""
    try:
        text = Path(path).read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path}: not {encoding or 'UTF-8'}; name its --encoding") from error
    lists = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip() for cell in next(csv.reader([line.translate(_COMMAS)]), [])]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith(("#", "sep=")):
            lists.append((number, cells))
    log.info("Read %s line(s) of words from %s.", f"{len(lists):,}", path)
    return lists
