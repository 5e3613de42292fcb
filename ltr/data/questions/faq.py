"""The columns of a site's own table beyond the standard ones, as FAQ tools export them."""

import re
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.data.layouts import IGNORE, QUESTIONS, SHOW, Layout, name_key
from ltr.data.markup import MAX_OPEN_TAGS, MAX_TAGS, html_text, is_html, is_too_complex, safe_url
from ltr.data.tables import values
from ltr.data.tables.header import is_prose
from ltr.data.tables.reader import Cells, with_columns
from ltr.errors import InputError

# These are present only where the data has them.
OPTIONAL_COLUMNS = ("url", "keywords", "answer_html", "other_answers", "answer_facts")
_OF_RESULTS = ("rank", "score", "difficulty", "matched", "contributions", "highlights", "pinned")
_TAKEN = {*QUESTIONS.parsers, *OPTIONAL_COLUMNS, *_OF_RESULTS, "line", "query_id", "snippet"}

_NUMBERED = r"(?:\d+|[a-z])?"
# Each of our columns that may be spread over several of theirs: their names, and what joins them.
_SPREAD = {
    "category": (
        r"(?:[大中小細親子]|サブ|メイン|第\d|sub|main|parent)?(?:カテゴリー?|分類|ジャンル|category)"
        rf"名?(?:[大中小]|{_NUMBERED})|[大中小]項目",
        " > ",
    ),
    "keywords": (
        r"(?:検索用?|関連|隠し|追加)?(?:キーワード|ワード|語句?)\d*"
        r"|(?:類義語|同義語|類語|別名|言い換え)\d*"
        r"|(?:類似|別の?|代替|想定|追加)(?:質問|表現)文?\d*"
        r"|質問文?(?:パターン|バリエーション|例)\d*"
        r"|(?:質問文?|question|q)\d+|(?:search)?(?:keywords?|synonyms?|alias(?:es)?|phrasings?)\d*"
        r"|(?:alternat(?:e|ive)|similar)questions?\d*",
        "\n",
    ),
}
_TAGS = r"(?:タグ名?|tags?|tagnames?)\d*"
_URL = r"(?:ページ|詳細|参照|参考|関連|掲載|公開|記事|faq|回答|page|html|source)?"
_URL += "(?:url|リンク先?|link)1?|permalink|href|リンク先?url"


def with_further_uses(layout: Layout, cells: Cells) -> Layout:
    """`layout` with the columns that their names show to be levels, tags, keywords or a link."""
    patterns = {ours: pattern for ours, (pattern, _) in _SPREAD.items()}
    patterns |= {"tags": _TAGS} | ({} if "url" in layout.renamed.values() else {"url": _URL})
    uses = {
        name: ours
        for name in cells.others
        for ours, pattern in patterns.items()
        if not layout.wish_for(name) and re.fullmatch(pattern, name_key(name))
    }
    return replace(layout, renamed={**layout.renamed, **uses})


def with_owner_columns(cells: Cells, layout: Layout) -> tuple[Cells, dict[str, Any]]:
    """`cells` with their whole `category`, and the optional and shown columns by name."""
    others, columns = dict(cells.others), dict(cells.columns)
    uses = with_further_uses(layout, cells)

    def take(ours: str) -> dict[str, Any]:
        names = [name for name in others if uses.wish_for(name) == ours]
        return {name: cells.parse(name, others.pop(name), values.post) for name in names}

    others = {name: column for name, column in others.items() if uses.wish_for(name) != IGNORE}
    further = take(SHOW)
    if taken := [name for name in further if name in _TAKEN]:
        raise InputError(f"{cells.source}: results have a {taken[0]!r} already; rename that column")
    for ours, (pattern, separator) in _SPREAD.items():
        if parts := take(ours):
            theirs = cells.their_names.get(ours)
            if theirs and (layout.wish_for(theirs) or re.fullmatch(pattern, name_key(theirs))):
                parts[theirs] = cells.parse(theirs, columns[ours], values.label)
            names = [name for name in cells.header if name in parts]
            ordered = [parts[name] for name in sorted(names, key=_level)]
            (columns if ours in layout.parsers else further)[ours] = _joined(ordered, separator)
    if tags := take("tags"):
        listed = map(values.joined_tags, _joined([*tags.values()], ",").to_pylist())
        levels = [values.label(columns["category"])] if "category" in columns else []
        columns["category"] = _joined(
            [*levels, pa.array(listed, values.TEXT)], values.TAG_SEPARATOR
        )
    if links := take("url"):
        firsts = (cell.partition("\n")[0] for cell in next(iter(links.values())).to_pylist())
        further["url"] = pa.array(map(safe_url, firsts), values.TEXT)
    return replace(cells, columns=columns, others=others), further


def _level(name: str) -> tuple[int, int]:
    """How deep a column's name says that it lies: 大 before 小, and 1 before 2."""
    key = name_key(name)
    marks = enumerate(("中|サブ|sub|子", "小", "細"), 1)
    depth = max((depth for depth, mark in marks if re.search(mark, key)), default=0)
    return depth, int("".join(re.findall("[0-9]", key))[:6] or 0)


def _joined(parts: list[Any], separator: str) -> Any:
    filled = [pc.if_else(pc.equal(part, ""), None, part) for part in parts]

    def join(first: Any, second: Any) -> Any:
        both = pc.binary_join_element_wise(first, second, pa.scalar(separator, values.TEXT))
        return pc.coalesce(both, first, second)

    return reduce(join, filled).fill_null("")


def require_evident_answer(cells: Cells) -> None:
    """Refuse to index bare questions when an unused column of sentences stands beside them."""
    if {"best_answer", "answers"} & {*cells.columns} or {"title", "body"} <= {*cells.columns}:
        return
    for name, column in cells.others.items():
        if column.type == values.TEXT and is_prose(column[:200].to_pylist()):
            raise InputError(
                f"{cells.source}: the column {name!r} seems to hold the answers; add --columns "
                f"{name}=best_answer, or --columns {name}={IGNORE} if it does not"
            )


def simple_markup(cells: Any) -> Any:
    """Answers, of which those in HTML must be within the limits."""
    texts = values.post(cells)
    many_tags = np.flatnonzero(pc.greater(pc.count_substring(texts, "<"), MAX_OPEN_TAGS))
    for row, text in zip(many_tags.tolist(), texts.take(many_tags).to_pylist(), strict=True):
        if is_html(text) and is_too_complex(text):
            limits = f"{MAX_TAGS:,} HTML tags, or {MAX_OPEN_TAGS} open at once"
            raise values.BadCellError(row, f"is over the limit of {limits}; simplify it")
    return texts


def with_answers_as_text(table: Any) -> Any:
    """Move each HTML answer to `answer_html`, and leave its text in `best_answer`."""
    if not pc.any(pc.match_substring(table["best_answer"], "<")).as_py():
        return table
    answers = table["best_answer"].to_pylist()
    markup = [answer if is_html(answer) else "" for answer in answers]
    if not any(markup):
        return table
    texts = [html_text(m) if m else answer for m, answer in zip(markup, answers, strict=True)]
    return with_columns(table, best_answer=texts, answer_html=markup)
