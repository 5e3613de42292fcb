"""What goes into a segment: a batch from the data files, or the stored text of an older segment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.segment import LISTING_COLUMNS, LISTINGS, NO_LISTINGS, Segment
from ltr.index.keys import KeySet, hash_strings, pair_keys
from ltr.storage import Array
from ltr.text.terms import is_spelling, spelling_of


class QuestionBatch(NamedTuple):
    questions: pd.DataFrame
    listings: pa.RecordBatch = NO_LISTINGS


def batches_of(frames: Iterable[pd.DataFrame]) -> Iterator[QuestionBatch]:
    """Split OpenLiveQ's rows into questions and listings. An id's first row is its question."""
    seen = KeySet()
    for frame in frames:
        keys, listings = hash_strings(frame["question_id"]), NO_LISTINGS
        if "query_id" in frame:
            pairs = pair_keys(hash_strings(frame["query_id"]), keys)
            columns = [pairs, keys, frame["rank"].fillna(0), frame["snippet"].tolist()]
            listings = pa.record_batch(columns, schema=LISTINGS)
            frame = frame.drop(columns=["query_id", "rank", "snippet"])
        is_new = seen.add(keys)
        yield QuestionBatch(frame if is_new.all() else frame[is_new], listings)


def stored_batch(segment: Segment, columns: list[str]) -> QuestionBatch:
    listings = {name: segment[name] for name in LISTING_COLUMNS}
    words = ["" if is_spelling(term) else spelling_of(term) for term in segment.terms().to_pylist()]
    snippets = (
        pa.array(words, pa.large_string()).take(segment["snippets"]),
        segment["snippets_starts"],
    )
    return QuestionBatch(segment.questions(columns), stored_listings(listings, *snippets))


def stored_listings(columns: Mapping[str, Array], terms: pa.Array, starts: Array) -> pa.RecordBatch:
    """A snippet is not stored as text, so its terms stand in for it."""
    lists = pa.LargeListArray.from_arrays(starts.astype(np.int64), terms)
    snippets = pc.binary_join(lists, pa.scalar(" ", pa.large_string()))
    values: Sequence[object] = [*(columns[name] for name in LISTING_COLUMNS), snippets]
    return pa.record_batch(values, schema=LISTINGS)
