"""Postings in memory, ready for scoring. A term's are decoded when a query first needs them.

Impacts depend on the mean lengths and on k1 and b. Computing them here, and not when the index is
written, keeps them exact after every update and lets a query choose its own k1 and b.
"""

import threading
from typing import TYPE_CHECKING

import numpy as np

from ltr.index.maxscore import UNDECODED, Postings, fill_bitmap
from ltr.index.postings import Bm25, decode
from ltr.index.vocabulary import WORD_DF
from ltr.storage import Array

if TYPE_CHECKING:
    from ltr.index.reader import Index

_MOST_POSTINGS = 1 << 26  # At eight bytes each. When they are used up, decoding starts afresh.
_BITMAP_SHARE = 1 / 32  # A term in more of the questions than this also gets a bitmap.


class DecodedPostings:
    """Safe to share between threads: what has been decoded never changes."""

    def __init__(self, index: "Index", bm25: Bm25, by_field: bool) -> None:
        self._scoring = index.lengths, index.field_totals / index.size, bm25, by_field
        self._size, self._df, self._sources = index.size, index.df, index.posting_sources
        self._list_sizes = index.term_counts[:, WORD_DF]
        self._lock = threading.Lock()
        self._start_afresh(0)

    def _start_afresh(self, needed: int) -> None:
        frequent = np.count_nonzero(self._df > _BITMAP_SHARE * self._size)
        room = max(min(int(self._list_sizes.sum()), _MOST_POSTINGS), needed)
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
        terms = np.unique(terms[(terms >= 0) & (terms < len(self._df))])
        with self._lock:
            missing = terms[self.postings.max_impacts[terms] == UNDECODED]
            if self._used + self._list_sizes[missing].sum() > len(self.postings.docs):
                self._start_afresh(int(self._list_sizes[terms].sum()))
                missing = terms
            for term in missing.tolist():
                self._decode(term)
            return self.postings

    def _decode(self, term: int) -> None:
        postings, first = self.postings, self._used
        for lists, own_ids in self._sources:
            if own_ids[term] >= 0:
                room = postings.docs[self._used :], postings.impacts[self._used :]
                self._used += decode(lists, int(own_ids[term]), *self._scoring, *room)
        postings.ranges[term] = first, self._used
        if term < len(postings.bitmaps):
            fill_bitmap(postings.bitmaps[term], postings.docs[first : self._used])
        # This comes last, because it tells other threads that the term is ready.
        postings.max_impacts[term] = postings.impacts[first : self._used].max(initial=0)
