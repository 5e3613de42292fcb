"""A segment: one batch of questions, analysed, in one immutable file named after its content."""

from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.errors import InputError
from ltr.index.keys import content_name, hash_strings, pair_keys
from ltr.index.layout import FORMAT, Layout
from ltr.index.ragged import starts_of
from ltr.index.words import FIELDS as FIELDS
from ltr.storage import Array, damaged, staged_file
from ltr.text.analyser import COMPOUND_MARK, AnalyserSettings, analyser_for, dictionary_version

QUESTION_SCHEMA = pa.schema(
    [(name, pa.large_string()) for name in ("question_id", *FIELDS, "category", "status")]
    + [("asker_id", pa.large_string())]
    + [(name, pa.timestamp("ns")) for name in ("created_at", "updated_at")]
    + [(name, pa.float64()) for name in ("answer_count", "view_count")]
)
_LISTING_SCHEMA = pa.schema(
    [(name, pa.large_string()) for name in ("query_id", "question_id", "snippet")]
    + [("rank", pa.int32())]
)


@dataclass(frozen=True)
class Job:
    """All that a worker needs to write a segment, in this process or on another machine."""

    layout: Layout
    name: str
    settings: AnalyserSettings
    dictionary: str
    questions: bytes
    listings: bytes
    size: int


def job_for(
    layout: Layout,
    settings: AnalyserSettings,
    questions: pd.DataFrame,
    listings: pd.DataFrame | None = None,
) -> Job:
    dictionary = dictionary_version(str(settings.language))
    tables = _serialised(questions, QUESTION_SCHEMA), _serialised(listings, _LISTING_SCHEMA)
    name = content_name([FORMAT, asdict(settings), dictionary], *tables)
    return Job(layout, name, settings, dictionary, *tables, len(questions))


def _serialised(frame: pd.DataFrame | None, schema: pa.Schema) -> bytes:
    columns = [
        pa.array([] if frame is None or frame.empty else frame[c.name], c.type) for c in schema
    ]
    # Copied, because a slice is written with some of the bytes that follow it.
    whole = [pa.concat_arrays(getattr(column, "chunks", [column])) for column in columns]
    return bytes(pa.record_batch(whole, schema=schema).serialize())


def write_segment(job: Job) -> int:
    """Analyse and store the job's questions, and return their number."""
    if (installed := dictionary_version(str(job.settings.language))) != job.dictionary:
        raise InputError(
            f"a worker has {installed}, not {job.dictionary}; install the same ltr on every machine"
        )
    questions = pa.ipc.read_record_batch(job.questions, QUESTION_SCHEMA)
    listings = pa.ipc.read_record_batch(job.listings, _LISTING_SCHEMA)
    fields = zip(*(questions[field].to_pylist() for field in FIELDS), strict=True)
    texts = [text for question in fields for text in question]
    listed = hash_strings(listings["question_id"])
    columns = {
        **{name: questions[name] for name in QUESTION_SCHEMA.names},
        "question_keys": hash_strings(questions["question_id"]),
        "listed_keys": listed,
        "listing_keys": pair_keys(hash_strings(listings["query_id"]), listed),
        "listing_ranks": listings["rank"].fill_null(0),
        **_analysed(job, texts, listings["snippet"].to_pylist()),
    }
    # One row of lists lets columns of different lengths share a file.
    lists = {
        name: pa.LargeListArray.from_arrays([0, len(values)], values)
        for name, values in columns.items()
    }
    row = pa.record_batch(lists)
    with (
        staged_file(job.layout.segment(job.name)) as staging,
        staging.open("wb") as file,
        pa.ipc.new_file(file, row.schema) as writer,
    ):
        writer.write_batch(row)
    return job.size


def _analysed(job: Job, texts: list[str], snippets: list[str]) -> dict[str, Any]:
    """The texts' terms, numbered within the segment in the order of their keys."""
    analyser = analyser_for(job.settings, job.layout.dictionaries)
    lists = analyser.marked_terms(texts + snippets)
    ends = starts_of([len(terms) for terms in lists])
    codes, marked = pd.factorize(np.fromiter(chain.from_iterable(lists), object, ends[-1]))
    names = np.array([term.removeprefix(COMPOUND_MARK) for term in marked], dtype=object)
    keys, firsts, numbers = np.unique(hash_strings(names), return_index=True, return_inverse=True)
    terms, is_compound = numbers.astype(np.int32)[codes], (names != marked)[codes]
    compound_starts = starts_of(is_compound)[ends]
    word_starts = ends - compound_starts
    words, last = terms[~is_compound], len(texts)
    return {
        "terms": pa.array(names[firsts], pa.large_string()),
        "term_keys": keys,
        "tokens": words[: word_starts[last]],
        "tokens_sizes": np.diff(word_starts[: last + 1]),
        "compounds": terms[is_compound][: compound_starts[last]],
        "compounds_sizes": np.diff(compound_starts[: last + 1]),
        "snippet_tokens": words[word_starts[last] :],
        "snippet_tokens_sizes": np.diff(word_starts[last:]),
    }


def seconds_of(dates: Array) -> Array:
    """Unix seconds; NaN for NaT."""
    seconds: Array = (dates.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return seconds


class Segment:
    """A segment's columns, memory-mapped."""

    def __init__(self, path: Path) -> None:
        try:
            with pa.memory_map(str(path)) as file:
                self._row = pa.ipc.open_file(file).get_batch(0)
        except (OSError, pa.ArrowException) as error:
            raise damaged(path) from error

    def column(self, name: str) -> pa.Array:
        return self._row[name].values

    def array(self, name: str) -> Array:
        values: Array = self.column(name).to_numpy(zero_copy_only=False)
        return values

    def questions(self, rows: Array) -> pa.RecordBatch:
        columns = [self.column(name) for name in QUESTION_SCHEMA.names]
        return pa.record_batch(columns, schema=QUESTION_SCHEMA).take(rows)
