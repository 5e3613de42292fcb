"""Postings: for each term, the questions that hold it, and how often in each field.

Queries read them just as they are stored, so a term's first use costs no more than a later one.
A posting has 32 bits, and the question takes as many of the highest as it needs. Of the others,
the lowest five count the term in all fields, the next two in the title, and the rest in the body.
Counts that do not fit are stored as zero, and are listed among the `large_counts`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from ltr.index.format.segment import Segment
from ltr.index.format.vocabulary import WORD_DF, term_map
from ltr.index.format.words import FIELDS, Words
from ltr.index.ragged import starts_of
from ltr.jit import inner_kernel, kernel, unsigned
from ltr.storage import Array, Arrays, NamedArrays

MOST_TOTAL = 31

_MOST_IN_TITLE, _TITLE_SHIFT, _BODY_SHIFT = 3, 5, 7
_BITMAP_SHARE = 1 / 32  # A term in more of the questions than this also gets a bitmap.
_STORED = ("postings", "posting_starts", "posting_bitmaps", "large_counts")


class PostingLists(NamedTuple):
    """The postings of one merge, which has its own numbers for terms and for docs."""

    postings: Array  # Term t has those from `starts[t]` to `starts[t + 1]`, by rising doc.
    starts: Array
    # A row for each of the commonest terms, with a number for every 32 docs. Its low half says
    # which of them hold the term, and its high half counts the term's earlier postings.
    bitmaps: Array
    large_counts: Array  # The rows are term << 32 | doc, in rising order, and the three counts.
    own_terms: Array  # This merge's id for each term of the index as it is now, or -1.
    docs: Array  # What each of this merge's docs is called now, or -1 if it has left.
    count_bits: int

    @classmethod
    def of(cls, arrays: NamedArrays, own_terms: Array, docs: Array) -> "PostingLists":
        postings, starts, bitmaps, large = (arrays[name] for name in _STORED)
        return cls(postings, starts, bitmaps, large, own_terms, docs, _count_bits(len(docs)))


def _count_bits(size: int) -> int:
    return 32 - max(size, 1).bit_length()


def posting_arrays(segments: Sequence[Segment], vocabulary: NamedArrays) -> Arrays:
    size = sum(segment.size for segment in segments)
    starts, count_bits = starts_of(vocabulary["term_counts"][:, WORD_DF]), _count_bits(size)
    postings, ends = np.empty(starts[-1], np.uint32), starts.copy()
    first_doc, large_counts = 0, []
    for number, segment in enumerate(segments):
        terms = term_map(vocabulary, number)
        own_ends = ends[terms]  # An unused term is numbered -1, which is the spare last entry.
        own_large = _invert(segment.words("words"), first_doc, count_bits, own_ends, postings)
        keys = terms[own_large[:, 0]].astype(np.int64) << 32 | own_large[:, 1]
        large_counts.append(np.column_stack([keys, own_large[:, 2:]]))
        ends[terms], first_doc = own_ends, first_doc + segment.size
    large = np.concatenate(large_counts)
    large = np.ascontiguousarray(large[np.argsort(large[:, 0])].T)
    frequent = np.count_nonzero(vocabulary["df"] > _BITMAP_SHARE * size)
    bitmaps = np.zeros((frequent, size // 32 + 1), np.int64)
    _fill_bitmaps(postings, starts, count_bits, bitmaps)
    return dict(zip(_STORED, (postings, starts, bitmaps, large), strict=True))


@kernel
def _invert(words: Words, first_doc: int, count_bits: int, ends: Array, postings: Array) -> Array:
    """Append a segment's postings at the `ends` of its terms.

    Returns a row for each posting whose counts do not fit: its term, its doc and those counts.
    """
    terms, starts = words
    counts, distinct = np.zeros((len(ends), len(FIELDS)), np.int32), np.empty(len(terms), np.int32)
    large, large_count = np.empty((len(terms), 2 + len(FIELDS)), np.int32), 0
    for row in range(len(starts)):
        found = 0
        for field in range(len(FIELDS)):
            for position in range(starts[row, field], starts[row, field + 1]):
                term = unsigned(terms[unsigned(position)])
                distinct[unsigned(found)] = term
                found += counts[term, 0] + counts[term, 1] + counts[term, 2] == 0
                counts[term, field] += 1
        for n in range(found):
            term = unsigned(distinct[n])
            title, body = counts[term, 0], counts[term, 1]
            total = title + body + counts[term, 2]
            packed = body << _BODY_SHIFT | title << _TITLE_SHIFT | total
            if total > MOST_TOTAL or title > _MOST_IN_TITLE or packed >> count_bits:
                large[large_count, 0], large[large_count, 1] = term, first_doc + row
                for field in range(len(FIELDS)):
                    large[large_count, 2 + field] = counts[term, field]
                packed, large_count = 0, large_count + 1
            postings[unsigned(ends[term])] = (first_doc + row) << count_bits | packed
            ends[term] += 1
            counts[term, 0] = counts[term, 1] = counts[term, 2] = 0
    return large[:large_count]


def addresses(arrays: Iterable[Array]) -> Array:
    """A table from which a kernel can see these contiguous arrays. The caller keeps them alive.

    numba spends about 0.1 µs on each array that it is passed, and counts references to it in
    every inner call. For the thirty arrays of a search, that would add a third to a short one.
    """
    return np.array([(array.ctypes.data, *array.shape, 1)[:3] for array in arrays], np.int64)


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@inner_kernel
def vector_at(table: Array, row: int, dtype: Any) -> Any:
    """The array in this row of a table of `addresses`."""
    return carray(_pointer(table[row, 0]), table[row, 1], dtype)


@inner_kernel
def matrix_at(table: Array, row: int, dtype: Any) -> Any:
    return carray(_pointer(table[row, 0]), (table[row, 1], table[row, 2]), dtype)


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _context, builder, _signature, values: builder.ctpop(values[0])


@kernel
def _fill_bitmaps(postings: Array, starts: Array, count_bits: int, bitmaps: Array) -> None:
    for term in range(len(bitmaps)):
        bitmap, earlier = bitmaps[term], 0
        for position in range(starts[term], starts[term + 1]):
            doc = postings[unsigned(position)] >> count_bits
            bitmap[unsigned(doc >> 5)] |= 1 << (doc & 31)
        for n in range(len(bitmap)):
            bitmap[n], earlier = bitmap[n] | earlier << 32, earlier + count_ones(bitmap[n])


@inner_kernel
def last_up_to(values: Array, limit: int) -> int:
    """The place of the last of these rising values that does not pass `limit`, or else 0."""
    place, span = 0, len(values)
    while span > 1:
        half = span >> 1
        place += half * (values[unsigned(place + half)] <= limit)
        span -= half
    return place


@inner_kernel
def small_counts(posting: int, count_bits: int) -> tuple[int, int, int]:
    """The term's counts in the title, in the body and in all. All are 0 if they are large."""
    packed = posting & (1 << count_bits) - 1
    return packed >> _TITLE_SHIFT & _MOST_IN_TITLE, packed >> _BODY_SHIFT, packed & MOST_TOTAL


@inner_kernel
def large_counts(lists: PostingLists, term: int, doc: int) -> tuple[int, int, int]:
    """The same, for a posting whose counts are large."""
    large = lists.large_counts
    place = last_up_to(large[0], term << 32 | doc)
    return large[1, place], large[2, place], large[1, place] + large[2, place] + large[3, place]


@inner_kernel
def find_postings(lists: PostingLists, term: int, docs: Array, places: Array, found: Array) -> int:
    """Write the places in `docs` of those that hold the term, and their postings. Count them."""
    postings = lists.postings[lists.starts[term] : lists.starts[term + 1]]
    count_bits, count = lists.count_bits, 0
    if term < len(lists.bitmaps):
        bitmap, size = lists.bitmaps[term], unsigned(len(lists.docs))
        for n in range(len(docs)):
            doc = np.int64(min(unsigned(np.uint32(docs[n])), size))
            word, bit = bitmap[unsigned(doc >> 5)], doc & 31
            places[unsigned(count)] = n
            found[unsigned(count)] = (word >> 32) + count_ones(word & (1 << bit) - 1)
            count += word >> bit & 1
        for n in range(count):
            found[n] = postings[unsigned(found[n])]
    else:
        for n in range(len(docs)):
            posting = postings[unsigned(last_up_to(postings, (docs[n] + 1 << count_bits) - 1))]
            places[unsigned(count)], found[unsigned(count)] = n, posting
            count += posting >> count_bits == docs[n]
    return count
