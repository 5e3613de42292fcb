"""Where a query's words stand in a post, and which part of the post to show for the query."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ltr.embeddings.encoder import Encoder
from ltr.embeddings.questions import SENTENCE
from ltr.embeddings.words import WordVectors, unit
from ltr.index.format.words import FIELDS
from ltr.index.keys import hash_strings
from ltr.index.reader import Index
from ltr.query.query import Query
from ltr.storage import Array
from ltr.text.analyser import Analyser
from ltr.text.terms import spelling_of

Mark = tuple[int, int]
Piece = tuple[str, bool]  # Some text, and whether it is a match.

# A post may be a million characters long, and analysing it would hold up other visitors.
SEARCHED_CHARACTERS = 3_000
_COMMON_SHARE, _MOST_MARKS = 0.4, 200
_LEAD_IN = 0.2  # The share of an excerpt that comes before its first match.
_LEAST_COSINE = 0.35  # Words with a lower cosine are unrelated.
_MOST_ENCODED_BYTES = 2_000  # For each search. The encoder reads these in about 25 ms.
_BLANKS = re.compile(r"\s+")


def matched_words(index: Index, query: Query, docs: Array) -> list[list[str]]:
    """The query's words, and the words related to them, that each question shows."""
    terms = query.bag[0].tolist()
    words = dict(zip(terms, map(spelling_of, index.terms(terms)), strict=True))
    shown = _shown_terms(index, docs)
    return [list(dict.fromkeys(w for t, w in words.items() if t in some)) for some in shown]


def _shown_terms(index: Index, docs: Array) -> list[set[int]]:
    """Each doc's terms, without those that only its hidden keywords hold."""
    texts = index.words(docs)
    if "keywords" not in index.columns:
        return [set(texts.of(at).tolist()) for at in range(len(docs))]
    # The index counts hidden keywords as words of the title, so the title is analysed again.
    titles = (index.analyser.analyse(row["title"] or "").words for row in index.rows(docs))
    return [
        set(np.concatenate([index.term_ids(title), texts.of(at, 1), texts.of(at, 2)]).tolist())
        for at, title in enumerate(titles)
    ]


def highlights(
    index: Index, query: Query, docs: Array, rows: Sequence[dict[str, Any]]
) -> list[dict[str, list[Mark]]]:
    """For each of the docs, whose stored `rows` these are, where the query's words stand."""
    terms, texts, analyser = query.bag[0], index.words(docs), index.analyser
    # Words that most posts hold, such as する, are not marked unless the query has no others.
    if (are_telling := index.df[terms] < _COMMON_SHARE * index.size).any():
        terms = terms[are_telling]
    words = dict(zip(terms.tolist(), index.terms(terms), strict=True))

    def marks(at: int, field: int) -> list[Mark]:
        counts = Counter(words[term] for term in texts.of(at, field).tolist() if term in words)
        return find_marks(analyser, rows[at][FIELDS[field]] or "", counts)

    return [{name: marks(at, f) for f, name in enumerate(FIELDS)} for at in range(len(rows))]


def find_marks(analyser: Analyser, text: str, counts: Mapping[str, int]) -> list[Mark]:
    """The spans of `text` that spell a word of `counts` in any way, in order and apart.

    Analysis would be most of a page's cost. It is not needed for a word whose own spelling stands
    in the text exactly as often as the index counts the word.
    """
    others = {word for word, count in counts.items() if word.isascii() or text.count(word) != count}
    spans = [
        m.span() for word in counts.keys() - others for m in re.finditer(re.escape(word), text)
    ]
    if others:
        spans += [span[:2] for span in analyser.spans(text[:SEARCHED_CHARACTERS], others)]
    marks: list[Mark] = []
    for start, end in sorted(spans)[:_MOST_MARKS]:
        if marks and start <= marks[-1][1]:
            start, end = marks[-1][0], max(end, marks.pop()[1])
        marks.append((start, end))
    return marks


def best_sentences(
    query: Query,
    docs: Array,
    rows: Sequence[dict[str, Any]],
    marks: Sequence[Mapping[str, list[Mark]]],
    vectors: WordVectors | None,
    encoder: Encoder | None,
) -> list[str | None]:
    """For each result that has no marked word, the sentence of its answer that fits best.

    That is the sentence with the words most like the query's. The encoder is far slower, so it
    decides only where no word is alike, as for a query in another language. Failing both, the
    answer's first sentence is taken.
    """
    chosen: list[str | None] = []
    bytes_left = _MOST_ENCODED_BYTES
    for doc, row, own in zip(docs.tolist(), rows, marks, strict=True):
        answer = "" if any(own.values()) or not query.words else row["best_answer"] or ""
        sentences = SENTENCE.findall(answer[:SEARCHED_CHARACTERS])
        scores = np.zeros(len(sentences))
        if len(sentences) > 1 and vectors:
            ends = np.cumsum([len(sentence) for sentence in sentences])
            for weight, spans in _similar_words(query, doc, answer, vectors):
                holders = ends.searchsorted([start for start, _ in spans], "right")
                scores[holders[holders < len(ends)]] += weight
        if len(sentences) > 1 and encoder and not scores.any() and bytes_left > 0:
            sizes = np.cumsum([len(sentence.encode()) for sentence in sentences])
            read = sentences[: sizes.searchsorted(bytes_left) + 1]
            scores = encoder.documents(read) @ encoder.query(query.text)
            bytes_left -= sizes[len(read) - 1]
        chosen.append(sentences[scores.argmax()].strip() if sentences else None)
    return chosen


def _similar_words(
    query: Query, doc: int, answer: str, vectors: WordVectors
) -> Iterator[tuple[float, list[Mark]]]:
    """For each word of the query, the answer's most similar word: its worth, and its spans."""
    index, table = vectors.index, vectors.table["vectors"]
    terms = index.words(np.array([doc])).of(0, FIELDS.index("best_answer"))
    asked, rarities = vectors.look_up(hash_strings(dict.fromkeys(query.words)))
    if not len(known := np.unique(terms[vectors.rows[terms] >= 0])):
        return
    wanted, held = table[asked[asked >= 0]], table[vectors.rows[known]]
    cosines = unit(wanted.astype(np.float32)) @ unit(held.astype(np.float32)).T
    for row, rarity in zip(cosines, rarities[asked >= 0], strict=True):
        if row.max() > _LEAST_COSINE:
            term = known[row.argmax()]
            counts = {index.terms([term])[0]: int((terms == term).sum())}
            yield rarity * row.max(), find_marks(index.analyser, answer, counts)


def pieces(text: str, marks: Sequence[Mark], start: int = 0, end: int | None = None) -> list[Piece]:
    """`text[start:end]`, cut at the marks."""
    end, found = len(text) if end is None else end, []
    for first, last in marks:
        if start < last and first < end:
            first, last = max(first, start), min(last, end)
            found += [(text[start:first], False), (text[first:last], True)]
            start = last
    found.append((text[start:end], False))
    return [piece for piece in found if piece[0]]


def excerpt(text: str, marks: Sequence[Mark], length: int) -> list[Piece]:
    """The earliest `length` characters with the most different matches, on one line."""

    def variety(start: int) -> int:
        return len({text[a:b].casefold() for a, b in marks if start <= a and b <= start + length})

    latest = max(len(text) - length, 0)
    starts = {min(max(mark - int(_LEAD_IN * length), 0), latest) for mark, _ in marks} - {0}
    start = max([0, *sorted(starts)], key=variety) if starts else 0
    shown = [(_BLANKS.sub(" ", s), mark) for s, mark in pieces(text, marks, start, start + length)]
    return [("…", False)] * (start > 0) + shown + [("…", False)] * (start < latest)
