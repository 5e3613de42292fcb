"""The forward index: the terms of chosen questions, gathered from the segments that hold them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from ltr.compiled import kernel, unsigned
from ltr.index.ragged import starts_of
from ltr.index.segment import KINDS, Segment
from ltr.index.words import Words
from ltr.storage import Array

# What the kernel knows of each segment. It reads the segments' own memory through its address,
# because a call from Python for each segment would cost more than the work itself.
_TERMS, _TERM_BYTES, _TERM_COUNT, _STARTS, _MAP_FIRST, _MAP_END = range(6)


@intrinsic  # type: ignore[untyped-decorator]
def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


@kernel
def _gather(
    places: Array, numbers: Array, rows: Array, fields: int, term_maps: Array
) -> tuple[Array, Array]:
    """The terms and starts of row `rows[n]` of segment `numbers[n]`, for each n."""
    starts, firsts = np.empty((len(rows), fields + 1), np.int64), np.empty(len(rows), np.int64)
    total = 0
    for n in range(len(rows)):
        text = fields * rows[n]
        own = carray(_pointer(places[numbers[n], _STARTS]), text + fields + 1, np.int32)
        if not 0 <= own[text] <= own[text + fields] <= places[numbers[n], _TERM_COUNT]:
            raise IndexError("the index is damaged; mend it with `ltr index`")
        for field in range(fields + 1):
            starts[n, field] = total + own[text + field] - own[text]
        firsts[n], total = own[text], starts[n, fields]

    terms = np.empty(total, np.int32)
    for n in range(len(rows)):
        place, found = places[numbers[n]], terms[starts[n, 0] : starts[n, fields]]
        address = _pointer(place[_TERMS] + firsts[n] * place[_TERM_BYTES])
        narrow, wide = (
            carray(address, len(found), np.uint16),
            carray(address, len(found), np.uint32),
        )
        term_map, is_narrow = (
            term_maps[place[_MAP_FIRST] : place[_MAP_END]],
            place[_TERM_BYTES] == 2,
        )
        last = unsigned(len(term_map) - 1)
        for position in range(len(found)):
            term = unsigned(narrow[position]) if is_narrow else unsigned(wide[position])
            found[position] = term_map[min(term, last)]
    return terms, starts


class ForwardIndex:
    """One of the `KINDS` of term sequence."""

    def __init__(
        self, kind: str, segments: Sequence[Segment], term_maps: Array, map_starts: Array
    ) -> None:
        self._fields, self._term_maps = KINDS[kind], term_maps
        # These references keep the memory behind the addresses alive.
        self._arrays = [(segment[kind], segment[f"{kind}_starts"]) for segment in segments]
        self._first_rows = starts_of([(len(s) - 1) // self._fields for _, s in self._arrays])
        self._places = np.array(
            [
                (
                    terms.ctypes.data,
                    terms.itemsize,
                    len(terms),
                    starts.ctypes.data,
                    *map_starts[n : n + 2],
                )
                for n, (terms, starts) in enumerate(self._arrays)
            ],
            np.int64,
        )
        self.total = int(self._places[:, _TERM_COUNT].sum())

    def words(self, docs: Array) -> Words:
        numbers, rows = locate(self._first_rows, docs)
        return Words(*_gather(self._places, numbers, rows, self._fields, self._term_maps))


def locate(first_rows: Array, docs: Array) -> tuple[Array, Array]:
    """Each doc's segment, and its row there."""
    docs = np.asarray(docs, np.int64)
    if len(docs) and not 0 <= docs.min() <= docs.max() < first_rows[-1]:
        raise IndexError("a doc is not in the index")
    numbers = first_rows.searchsorted(docs, "right") - 1
    return numbers, docs - first_rows[numbers]
