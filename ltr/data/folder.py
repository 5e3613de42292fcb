"""A data folder: a collection of questions, and whatever is known about it."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from ltr.data import layouts
from ltr.data.discovery import Files, discover
from ltr.data.formats import stackexchange
from ltr.data.formats.clicklogs import read_clicks, read_clickthrough
from ltr.data.formats.qrels import read_qrels
from ltr.data.formats.queries import read_candidates, read_queries
from ltr.data.layouts import ANSWER_FACTS, ANSWERS, QUESTIONS, USERS
from ltr.data.markup import plain_text
from ltr.data.questions.answers import published_answers, with_best_answers
from ltr.data.questions.table import (
    Earlier,
    QuestionTable,
    no_questions,
    read_listing_batches,
    with_blanks_filled,
    with_lasting_ids,
    withheld_ids,
)
from ltr.data.tables.reader import read_cells, read_rows, rows_frame
from ltr.data.tables.repeats import without_repeats
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError

# Raise this whenever the same files give other rows, so that indexes are built again.
READER_VERSION = 5


def open_folder(
    path: Path | str, *, encoding: str | None = None, columns: Mapping[str, str] | None = None
) -> "DataFolder":
    """A data folder, or one file of questions. `columns` maps the user's names to ours."""
    tables = (QUESTIONS, ANSWERS, USERS, layouts.CLICKS)
    for theirs, ours in (columns or {}).items():
        if not any(table.with_names({theirs: ours}).renamed for table in tables):
            raise InputError(
                f"{ours!r} is not a column that {theirs!r} can be mapped to; those of the "
                f"questions are {', '.join([*QUESTIONS.parsers, *QUESTIONS.extras])}"
            )
    kind, files = discover(Path(path))
    folder = _Dump if kind == "stackexchange" else DataFolder
    return folder(Path(path), kind, files, encoding, dict(columns or {}))


class DataFolder:
    """Reads on demand. A table that the folder lacks is None."""

    def __init__(
        self, path: Path, kind: str, files: Files, encoding: str | None, columns: dict[str, str]
    ) -> None:
        self.path, self.kind, self.encoding, self.columns = path, kind, encoding, columns
        self._files = files
        # The same files may give other rows once this changes, so an index is then built again.
        self.version: int | str = READER_VERSION
        # A workspace sets this, so that questions without ids keep those that they were given.
        self.earlier: Earlier | None = None
        self._answers_changes: set[str] = set()

    def question_batches(self) -> Iterator[pd.DataFrame]:
        """The collection in frames of about 4 MB of text, the same for the same files."""
        path = self._files["questions"]
        if self.kind == "openliveq":
            return read_listing_batches(path, self.encoding)
        batches = with_lasting_ids(self.question_table, self.earlier, is_whole=True)
        if not self._answers_have_text:
            return batches
        path = self._files["answers"]
        answers = published_answers(path, self.columns, self.encoding, self._answers_changes)
        return with_best_answers(batches, answers, path, plain_text)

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
        if (path := self._files.get("answers")) is None:
            return None
        return _distinct_answers(
            path, read_rows(path, ANSWER_FACTS.with_names(self.columns), self.encoding)
        )

    def users(self) -> pd.DataFrame | None:
        if (path := self._files.get("users")) is None:
            return None
        if suffix_of(path) == ".xml":
            return stackexchange.read_users(path, self.encoding)
        table = read_rows(path, USERS.with_names(self.columns), self.encoding)
        return rows_frame(without_repeats(path, table, ["user_id"]))

    def clicks(self) -> pd.DataFrame | None:
        if (path := self._files.get("clicks")) is None:
            return None
        return read_clicks(path, encoding=self.encoding, columns=self.columns)

    def clickthrough(self) -> pd.DataFrame | None:
        return self._read(read_clickthrough, "clickthrough")

    def withheld_ids(self) -> list[str]:
        """The ids of the rows that `question_batches` has left out as not published."""
        earlier = self.earlier  # All are compared, as the index may be unfit to search just now.
        return withheld_ids(self.question_table, earlier and (lambda _: earlier(None)))

    def next_change(self) -> str | None:
        """When a period of publication next starts or ends, once `question_batches` is read."""
        return min([*self.question_table.coming_changes, *self._answers_changes], default=None)

    def collection_files(self) -> list[Path]:
        """The files that `question_batches` reads."""
        parts = ["questions", "answers"] if self._answers_have_text else ["questions"]
        return [self._files[part] for part in parts]

    def label_files(self) -> list[Path]:
        """All the other files."""
        return sorted(set(self._files.values()) - set(self.collection_files()))

    @cached_property
    def question_table(self) -> QuestionTable:
        needs_answers = self.kind == "tables" and not self._answers_have_text
        layout = QUESTIONS.with_names(self.columns)
        return QuestionTable(self._files["questions"], layout, self.encoding, needs_answers)

    @cached_property
    def _answers_have_text(self) -> bool:
        if "answers" not in self._files or self.kind in ("openliveq", "stackexchange"):
            return False
        cells = read_cells(self._files["answers"], ANSWERS.with_names(self.columns), self.encoding)
        first = next(cells, None)
        return first is not None and "body" in first.columns

    def _read(self, read: Callable[..., pd.DataFrame], *parts: str) -> pd.DataFrame | None:
        paths = [self._files[part] for part in parts if part in self._files]
        frames = [read(path, encoding=self.encoding) for path in paths]
        return pd.concat(frames, ignore_index=True) if frames else None


def _distinct_answers(path: Path, answers: Any) -> pd.DataFrame:
    if len(answers) and pc.min(pc.binary_length(answers["answer_id"])).as_py() > 0:
        answers = without_repeats(path, answers, ["question_id", "answer_id"])
    return rows_frame(answers)


class _Dump(DataFolder):
    """Stack Exchange. Query and qrels files beside the dump take the place of its links."""

    def question_batches(self) -> Iterator[pd.DataFrame]:
        return stackexchange.question_batches(
            self._files["questions"], self._threads[0], self.encoding
        )

    def queries(self) -> pd.DataFrame | None:
        return super().queries() if self._links is None else self._links[0].copy()

    def qrels(self) -> pd.DataFrame | None:
        return super().qrels() if self._links is None else self._links[1].copy()

    def answers(self) -> pd.DataFrame:
        return _distinct_answers(self._files["questions"], self._threads[1])

    @cached_property
    def _threads(self) -> tuple[Any, Any]:
        return stackexchange.read_threads(self._files["questions"], self.encoding)

    @cached_property
    def _links(self) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        if "postlinks" not in self._files or "queries" in self._files:
            return None
        questions = rows_frame(self._threads[0])
        links = stackexchange.read_links(self._files["postlinks"], questions, self.encoding)
        return links if len(links[0]) else None
