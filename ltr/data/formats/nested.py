"""Runs and judgments as `{query: {question: number}}`, in Python or in ranx's files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.data.layouts import PAIR
from ltr.data.output import output_file
from ltr.data.tables.reader import Cells
from ltr.data.tables.records import text_array
from ltr.errors import InputError

Nested = Mapping[Any, Mapping[Any, float]]

_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*-?\d)')


def flat(nested: Nested, column: str) -> pd.DataFrame:
    rows = [(query, *pair) for query, values in nested.items() for pair in values.items()]
    return pd.DataFrame(rows, columns=[*PAIR, column])


def by_query(frame: pd.DataFrame, column: str) -> dict[str, dict[str, float]]:
    return {
        str(query): dict(zip(map(str, rows["question_id"]), rows[column].tolist(), strict=True))
        for query, rows in frame.groupby("query_id", sort=False)
    }


def is_ranx(path: Path) -> bool:
    """Whether this is ranx's JSON, and not JSON that holds a table or a report."""
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return _START.match(file.read(4096)) is not None


def read_ranx(path: Path, column: str) -> Cells:
    from ranx.io import load_json  # Importing ranx takes over a second.

    try:
        frame = flat(load_json(str(path)), column)
    except (ValueError, AttributeError) as error:
        raise InputError(
            f'{path}: this is not ranx\'s JSON ({error}); write {{"query": {{"id": number}}}} in '
            "UTF-8, without a byte-order mark"
        ) from error
    columns = {name: text_array(frame[name].tolist()) for name in frame.columns}
    return Cells(f"{path}, pair", columns, np.arange(len(frame)) + 1)


def write_ranx(frame: pd.DataFrame, column: str, path: Path | str | None) -> None:
    from ranx.io import save_json

    if path is None:
        raise InputError("ranx's JSON is written to a file; name one")
    with output_file(path) as staging:
        save_json(by_query(frame, column), str(staging))
