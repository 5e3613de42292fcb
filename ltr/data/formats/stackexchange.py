"""Stack Exchange's XML dumps, streamed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import ANSWER_FACTS, ANSWERS, QUESTIONS, USERS, Layout
from ltr.data.markup import html_text
from ltr.data.questions.answers import with_best_answers
from ltr.data.tables import values
from ltr.data.tables.reader import Cells, rows_frame, with_columns
from ltr.data.tables.repeats import stream_without_repeats, without_repeats
from ltr.data.tables.source import text_blocks
from ltr.errors import InputError
from ltr.progress import log

_Row = dict[str, str]
_QUESTION, _ANSWER = "1", "2"
_GRADE_OF_LINK_TYPE = {"3": 2.0, "1": 1.0}  # Duplicate, linked.
_COMMUNITY_USER = "-1"
_INVENTED_POSTS = ("1000000001", "1000000010")  # Recent dumps add these two as a watermark.

# Dumps refer to control characters and surrogates, which XML forbids.
_FORBIDDEN = re.compile(
    rb"&#(?:x0*(?:[0-8BCEF]|1[0-9A-F]|D[89A-F][0-9A-F]{2}|FFF[EF])"
    rb"|0*(?:[0-8]|1[124-9]|2\d|3[01]));",
    re.I,
)

_QUESTION_ATTRIBUTES = {
    "question_id": "Id",
    "title": "Title",
    "body": "Body",
    "category": "Tags",
    "status": "Status",
    "asker_id": "OwnerUserId",
    "created_at": "CreationDate",
    "updated_at": "LastActivityDate",
    "answer_count": "AnswerCount",
    "view_count": "ViewCount",
}
_ANSWER_ATTRIBUTES = {
    "question_id": "ParentId",
    "answer_id": "Id",
    "user_id": "OwnerUserId",
    "created_at": "CreationDate",
    "score": "Score",
    "body": "Body",
}
_THREAD_ATTRIBUTES = {**_QUESTION_ATTRIBUTES, "accepted_id": "AcceptedAnswerId"}
_THREADS = replace(QUESTIONS, parsers={**QUESTIONS.parsers, "accepted_id": values.label}).only(
    "question_id", "title", "created_at", "accepted_id"
)


def _rows(path: Path, encoding: str | None) -> Iterator[list[tuple[int, _Row]]]:
    """The line and attributes of each `<row>`, a block of the file at a time."""
    parser = expat.ParserCreate("utf-8")
    rows: list[tuple[int, _Row]] = []

    def start(name: str, attributes: _Row) -> None:
        if name == "row":
            if attributes.get("OwnerUserId") == _COMMUNITY_USER:
                del attributes["OwnerUserId"]
            rows.append((parser.CurrentLineNumber, attributes))

    parser.StartElementHandler = start
    try:
        for block in text_blocks(path, encoding):
            parser.Parse(_FORBIDDEN.sub(b" ", block), False)
            yield rows
            rows = []
        parser.Parse(b"", True)
        yield rows
    except expat.ExpatError as error:
        raise InputError(
            f"{path}:{error.lineno}: broken XML ({expat.ErrorString(error.code)}); "
            "unpack the dump again"
        ) from error


def _table(
    path: Path, rows: list[tuple[int, _Row]], attributes: Mapping[str, str], layout: Layout
) -> Any:
    columns = {
        name: pa.array([row.get(attribute, "") for _, row in rows], values.TEXT)
        for name, attribute in attributes.items()
        if name in layout.parsers
    }
    return Cells(path, columns, np.array([line for line, _ in rows], np.int64)).parsed(layout)


def _of_type(rows: list[tuple[int, _Row]], post_type: str) -> list[tuple[int, _Row]]:
    typed = ((line, row) for line, row in rows if row.get("PostTypeId") == post_type)
    return [(line, row) for line, row in typed if not _is_left_out(row)]


def _is_left_out(post: _Row) -> bool:
    return "DeletionDate" in post or post.get("Id") in _INVENTED_POSTS


def question_batches(posts: Path, threads: Any, encoding: str | None) -> Iterator[pd.DataFrame]:
    """Rows may come in any order, so `threads` must say which answers were accepted."""

    def answers() -> Iterator[Any]:
        accepted_ids = threads["accepted_id"].combine_chunks()
        for rows in _rows(posts, encoding):
            table = _table(posts, _of_type(rows, _ANSWER), _ANSWER_ATTRIBUTES, ANSWERS)
            yield with_columns(table, accepted=pc.is_in(table["answer_id"], accepted_ids))

    def questions() -> Iterator[Any]:
        for rows in _rows(posts, encoding):
            asked = _of_type(rows, _QUESTION)
            for _, row in asked:
                row["Body"] = html_text(row.get("Body", ""))
                row["Tags"] = values.joined_tags(row.get("Tags", ""))
                unsolved = "closed" if "ClosedDate" in row else "open"
                row["Status"] = "solved" if "AcceptedAnswerId" in row else unsolved
            yield _table(posts, asked, _QUESTION_ATTRIBUTES, QUESTIONS)

    tables = stream_without_repeats(posts, questions, ["question_id"])
    return with_best_answers((rows_frame(t) for t in tables if len(t)), answers(), posts, html_text)


def read_threads(posts: Path, encoding: str | None) -> tuple[Any, Any]:
    """In one pass and without bodies: the questions' titles and dates, and the answers."""
    asked, answered, left_out = [], [], 0
    for rows in _rows(posts, encoding):
        left_out += sum(_is_left_out(row) for _, row in rows)
        asked.append(_table(posts, _of_type(rows, _QUESTION), _THREAD_ATTRIBUTES, _THREADS))
        answered.append(_table(posts, _of_type(rows, _ANSWER), _ANSWER_ATTRIBUTES, ANSWER_FACTS))
    if left_out:
        log.info("%s: left out %s deleted or invented post(s)", posts, f"{left_out:,}")
    questions, answers = pa.concat_tables(asked), pa.concat_tables(answered)
    accepted = pc.is_in(answers["answer_id"], questions["accepted_id"].combine_chunks())
    return questions, with_columns(answers, accepted=accepted)


def read_users(path: Path, encoding: str | None) -> pd.DataFrame:
    attributes = {"user_id": "Id", "reputation": "Reputation", "name": "DisplayName"}
    tables = (_table(path, rows, attributes, USERS) for rows in _rows(path, encoding))
    return rows_frame(without_repeats(path, pa.concat_tables(tables), ["user_id"]))


def read_links(
    path: Path, questions: pd.DataFrame, encoding: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Queries and qrels: of two linked questions, the later one's title asks for the earlier."""
    links = pd.DataFrame(
        [
            (row.get("PostId"), row.get("RelatedPostId"), _GRADE_OF_LINK_TYPE[row["LinkTypeId"]])
            for rows in _rows(path, encoding)
            for _, row in rows
            if row.get("LinkTypeId") in _GRADE_OF_LINK_TYPE
        ],
        columns=["one", "other", "grade"],
    )
    dated = questions.dropna(subset="created_at").drop_duplicates("question_id")
    dated = dated.sort_values(["created_at", "question_id"], ignore_index=True)
    ends = [pd.Index(dated["question_id"]).get_indexer(links[end]) for end in ("one", "other")]
    links = links.assign(earlier=np.minimum(*ends), later=np.maximum(*ends))
    links, times = links[links["earlier"] >= 0], dated["created_at"].to_numpy()
    links = links[times[links["earlier"]] < times[links["later"]]]
    pairs = links.groupby(["later", "earlier"], as_index=False)[["grade"]].max()
    ids = dated["question_id"].array
    qrels = pd.DataFrame(
        {
            "query_id": ids.take(pairs["later"].to_numpy()),
            "question_id": ids.take(pairs["earlier"].to_numpy()),
            "grade": pairs["grade"].to_numpy(np.float64),
        }
    )
    queries = dated.iloc[pairs["later"].unique()][["question_id", "title", "created_at"]]
    return queries.set_axis(["query_id", "text", "before"], axis=1).reset_index(drop=True), qrels
