"""Click logs: raw, one row for each result shown, or OpenLiveQ's click rates."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.data.layouts import CLICKS, CLICKTHROUGH
from ltr.data.output import write_delimited
from ltr.data.tables.reader import read_cells, read_rows, rows_frame
from ltr.data.tables.repeats import without_repeats
from ltr.data.tables.values import as_text, content_of
from ltr.errors import InputError
from ltr.public import as_frame, public

_EITHER = replace(CLICKTHROUGH, required=["query_id", "question_id"])


def read_clicks(
    path: Path | str, *, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """`impression_id, query_id, question_id, rank, clicked`."""
    table = read_rows(Path(path), CLICKS.with_names(columns), encoding)
    return rows_frame(without_repeats(path, table, ["impression_id", "query_id", "rank"]))


def read_clickthrough(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """`query_id, question_id, rank, ctr`, and the clickers' shares by gender and age."""
    table = read_rows(Path(path), CLICKTHROUGH, encoding)
    return rows_frame(without_repeats(path, table, ["query_id", "question_id", "rank"]))


@public
def read_click_file(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Read the raw click log or the click rates at `path`; only rates have the column `ctr`.

    A raw log has `impression_id, query_id, question_id, rank, clicked`. Name the file's `encoding`
    if that is not UTF-8.
    """
    first = next(read_cells(Path(path), _EITHER, encoding), None)
    # Without a header, a raw log is known by having nothing past its five columns.
    is_raw = first is None or "ctr" not in first.columns or _has_five_columns(first.columns)
    return (read_clicks if is_raw else read_clickthrough)(path, encoding=encoding)


def _has_five_columns(columns: Mapping[str, Any]) -> bool:
    empty = {name for name, cells in columns.items() if not len(content_of(as_text(cells)))}
    return "female" in empty and "male" not in empty


def click_frame(log: pd.DataFrame | Path | str) -> pd.DataFrame:
    """A raw log or click rates, from a Python user's frame or path."""
    log = as_frame(log, read_click_file, "the click log")
    numbers = ["rank", "ctr" if "ctr" in log else "clicked"]
    log = as_frame(log, read_click_file, "the click log", ["query_id", "question_id", *numbers])
    for name in numbers:
        if len(log) and (log[name].dtype.kind not in "biuf" or log[name].hasnans):
            raise InputError(f"a value of {name} in the click log is not a number; mend it")
    return log


@public
def write_clicks(clicks: pd.DataFrame | Path | str, path: Path | str | None) -> None:
    """Write the raw log `clicks` with a header to `path`, or to standard output if that is None."""
    clicks = as_frame(click_frame(clicks), read_clicks, "the click log", list(CLICKS.parsers))
    write_delimited(clicks[list(CLICKS.parsers)].astype({"clicked": "int8"}), path, header=True)


@public
def write_clickthrough(clickthrough: pd.DataFrame | Path | str, path: Path | str | None) -> None:
    """Write the rates `clickthrough` to `path`, in OpenLiveQ's 13 columns without a header."""
    rates = as_frame(clickthrough, read_clickthrough, "the click rates", CLICKTHROUGH.required)
    write_delimited(rates.reindex(columns=list(CLICKTHROUGH.parsers)), path, header=False)
