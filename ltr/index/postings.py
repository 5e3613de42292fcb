"""Postings on disk: for each term, the questions that hold it, and how often in each field.

A posting is the gap since the term's previous question, and then one byte with the three counts.
If those do not fit, that byte is `_ESCAPE` and they follow it. Numbers take seven bits a byte.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ltr.compiled import kernel, unsigned
from ltr.index.ragged import starts_of
from ltr.index.segment import Segment
from ltr.index.vocabulary import term_map
from ltr.index.words import FIELDS, Words
from ltr.storage import Array, Arrays, read_only

_ESCAPE = 255
_wide: Callable[[int], int] = np.int64  # type: ignore[assignment]


class Bm25(NamedTuple):
    """A term adds weight × idf × impact to a score, where impact = (k1 + 1) f / (k1 + f).

    f is the term's frequency divided by 1 - b + b × length / mean length. BM25 takes a question
    as one text. BM25F adds up the f of each field, multiplied by the field's boost.
    """

    k1: float = 1.2
    b: float = 0.75
    boosts: tuple[float, float, float] = (2.0, 1.0, 1.0)


class Scorer(NamedTuple):
    """All that an impact depends on, besides the term's frequencies."""

    lengths: Array
    mean_lengths: Array
    bm25: Bm25
    by_field: bool


class PostingLists(NamedTuple):
    """The postings of one merge, and what its questions are called in the index as it is now."""

    own_ids: Array  # That merge's id for each term of the index, or -1.
    content: Array  # Its term t has the bytes from `starts[t]` to `starts[t + 1]`.
    starts: Array
    deleted: Array  # The questions that have left since, in rising order.
    first_doc: int


@kernel
def _put(content: Array, position: int, number: int) -> int:
    """Write `number`, and return the position after it. An empty `content` only measures."""
    while True:
        if len(content):
            content[unsigned(position)] = (number & 127) | (number > 127) << 7
        position, number = position + 1, number >> 7
        if not number:
            return position


@kernel
def _get(content: Array, position: int) -> tuple[int, int]:
    number, shift = _wide(content[unsigned(position)] & 127), 7
    while content[unsigned(position)] > 127:
        position += 1
        number |= _wide(content[unsigned(position)] & 127) << shift
        shift += 7
    return number, position + 1


@kernel
def _invert(words: Words, first_doc: int, last_docs: Array, ends: Array, content: Array) -> None:
    """Append one segment's postings. `last_docs` and `ends` are indexed by the segment's terms."""
    terms, starts = words
    counts = np.zeros((len(ends), len(FIELDS)), np.int32)
    for row in range(len(starts)):
        for field in range(len(FIELDS)):
            for position in range(starts[row, field], starts[row, field + 1]):
                counts[unsigned(terms[position]), field] += 1
        for position in range(starts[row, 0], starts[row, -1]):
            term = unsigned(terms[position])
            if last_docs[term] == first_doc + row:
                continue
            end = _put(content, ends[term], first_doc + row - last_docs[term])
            title, body, answer = counts[term, 0], counts[term, 1], counts[term, 2]
            fits = title < 3 and body < 8 and answer < 8
            if len(content):
                content[unsigned(end)] = title << 6 | body << 3 | answer if fits else _ESCAPE
            end += 1
            for field in range(len(FIELDS)):
                if not fits:
                    end = _put(content, end, _wide(counts[term, field]))
                counts[term, field] = 0
            last_docs[term], ends[term] = first_doc + row, end


def posting_arrays(segments: Sequence[Segment], vocabulary: Arrays) -> Arrays:
    def invert(ends: Array, content: Array) -> Array:
        last_docs, first_doc = np.full(len(ends), -1), 0
        for number, segment in enumerate(segments):
            terms = term_map(vocabulary, number)
            own_last_docs, own_ends = last_docs[terms], ends[terms]
            _invert(segment.words("words"), first_doc, own_last_docs, own_ends, content)
            last_docs[terms], ends[terms] = own_last_docs, own_ends
            first_doc += segment.size
        return ends

    # The first pass measures each list. The extra last entry is for unused terms, numbered -1.
    sizes = invert(np.zeros(len(vocabulary["df"]) + 1, np.int64), np.empty(0, np.uint8))
    starts = starts_of(sizes[:-1])
    content = np.empty(starts[-1], np.uint8)
    invert(starts.copy(), content)
    return {"posting_docs": read_only(content), "posting_starts": starts}


@kernel
def decode(lists: PostingLists, term: int, scorer: Scorer, docs: Array, impacts: Array) -> int:
    """Write the term's docs and their impacts to the front of those arrays, and count them."""
    own_id = lists.own_ids[term]
    if own_id < 0:
        return 0
    content, deleted = lists.content, lists.deleted
    lengths, mean_lengths, bm25, by_field = scorer
    k1, flat = np.float32(bm25.k1), np.float32(max(1 - bm25.b, 1e-9))
    slope = np.float32(bm25.b / max(mean_lengths[0] + mean_lengths[1] + mean_lengths[2], 1e-9))
    slopes = np.empty(len(FIELDS), np.float32)
    for field in range(len(FIELDS)):
        slopes[field] = bm25.b / max(mean_lengths[field], 1e-9)
    position, end = lists.starts[own_id], lists.starts[own_id + 1]
    stored, skipped, count = -1, 0, 0
    while position < end:
        gap, position = _get(content, position)
        stored, packed, position = stored + gap, _wide(content[unsigned(position)]), position + 1
        title, body, answer = packed >> 6, packed >> 3 & 7, packed & 7
        if packed == _ESCAPE:
            title, position = _get(content, position)
            body, position = _get(content, position)
            answer, position = _get(content, position)
        while skipped < len(deleted) and deleted[skipped] < stored:
            skipped += 1
        if skipped < len(deleted) and deleted[skipped] == stored:
            continue
        doc = unsigned(lists.first_doc + stored - skipped)
        if doc >= len(lengths) or count == len(docs):
            raise IndexError("the index is damaged; mend it with `ltr index`")
        if by_field:
            f = np.float32(0)
            for field, frequency in enumerate((title, body, answer)):
                norm = flat + slopes[field] * np.float32(lengths[doc, field])
                f += np.float32(bm25.boosts[field]) * np.float32(frequency) / norm
        else:
            length = lengths[doc, 0] + lengths[doc, 1] + lengths[doc, 2]
            f = np.float32(title + body + answer) / (flat + slope * np.float32(length))
        docs[unsigned(count)], impacts[unsigned(count)] = doc, (k1 + np.float32(1)) * f / (k1 + f)
        count += 1
    return count
