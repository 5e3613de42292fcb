"""Run files: NTCIR's (a description, then pairs, best first), TREC's (with scores), ranx's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import PAIR, RUN, Layout
from ltr.data.output import column_text, lines_of, open_output, output_file, without_blanks
from ltr.data.tables.grid import BLANKS
from ltr.data.tables.header import Header, find_header, sample, separator_of
from ltr.data.tables.reader import (
    LINE,
    RECORD_SUFFIXES,
    Cells,
    gather,
    read_cells,
    text_cells,
    to_frame,
    with_our_names,
)
from ltr.data.tables.records import text_array
from ltr.data.tables.repeats import codes_of, without_repeats
from ltr.data.tables.source import TextFile, suffix_of
from ltr.data.tables.values import TEXT
from ltr.errors import InputError
from ltr.progress import log
from ltr.public import as_frame, public
from ltr.storage import Array

_TREC_LINE = re.compile(r"\s*\S+\s+\S+\s+\S+\s+\d\S*\s+[-+]?(\.?\d\S*|inf\w*|nan)(\s|$)", re.I)
_TREC_COLUMNS = ["query_id", "Q0", "question_id", "place", "score", "tag"]

Nested = Mapping[Any, Mapping[Any, float]]  # {query: {question: score or grade}}
Pairs = pd.DataFrame | Path | str | Nested  # A run or judgments, as Python users give them.
_START = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*"[^"]*"\s*:\s*\{\s*(\}|"[^"]*"\s*:\s*-?\d)')


@dataclass(frozen=True)
class _RunFile:
    rows: Any  # In the file's order.
    form: str  # ntcir, trec, or table (it has a header, or is ranx's).
    description: str | None = None
    separator: str = "\t"


@public
def read_run(path: Path | str, *, encoding: str | None = None) -> pd.DataFrame:
    """Read a run as `query_id, question_id, rank, score`, each query's rows best first.

    `path` is a run in NTCIR's or TREC's format, ranx's JSON, or a table with a header. Name its
    `encoding` if that is not UTF-8.

    If the file has scores, they decide the order. As in trec_eval, the greater id wins a tie.
    """
    file = _read(Path(path), encoding)
    if not len(file.rows):
        raise InputError(f"{path}: the run has no results; write query id<TAB>question id lines")
    if file.form == "ntcir" and file.description is None:
        log.warning("%s: there is no description line, so line 1 is read as a result", path)
    rows = without_repeats(path, file.rows, PAIR)
    codes, _ = codes_of(rows["query_id"])
    scores = rows["score"].to_numpy()
    has_scores = not np.isnan(scores[0])
    if has_scores:
        order = best_first(codes, scores, rows["question_id"])
    else:
        order = best_first(codes, -rows["rank"].to_numpy())
    pairs, codes, scores = rows_at(rows.select(PAIR), order), codes[order], scores[order]
    ranks = places_within(codes)
    if not has_scores:
        scores = (np.bincount(codes)[codes] + 1 - ranks).astype(np.float64)
    run = to_frame(pairs).assign(rank=ranks, score=scores)
    run.attrs["description"] = file.description or ""
    return run


def best_first(queries: Array, scores: Array, ids: Any = None) -> Array:
    """The rows by query number and falling score. Ties go by falling `ids`, or keep their order."""
    steps, is_misplaced = np.diff(queries), np.greater if ids is None else np.greater_equal
    if not ((steps < 0) | ((steps == 0) & is_misplaced(scores[1:], scores[:-1]))).any():
        return np.arange(len(queries))  # The rows of a run file are usually in order already.
    keys = {"query": -queries, "score": scores}
    if ids is not None:
        keys["id"] = ids.combine_chunks()
    order = pc.sort_indices(pa.record_batch(keys), [(name, "descending") for name in keys])
    return np.asarray(order, np.intp)


def by_score(run: pd.DataFrame) -> pd.DataFrame:
    """The rows by query and falling score. As in trec_eval, the greater id wins a tie."""
    return run.sort_values(["query_id", "score", "question_id"], ascending=[True, False, False])


def rows_at(table: Any, rows: Array) -> Any:
    """`table.take(rows)`, without the copy if those are all of its rows in order."""
    is_all = len(rows) == len(table) and (rows[1:] > rows[:-1]).all()
    return table if is_all else table.take(rows)


def places_within(codes: Array) -> Array:
    """1 for the first row of each span of equal codes, 2 for its second, and so on."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    return np.arange(1, len(codes) + 1) - np.repeat(starts, np.diff(starts, append=len(codes)))


def _is_trec(line: str) -> bool:
    line = line.replace('"', "").strip()
    is_pair = line.count("\t") == 1  # The ids in an NTCIR pair may hold spaces.
    return line.split()[1:2] == ["Q0"] or (not is_pair and bool(_TREC_LINE.match(line)))


def is_run(path: Path, encoding: str | None) -> bool:
    """Whether the file is a run, and not just a list of pairs.

    It is a run if it is in TREC's format, starts with a description, or has scores without ranks.
    """
    if not path.is_file():  # A pipe cannot be read twice.
        return False
    if is_ranx(path):
        return True
    head = [] if suffix_of(path) in RECORD_SUFFIXES else TextFile(path, encoding).head
    if head and not _table_separator(path, head):
        first, *others = head
        later = [line for line in others if line.strip() and not line.startswith("#")]
        if _is_trec(later[0] if later else first):
            return True
        is_pair = later and later[0].strip().count("\t") == 1
        if is_pair and first.strip() and "\t" not in first and not first.startswith("#"):
            return find_header(sample(others, "\t"), RUN) is None
    cells = next(read_cells(path, RUN, encoding), None)
    return cells is not None and "score" in cells.columns and "rank" not in cells.columns


def _table_separator(path: Path, head: Sequence[str]) -> str | None:
    """The separator, if a header names the columns of a pair and its rank or score."""
    for separator in (separator_of(path, head, RUN), BLANKS):
        header = find_header(sample(head, separator), RUN)
        if header and header.is_written and len(RUN.positions(header.names)) > 2:
            return separator
    return None


def _read(path: Path, encoding: str | None) -> _RunFile:
    if is_ranx(path):
        return _RunFile(gather([read_ranx(path, "score")], RUN), "table")
    if suffix_of(path) in RECORD_SUFFIXES:
        return _RunFile(gather(read_cells(path, RUN, encoding), RUN), "table")
    text = TextFile(path, encoding)
    first, *others = text.head or [""]
    later = [line for line in others if line.strip() and not line.startswith("#")]
    if separator := _table_separator(path, text.head):
        return _RunFile(gather(text_cells(path, text, RUN, separator), RUN), "table")
    if _is_trec(later[0] if later else first):
        described = not _is_trec(first)
        header = Header(_TREC_COLUMNS, int(described), least=5, open_ended=True, is_written=False)
        rows = gather(text_cells(path, text, RUN, BLANKS, header), RUN)
        return _RunFile(rows, "trec", first.strip() if described else first.split()[-1])

    separator = separator_of(path, later or [first], None)
    cells = (
        first.split() if separator == BLANKS else first.rstrip(f"{separator} \n").split(separator)
    )
    # A first line of two cells may be a pair or a description. It is a pair if it is the only line,
    # if the next line has the same query id, or if the separator is a tab.
    is_pair = len(cells) == 2 and (
        not later or later[0].split(separator)[0].strip() == cells[0] or separator == "\t"
    )
    described = not is_pair or len(RUN.positions(cells)) == 2
    header = Header(PAIR, int(described), least=2, is_written=False)
    rows = gather(text_cells(path, text, RUN, separator, header), RUN)
    return _RunFile(rows, "ntcir", separator.join(cells).strip() if described else None, separator)


@public
def write_run(
    run: Pairs,
    path: Path | str | None,
    *,
    format: Literal["ntcir", "trec", "json"] | None = None,
    description: str | None = None,
) -> None:
    """Write the rows of `run` in their order to `path`, or to standard output if that is None.

    `format` is `ntcir`, `trec`, or `json` for ranx. By default it is `json` for a name that ends in
    .json, and otherwise `ntcir`. `description` is NTCIR's first line or TREC's tag. A score is
    lowered if it is not below the one before, so that every tool reads the same order.
    """
    is_ordered = not isinstance(run, Mapping)
    run = pair_frame(run, read_run, RUN, "the run")
    format = format or ("json" if path and suffix_of(Path(path)) == ".json" else "ntcir")
    words = (description or run.attrs.get("description") or "").split() or ["ltr"]
    run = _in_order(run if is_ordered else by_score(run))
    queries, questions = (column_text(run[name]) for name in PAIR)
    if format == "ntcir":
        text = " ".join(words) + "\n" + lines_of([queries, questions], "\t")
    else:
        ranks = places_within(codes_of(pa.chunked_array([queries]))[0])
        scores = _strictly_decreasing(run["score"].to_numpy() if "score" in run else -ranks, ranks)
        if format == "json":
            return write_ranx(run.assign(score=scores), "score", path)
        ids = [without_blanks(column, "a TREC run") for column in (queries, questions)]
        numbers = [pa.array(column).cast(TEXT) for column in (ranks, scores)]
        text = lines_of([ids[0], "Q0", ids[1], *numbers, "_".join(words)], " ")
    with open_output(path) as stream:
        stream.write(text)
    return None


def _in_order(run: pd.DataFrame) -> pd.DataFrame:
    """Each query's rows together. They must follow the ranks or the scores that they have."""
    queries = pd.factorize(run["query_id"])[0]
    if (np.diff(queries) < 0).any():
        run, queries = run.take(np.argsort(queries, kind="stable")), np.sort(queries)
    misplaced = {}
    for name, sign in (("rank", 1), ("score", -1)):
        if name in run:
            keys = sign * run[name].to_numpy(np.float64, na_value=np.nan)
            misplaced[name] = np.flatnonzero((keys[1:] < keys[:-1]) & (np.diff(queries) == 0))
    if misplaced and all(map(len, misplaced.values())):
        row = next(iter(misplaced.values()))[0]
        raise InputError(
            f"the rows of query {run['query_id'].iloc[row]} are not in the order of their "
            f"{' or '.join(misplaced)}; sort them, or pass only the ids to write them as they stand"
        )
    return run


def _strictly_decreasing(scores: Array, ranks: Array) -> Array:
    """The scores, each lowered just enough to be below the one before it in the same query.

    They are in single precision, because trec_eval compares them that way.
    """
    single = np.clip(np.nan_to_num(scores, nan=-1e30), -1e30, 1e30).astype(np.float32)
    bits = single.view(np.int32).astype(np.int64)
    steps = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)  # Neighbouring floats differ by 1.
    # Adding the rank turns "not rising" into "falling". The large term puts each query below all
    # earlier ones, so that the running minimum starts again at each query.
    shift = ranks - (np.cumsum(ranks == 1) << 33)
    steps = np.minimum.accumulate(steps + shift) - shift
    return np.asarray(np.where(steps < 0, -steps | 0x80000000, steps), np.uint32).view(np.float32)


@public
def validate_run(
    path: Path | str, candidates: pd.DataFrame | Path | str, *, encoding: str | None = None
) -> list[str]:
    """The problems that make the run at `path` unfit to submit to NTCIR; none if it is fit.

    It must be a reordering of `candidates`, which has `query_id, question_id`. Name the files'
    `encoding` if that is not UTF-8.
    """
    from ltr.data.formats.queries import read_candidates  # That module imports this one.

    read = partial(read_candidates, encoding=encoding)
    candidates = as_frame(candidates, read, "the candidates", PAIR)
    file = _read(Path(path), encoding)
    problems = []
    rows, wanted = to_frame(file.rows.select([*PAIR, LINE])), candidates[PAIR].astype("str")
    if file.form != "ntcir" or file.separator != "\t":
        problems.append(f"{path}: the lines are not query id<TAB>question id; use --format ntcir")
    elif file.description is None and not rows["query_id"][:1].isin(wanted["query_id"]).any():
        rows = rows[1:]  # Line 1 is not a pair, but a description that holds a tab.
    elif not file.description:
        problems.append(f"{path}:1: the description is missing; describe the run on line 1")

    both = pd.concat([rows[PAIR], wanted])
    queries, questions = (pd.factorize(both[name])[0] for name in PAIR)
    given, expected = map(pd.Index, np.split(queries * len(both) + questions, [len(rows)]))
    starts = rows[np.diff(queries[: len(rows)], prepend=-1) != 0]
    restarts = starts[starts.duplicated("query_id")]
    faults = {
        ("extra pair(s), not among the candidates", "remove"): rows[~given.isin(expected)],
        ("repeated pair(s)", "remove"): rows[given.duplicated()],
        ("missing pair(s)", "rank"): wanted[~expected.isin(given)],
        ("scattered span(s), apart from their query's other lines", "move"): restarts,
    }
    for (fault, remedy), found in faults.items():
        if len(found):
            example = found.iloc[0]
            where = f"{path}:{example[LINE]}" if LINE in found else path
            problems.append(
                f"{where}: {len(found):,} {fault}, such as query {example['query_id']!r} with "
                f"question {example['question_id']!r}; {remedy} them"
            )
    return problems


def pair_frame(
    pairs: Pairs, read: Callable[..., pd.DataFrame], layout: Layout, what: str
) -> pd.DataFrame:
    """A Python user's run or judgments under our column names, with text ids and real numbers.

    `read` reads a file of them.
    """
    if isinstance(pairs, Mapping):
        pairs = flat(pairs, "score" if layout is RUN else "grade")
    frame = with_our_names(as_frame(pairs, read, what), layout)
    frame = as_frame(frame, read, what, layout.required)
    if any(frame[name].hasnans for name in PAIR):
        raise InputError(f"a row of {what} has no id; drop or mend it")
    # pandas turns whole numbers into floats after a join, but the id 7.0 is still the id 7.
    whole = [n for n in PAIR if frame[n].dtype.kind == "f" and (frame[n] % 1 == 0).all()]
    frame = frame.astype(dict.fromkeys(whole, "int64")).astype(dict.fromkeys(PAIR, "str"))
    for name in frame.columns.intersection(list(layout.parsers)).difference(PAIR):
        try:
            frame[name] = pd.to_numeric(frame[name], errors="raise")
        except (ValueError, TypeError):
            raise InputError(f"a {name} in {what} is not a number; mend that column") from None
    return frame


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

    if path is None or Path(path).suffix.lower() == ".gz":
        raise InputError("ranx's JSON is written to a plain file; name one that ends in .json")
    with output_file(path) as staging:
        save_json(by_query(frame, column), str(staging))
