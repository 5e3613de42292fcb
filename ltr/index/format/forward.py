"""The forward index: the terms of chosen questions, gathered from the segments that hold them."""

from collections.abc import Sequence

import numpy as np

from ltr.index.format.postings import addresses, last_up_to, vector_at
from ltr.index.format.segment import KINDS, Segment
from ltr.index.format.words import Words
from ltr.index.ragged import starts_of
from ltr.jit import kernel, unsigned
from ltr.storage import Array


@kernel
def _gather(
    texts: Array, bounds: Array, first_rows: Array, maps: Array, docs: Array, fields: int
) -> tuple[Array, Array]:
    """The terms and starts of these docs. Short loops let their waits for memory overlap.

    `texts`, `bounds` and `maps` have the `addresses` of each segment's terms, starts and term map.
    The last column of `texts` is the size of a term in bytes.
    """
    numbers, firsts = np.empty(len(docs), np.int64), np.empty(len(docs), np.int64)
    for n in range(len(docs)):
        if not 0 <= docs[n] < first_rows[-1]:
            raise IndexError("a doc is not in the index")
        numbers[n] = last_up_to(first_rows, docs[n])

    starts, total = np.empty((len(docs), fields + 1), np.int64), 0
    for n in range(len(docs)):
        text = fields * (docs[n] - first_rows[numbers[n]])
        own = vector_at(bounds, numbers[n], np.int32)
        for field in range(fields + 1):
            starts[n, field] = total + own[text + field] - own[text]
        firsts[n], total = own[text], starts[n, fields]

    terms = np.empty(total, np.int32)
    for n in range(len(docs)):
        first, shift = starts[n, 0], firsts[n] - starts[n, 0]
        narrow = vector_at(texts, numbers[n], np.uint16)
        wide, is_narrow = vector_at(texts, numbers[n], np.int32), texts[numbers[n], -1] == 2
        for place in range(first, starts[n, fields]):
            source = unsigned(place + shift)
            terms[unsigned(place)] = narrow[source] if is_narrow else wide[source]
    for n in range(len(docs)):
        own_map = vector_at(maps, numbers[n], np.int32)
        for place in range(starts[n, 0], starts[n, fields]):
            terms[unsigned(place)] = own_map[unsigned(terms[unsigned(place)])]
    return terms, starts


class ForwardIndex:
    """One of the `KINDS` of term sequence. The maps are those of `vocabulary_arrays`."""

    def __init__(
        self, kind: str, segments: Sequence[Segment], maps: Array, map_starts: Array
    ) -> None:
        self._owners, self._fields = (segments, maps), KINDS[kind]  # The addresses point into them.
        texts, bounds = (
            [segment[name] for segment in segments] for name in (kind, f"{kind}_starts")
        )
        self._tables = (
            np.column_stack([addresses(texts), [terms.itemsize for terms in texts]]),
            addresses(bounds),
            starts_of([(len(starts) - 1) // self._fields for starts in bounds]),
            addresses(np.split(maps, map_starts[1:-1])),
        )
        self.total = sum(map(len, texts))

    def words(self, docs: Array) -> Words:
        docs = np.array(docs, np.int64)
        return Words(*_gather(*self._tables, docs, self._fields))
