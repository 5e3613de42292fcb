"""Tables of questions without a header, whose columns the user names by number."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ltr.data.layouts import Layout
from ltr.data.tables.grid import Grid
from ltr.data.tables.header import Header, find_header
from ltr.errors import InputError

_SHORTEST_PROSE = 25
_ROWS_TO_JUDGE = 200
_ID = re.compile(r"[A-Za-z_-]*\d[\w.-]*", re.ASCII)


def numbered_header(grid: Grid, layout: Layout | None) -> Header | None:
    """The names 1, 2, ... if `--columns` gives numbers and the file has no header of its own."""
    if layout is None or layout.order or not any(map(str.isdecimal, layout.renamed)):
        return None
    named = {theirs: ours for theirs, ours in layout.renamed.items() if not theirs.isdecimal()}
    if own := find_header(grid, replace(layout, renamed=named)):
        return own
    width = int(grid.widths.max())
    above = int(_below_title(grid).lines[0]) - 1
    return Header([str(n + 1) for n in range(width)], above, min(width, 2), is_written=False)


def _below_title(grid: Grid) -> Grid:
    """Without the first rows if each is a lone heading, not a sentence, above a wider table."""
    wide = int(np.argmax(grid.filled > 1))
    is_question = (is_prose(grid.row(number)) for number in range(wide))
    return grid if any(is_question) else grid.select(slice(wide, None))


def refuse_headerless_questions(path: Path, grid: Grid, layout: Layout | None) -> None:
    """If the first row reads like a question, name the `--columns` that would load the file."""
    if layout is None or not layout.extras:
        return
    top = _below_title(grid).select(slice(_ROWS_TO_JUDGE))
    columns = [top.column(n).to_pylist() for n in range(top.filled.max())]
    if not any(is_prose(cells[:1]) for cells in columns):
        return
    sentences = [n for n, cells in enumerate(columns) if is_prose(cells)]
    roles = dict(zip(sentences, ("title", "best_answer"), strict=False))
    for n, cells in enumerate(columns):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if n in roles or not filled:
            continue
        if all(re.match(r"https?://", cell) for cell in filled):
            roles[n] = "url"
        elif n == 0 and len(set(filled)) == len(cells) and all(map(_ID.fullmatch, filled)):
            roles[n] = "question_id"
    if len(sentences) == 1:
        # A title may be a few words, and so may an answer: take the sentences' neighbour.
        before, after = sentences[0] - 1, sentences[0] + 1
        if before >= 0 and before not in roles:
            roles |= {before: "title", sentences[0]: "best_answer"}
        elif after < len(columns) and after not in roles:
            roles[after] = "best_answer"
    mapping = ",".join(f"{n + 1}={roles[n]}" for n in sorted(roles))
    raise InputError(
        f"{path}:{top.lines[0]}: there is no header; add one, or name the columns by number "
        f"with --columns {mapping}"
    )


def is_prose(texts: list[str]) -> bool:
    """Whether most of these cells are sentences, rather than names, codes or addresses."""
    texts = [text.strip() for text in texts if text.strip()]
    sentences = (
        re.search(r"[。！？]|\w[.!?]$|です|ます|ださい|ません|</", text)
        or (len(text) >= _SHORTEST_PROSE and re.search("[ぁ-ん]| [a-z]+ ", text))
        for text in texts
    )
    return 2 * sum(map(bool, sentences)) >= max(len(texts), 1)
