"""The forward index: the terms of chosen questions, gathered from the segments that hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from ltr.index.format.postings import last_up_to
from ltr.index.format.segment import KINDS, Segment
from ltr.index.format.words import Words
from ltr.index.ragged import starts_of
from ltr.jit import kernel, unsigned
from ltr.storage import Array

# What the kernel knows of each segment. It reads the segments' own memory through its address,
# because a call from Python for each segment would cost more than the work itself.
_TERMS, _TERM_BYTES, _TERM_COUNT, _STARTS, _MAP_FIRST = range(5)


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@kernel
def _gather(
    places: Array, first_rows: Array, docs: Array, fields: int, maps: Array
) -> tuple[Array, Array]:
    """The terms and starts of these docs. Short loops let their waits for memory overlap."""
    numbers, firsts = np.empty(len(docs), np.int64), np.empty(len(docs), np.int64)
    for n in range(len(docs)):
        if not 0 <= docs[n] < first_rows[-1]:
            raise IndexError("a doc is not in the index")
        numbers[n] = last_up_to(first_rows, docs[n])

    starts, total = np.empty((len(docs), fields + 1), np.int64), 0
    for n in range(len(docs)):
        text = fields * (docs[n] - first_rows[numbers[n]])
        own = carray(_pointer(places[numbers[n], _STARTS]), text + fields + 1, np.int32)
        if not 0 <= own[text] <= own[text + fields] <= places[numbers[n], _TERM_COUNT]:
            raise IndexError("the index is damaged; repair it with `ltr index`")
        for field in range(fields + 1):
            starts[n, field] = total + own[text + field] - own[text]
        firsts[n], total = own[text], starts[n, fields]

    terms = np.empty(total, np.int32)  # At first these are places in the maps.
    for n in range(len(docs)):
        number, first, count = numbers[n], starts[n, 0], starts[n, fields] - starts[n, 0]
        address = _pointer(places[number, _TERMS] + firsts[n] * places[number, _TERM_BYTES])
        offset = np.uint32(places[number, _MAP_FIRST])
        if places[number, _TERM_BYTES] == 2:
            narrow = carray(address, count, np.uint16)
            for position in range(count):
                terms[unsigned(first + position)] = offset + narrow[position]
        else:
            wide = carray(address, count, np.uint32)
            for position in range(count):
                terms[unsigned(first + position)] = offset + wide[position]
    for position in range(total):
        place = min(unsigned(np.uint32(terms[position])), unsigned(len(maps) - 1))
        terms[position] = maps[place]
    return terms, starts


class ForwardIndex:
    """One of the `KINDS` of term sequence. The maps are those of `vocabulary_arrays`."""

    def __init__(
        self, kind: str, segments: Sequence[Segment], maps: Array, map_starts: Array
    ) -> None:
        self._fields, self._maps = KINDS[kind], maps
        # These references keep the memory behind the addresses alive.
        self._arrays = [(segment[kind], segment[f"{kind}_starts"]) for segment in segments]
        self._first_rows = starts_of([(len(s) - 1) // self._fields for _, s in self._arrays])
        self._places = np.array(
            [
                (terms.ctypes.data, terms.itemsize, len(terms), starts.ctypes.data, map_starts[n])
                for n, (terms, starts) in enumerate(self._arrays)
            ],
            np.int64,
        )
        self.total = int(self._places[:, _TERM_COUNT].sum())

    def words(self, docs: Array) -> Words:
        docs = np.array(docs, np.int64)
        return Words(*_gather(self._places, self._first_rows, docs, self._fields, self._maps))
