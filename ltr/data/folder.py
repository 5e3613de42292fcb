"""A data folder: a collection of questions, and whatever is known about it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from ltr.data import layouts
from ltr.data.discovery import TABLES, Files, discover
from ltr.data.formats import stackexchange
from ltr.data.formats.clicklogs import read_clicks, read_clickthrough
from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.queries import conform_queries, read_candidates, read_queries
from ltr.data.formats.runs import flat
from ltr.data.layouts import ANSWER_FACTS, ANSWERS, IGNORE, MARKS, QUESTIONS, USERS, use_and_mark
from ltr.data.markup import plain_text
from ltr.data.output import write_parquet
from ltr.data.questions.answers import published_answers, with_best_answers
from ltr.data.questions.publication import Publication
from ltr.data.questions.table import (
    QuestionTable,
    no_questions,
    read_listing_batches,
    with_blanks_filled,
)
from ltr.data.tables.reader import Cells, frame_cells, read_cells, read_rows, rows_frame
from ltr.data.tables.records import shards_of
from ltr.data.tables.repeats import without_repeats
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError
from ltr.public import public

# Raise this whenever the same files give other rows, so that indexes are built again.
READER_VERSION = 6


@public
def open_folder(
    path: Path | str,
    *,
    encoding: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheets: Sequence[str] | None = None,
) -> "DataFolder":
    """The data folder, or the one file of questions, at `path`.

    `encoding` is that of its text files, if not UTF-8. `columns` says what your columns are, as in
    `{"件名": "title", "状態": "published:公開", "*": "ignore"}`. `sheets` names the sheets or JSON
    lists to read, where several hold questions.
    """
    check_columns(columns)
    kind, files = discover(Path(path))
    folder = _Dump if kind == "stackexchange" else DataFolder
    return folder(Path(path), kind, files, encoding, dict(columns or {}), list(sheets or ()))


@dataclass
class DataFolder:
    """A collection and what is known about it, read on demand. A table that it lacks is None.

    `path` is where it lies, `kind` its layout, and `files` has each part's file. `encoding`,
    `columns`, `sheets` and `removed_by` are as for `Workspace`. `memory` is what earlier readings
    settled, such as which column says what is published.
    """

    path: Path
    kind: str
    files: Files
    encoding: str | None
    columns: dict[str, str]
    sheets: list[str]
    removed_by: str | None = None
    memory: Mapping[str, Any] = field(default_factory=dict)

    def question_batches(self) -> Iterator[pd.DataFrame]:
        """The collection in frames of about 4 MB of text, the same for the same files."""
        if self.kind == "openliveq":
            return read_listing_batches(self.files["questions"], self.encoding)
        batches = self.question_table.batches()
        if self.answer_publication is None:
            return batches
        answers = published_answers(self._answer_cells(), self.answer_publication)
        return with_best_answers(batches, answers, self.files["answers"], plain_text)

    def questions(self) -> pd.DataFrame:
        """The whole collection, each question once."""
        questions = pd.concat(list(self.question_batches()) or [no_questions()])
        if self.kind == "openliveq":
            questions = questions[list(QUESTIONS.parsers)]
        questions = with_blanks_filled(questions)
        return questions.drop_duplicates("question_id", ignore_index=True)

    def queries(self) -> pd.DataFrame | None:
        """Training and test queries."""
        queries = self._read(read_queries, "queries", "queries-train", "queries-test")
        if queries is not None and len(shared := queries[queries.duplicated("query_id")]):
            raise InputError(
                f"{self.path}: {len(shared):,} query id(s) are in two files, such as "
                f"{shared['query_id'].iloc[0]!r}; give each query its own id"
            )
        return queries

    def training_queries(self) -> pd.DataFrame | None:
        """The queries to train on."""
        if self.kind == "openliveq":
            return self._read(read_queries, "queries", "queries-train")
        queries = self.queries()
        if self.kind == "beir" and queries is not None and (qrels := self.qrels()) is not None:
            return queries[queries["query_id"].isin(qrels["query_id"])].reset_index(drop=True)
        return queries

    def qrels(self) -> pd.DataFrame | None:
        """The judgments to train on: BEIR's test split only where there is no other."""
        qrels = self._read(read_qrels, "qrels", "qrels-train", "qrels-dev")
        if qrels is None:
            return self._read(read_qrels, "qrels-test")
        return qrels.drop_duplicates(["query_id", "question_id"], ignore_index=True)

    def candidates(self) -> pd.DataFrame | None:
        """The lists of training and test queries."""
        return self._read(read_candidates, "candidates", "candidates-train", "candidates-test")

    def answers(self) -> pd.DataFrame | None:
        """Who answered what, without the text."""
        if (path := self.files.get("answers")) is None:
            return None
        return _distinct_answers(
            path, read_rows(path, ANSWER_FACTS.with_names(self.columns), self.encoding)
        )

    def users(self) -> pd.DataFrame | None:
        """`user_id, reputation, name`."""
        if (path := self.files.get("users")) is None:
            return None
        if suffix_of(path) == ".xml":
            return stackexchange.read_users(path, self.encoding)
        table = read_rows(path, USERS.with_names(self.columns), self.encoding)
        return rows_frame(without_repeats(path, table, ["user_id"]))

    def clicks(self) -> pd.DataFrame | None:
        """A row for each question that was shown, and whether it was clicked."""
        if (path := self.files.get("clicks")) is None:
            return None
        return read_clicks(path, encoding=self.encoding, columns=self.columns)

    def clickthrough(self) -> pd.DataFrame | None:
        """The clickthrough rate of each pair."""
        return self._read(read_clickthrough, "clickthrough")

    def summary(self) -> "pd.Series[Any]":
        """How many questions, queries, pairs and clicks there are, and the questions' dates."""
        questions = self.questions()
        dates = questions["created_at"].fillna(questions["updated_at"]).dropna()
        span = {"first date": dates.min(), "last date": dates.max()} if len(dates) else {}
        return pd.Series({"questions": len(questions), **self.label_counts(), **span}, dtype=object)

    def label_counts(self) -> dict[str, int]:
        """The sizes of the tables beside the questions."""
        clicks, splits = self.clicks(), [part for part in self.files if "qrels" in part]
        tables = {
            "answers": self.answers(),
            "queries": self.queries(),
            "candidate pairs": self.candidates(),
            "judged pairs": self._read(read_qrels, *splits) if splits else self.qrels(),
            "pairs with a clickthrough rate": self.clickthrough(),
            "impressions": None if clicks is None else clicks["impression_id"].unique(),
            "clicks": None if clicks is None else clicks[clicks["clicked"]],
        }
        return {name: len(table) for name, table in tables.items() if table is not None}

    def collection_files(self) -> list[Path]:
        """The files that `question_batches` reads."""
        parts = ["questions", "answers"] if self._answers_have_text else ["questions"]
        return [shard for part in parts for shard in shards_of(self.files[part])]

    def label_files(self) -> list[Path]:
        """All the other files."""
        files = {shard for file in self.files.values() for shard in shards_of(file)}
        return sorted(files - set(self.collection_files()))

    # What an index needs to know. Only `has_ids` is known before `question_batches` is read.

    @property
    def has_ids(self) -> bool:
        return not self._is_table or self.question_table.has_ids

    @property
    def withheld(self) -> list[tuple[str, str]]:
        return self.question_table.withheld

    def next_change(self) -> str | None:
        """When a period of publication next starts or ends."""
        answers = self.answer_publication.coming_changes if self.answer_publication else ()
        return min([*self.question_table.coming_changes, *answers], default=None)

    def new_memory(self) -> dict[str, Any]:
        """What this reading has settled, for the next one and for added rows."""
        if not self._is_table:
            return {"questions": {"statuses": ["closed"] * (self.kind == "stackexchange")}}
        answers = {"answers": self.answer_publication.memory} if self.answer_publication else {}
        return self.question_table.new_memory() | answers

    @property
    def _is_table(self) -> bool:
        return self.kind not in ("openliveq", "stackexchange")

    @cached_property
    def question_table(self) -> QuestionTable:
        sheets = self.sheets or self.memory.get("sheets", ())
        return QuestionTable(
            *(self.files["questions"], self.columns, self.encoding, sheets, self.memory),
            needs_answers=self.kind == "tables" and not self._answers_have_text,
            ignored="metadata" if self.kind == "beir" else None,
        )

    @cached_property
    def answer_publication(self) -> Publication | None:
        if not self._answers_have_text:
            return None
        layout = ANSWERS.with_names(self.columns)
        return Publication(self._answer_cells(), layout, self.memory.get("answers", {}))

    def _answer_cells(self) -> Iterator[Cells]:
        return read_cells(self.files["answers"], ANSWERS.with_names(self.columns), self.encoding)

    @cached_property
    def _answers_have_text(self) -> bool:
        first = (
            next(self._answer_cells(), None) if self._is_table and "answers" in self.files else None
        )
        return first is not None and "body" in first.columns

    def _read(self, read: Callable[..., pd.DataFrame], *parts: str) -> pd.DataFrame | None:
        paths = [self.files[part] for part in parts if part in self.files]
        frames = [read(path, encoding=self.encoding) for path in paths]
        return pd.concat(frames, ignore_index=True) if frames else None


def write_folder(
    folder: Path, data: pd.DataFrame | Mapping[str, Any], columns: Mapping[str, str] | None
) -> Path:
    """Write a frame of questions, or tables by name, as a data folder that every command reads."""
    tables = dict(data if isinstance(data, Mapping) else {"questions": data})
    if isinstance(tables.get("queries"), Mapping | list | pd.DataFrame):
        tables["queries"] = conform_queries(tables["queries"])
    qrels = tables.get("qrels")
    if isinstance(qrels, Mapping) and all(isinstance(each, Mapping) for each in qrels.values()):
        tables["qrels"] = flat(qrels, "grade")
    are_frames = all(isinstance(table, pd.DataFrame) for table in tables.values())
    if not (are_frames and "questions" in tables and tables.keys() <= set(TABLES)):
        others = ", ".join(TABLES[1:])
        raise InputError(f"data needs a frame under 'questions', and may have frames of {others}")
    frame_cells(tables["questions"][:0], QUESTIONS.with_names(columns))  # It may lack a title.
    for part in TABLES:
        if part in tables:
            write_parquet(tables[part], folder / f"{part}.parquet")
        else:
            (folder / f"{part}.parquet").unlink(missing_ok=True)
    return folder


def check_columns(columns: Mapping[str, str] | None) -> None:
    """Refuse a misspelt use of a column, which might otherwise publish what it should withhold."""
    tables = (QUESTIONS, ANSWERS, USERS, layouts.CLICKS)
    for theirs, wish in (columns or {}).items():
        if theirs == layouts.THE_REST and wish != IGNORE:
            raise InputError(f"{theirs!r} stands for all other columns, and can only be {IGNORE!r}")
        use, mark = use_and_mark(wish.removeprefix("answers.").removeprefix("questions."))
        is_known = not use or any(table.with_names({theirs: wish}).renamed for table in tables)
        if not wish or not is_known or not (mark in ("", *MARKS) or mark.startswith("published:")):
            raise InputError(
                f"{wish!r} is not a column that {theirs!r} can be mapped to; those of the "
                f"questions are {', '.join([*QUESTIONS.parsers, *QUESTIONS.extras, *MARKS])}, "
                "published:VALUE"
            )


def _distinct_answers(path: Path, answers: Any) -> pd.DataFrame:
    if len(answers) and pc.min(pc.binary_length(answers["answer_id"])).as_py() > 0:
        answers = without_repeats(path, answers, ["question_id", "answer_id"])
    return rows_frame(answers)


class _Dump(DataFolder):
    """Stack Exchange. Query and qrels files beside the dump take the place of its links."""

    def question_batches(self) -> Iterator[pd.DataFrame]:
        return stackexchange.question_batches(
            self.files["questions"], self._threads[0], self.encoding
        )

    def queries(self) -> pd.DataFrame | None:
        return super().queries() if self._links is None else self._links[0].copy()

    def qrels(self) -> pd.DataFrame | None:
        return super().qrels() if self._links is None else self._links[1].copy()

    def answers(self) -> pd.DataFrame:
        return _distinct_answers(self.files["questions"], self._threads[1])

    @cached_property
    def _threads(self) -> tuple[Any, Any]:
        return stackexchange.read_threads(self.files["questions"], self.encoding)

    @cached_property
    def _links(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        if "postlinks" not in self.files or "queries" in self.files:
            return None
        questions = rows_frame(self._threads[0])
        links = stackexchange.read_links(self.files["postlinks"], questions, self.encoding)
        return links if len(links[0]) else None
