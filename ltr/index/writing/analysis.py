"""A stream of question batches to segments, skipping those already written.

Workers analyse the texts and derive the subfield keys of new terms. This process numbers the
terms and writes the segments.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import asdict
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.paths import IndexPaths
from ltr.index.format.segment import (
    LISTING_COLUMNS,
    LISTINGS,
    NO_LISTINGS,
    Segment,
    SegmentFile,
    is_whole,
)
from ltr.index.format.stored import table_of
from ltr.index.format.vocabulary import Subfields
from ltr.index.format.words import FIELDS
from ltr.index.keys import KeySet, content_name, hash_strings, pair_keys
from ltr.index.ragged import starts_of, take_lists
from ltr.parallel import task_pool
from ltr.progress import progress
from ltr.storage import FORMAT, Array
from ltr.text.analyser import END_OF_TEXT, AnalyserSettings, Jobs, analyser_for, dictionary_version
from ltr.text.terms import COMPOUND_MARK, is_spelling, spelling_of

_TEXTS_A_JOB = 1_500  # They take a worker about a quarter of a second.
_MOST_BATCHES_AHEAD = 32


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


class _Tables(NamedTuple):
    name: str
    questions: pa.RecordBatch
    listings: pa.RecordBatch


# A batch, the number of each of its texts among the distinct ones, and the terms of those.
_Waiting = tuple[_Tables, Array, list[Future[str]]]


def write_segments(
    paths: IndexPaths,
    settings: AnalyserSettings,
    batches: Iterable[QuestionBatch],
    subfields: Subfields,
    columns: list[str],
    scheduler: str | None = None,
) -> list[SegmentFile]:
    """A segment for each batch that is not empty. `subfields` and `columns` get what is new."""
    dictionary = dictionary_version(str(settings.language))
    existing = {path.name.partition("-")[0]: path for path in paths.segments.glob("*.arrow")}
    names: list[str] = []
    files: dict[str, SegmentFile] = {}

    def unwritten() -> Iterator[_Tables]:
        for batch in filter(lambda batch: len(batch.questions) + len(batch.listings), batches):
            columns.extend(name for name in batch.questions.columns if name not in columns)
            tables = table_of(batch.questions), batch.listings
            description = [FORMAT, asdict(settings), dictionary, tables[0].schema.names]
            names.append(name := content_name(description, *(t.serialize() for t in tables)))
            if name in existing and is_whole(existing[name]):
                files[name] = SegmentFile(existing[name].name, len(tables[0]), len(tables[1]))
            else:
                yield _Tables(name, *tables)

    remaining = unwritten()
    if first := list(islice(remaining, 2)):
        jobs = Jobs(settings, dictionary, None if scheduler else paths.dictionaries)
        # For one batch, starting processes would cost more than it saves.
        pool = task_pool(scheduler, processes=len(first) > 1)
        with pool as (workers, slots), progress("Questions analysed") as advance:
            analyser_for(settings, paths.dictionaries)  # A user dictionary is compiled once, here.
            batches_ahead = min(slots, _MOST_BATCHES_AHEAD)
            sent = _sent(chain(first, remaining), workers, jobs, batches_ahead)
            for name, segment in _received(sent, subfields, workers, jobs):
                files[name] = segment.write(paths.segments, name)
                advance(segment.size)
    return [files[name] for name in names]


def _sent(
    batches: Iterable[_Tables], workers: Executor, jobs: Jobs, ahead: int
) -> Iterator[_Waiting]:
    """Send each batch's distinct texts to the workers, some batches before they are waited for."""
    waiting = deque[_Waiting]()
    for tables in batches:
        fields = [tables.questions[field].to_pylist() for field in FIELDS]
        if "keywords" in tables.questions.schema.names:  # They count as words of the title.
            titles = zip(fields[0], tables.questions["keywords"].to_pylist(), strict=True)
            fields[0] = [f"{title}\n{more}" if more else title for title, more in titles]
        texts = [*chain(*zip(*fields, strict=True)), *tables.listings["snippet"].to_pylist()]
        # A short post is often its own title and snippet.
        distinct = pa.array(texts, pa.large_string()).dictionary_encode()
        texts = distinct.dictionary.to_pylist()
        shares = (texts[at : at + _TEXTS_A_JOB] for at in range(0, len(texts), _TEXTS_A_JOB))
        results = [workers.submit(jobs.terms, share) for share in shares]
        waiting.append((tables, distinct.indices.to_numpy(), results))
        if len(waiting) > ahead:
            yield waiting.popleft()
    yield from waiting


def _received(
    batches: Iterable[_Waiting], subfields: Subfields, workers: Executor, jobs: Jobs
) -> Iterator[tuple[str, Segment]]:
    subfield_keys = deque[tuple[Array, Future[str]]]()
    for (name, questions, listings), texts, results in batches:
        terms, words, compounds = _numbered("".join(job.result() for job in results))
        keys, lines = subfields.unknown(terms, hash_strings(terms))
        subfield_keys.append((keys, workers.submit(jobs.subfield_keys, lines)))
        fields, snippets = np.split(texts, [len(questions) * len(FIELDS)])
        sequences = {
            "words": take_lists(*words, fields),
            "compounds": take_lists(*compounds, fields),
            "snippets": take_lists(*words, snippets),
        }
        yield name, Segment.of(questions, listings, terms, sequences)
        while subfield_keys and subfield_keys[0][1].done():
            keys, job = subfield_keys.popleft()
            subfields.add(keys, job.result())
    for keys, job in subfield_keys:
        subfields.add(keys, job.result())


def _numbered(analysed: str) -> tuple[pa.Array, tuple[Array, Array], tuple[Array, Array]]:
    """The distinct terms from `Jobs.terms`, and ragged lists of each text's words and compounds."""
    text = pa.array([f"{END_OF_TEXT} {analysed}"[:-1]], pa.large_string())
    marked = pc.split_pattern(text, " ").values.dictionary_encode()
    numbers, distinct = marked.indices.to_numpy(), marked.dictionary[1:]  # 0 is `END_OF_TEXT`.
    is_end = numbers == 0
    texts, numbers = np.cumsum(is_end)[~is_end] - 1, numbers[~is_end] - 1
    is_compound = pc.starts_with(distinct, COMPOUND_MARK).to_numpy(zero_copy_only=False)[numbers]
    # A compound may also be a word, and then the two share a position.
    terms = pc.ascii_ltrim(distinct, COMPOUND_MARK).dictionary_encode()
    positions, count = terms.indices.to_numpy()[numbers], int(is_end.sum()) - 1
    words, compounds = (
        (positions[is_wanted], starts_of(np.bincount(texts[is_wanted], minlength=count)))
        for is_wanted in (~is_compound, is_compound)
    )
    return terms.dictionary, words, compounds
