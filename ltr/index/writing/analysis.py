"""A stream of question batches to segments, skipping those already written.

This process cuts the text into pieces and writes the segments, on threads. Workers analyse only
the pieces that no earlier batch had, and derive the subfield keys of new terms.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import asdict
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from ltr.index.format.paths import IndexPaths
from ltr.index.format.segment import Segment, SegmentFile, is_whole
from ltr.index.format.stored import table_of
from ltr.index.format.subfields import Subfields
from ltr.index.format.words import FIELDS, Words
from ltr.index.keys import content_name, hash_strings
from ltr.index.writing.batches import QuestionBatch
from ltr.index.writing.piece_terms import PieceTerms
from ltr.parallel import map_tasks, task_pool
from ltr.progress import log, progress
from ltr.storage import FORMAT, Array
from ltr.text.analyser import Analyser, AnalyserSettings, analyser_for, dictionary_version
from ltr.text.jobs import Jobs

# Whole pieces that take a worker about a tenth of a second.
_SHARE = re.compile("(?s).{1,100000}[^ ]* ?")
_MOST_BATCHES_AHEAD = 32


class _Tables(NamedTuple):
    name: str
    questions: pa.RecordBatch
    listings: pa.RecordBatch


class _Cut(NamedTuple):
    name: str
    segment: Segment  # It has no terms yet.
    pieces: str


class _Waiting(NamedTuple):
    """A batch whose new pieces are with the workers."""

    name: str
    segment: Segment
    known: PieceTerms
    pieces: Array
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
            workers.submit(jobs.terms, "")  # They start while the first batch is cut.
            analyser = analyser_for(settings, paths.dictionaries)
            waiting = _sent(chain(first, remaining), analyser, workers, jobs, slots)
            for name, file in map_tasks(write, _received(waiting, subfields, workers, jobs)):
                files[name], count = file, count + file.questions
                advance(file.questions)
    if count and (reused := sum(file.questions for file in files.values()) - count):
        log.info("%s questions were already analysed.", f"{reused:,}")
    return [files[name] for name in names]


def _cut(analyser: Analyser, tables: _Tables) -> _Cut:
    """The pieces are those of each question's fields in turn, and then those of the snippets."""
    name, questions, listings = tables
    cells = questions.to_pydict()
    fields = [cells[field] for field in FIELDS]
    if "keywords" in cells:  # They count as words of the title.
        titles = zip(fields[0], cells["keywords"], strict=True)
        fields[0] = [f"{title}\n{more}" if more else title for title, more in titles]
    texts = [*chain.from_iterable(zip(*fields, strict=True)), *listings["snippet"].to_pylist()]
    return _Cut(name, Segment.without_terms(questions, cells, listings), analyser.cut(texts))


def _sent(
    batches: Iterable[_Tables], analyser: Analyser, workers: Executor, jobs: Jobs, slots: int
) -> Iterator[_Waiting]:
    """Send each batch's new pieces to the workers, a few batches before they are waited for."""
    known, waiting = PieceTerms(), deque[_Waiting]()
    for name, segment, cut in map_tasks(partial(_cut, analyser), batches):
        known = PieceTerms() if known.is_full else known
        pieces, new = known.number(cut)
        terms = [workers.submit(jobs.terms, share) for share in _SHARE.findall(new)]
        waiting.append(_Waiting(name, segment, known, pieces, terms))
        if len(waiting) > min(slots + 2, _MOST_BATCHES_AHEAD):
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _received(
    batches: Iterable[_Waiting], subfields: Subfields, workers: Executor, jobs: Jobs
) -> Iterator[_Analysed]:
    subfield_keys = deque[tuple[Array, Future[str]]]()
    for name, segment, known, pieces, terms in batches:
        new = pa.array(known.learn("".join(job.result() for job in terms)), pa.large_string())
        for keys, lines in subfields.unknown(new, hash_strings(new)):
            subfield_keys.append((keys, workers.submit(jobs.subfield_keys, lines)))
        yield _Analysed(name, segment, *known.words(pieces, segment.size))
        while subfield_keys and subfield_keys[0][1].done():
            keys, job = subfield_keys.popleft()
            subfields.add(keys, job.result())
    for keys, job in subfield_keys:
        subfields.add(keys, job.result())
