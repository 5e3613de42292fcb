"""A segment: one batch of questions, as text and as terms, in one immutable file.

The file is called `NAME-CHECKSUM.arrow`. NAME follows from the questions and the analyser, so a
later build finds the batches that it need not analyse again.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_hexdigest

from ltr.index.format.stored import (
    COLUMNS,
    Blocks,
    compressed,
    decompressed,
    frame_of,
    lines_of,
    schema_of,
    table_of,
)
from ltr.index.format.words import FIELDS, Words
from ltr.index.keys import hash_strings
from ltr.index.ragged import starts_of
from ltr.storage import Array, checksum_of, damaged, mapped, staged_file

# The three kinds of term sequence, and how many fields each has. A snippet belongs to a listing,
# which is a (query, question) row of OpenLiveQ. The others belong to a question.
KINDS = {"words": len(FIELDS), "compounds": len(FIELDS), "snippets": 1}
LISTING_COLUMNS = {"listing_keys": "uint64", "listed_keys": "uint64", "listing_ranks": "int32"}
LISTINGS = pa.schema(LISTING_COLUMNS | {"snippet": "large_string"})
NO_LISTINGS = pa.RecordBatch.from_pylist([], LISTINGS)

_FACTS = schema_of(name for name in COLUMNS if name not in FIELDS)
_TERM_END = "\0"  # Text is cleaned of this character before it is analysed.


class SegmentFile(NamedTuple):
    name: str
    questions: int
    listings: int
    is_added: bool = False  # Its questions were added by hand, so no data file holds them.


def is_whole(path: Path) -> bool:
    """Whether the file has the checksum that its name states."""
    return path.is_file() and path.stem.endswith(f"-{checksum_of(path)[1]}")


class Segment:
    """Terms are numbered within the segment, so that a number nearly always fits in two bytes."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self._columns = columns

    @property
    def size(self) -> int:
        return len(self["question_keys"])

    @classmethod
    def of(
        cls,
        questions: pa.RecordBatch,
        listings: pa.RecordBatch,
        terms: pa.Array,
        sequences: Mapping[str, tuple[Array, Array]],
    ) -> "Segment":
        """`sequences` has ragged lists of positions in `terms`, for each of the `KINDS`."""
        columns = {name: listings[name].to_numpy() for name in LISTING_COLUMNS}
        columns |= Blocks.of(lines_of(questions))._asdict()
        columns["question_keys"] = hash_strings(questions["question_id"].to_pylist())
        columns["facts"] = _packed_facts(questions.select(_FACTS.names))
        columns["terms"] = _packed_terms(terms)
        for kind, (positions, starts) in sequences.items():
            columns[kind] = positions.astype(np.uint16 if len(terms) <= 1 << 16 else np.uint32)
            columns[f"{kind}_starts"] = starts.astype(np.int32)
        return cls(columns)

    @classmethod
    def empty(cls) -> "Segment":
        questions, terms = table_of(frame_of([], COLUMNS)), pa.array([], pa.large_string())
        sequences = dict.fromkeys(KINDS, (np.empty(0), starts_of([])))
        return cls.of(questions, NO_LISTINGS, terms, sequences)

    @classmethod
    def parse(cls, content: Array) -> "Segment":
        row = pa.ipc.open_file(pa.py_buffer(content)).get_batch(0)
        return cls({name: row[name].values.to_numpy() for name in row.schema.names})

    @classmethod
    def read(cls, path: Path) -> "Segment":
        if not is_whole(path):
            raise damaged(path)
        return cls.parse(mapped(path))

    def write(self, folder: Path, name: str) -> SegmentFile:
        # One row of lists lets columns of different lengths share a file.
        row = pa.record_batch(
            {
                column: pa.LargeListArray.from_arrays([0, len(values)], values)
                for column, values in self._columns.items()
            }
        )
        stream = pa.BufferOutputStream()
        with pa.ipc.new_file(stream, row.schema) as writer:
            writer.write_batch(row)
        content = stream.getvalue()
        path = folder / f"{name}-{xxh3_64_hexdigest(content)}.arrow"
        with staged_file(path) as staging:
            staging.write_bytes(content)
        return SegmentFile(path.name, self.size, len(self["listing_keys"]))

    def __getitem__(self, column: str) -> Array:
        values: Array = self._columns[column]
        return values

    @cached_property
    def blocks(self) -> Blocks:
        return Blocks(*(self[name] for name in Blocks._fields))

    def questions(self, columns: Sequence[str], rows: Array | None = None) -> pd.DataFrame:
        chosen = range(self.size) if rows is None else rows.tolist()
        return frame_of(list(self.blocks.lines(chosen)), columns)

    def facts(self) -> pa.RecordBatch:
        """The standard columns that are not running text. This is much quicker than `questions`."""
        return pa.ipc.read_record_batch(decompressed(self["facts"]), _FACTS)

    def terms(self) -> pa.Array:
        text = pa.array([decompressed(self["terms"])], pa.large_string())
        return pc.split_pattern(text, _TERM_END).values[:-1]

    def words(self, kind: str) -> Words:
        lengths = np.diff(self[f"{kind}_starts"]).reshape(-1, KINDS[kind])
        return Words.of_lengths(self[kind].astype(np.int32), lengths)

    def keeping(self, questions: Array, listings: Array) -> "Segment":
        """This segment with only the rows that the masks keep, and no trace of the others' text.

        Terms keep their numbers. One that is no longer used keeps its place, but not its spelling.
        """
        columns = dict(self._columns) | {name: self[name][listings] for name in LISTING_COLUMNS}
        terms = self.terms()
        is_used = np.zeros(len(terms), np.bool_)
        for kind, fields in KINDS.items():
            is_kept = (listings if kind == "snippets" else questions).repeat(fields)
            lengths = np.diff(self[f"{kind}_starts"])
            columns[kind] = self[kind][is_kept.repeat(lengths)]
            columns[f"{kind}_starts"] = starts_of(lengths[is_kept]).astype(np.int32)
            is_used[columns[kind]] = True
        return Segment(
            columns
            | self.blocks.keeping(questions)._asdict()
            | {
                "question_keys": self["question_keys"][questions],
                "facts": _packed_facts(self.facts().filter(questions)),
                "terms": _packed_terms(pc.if_else(is_used, terms, "")),
            }
        )


def _packed_facts(facts: pa.RecordBatch) -> Array:
    return compressed(bytes(facts.serialize()))


def _packed_terms(terms: Any) -> Array:
    return compressed(_TERM_END.join([*terms.to_pylist(), ""]).encode())
