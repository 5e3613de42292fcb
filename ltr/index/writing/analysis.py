"""A stream of question batches to segments, skipping those already written.

Workers analyse the texts and derive the subfield keys of new terms. This process numbers the
terms and writes the segments, on threads.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import asdict
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.paths import IndexPaths
from ltr.index.format.segment import Segment, SegmentFile, is_whole
from ltr.index.format.stored import table_of
from ltr.index.format.subfields import Subfields
from ltr.index.format.words import FIELDS, Words
from ltr.index.keys import content_name, hash_strings
from ltr.index.ragged import starts_of
from ltr.index.writing.batches import QuestionBatch
from ltr.parallel import map_tasks, task_pool
from ltr.progress import log, progress
from ltr.storage import FORMAT, Array
from ltr.text.analyser import END_OF_TEXT, AnalyserSettings, Jobs, analyser_for, dictionary_version
from ltr.text.terms import COMPOUND_MARK

_TEXTS_A_JOB = 1_500  # They take a worker about a quarter of a second.
_MOST_BATCHES_AHEAD = 32


class _Tables(NamedTuple):
    name: str
    questions: pa.RecordBatch
    listings: pa.RecordBatch


class _Waiting(NamedTuple):
    """A batch whose texts are with the workers."""

    name: str
    segment: Segment  # It has no terms yet.
    terms: list[Future[str]]


class _Analysed(NamedTuple):
    name: str
    segment: Segment
    terms: pa.Array
    words: dict[str, Words]


def write_segments(
    paths: IndexPaths,
    settings: AnalyserSettings,
    batches: Iterable[QuestionBatch],
    subfields: Subfields,
    scheduler: str | None = None,
) -> list[SegmentFile]:
    """A segment for each batch that is not empty. `subfields` gets their terms meanwhile."""
    dictionary = dictionary_version(str(settings.language))
    existing = {path.name.partition("-")[0]: path for path in paths.segments.glob("*.arrow")}
    names: list[str] = []
    files: dict[str, SegmentFile] = {}

    def unwritten() -> Iterator[_Tables]:
        for batch in filter(lambda batch: len(batch.questions) + len(batch.listings), batches):
            tables = table_of(batch.questions), batch.listings
            description = [FORMAT, asdict(settings), dictionary, tables[0].schema.names]
            names.append(name := content_name(description, *(t.serialize() for t in tables)))
            if name in existing and is_whole(existing[name]):
                files[name] = SegmentFile(existing[name].name, len(tables[0]), len(tables[1]))
            else:
                yield _Tables(name, *tables)

    def write(batch: _Analysed) -> tuple[str, SegmentFile]:
        segment = batch.segment.with_terms(batch.terms, batch.words)
        return batch.name, segment.write(paths.segments, batch.name)

    remaining, count = unwritten(), 0
    if first := list(islice(remaining, 2)):
        jobs = Jobs(settings, dictionary, None if scheduler else paths.dictionaries)
        # For one batch, starting processes would cost more than it saves.
        pool = task_pool(scheduler, processes=len(first) > 1)
        with pool as (workers, slots), progress("Questions analysed") as advance:
            analyser_for(settings, paths.dictionaries)  # A user dictionary is compiled once, here.
            waiting = _sent(chain(first, remaining), workers, jobs, slots)
            for name, file in map_tasks(write, _received(waiting, subfields, workers, jobs)):
                files[name], count = file, count + file.questions
                advance(file.questions)
    if count and (reused := sum(file.questions for file in files.values()) - count):
        log.info("%s questions were already analysed.", f"{reused:,}")
    return [files[name] for name in names]


def _send(workers: Executor, jobs: Jobs, tables: _Tables) -> _Waiting:
    """The texts are each question's fields in turn, and then the snippets."""
    name, questions, listings = tables
    cells = questions.to_pydict()
    fields = [cells[field] for field in FIELDS]
    if "keywords" in cells:  # They count as words of the title.
        titles = zip(fields[0], cells["keywords"], strict=True)
        fields[0] = [f"{title}\n{more}" if more else title for title, more in titles]
    texts = [*chain.from_iterable(zip(*fields, strict=True)), *listings["snippet"].to_pylist()]
    shares = (texts[at : at + _TEXTS_A_JOB] for at in range(0, len(texts), _TEXTS_A_JOB))
    terms = [workers.submit(jobs.terms, share) for share in shares]
    return _Waiting(name, Segment.without_terms(questions, cells, listings), terms)


def _sent(
    batches: Iterable[_Tables], workers: Executor, jobs: Jobs, slots: int
) -> Iterator[_Waiting]:
    """Send each batch's texts to the workers, a few batches before they are waited for."""
    waiting = deque[_Waiting]()
    for batch in batches:
        waiting.append(_send(workers, jobs, batch))
        if len(waiting) > min(slots, _MOST_BATCHES_AHEAD):
            yield waiting.popleft()
    yield from waiting


def _received(
    batches: Iterable[_Waiting], subfields: Subfields, workers: Executor, jobs: Jobs
) -> Iterator[_Analysed]:
    subfield_keys = deque[tuple[Array, Future[str]]]()
    for name, segment, results in batches:
        terms, words = _numbered("".join(job.result() for job in results), segment.size)
        for keys, lines in subfields.unknown(terms, hash_strings(terms)):
            subfield_keys.append((keys, workers.submit(jobs.subfield_keys, lines)))
        yield _Analysed(name, segment, terms, words)
        while subfield_keys and subfield_keys[0][1].done():
            keys, job = subfield_keys.popleft()
            subfields.add(keys, job.result())
    for keys, job in subfield_keys:
        subfields.add(keys, job.result())


def _numbered(analysed: str, questions: int) -> tuple[pa.Array, dict[str, Words]]:
    """The distinct terms that `Jobs.terms` gave, and each kind of sequence as their positions."""
    text = pa.array([f"{END_OF_TEXT} {analysed}"[:-1]], pa.large_string())
    marked = pc.split_pattern(text, " ").values.dictionary_encode()
    numbers, distinct = marked.indices.to_numpy(), marked.dictionary[1:]  # 0 is `END_OF_TEXT`.
    is_end = numbers == 0
    texts, numbers = np.cumsum(is_end)[~is_end] - 1, numbers[~is_end] - 1
    is_compound = pc.starts_with(distinct, COMPOUND_MARK).to_numpy(zero_copy_only=False)[numbers]
    # A compound may also be a word, and then the two share a position.
    terms = pc.ascii_ltrim(distinct, COMPOUND_MARK).dictionary_encode()
    positions, count = terms.indices.to_numpy()[numbers], int(is_end.sum()) - 1
    fields = questions * len(FIELDS)

    def chosen(is_wanted: Array, first: int, end: int, width: int) -> Words:
        lengths = np.bincount(texts[is_wanted], minlength=count)
        starts = starts_of(lengths)
        some = positions[is_wanted][starts[first] : starts[end]]
        return Words.of_lengths(some, lengths[first:end].reshape(-1, width))

    return terms.dictionary, {
        "words": chosen(~is_compound, 0, fields, len(FIELDS)),
        "compounds": chosen(is_compound, 0, fields, len(FIELDS)),
        "snippets": chosen(~is_compound, fields, count, 1),
    }
