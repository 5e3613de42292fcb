"""The stored questions: a line of JSON each, compressed in blocks that are quick to read alone."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from io import BytesIO
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from ltr.index.format.words import FIELDS
from ltr.index.ragged import starts_of, string_arrays
from ltr.storage import Array, Arrays

DATES = ("created_at", "updated_at")
COUNTS = ("answer_count", "view_count")
LABELS = ("category", "status")
# Every index has these columns. Any others that the data has are stored too, as text.
COLUMNS = ("question_id", *FIELDS, "category", "status", "asker_id", *DATES, *COUNTS)

_BLOCK_BYTES = 24_000
_ZSTD = pa.Codec("zstd", 3)
_EPOCH = datetime(1970, 1, 1)


def compressed(content: bytes) -> Array:
    return np.frombuffer(len(content).to_bytes(8) + _ZSTD.compress(content, asbytes=True), np.uint8)


def decompressed(packed: Array) -> bytes:
    content: bytes = _ZSTD.decompress(packed[8:], int.from_bytes(packed[:8].data), asbytes=True)
    return content


def schema_of(columns: Iterable[str]) -> pa.Schema:
    """Dates are stored as microseconds since 1970."""
    types = dict.fromkeys(DATES, pa.int64()) | dict.fromkeys(COUNTS, pa.float64())
    return pa.schema([(name, types.get(name, pa.large_string())) for name in columns])


def further_columns(questions: pd.DataFrame) -> list[str]:
    """The columns beyond `COLUMNS` that are not empty throughout."""
    return [name for name in questions.columns if name not in COLUMNS and questions[name].any()]


def table_of(questions: pd.DataFrame) -> pa.RecordBatch:
    """The frame in the stored types."""
    schema, columns = schema_of([*COLUMNS, *further_columns(questions)]), []
    for column in schema:
        values = pa.array(questions[column.name], None if len(questions) else column.type)
        if column.name in DATES:
            values = values.cast(pa.timestamp("us"), safe=False)
        # Copied, because Arrow would serialise a slice with some of the bytes that follow it.
        chunks = getattr(values, "chunks", [values]) or [pa.array([], values.type)]
        columns.append(pa.concat_arrays(chunks).cast(column.type))
    return pa.record_batch(columns, schema=schema)


def lines_of(questions: pa.RecordBatch) -> list[bytes]:
    """A line for each row. Empty cells are left out."""
    return [
        orjson.dumps({name: cell for name, cell in row.items() if cell not in ("", None)})
        for row in questions.to_pylist()
    ]


def row_of(line: bytes, columns: Sequence[str]) -> dict[str, Any]:
    """Missing text is "", and a missing date or count is None."""
    stored = orjson.loads(line)
    row: dict[str, Any] = dict.fromkeys(columns, "") | stored
    for name in DATES:
        row[name] = _EPOCH + timedelta(microseconds=stored[name]) if name in stored else None
    for name in COUNTS:
        row[name] = int(stored[name]) if name in stored else None
    return row


def frame_of(lines: Sequence[bytes], columns: Sequence[str]) -> pd.DataFrame:
    table = pa.Table.from_pylist(list(map(orjson.loads, lines)), schema_of(columns))
    values = {
        name: table[name] if name in COUNTS + DATES else table[name].fill_null("")
        for name in columns
    }
    for name in values.keys() & DATES:
        values[name] = values[name].cast(pa.timestamp("us")).cast(pa.timestamp("ns"))
    frame: pd.DataFrame = pa.table(values).to_pandas(use_threads=False)
    return frame


def label_arrays(label: str, codes: Array, names: pa.Array) -> Arrays:
    """The names in use, sorted, and each question's position among them, or -1 for no name."""
    spelled = names.to_pandas()
    is_used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    numbers, used = pd.factorize(spelled.where(is_used & (spelled != "")), sort=True)
    arrays = string_arrays(label, pa.array(used.tolist(), pa.large_string()))
    return arrays | {f"{label}_codes": np.append(numbers, -1).astype(np.int32)[codes]}


class Blocks(NamedTuple):
    """Block `b` is `content[starts[b] : starts[b + 1]]`, and begins with row `first_rows[b]`."""

    content: Array
    starts: Array
    first_rows: Array

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> "Blocks":
        numbers = starts_of([len(line) for line in lines])[:-1] // _BLOCK_BYTES
        cuts = [*np.unique(numbers, return_index=True)[1].tolist(), len(lines)]
        blocks = [compressed(b"\n".join(lines[first:end])) for first, end in pairwise(cuts)]
        return cls._joined(blocks, np.diff(cuts))

    @classmethod
    def _joined(cls, blocks: Sequence[Array], row_counts: Array | Sequence[int]) -> "Blocks":
        content = np.concatenate([np.empty(0, np.uint8), *blocks])
        return cls(content, starts_of([len(block) for block in blocks]), starts_of(row_counts))

    def _block(self, number: int) -> Array:
        return self.content[self.starts[number] : self.starts[number + 1]]

    def lines(self, rows: Collection[int]) -> Iterator[bytes]:
        """Give `rows` in rising order, so that each block is decompressed once."""
        first = end = 0
        for row in rows:
            if not first <= row < end:
                number = int(self.first_rows.searchsorted(row, "right")) - 1
                first, end = self.first_rows[number : number + 2].tolist()
                lines = BytesIO(decompressed(self._block(number))).readlines()  # `split` is slower.
            yield lines[row - first].removesuffix(b"\n")

    def keeping(self, is_kept: Array) -> "Blocks":
        """Only the blocks that lose a row are compressed again."""
        blocks, row_counts = [], []
        for number, (first, end) in enumerate(pairwise(self.first_rows.tolist())):
            block, kept = self._block(number), is_kept[first:end].tolist()
            if not all(kept):
                block = compressed(b"\n".join(compress(self.lines(range(first, end)), kept)))
            if any(kept):
                blocks.append(block)
                row_counts.append(sum(kept))
        return self._joined(blocks, row_counts)
