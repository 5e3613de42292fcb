"""LETOR, RankLib and SVMrank feature files: `grade qid:Q 1:value 2:value ... # comment`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.output import column_text, joined, lines_of, open_output, without_blanks
from ltr.data.tables import values
from ltr.data.tables.grid import NO_SEPARATOR, split_blocks
from ltr.data.tables.reader import Cells, to_frame
from ltr.data.tables.source import MAX_FEATURES, TextFile
from ltr.errors import InputError
from ltr.parallel import map_tasks
from ltr.progress import progress
from ltr.public import as_frame, public
from ltr.storage import Array

_KEYS = ["query_id", "question_id", "grade"]
_START = r"^\s*(?P<grade>[^\s#]+)\s+qid:(?P<query_id>[^\s#]+)"
_NAMES = "# features:"
_ROWS_AT_ONCE = 4096
_FORM = "write each line as `grade qid:ID 1:value 2:value ...`"


def _feature_numbers(cells: Any) -> Array:
    numbers = values.count(cells).to_numpy()
    values.refuse(~(numbers <= MAX_FEATURES), f"is not a number from 0 to {MAX_FEATURES:,}")
    return np.asarray(numbers, np.int64)


def is_letor(path: Path | str, *, encoding: str | None = None) -> bool:
    try:
        head = TextFile(Path(path), encoding).head if Path(path).is_file() else []
    except InputError:  # Not text, so for another reader to read or refuse.
        return False
    lines = (line for line in head if line.strip() and not line.startswith("#"))
    return re.match(_START, next(lines, "")) is not None


def read_letor(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """`query_id, question_id, grade`, then features "1", "2", ...; one that is left out is 0.

    There is a feature "0" if the file has one, as files from scikit-learn do. If a leading comment
    names the features, those names are in `attrs["feature_names"]`.
    """
    path = Path(path)
    text = TextFile(path, encoding)
    parts = [_parse(path, grid.column(0), grid.lines) for grid in split_blocks(text, NO_SEPARATOR)]
    if not sum(len(matrix) for _, matrix, _ in parts):
        raise InputError(f"{path}: there are no rows; {_FORM}")
    names = next((x[len(_NAMES) :].split() for x in text.head if x.startswith(_NAMES)), [])
    keys = _identified(to_frame(pa.concat_tables(table for table, _, _ in parts)))
    first = 0 if any(has_zero for _, _, has_zero in parts) else 1
    width = max(len(names), *(matrix.shape[1] - first for _, matrix, _ in parts))
    features, done = np.zeros((len(keys), width), np.float32), 0
    while parts:  # Frees each part once it is copied.
        matrix = parts.pop(0)[1][:, first:]
        features[done : done + len(matrix), : matrix.shape[1]] = matrix
        done += len(matrix)
    numbered = pd.DataFrame(features, columns=[str(n + first) for n in range(width)], copy=False)
    frame = pd.concat([keys, numbered], axis=1)
    if len(names) == width:
        frame.attrs["feature_names"] = [name.partition(":")[2] for name in names]
    return frame


def _parse(path: Path, texts: Any, lines: Array) -> tuple[Any, Array, bool]:
    """The keys, the features by their numbers, and whether any has the number 0."""
    texts = values.label(texts)
    is_data = ~np.asarray(pc.or_(pc.starts_with(texts, "#"), pc.equal(texts, "")))
    texts, lines = texts.filter(is_data), lines[is_data]
    halves = pc.split_pattern(joined([texts, ""], "#"), "#", max_splits=1)
    records = pc.ascii_rtrim_whitespace(pc.list_element(halves, 0))
    starts = pc.extract_regex(records, _START)
    _require(path, lines, starts.is_valid(), f"the line has no grade or no qid; {_FORM}")

    words = pc.ascii_split_whitespace(records)
    counts = pc.list_value_length(words).to_numpy() - 2
    rows = np.repeat(np.arange(len(lines)), counts)
    pairs = pc.split_pattern(pc.list_slice(words, 2).flatten(), ":")
    is_pair = pc.list_value_length(pairs).to_numpy() == 2
    _require(path, lines[rows], is_pair, f"a feature is not number:value; {_FORM}")
    cells = Cells(path, {}, lines[rows])
    columns = cells.parse("feature", pc.list_element(pairs, 0), _feature_numbers)
    numbers = cells.parse("value", pc.list_element(pairs, 1), values.optional_number)
    matrix = np.zeros((len(lines), columns.max(initial=-1) + 1), np.float32)
    is_given = np.zeros(matrix.shape, bool)
    with np.errstate(over="ignore"):
        matrix[rows, columns], is_given[rows, columns] = numbers.to_numpy(), True
    _require(path, lines, is_given.sum(axis=1) == counts, "a feature is given twice; keep one")

    grades = Cells(path, {}, lines).parse("grade", starts.field("grade"), values.grade)
    comments = values.label(pc.utf8_rtrim(pc.list_element(halves, 1), "#"))
    keys = {"query_id": starts.field("query_id"), "comment": comments, "grade": grades}
    return pa.table(keys), matrix, bool((columns == 0).any())


def _require(path: Path, lines: Array, is_right: Any, problem: str) -> None:
    if not (is_right := np.asarray(is_right)).all():
        raise InputError(f"{path}:{lines[is_right.argmin()]}: {problem}")


def _identified(keys: pd.DataFrame) -> pd.DataFrame:
    """Ids from `#docid = D`, `# D` or OpenLiveQ's `# Q D`, if they tell a query's rows apart."""
    form = r"(?:docid\s*[=:]\s*|^(?P<query>\S+\s+)??)(?P<question>[^\s=]+)(?:$|\s+\S+\s*=)"
    comments = pa.chunked_array(pa.array(keys["comment"])).combine_chunks()
    named = pc.extract_regex(comments, form)
    ids = pd.DataFrame({"query_id": keys["query_id"]})
    if not named.null_count:
        ids["question_id"] = named.field("question").to_pandas()
        own = values.label(named.field("query")).to_pandas()
        pairings = len(ids.assign(own=own).drop_duplicates(["query_id", "own"]))
        is_named = (own != "").all() and not ids.duplicated().any()
        if is_named and pairings == own.nunique() == keys["query_id"].nunique():
            ids["query_id"] = own
    if named.null_count or ids.duplicated().any():
        places = ids.groupby("query_id").cumcount() + 1
        ids["question_id"] = ids["query_id"] + "-" + places.astype("str")
    return ids.assign(grade=keys["grade"])


@public
def write_letor(frame: pd.DataFrame | Path | str, path: Path | str | None) -> None:
    """Write `frame` as a LETOR file to `path`, or to standard output if that is None.

    Every column but `query_id, question_id, grade` is a feature, numbered in order.
    Other tools need a whole number as `qid`, and each query's rows together. So the queries are
    numbered, and their ids go into the comment, as in OpenLiveQ's toolkit: `# QUERY QUESTION`.
    """
    frame = as_frame(frame, read_letor, "the features", _KEYS)
    numbers = pd.factorize(frame["query_id"])[0] + 1
    if (np.diff(numbers) < 0).any():
        frame, numbers = frame.iloc[np.argsort(numbers, kind="stable")], np.sort(numbers)
    qids = pa.array(numbers).cast(values.TEXT)
    names = [name for name in frame.columns if name not in _KEYS]
    if texts := [name for name in names if frame[name].dtype.kind not in "biuf"]:
        raise InputError(f"the feature {texts[0]!r} does not hold numbers; drop that column")
    queries, questions = (without_blanks(column_text(frame[k]), "a LETOR file") for k in _KEYS[:2])
    grades = column_text(frame["grade"].fillna(0))
    columns = [frame[name].to_numpy() for name in names]

    def lines(start: int) -> str:
        rows = slice(start, start + _ROWS_AT_ONCE)
        parts = [grades[rows], " qid:", qids[rows]]
        for number, column in enumerate(columns, 1):
            parts += [f" {number}:", _spelt(column[rows].astype(np.float32))]
        return lines_of([*parts, " # ", queries[rows], " ", questions[rows]], "")

    with open_output(path) as stream, progress("Writing features", len(frame)) as advance:
        for text in map_tasks(lines, range(0, len(frame), _ROWS_AT_ONCE)):
            stream.write(text)
            advance(_ROWS_AT_ONCE)


def _spelt(numbers: Array) -> Any:
    """Each distinct value is formatted once. Java, so RankLib, reads NaN but not nan."""
    encoded = pc.dictionary_encode(pa.array(numbers))
    spellings = encoded.dictionary.cast(values.TEXT)
    if not np.isfinite(numbers).all():
        spellings = pc.replace_substring(spellings, "nan", "NaN")
        spellings = pc.replace_substring(spellings, "inf", "Infinity")
    return spellings.take(encoded.indices)
