"""Query files, and the lists of candidates that go with them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data import layouts
from ltr.data.formats.runs import best_first, is_run, read_run, rows_at
from ltr.data.layouts import QUERIES
from ltr.data.tables import values
from ltr.data.tables.grid import NO_SEPARATOR, Grid, commonest
from ltr.data.tables.header import sample, separator_of
from ltr.data.tables.reader import (
    LINE,
    RECORD_SUFFIXES,
    Cells,
    frame_cells,
    gather,
    read_cells,
    read_rows,
    rows_frame,
    text_cells,
    to_frame,
)
from ltr.data.tables.repeats import codes_of, without_repeats
from ltr.data.tables.source import MAX_CANDIDATES, TextFile, suffix_of
from ltr.errors import InputError
from ltr.progress import log
from ltr.public import public

_TEXT_ALONE = replace(QUERIES, order=["text"], least=1)
_RANKED_CANDIDATES = replace(layouts.RUN.only("query_id", "question_id", "rank"), name="candidates")


@public
def read_queries(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Read queries as `query_id, text, before`. Queries without ids are numbered from 1.

    `path` has a query on each line, or lines of id<TAB>text, or is a table with a header. Name its
    `encoding` if that is not UTF-8.
    """
    path = Path(path)
    if suffix_of(path) in RECORD_SUFFIXES or path.is_dir():
        batches = read_cells(path, QUERIES, encoding)
    else:
        text = TextFile(path, encoding)
        separator = _separator(path, text.head)
        _refuse_header_without_text(path, sample(text.head, separator))
        layout = _TEXT_ALONE if separator == NO_SEPARATOR else QUERIES
        batches = text_cells(path, text, layout, separator)
    queries = _numbered(path, batches)
    if queries.empty:
        raise InputError(f"{path}: there are no queries; write one a line, or id<TAB>text")
    return queries


def _refuse_header_without_text(path: Path, head: Grid) -> None:
    """Its second column would otherwise be searched for, whatever that holds."""
    names = head.row(0) if len(head) else []
    found = QUERIES.positions(names)
    # A row of data starts with an id such as q1, and its text may be a word such as "no".
    if "query_id" in found and "text" not in found and not re.search(r"\d", names[0]):
        raise InputError(
            f"{path}:{head.lines[0]}: no column of queries among {', '.join(names)[:200]!r}; "
            "name the column that holds them `text`"
        )


def _separator(path: Path, head: Sequence[str]) -> str:
    """Commas and blanks are ordinary in a query, so they separate only where that is plain."""
    lines = [line.strip() for line in head if line.strip()]
    if any("\t" in line for line in lines):
        return "\t"
    separator = separator_of(path, head, QUERIES)
    is_table = suffix_of(path) == ".csv" or _start_with_ids(lines[1:], separator)
    if separator in ",;" and is_table and commonest(sample(head, separator).filled) > 1:
        return separator
    if len(lines) > 1 and _start_with_ids(lines, " "):
        log.warning("%s: each whole line is read as a query; after an id, put a tab", path)
    return NO_SEPARATOR


def _start_with_ids(lines: Sequence[str], separator: str) -> bool:
    form = rf'"?[A-Za-z_-]*\d[\w-]*"?{re.escape(separator)}(?!\d{{3}})'
    return bool(lines) and all(re.match(form, line, re.ASCII) for line in lines)


def conform_queries(
    queries: pd.DataFrame | Path | str | Sequence[str] | Mapping[Any, str],
) -> pd.DataFrame:
    """A Python user's frame, file, texts or `{id: text}`, checked as a file would be."""
    if isinstance(queries, str | os.PathLike):
        return read_queries(queries)
    # A Series is like a dict, unless its index is only what pandas numbered the rows with.
    if isinstance(queries, pd.Series) and (queries.index.name or queries.index.dtype.kind != "i"):
        queries = pd.DataFrame({"query_id": queries.index, "text": queries.array})
    elif isinstance(queries, Mapping):
        queries = pd.DataFrame({"query_id": list(map(str, queries)), "text": [*queries.values()]})
    elif not isinstance(queries, pd.DataFrame):
        queries = pd.DataFrame({"text": list(queries)})
    return _numbered("the queries frame, row", [frame_cells(queries, QUERIES)])


def _numbered(source: Path | str, batches: Iterable[Cells]) -> pd.DataFrame:
    numbered, done = [], 0
    for cells in batches:
        numbers = pa.array(np.arange(done, done + len(cells.lines)) + 1).cast(values.TEXT)
        numbered.append(replace(cells, columns={"query_id": numbers, **cells.columns}))
        done += len(cells.lines)
    table = without_repeats(source, gather(numbered, QUERIES), ["query_id"])
    if len(empty := table.filter(pc.equal(table["text"], ""))):
        log.warning("%s:%s: a query has no text (%d in all)", source, empty[LINE][0], len(empty))
    return rows_frame(table)


@public
def read_candidates(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Read the questions to rerank, as `query_id, question_id`, each query's rows together.

    `path` lists those pairs, in the order of its rows or of its `rank`, or is any run. Name its
    `encoding` if that is not UTF-8.
    """
    path = Path(path)
    if is_run(path, encoding):
        table = pa.table(read_run(path, encoding=encoding))
    else:
        table = read_rows(path, _RANKED_CANDIDATES, encoding)
    codes, query_ids = codes_of(table["query_id"])
    sizes = np.bincount(codes, minlength=1)
    if sizes.max() > MAX_CANDIDATES:
        raise InputError(
            f"{path}: query {query_ids[sizes.argmax()].as_py()!r} has {sizes.max():,} "
            f"candidates, over the limit of {MAX_CANDIDATES:,}; keep the best ones"
        )
    table = rows_at(table, best_first(codes, -table["rank"].to_numpy()))
    if LINE in table.column_names:  # A run's repeats are gone already.
        table = without_repeats(path, table.drop_columns("rank"), layouts.PAIR)
    return to_frame(table.select(layouts.PAIR))
