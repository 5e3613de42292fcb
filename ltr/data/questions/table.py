"""A site's own table of questions, rows to add to it, and OpenLiveQ's listings."""

import hashlib
import json
import pickle
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.discovery import part_of
from ltr.data.layouts import ANSWERS, LISTINGS, QUESTION_IDS, QUESTIONS, SHOW, name_key
from ltr.data.markup import is_html, plain_text
from ltr.data.questions import faq
from ltr.data.questions.answers import THREAD_COLUMNS, nested_threads, thread_cells
from ltr.data.questions.marks import DATED
from ltr.data.questions.publication import TITLE_FLAG, Publication, title_flags
from ltr.data.tables import records, values
from ltr.data.tables.reader import (
    LINE,
    Cells,
    frame_cells,
    gather,
    read_cells,
    read_rows,
    record_cells,
    rows_frame,
    to_frame,
    with_columns,
)
from ltr.data.tables.repeats import stream_without_repeats
from ltr.errors import InputError
from ltr.progress import log

DERIVED_ID = "q[0-9a-f]{16}"
WORDING = ("title", "body")
_CONTENT = (*WORDING, "best_answer", "category")
_SPOOL_BYTES = 64 * 2**20  # A larger table waits on disk.
_MOST_WAITING_ROWS = 100_000

_TEXT_FIELDS = ("title", "body", "best_answer")


@dataclass
class QuestionTable:
    """Reads a table of questions.

    `memory` is what earlier readings of the collection settled. A table that `is_partial` holds
    rows to add to it. Reading fills in the last two fields.
    """

    source: Path | pd.DataFrame | Cells
    columns: Mapping[str, str] | None = None
    encoding: str | None = None
    sheets: Sequence[str] = ()
    memory: Mapping[str, Any] = field(default_factory=dict)
    is_partial: bool = False
    needs_answers: bool = True  # False where the answers are in another table, or there are none.
    ignored: str | None = None  # Columns that start with this belong to the file's format.
    # The unpublished rows: each one's id, or "" if it has none, and the hash of its wording.
    withheld: list[tuple[str, str]] = field(default_factory=list)
    coming_changes: dict[str, int] = field(default_factory=dict)  # See `Publication`.

    def __post_init__(self) -> None:
        layout = QUESTIONS.with_exact_ids() if self.is_partial else QUESTIONS
        self.layout = replace(layout.with_names(self.columns), sheets=list(self.sheets))
        self._notes: set[str] = set()
        self._has_articles: dict[Path | str, bool] = {}  # The first rows of each sheet decide.

    def batches(self) -> Iterator[pd.DataFrame]:
        """Frames of about 4 MB of text, each published question once."""
        self.publication.check()
        name = next(iter(self.publication.sources), "")
        tables = stream_without_repeats(name, lambda: _joined(self._tables()), ["question_id"])
        for table in filter(len, tables):
            yield with_blanks_filled(rows_frame(faq.with_answers_as_text(table)))

    @cached_property
    def publication(self) -> Publication:
        first = next(self.cells(), None)
        layout = faq.with_further_uses(self.layout, first) if first else self.layout
        memory = self.memory.get("questions", {})
        return Publication(self.cells(), layout, memory, is_partial=self.is_partial)

    @property
    def has_ids(self) -> bool:
        return all("question_id" in ours for ours in self.publication.sources.values())

    def new_memory(self) -> dict[str, Any]:
        """What this reading has settled, once it is over."""
        return {
            **self.memory,
            "questions": self.publication.memory,
            "status_column": next((c.their_names.get("status") for c in self.cells()), None),
            "has_articles": any(self._has_articles.values()),
            "has_titles": any("title" in ours for ours in self.publication.sources.values()),
        }

    def cells(self) -> Iterator[Cells]:
        """The rows under our names, published or not."""
        spool, starts = self._spool
        for start in starts:
            spool.seek(start)
            yield pickle.load(spool)

    @cached_property
    def _spool(self) -> tuple[IO[bytes], list[int]]:
        """The batches in a temporary file, and where each starts.

        The table is surveyed before it is indexed. This way it is parsed only once, and both
        passes see the same rows even if the file is a pipe, or is replaced meanwhile.
        """
        spool, starts = tempfile.SpooledTemporaryFile(_SPOOL_BYTES), []  # noqa: SIM115
        weakref.finalize(self, spool.close)
        for cells in self._read():
            starts.append(spool.tell())
            pickle.dump(self._sorted_out(cells), spool, pickle.HIGHEST_PROTOCOL)
        return spool, starts

    def _read(self) -> Iterable[Cells]:
        if isinstance(self.source, pd.DataFrame):
            return [frame_cells(self.source, self.layout)]
        if isinstance(self.source, Cells):
            return [self.source]
        return read_cells(self.source, self.layout, self.encoding)

    def _sorted_out(self, cells: Cells) -> Cells:
        """`cells` with a list of answers told from their number, and an article as the answer."""
        columns, names = dict(cells.columns), dict(cells.their_names)
        others = {
            name: column
            for name, column in cells.others.items()
            if name not in THREAD_COLUMNS and name != "answer_html"  # `questions()` gives these.
            if not (
                self.ignored and name.startswith(self.ignored) and not self.layout.wish_for(name)
            )
        }
        if names.get("answer_count") == "answers" and _holds_lists(columns["answer_count"]):
            columns["answers"], _ = columns.pop("answer_count"), names.pop("answer_count")
        elif _holds_lists(others.get("answers")) and not self.layout.wish_for("answers"):
            columns["answers"] = others.pop("answers")
        theirs = self.memory.get("status_column")
        if self.is_partial and theirs and "status" in names and theirs not in others:
            names["status"] = theirs  # Added rows may use our name for the owner's column.
        if not self.ignored:  # A corpus in a research format is public as it stands.
            columns[TITLE_FLAG] = title_flags(cells)
            names[TITLE_FLAG] = TITLE_FLAG
        cells = replace(cells, columns=columns, others=others, their_names=names)
        # A help centre exports each answer as an article: a title, and a body in HTML.
        if {*_TEXT_FIELDS, "answers"} & {*columns} == {"title", "body"} and len(cells.lines):
            bodies = cells.text("body")[:200].to_pylist()
            is_seen = self.needs_answers and 2 * sum(map(is_html, bodies)) > len(bodies)
            is_known = self.is_partial and self.memory.get("has_articles", False)
            if self._has_articles.setdefault(cells.source, is_known or is_seen):
                columns["best_answer"] = columns.pop("body")
                names["best_answer"] = names.pop("body")
        return cells

    def _note(self, source: Path | str, text: str) -> None:
        if text not in self._notes and not isinstance(self.source, Cells):
            self._notes.add(text)  # A table may be read several times.
            log.info("%s: %s", source, text)

    def _tables(self) -> Iterator[Any]:
        self.withheld, left_out, publication = [], list[int](), self.publication
        marks = set(map(name_key, publication.marks))
        for cells in self.cells():
            if self.memory.get("held_back") and not self.is_partial:  # An upgrade found these.
                is_held = np.isin(wordings_of(cells), self.memory["held_back"])
                left_out += cells.lines[is_held].tolist()
                cells = cells.where(~is_held)
            is_withheld = publication.withheld(cells)
            if is_withheld.any():
                rows, cells = cells.where(is_withheld), cells.where(~is_withheld)
                ids = rows.text("question_id").to_pylist()
                self.withheld += zip(ids, wordings_of(rows), strict=True)
                left_out += rows.lines.tolist()
            cells, further = faq.with_owner_columns(cells, self.layout)
            unused = {a: b for a, b in cells.others.items() if name_key(a) not in marks}
            if self.needs_answers and not isinstance(self.source, Cells):
                faq.require_evident_answer(replace(cells, others=unused))
            if unused:
                uses = f"--columns YOURS=OURS maps one, and YOURS={SHOW} adds it to results"
                self._note(cells.source, f"not using the column(s) {', '.join(unused)}; {uses}")
            yield self._parsed(cells, further)
        self.coming_changes |= publication.coming_changes
        if left_out:
            lines = ", ".join(map(str, left_out[:10])) + ", …" * (len(left_out) > 10)
            why = ", ".join(publication.marks) or "the title"
            text = f"left out {len(left_out):,} row(s) as not published (line {lines}; see {why})"
            self._note(cells.source, text)

    def _parsed(self, cells: Cells, further: dict[str, Any]) -> Any:
        table = cells.parsed(self.layout)
        columns = dict(further)
        cells.parse("best_answer", table["best_answer"].combine_chunks(), faq.simple_markup)
        if "question_id" not in cells.columns:
            self._note(cells.source, "there is no id column, so each question is known by its text")
            columns["question_id"] = hashes_of(table)
        if "answers" in cells.columns:
            layout, memory = ANSWERS.with_names(self.columns), self.memory.get("answers", {})
            threads, changes = nested_threads(cells, layout, memory)
            self.coming_changes |= changes
            rows = [(best, "", "") for best in table["best_answer"].to_pylist()]
            counts = table["answer_count"].to_numpy().copy()
            for row, answers in threads.items():
                texts = [answer | {"body": plain_text(answer["body"])} for answer in answers]
                rows[row] = thread_cells(rows[row][0], texts)
                counts[row] = len(answers) if np.isnan(counts[row]) else counts[row]
            for place, name in enumerate(THREAD_COLUMNS):
                columns[name] = [row[place] for row in rows]
            columns["answer_count"] = pa.array(counts)
        return with_columns(table, **columns)


def _holds_lists(column: Any) -> bool:
    is_text = column is not None and column.type == values.TEXT
    return is_text and bool(pc.any(pc.starts_with(column, "[")).as_py())


def hashes_of(table: Any, columns: Sequence[str] = _CONTENT) -> list[str]:
    """A hash of each row's text, in which the kind and number of blanks do not count.

    With the default columns it is the id of a new question that has none.
    """
    rows = zip(*(table[name].to_numpy() for name in columns), strict=True)
    texts = (" ".join(normalize("NFC", "\0".join(row)).split()).encode() for row in rows)
    return ["q" + hashlib.blake2b(text, digest_size=8).hexdigest() for text in texts]


def wordings_of(cells: Cells) -> list[str]:
    return hashes_of(pa.table({name: cells.text(name) for name in WORDING}), WORDING)


def _joined(tables: Iterable[Any]) -> Iterator[Any]:
    """The tables, with the rows of one id as one question even if a batch ends among them."""
    waiting = None
    for table in filter(len, tables):
        if waiting is not None:
            goes_on = waiting["question_id"][-1] == table["question_id"][0]
            if goes_on and len(waiting) < _MOST_WAITING_ROWS:
                table = pa.concat_tables([waiting, table], promote_options="default")
            else:
                yield _with_wordings_joined(waiting)
        waiting = table
    if waiting is not None:
        yield _with_wordings_joined(waiting)


def _with_wordings_joined(table: Any) -> Any:
    """Of rows that share an id and differ only in their title, the later become `keywords`."""
    if pc.count_distinct(table["question_id"]).as_py() == len(table):
        return table
    rows = to_frame(table)
    shared = rows.drop(columns=["title", "keywords", "status", LINE], errors="ignore")
    groups = pd.util.hash_pandas_object(shared, index=False).to_numpy()
    firsts = pd.Series(np.arange(len(rows))).groupby(groups).transform("first").to_numpy()
    is_varied = rows["title"].groupby(groups).transform("nunique") > 1
    is_later = is_varied & (rows["best_answer"] != "") & (firsts != np.arange(len(rows)))
    if not is_later.any():
        return table
    keywords = rows["keywords"].fillna("").tolist() if "keywords" in rows else [""] * len(rows)
    lines = {first: keywords[first].splitlines() for first in firsts[is_later]}
    for row in np.flatnonzero(is_later).tolist():
        lines[firsts[row]] += [rows["title"].iat[row], *keywords[row].splitlines()]
    for first, texts in lines.items():
        keywords[first] = "\n".join(dict.fromkeys(texts))
    return with_columns(table, keywords=keywords).filter(~is_later.to_numpy())


def with_blanks_filled(questions: pd.DataFrame) -> pd.DataFrame:
    """A further column may be in only some of a file's batches."""
    return questions.fillna({name: "" for name in questions if name not in QUESTIONS.parsers})


def no_questions() -> pd.DataFrame:
    return rows_frame(gather([], QUESTIONS))


def read_listing_batches(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """OpenLiveQ's question data: a question once for each query that lists it."""

    def read() -> Iterator[Any]:
        return (cells.parsed(LISTINGS) for cells in read_cells(path, LISTINGS, encoding))

    tables = stream_without_repeats(path, read, ["query_id", "question_id"])
    return (rows_frame(table) for table in tables if len(table))


def read_added(
    add: pd.DataFrame | Path,
    memory: Mapping[str, Any],
    columns: Mapping[str, str] | None,
    encoding: str | None = None,
    sheets: Sequence[str] = (),
) -> tuple[QuestionTable, list[pd.DataFrame]]:
    """A table of questions to add to a collection that has this `memory`, and its batches."""
    table = QuestionTable(add, columns, encoding, sheets, memory, is_partial=True)
    for cells in table.cells():
        facts = {"answer_id", "accepted"} & ANSWERS.positions(list(cells.others)).keys()
        is_named = isinstance(add, Path) and part_of(add) == "answers"
        blanks_titles = memory.get("has_titles", True) and "question_id" in cells.columns
        if "title" not in cells.columns and (facts or is_named or blanks_titles):
            raise InputError(
                f"{cells.source}: there is no title, and each row would replace a whole question; "
                "add the titles. Answers go in a JSON list in their question's column `answers`"
            )
    return table, _timeless_batches(table)


def read_post(question_id: str, post: Mapping[str, Any], source: Mapping[str, Any]) -> pd.DataFrame:
    """The row that a JSON object stands for. There is none if the question is not published.

    `source` is the index's record of its data. A fault raises `InputError`, which names the field.
    """
    columns = source["reading"]["columns"]
    layout = QUESTIONS.with_names(columns)
    fields = {name: value for name, value in post.items() if name != "answers"}
    names = {ours: list(fields)[place] for ours, place in layout.positions(list(fields)).items()}
    if (key := names.get("question_id")) and records.cell_text(fields.pop(key)) != question_id:
        raise InputError(f"{key} differs from the id in the address; leave it out")
    _require_kinds(fields, {"tags": "category"} | {name: ours for ours, name in names.items()})
    if not any(str(post[names[name]] or "").strip() for name in names.keys() & WORDING):
        raise InputError("title and body are both missing or empty; give at least one")
    if (answers := post.get("answers")) is not None:
        if not isinstance(answers, list) or not all(isinstance(a, dict) for a in answers):
            raise InputError('answers must be a list such as [{"body": "…"}]')
        for answer in answers:
            _require_kinds(answer, {name: name for name in ANSWERS.parsers}, "answers: ")
        fields["answers"] = json.dumps(answers)
    try:
        row = records.table_of([fields | {"question_id": question_id}])
        cells = record_cells("JSON", row, layout)
        table = QuestionTable(cells, columns, memory=source.get("memory", {}), is_partial=True)
        batches = _timeless_batches(table)
    except RecursionError as error:
        raise InputError("this JSON is nested too deeply") from error
    except InputError as error:
        message = re.sub("^the answers in JSON(:1)?", "answers", str(error))
        raise InputError(re.sub("^JSON(:1)?: ", "", message)) from error
    return batches[0] if batches else no_questions()


def _require_kinds(fields: Mapping[str, Any], ours: Mapping[str, str], where: str = "") -> None:
    for name in fields.keys() & ours.keys():
        is_list = ours[name] == "category" and isinstance(fields[name], list)
        for value in fields[name] if is_list else [fields[name]]:
            is_text = isinstance(value, str | None)
            if isinstance(value, dict | list) or (ours[name] in _TEXT_FIELDS and not is_text):
                raise InputError(f"{where}{name} cannot be {type(value).__name__}; send plain text")


def _timeless_batches(table: QuestionTable) -> list[pd.DataFrame]:
    batches = list(table.batches())
    if table.coming_changes:
        dated = [name for name, mark in table.publication.marks.items() if mark.kind in DATED]
        names = ", ".join(dated) or "answers"
        raise InputError(
            f"{next(iter(table.publication.sources))}:{min(table.coming_changes.values())}: by "
            f"{names}, this row's period of publication starts or ends later, which an added row "
            "cannot wait for; put the row in the data and run `ltr index`"
        )
    return batches


def read_question_ids(path: Path | str, *, encoding: str | None = None) -> list[str]:
    """One id a line, or the id column of a table, exactly as written."""
    ids = read_rows(Path(path), QUESTION_IDS.with_exact_ids(), encoding)["question_id"].to_pylist()
    # A spreadsheet pads short rows with separators.
    return list(dict.fromkeys(filter(None, (id_.rstrip(",; ") for id_ in ids))))
