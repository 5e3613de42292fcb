"""Postings in memory, ready for scoring. A term's are decoded when a query first needs them.

Impacts depend on the mean lengths and on k1 and b. Computing them here, and not when the index is
written, keeps them exact after every update and lets a query choose its own k1 and b.
"""

import threading
from typing import TYPE_CHECKING

import numpy as np

from ltr.compiled import kernel
from ltr.index.maxscore import UNDECODED, Postings, fill_bitmap
from ltr.index.postings import Bm25, PostingLists, Scorer, decode
from ltr.storage import Array

if TYPE_CHECKING:
    from ltr.index.reader import Index

_MOST_POSTINGS = 1 << 26  # At eight bytes each. When they are used up, decoding starts afresh.
_BITMAP_SHARE = 1 / 32  # A term in more of the questions than this also gets a bitmap.


class DecodedPostings:
    """Safe to share between threads: what has been decoded never changes."""

    def __init__(self, index: "Index", bm25: Bm25, by_field: bool) -> None:
        self._scoring = Scorer(index.lengths, index.field_totals / index.size, bm25, by_field)
        self._size, self._df, self._lists = index.size, index.df, index.posting_lists
        self._lock = threading.Lock()
        self._start_afresh(0)

    def _start_afresh(self, needed: int) -> None:
        frequent = np.count_nonzero(self._df > _BITMAP_SHARE * self._size)
        room = max(min(int(self._df.sum()), _MOST_POSTINGS), needed)
        self._used = 0
        self.postings = Postings(
            size=self._size,
            df=self._df,
            max_impacts=np.full(len(self._df), UNDECODED, np.float32),
            ranges=np.zeros((len(self._df), 2), np.int64),
            docs=np.empty(room, np.int32),
            impacts=np.empty(room, np.float32),
            bitmaps=np.zeros((frequent, (self._size + 31) // 32), np.int64),
        )

    def including(self, terms: Array) -> Postings:
        """The postings, with those of `terms` among them."""
        with self._lock:
            while (
                used := _decode_terms(terms, *self._lists, self._scoring, self.postings, self._used)
            ) < 0:
                self._start_afresh(int(self._df.take(terms, mode="clip").sum()))
            self._used = used
            return self.postings


@kernel
def _decode_terms(
    terms: Array,
    merged: PostingLists,
    recent: PostingLists,
    scorer: Scorer,
    postings: Postings,
    used: int,
) -> int:
    """Decode the missing terms after the `used` postings. Returns the new count, or -1 if full."""
    docs, impacts = postings.docs, postings.impacts
    for term in terms:
        if not 0 <= term < len(postings.df) or postings.max_impacts[term] != UNDECODED:
            continue
        if used + postings.df[term] > len(docs):
            return -1
        first, highest = used, np.float32(0)
        for lists in (merged, recent):
            used += decode(lists, term, scorer, docs[used:], impacts[used:])
        for impact in impacts[first:used]:
            highest = max(highest, impact)
        postings.ranges[term, 0], postings.ranges[term, 1] = first, used
        if term < len(postings.bitmaps):
            fill_bitmap(postings.bitmaps[term], docs[first:used])
        postings.max_impacts[term] = highest  # This tells other threads that the term is ready.
    return used
