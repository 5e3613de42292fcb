"""What the API takes and gives, with its limits. The OpenAPI document is made from these."""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Literal
from urllib.parse import urljoin

import pandas as pd
from markupsafe import escape
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import PydanticCustomError

from ltr.data.markup import safe_html, safe_url
from ltr.data.tables.source import MAX_QUERY_CHARACTERS
from ltr.errors import InputError
from ltr.index.scoring.search import Filter
from ltr.online.methods.method import PAGE_LENGTH
from ltr.query.operators import parse
from ltr.retrieve.filters import parse_filter
from ltr.search.fit import Match

# Lower than a file's limits, because other visitors wait while a request is answered.
MAX_DEPTH = 100
MAX_CANDIDATES = 10_000
MAX_BODY_BYTES = 2**20
MAX_OFFSET = 100_000
# A request past one of these `is_slow`, and takes turns with the other slow ones.
_LONG_QUERY, _LONG_LIST, _MANY_CANDIDATES = 300, 50, 1000

Name = Annotated[str, Field(max_length=2_000)]
Names = Annotated[list[Name], Field(max_length=50)]
Day = Annotated[str, Field(max_length=50)]
QueryText = Annotated[str, Field(max_length=MAX_QUERY_CHARACTERS, description="The query.")]
Highlight = Annotated[bool, Field(description="Add `highlights` and `passage`.")]

_EXAMPLE_QUERY = "犬 しつけ"


class Filters(BaseModel):
    category: Names = Field(default=[], description="Only these, or the levels below them.")
    status: Names = Field(default=[], description="Only these: open, solved, or the site's own.")
    after: Day = Field(default="", description="Only asked on or after this date: 2016-06-10.")
    before: Day = Field(default="", description="Only asked before this date.")

    @field_validator("after", "before")
    @classmethod
    def _check_day(cls, day: str, info: ValidationInfo) -> str:
        """The error's type names the message that the page shows, in `wording.toml`."""
        try:
            only = parse_filter((), (), info.data.get("after", ""), day.strip())
        except InputError as error:
            raise PydanticCustomError("date", "{cause}", {"cause": str(error)}) from error
        if only and pd.Timestamp(only.after or "NaT") >= pd.Timestamp(only.before or "NaT"):
            raise PydanticCustomError("order", "it must be a later date than `after`")
        return day.strip()

    @property
    def only(self) -> Filter | None:
        """A form also sends the fields that were left empty, and those are no filter."""
        category, status = (tuple(filter(str.strip, x)) for x in (self.category, self.status))
        return parse_filter(category, status, self.after, self.before)

    @property
    def is_filtered(self) -> bool:
        return self.only is not None


class Listing(Filters):
    depth: int = Field(default=PAGE_LENGTH, ge=1, le=MAX_DEPTH, description="How many results.")


class Draft(Listing):
    model_config = ConfigDict(extra="forbid")

    title: QueryText = Field(default="", description="Plain text.", examples=["犬が吠えて困ります"])
    body: str = Field(default="", description="Plain text. Only its start is read.")
    highlight: Highlight = False

    @property
    def is_slow(self) -> bool:
        return len(self.title) + len(self.body) > _LONG_QUERY or self.depth > _LONG_LIST


class Search(Listing):
    q: QueryText = Field(examples=[_EXAMPLE_QUERY])
    offset: int = Field(default=0, ge=0, le=MAX_OFFSET, description="Skip these, if `q` is empty.")
    explain: bool = Field(default=False, description="Add `matched` and `contributions`.")
    highlight: Highlight = False
    log: bool = Field(default=True, description="False keeps a test or a monitor out of the log.")
    as_typed: bool = Field(default=False, description="Do not correct the query's spelling.")
    impression_id: Name = Field(
        default="",
        description="For more results of a search, quote its id. It is then logged only once, "
        "and a live experiment's list keeps its order.",
    )

    @property
    def is_slow(self) -> bool:
        # A phrase is checked in the text of every candidate.
        has_phrase = any(part.role == "phrase" for part in parse(self.q))
        return len(self.q) > _LONG_QUERY or self.depth > _LONG_LIST or has_phrase


# It is sent to the search processes, which would load every template if `pages` defined it.
class PageSearch(Search):
    q: QueryText = ""


class Suggest(Filters):
    q: QueryText = Field(examples=["しつ"])
    limit: int = Field(default=8, ge=1, le=20, description="How many suggestions.")


class Rerank(Filters):
    # Many engines give their ids as numbers; a misspelt field must not pass for an absent one.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")

    q: QueryText = Field(examples=[_EXAMPLE_QUERY])
    candidates: list[Name] = Field(
        max_length=MAX_CANDIDATES,
        description="Question ids, in the other engine's order.",
        examples=[["q002", "q116"]],
    )
    depth: int | None = Field(default=None, ge=1, description="How many results; by default all.")
    query_id: Name = Field(
        default="", description="For an OpenLiveQ query, its id: its snippets count."
    )

    @property
    def is_slow(self) -> bool:
        return len(self.q) > _LONG_QUERY or len(self.candidates) > _MANY_CANDIDATES


class Click(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    impression_id: Name = Field(description="As the search gave it.", examples=["…"])
    question_id: Name = Field(description="The result that was clicked.", examples=["q116"])


class Post(BaseModel):
    """A question. Any further columns of the site's table follow, under their own names."""

    model_config = ConfigDict(extra="allow")

    question_id: str
    title: str
    body: str
    best_answer: str
    answer_html: str = Field(default="", description="`best_answer` as sanitised HTML, if it was.")
    other_answers: list[str] = Field(default_factory=list, description="Best first.")
    url: str = Field(default="", description="The question's own page, if the table gives one.")
    category: str
    status: str
    created_at: datetime | None
    updated_at: datetime | None
    answer_count: int | None
    view_count: int | None
    difficulty: float | None = Field(
        description="The share of the site's questions that are easier; null without ratings."
    )

    @model_validator(mode="before")
    @classmethod
    def _for_visitors(cls, row: dict[str, Any]) -> dict[str, Any]:
        """Every question passes here, so no user's id and no unsafe markup can leave the server."""
        private = {"asker_id", "answers", *Result.model_fields} - set(cls.model_fields)
        shown = {name: value for name, value in row.items() if name not in private}
        shown["url"] = safe_url(row.get("url") or "")
        html = row.get("answer_html")
        shown["answer_html"] = _with_links_from(shown["url"], safe_html(html)) if html else ""
        shown["other_answers"] = json.loads(row.get("other_answers") or "[]")
        return shown


class Answer(BaseModel):
    answer_id: str | None
    body: str
    accepted: bool | None = Field(description="Null if the data lists no answers.")
    score: int | float | None = Field(description="Its votes.")
    created_at: datetime | None


class Question(Post):
    answers: list[Answer] = Field(description="Best first.")


class Result(Post):
    rank: int = Field(description="From 1.")
    pinned: bool = Field(default=False, description="Whether `site.toml` put it there.")
    score: float | None = Field(default=None, description="Null in a live experiment, or pinned.")
    matched: list[str] | None = Field(default=None, description="The query's words that it holds.")
    contributions: dict[str, float] | None = Field(
        default=None, description="Each feature group's part of the score, if that is not null."
    )
    highlights: dict[str, list[tuple[int, int]]] | None = Field(
        default=None, description="For each text field, each match's start and end, in code points."
    )
    passage: str | None = Field(
        default=None, description="If no word matches, the answer's sentence that fits best."
    )


class Similar(BaseModel):
    results: list[Result] = Field(description="Best first.")
    match: Match = Field(description="`weak`: the results are unlikely to be what was sought.")


class Results(Similar):
    has_more: bool = Field(default=False, description="Whether the list goes on after these.")
    did_you_mean: str | None = Field(default=None, description="A query to offer the visitor.")
    corrected: str | None = Field(
        default=None, description="What was searched for, if that is not the query as typed."
    )
    missing_words: list[str] = Field(
        default_factory=list, description="The query's words that no question holds."
    )
    impression_id: str | None = Field(
        default=None, description="Quote it with each click. Null if the search was not logged."
    )


class Suggestions(BaseModel):
    suggestions: list[str] = Field(description="Whole queries, best first.")


class Ranked(BaseModel):
    question_id: str
    rank: int = Field(description="From 1.")
    score: float | None = Field(description="Null for an id that the index lacks; those go last.")


class Reranked(BaseModel):
    results: list[Ranked] = Field(description="Best first.")


class Counted(BaseModel):
    counted: bool = Field(description="False for a repeat, or a result that was never shown.")


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="`problems` says what is wrong.")
    problems: list[str] = Field(description="Why it is degraded.")
    questions: int = Field(description="How many the index holds.")
    index: str = Field(description="The index's version.")
    models: dict[str, str] = Field(description="The version of each model being served.")


class Problem(BaseModel):
    detail: str = Field(description="The cause, and the remedy.")


def _with_links_from(page: str, html: str) -> str:
    """Resolve relative links against `page`. The HTML is sanitised, so `<a href="` is a link."""

    def resolved(link: re.Match[str]) -> str:
        with suppress(ValueError):
            return f'<a href="{urljoin(str(escape(page)) or "/", link[1])}"'
        return "<a"

    return re.sub(r'<a href="(?![a-zA-Z]+:)([^"]*)"', resolved, html)
