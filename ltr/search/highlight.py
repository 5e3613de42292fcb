"""Where a query's words stand in a post, and the excerpt that shows the most of them."""

import re
from collections.abc import Collection, Sequence

from ltr.index.reader import Index
from ltr.index.words import FIELDS
from ltr.query.query import Query
from ltr.storage import Array
from ltr.text.analyser import Analyser

Mark = tuple[int, int]
Piece = tuple[str, bool]  # Some text, and whether it is a match.

# A post may be a million characters long, and analysing it would hold up other visitors.
SEARCHED_CHARACTERS = 3_000
_COMMON_SHARE = 0.4
_LEAD_IN = 0.2  # The share of an excerpt that comes before its first match.
_BLANKS = re.compile(r"\s+")


def matched_words(index: Index, query: Query, docs: Array) -> list[list[str]]:
    """The query's words that each question holds."""
    words = dict(zip(query.terms.tolist(), query.words, strict=True))
    texts = index.words(docs)
    held = (set(texts.of(row).tolist()) for row in range(len(docs)))
    return [[word for term, word in words.items() if term in terms] for terms in held]


def highlights(index: Index, query: Query, docs: Array) -> list[dict[str, list[Mark]]]:
    """For each question, where the query's words stand in each of its fields."""
    words, texts = _telling_words(index, query), index.words(docs)

    def marks(row: int, field: int, text: str) -> list[Mark]:
        # Analysis is most of a page's cost, so the index first says which words a field holds.
        held = words.keys() & texts.of(row, field).tolist()
        return find_marks(index.analyser, text, {words[term] for term in held})

    return [
        {name: marks(row, field, stored[name]) for field, name in enumerate(FIELDS)}
        for row, stored in enumerate(index.rows(docs))
    ]


def _telling_words(index: Index, query: Query) -> dict[int, str]:
    """The query's words by term, without those that most posts hold (する) if any is left."""
    words = dict(zip(query.terms.tolist(), query.words, strict=True))
    words.pop(-1, None)
    return {t: w for t, w in words.items() if index.df[t] < _COMMON_SHARE * index.size} or words


def find_marks(analyser: Analyser, text: str, words: Collection[str]) -> list[Mark]:
    """The stretches of `text` that spell one of `words` in any way, in order and apart."""
    marks: list[Mark] = []
    for start, end, word in analyser.spans(text[:SEARCHED_CHARACTERS]) if words else ():
        if word in words:
            if marks and start <= marks[-1][1]:
                start = marks.pop()[0]
            marks.append((start, end))
    return marks


def pieces(text: str, marks: Sequence[Mark], start: int = 0, end: int | None = None) -> list[Piece]:
    """`text[start:end]`, cut at the marks."""
    end = len(text) if end is None else end
    cuts = [start, *(min(max(cut, start), end) for mark in marks for cut in mark), end]
    found = ((text[cuts[at] : cuts[at + 1]], at % 2 == 1) for at in range(len(cuts) - 1))
    return [piece for piece in found if piece[0]]


def excerpt(text: str, marks: Sequence[Mark], length: int) -> list[Piece]:
    """The earliest `length` characters with the most different matches, on one line."""

    def variety(start: int) -> int:
        return len({text[a:b].casefold() for a, b in marks if start <= a and b <= start + length})

    latest = max(len(text) - length, 0)
    starts = (min(max(mark - int(_LEAD_IN * length), 0), latest) for mark, _ in marks)
    start = max([0, *starts], key=variety)
    shown = [(_BLANKS.sub(" ", s), mark) for s, mark in pieces(text, marks, start, start + length)]
    return [("…", False)] * (start > 0) + shown + [("…", False)] * (start < latest)
