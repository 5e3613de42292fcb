"""A site's own table of questions, and OpenLiveQ's listings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypedDict

import pandas as pd
import pyarrow as pa

from ltr.data.layouts import LISTINGS, QUESTION_IDS, QUESTIONS, SHOW, Layout
from ltr.data.questions.faq import (
    holds_articles,
    may_hold_articles,
    require_evident_answer,
    with_answers_as_text,
    with_article_as_answer,
    with_owner_columns,
)
from ltr.data.questions.lasting_ids import derived_ids, with_earlier_ids
from ltr.data.questions.phrasings import with_phrasings_merged
from ltr.data.questions.publication import Publication, marking_columns, require_named_mark
from ltr.data.tables import values
from ltr.data.tables.reader import (
    Cells,
    complete,
    frame_cells,
    gather,
    read_cells,
    read_rows,
    rows_frame,
)
from ltr.data.tables.repeats import stream_without_repeats
from ltr.progress import log

# Gives the indexed questions as `with_earlier_ids` takes them: all, or those like the given rows.
Earlier = Callable[[pd.DataFrame | None], pd.DataFrame | None]

_TEXTS = ("title", "body", "best_answer", "category")


class Conventions(TypedDict):
    """What a collection's table has shown of itself, and a file of a few added rows may not."""

    marking_columns: list[str]  # See `Publication`.
    has_articles: bool


@dataclass
class QuestionTable:
    """Reads a table of questions. Reading fills in the fields from `has_ids` on."""

    source: Path | pd.DataFrame
    layout: Layout = QUESTIONS
    encoding: str | None = None
    needs_answers: bool = True  # False where the answers are in another table.
    added_to: Conventions | None = None  # Given for a table of rows to add to a collection.
    gives_withheld: bool = False  # The text of the unpublished rows is read, and not the others.
    has_ids: bool = True
    unpublished_ids: list[str] = field(default_factory=list)  # Each is "" in a table without ids.
    coming_changes: dict[str, int] = field(default_factory=dict)  # See `Publication`.
    conventions: Conventions | None = None
    _notes: set[str] = field(default_factory=set)
    _piped: list[Cells] | None = None

    def batches(self) -> Iterator[pd.DataFrame]:
        """Frames of about 4 MB of text, each published question once."""

        def tables() -> Iterator[Any]:
            return map(self._with_ids, with_phrasings_merged(self._tables(), self._note))

        for table in filter(len, stream_without_repeats(self.name, tables, ["question_id"])):
            yield with_blanks_filled(rows_frame(with_answers_as_text(table)))

    @property
    def name(self) -> Path | str:
        return "the questions frame, row" if isinstance(self.source, pd.DataFrame) else self.source

    def _note(self, text: str) -> None:
        if text not in self._notes:  # A table may be read several times.
            self._notes.add(text)
            log.info("%s: %s", self.name, text)

    def _tables(self) -> Iterator[Any]:
        layout, left_out = self.layout, list[int]()
        publication = Publication(layout, lambda: self._marking_columns)
        of_articles: dict[Path | str, bool] = {}  # The first rows of a file or sheet decide.
        for cells in self._cells():
            self.has_ids = "question_id" in cells.columns
            if self.added_to is None:
                require_named_mark(cells, layout)
            if cells.source not in of_articles:
                of_articles[cells.source] = self._holds_articles(cells)
            cells, is_unpublished = publication.withheld(cells)
            if self.gives_withheld:
                texts = {name: cells.columns[name] for name in _TEXTS if name in cells.columns}
                cells = replace(cells, columns=texts, others={}).where(is_unpublished)
            elif is_unpublished.any():
                left_out += cells.lines[is_unpublished].tolist()
                ids = cells.columns.get("question_id", pa.nulls(len(cells.lines)))
                self.unpublished_ids += values.label(ids.filter(is_unpublished)).to_pylist()
                cells = cells.where(~is_unpublished)
            cells, further = with_owner_columns(cells, layout)
            if of_articles[cells.source] and may_hold_articles(cells):
                cells = with_article_as_answer(cells)
            if self.needs_answers:
                require_evident_answer(cells)
            if not self.has_ids:
                self._note("there is no id column, so each question is known by its text")
            if cells.others:
                self._note(
                    f"not using the column(s) {', '.join(cells.others)}; --columns YOURS=OURS maps "
                    f"one, and YOURS={SHOW} adds it to results"
                )
            table = complete(cells.parsed(layout), layout)
            yield pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **further})
        self.coming_changes = publication.coming_changes
        self.conventions = Conventions(
            marking_columns=sorted(publication.marking), has_articles=any(of_articles.values())
        )
        if left_out:
            lines = ", ".join(map(str, left_out[:10])) + ", …" * (len(left_out) > 10)
            self._note(f"left out {len(left_out):,} row(s) as not published (line {lines})")

    def _holds_articles(self, cells: Cells) -> bool:
        is_known = self.added_to is not None and self.added_to["has_articles"]
        return is_known or (self.needs_answers and holds_articles(cells))

    @cached_property
    def _marking_columns(self) -> set[str]:
        known = self.added_to["marking_columns"] if self.added_to else ()
        return marking_columns(self._cells(), self.layout).union(known)

    def _cells(self) -> Iterable[Cells]:
        if isinstance(self.source, pd.DataFrame):
            return [frame_cells(self.source, self.layout)]
        if self.source.is_file():
            return read_cells(self.source, self.layout, self.encoding)
        if self._piped is None:  # A pipe cannot be read twice.
            self._piped = list(read_cells(self.source, self.layout, self.encoding))
        return self._piped

    def _with_ids(self, table: Any) -> Any:
        if table["question_id"][0].as_py():
            return table
        return table.set_column(0, "question_id", pa.array(derived_ids(table), values.TEXT))


def with_lasting_ids(
    table: QuestionTable, earlier: Earlier | None, *, is_whole: bool
) -> Iterator[pd.DataFrame]:
    """The table's batches. If it has no ids, its questions take those of the `earlier` ones."""
    batches = table.batches()
    first = list(islice(batches, 1))
    if table.has_ids or earlier is None or not first:
        yield from chain(first, batches)
    elif is_whole:
        known, whole = earlier(None), chain(first, batches)
        yield from whole if known is None else with_earlier_ids(whole, known, is_whole=True)
    else:
        added = [*first, *batches]
        known = earlier(pd.concat(added))
        yield from added if known is None else with_earlier_ids(added, known, is_whole=False)


def withheld_ids(table: QuestionTable, earlier: Earlier | None) -> list[str]:
    """The ids of the unpublished rows, once `table` has been read. Without ids, wording decides."""
    if table.has_ids or not table.unpublished_ids:
        return list(filter(None, table.unpublished_ids))
    batches = with_lasting_ids(replace(table, gives_withheld=True), earlier, is_whole=False)
    return [name for batch in batches for name in batch["question_id"]]


def read_question_batches(
    path: Path | str, *, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> Iterator[pd.DataFrame]:
    return QuestionTable(Path(path), QUESTIONS.with_names(columns), encoding).batches()


def with_blanks_filled(questions: pd.DataFrame) -> pd.DataFrame:
    """A further column may be in only some of a file's batches."""
    return questions.fillna({name: "" for name in questions if name not in QUESTIONS.parsers})


def no_questions() -> pd.DataFrame:
    return rows_frame(gather([], QUESTIONS))


def read_listing_batches(path: Path, encoding: str | None) -> Iterator[pd.DataFrame]:
    """OpenLiveQ's question data: a question once for each query that lists it."""

    def read() -> Iterator[Any]:
        for cells in read_cells(path, LISTINGS, encoding):
            yield complete(cells.parsed(LISTINGS), LISTINGS)

    tables = stream_without_repeats(path, read, ["query_id", "question_id"])
    return (rows_frame(table) for table in tables if len(table))


def read_question_ids(path: Path | str, *, encoding: str | None = None) -> list[str]:
    """One id a line, or the id column of a table, exactly as written."""
    ids = read_rows(Path(path), QUESTION_IDS.with_exact_ids(), encoding)["question_id"].to_pylist()
    # A spreadsheet pads short rows with separators.
    return list(dict.fromkeys(filter(None, (id_.rstrip(",; ") for id_ in ids))))
