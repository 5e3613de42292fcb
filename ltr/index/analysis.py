"""A stream of question batches to segments, on all workers, skipping those already written."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.errors import InputError
from ltr.index.batches import Batch
from ltr.index.keys import content_name, hash_strings
from ltr.index.paths import IndexPaths
from ltr.index.ragged import starts_of
from ltr.index.segment import Segment, SegmentFile, is_whole
from ltr.index.stored import table_of
from ltr.index.words import FIELDS, Words
from ltr.parallel import map_tasks
from ltr.progress import log, progress
from ltr.storage import FORMAT, Array
from ltr.text.analyser import AnalyserSettings, analyser_for, dictionary_version
from ltr.text.terms import COMPOUND_MARK

if TYPE_CHECKING:  # Workers import this module, and need none of the compiled code.
    from ltr.index.views import Views

_BATCHES_FOR_THREADS = 2  # Up to this, starting processes would cost more than it saves.


@dataclass(frozen=True)
class _Job:
    """All that a worker needs to write a segment, in this process or on another machine."""

    paths: IndexPaths
    name: str
    settings: AnalyserSettings
    dictionary: str
    questions: pa.RecordBatch
    listings: pa.RecordBatch


def write_segments(
    paths: IndexPaths,
    settings: AnalyserSettings,
    batches: Iterable[Batch],
    views: "Views",
    scheduler: str | None = None,
) -> list[SegmentFile]:
    """A segment for each batch that is not empty. `views` gets their terms meanwhile."""
    dictionary = dictionary_version(str(settings.language))
    existing = {path.name.partition("-")[0]: path for path in paths.segments.glob("*.arrow")}
    names: list[str] = []
    files: dict[str, SegmentFile] = {}

    def unwritten() -> Iterator[_Job]:
        for batch in filter(lambda batch: len(batch.questions) + len(batch.listings), batches):
            tables = table_of(batch.questions), batch.listings
            description = [FORMAT, asdict(settings), dictionary, tables[0].schema.names]
            names.append(name := content_name(description, *(t.serialize() for t in tables)))
            if name in existing and is_whole(existing[name]):
                files[name] = SegmentFile(existing[name].name, len(tables[0]), len(tables[1]))
            else:
                yield _Job(paths, name, settings, dictionary, *tables)

    jobs, analysed = unwritten(), 0
    first = list(islice(jobs, _BATCHES_FOR_THREADS + 1))
    processes = len(first) > _BATCHES_FOR_THREADS
    with progress("Questions analysed") as advance:
        for name, file in map_tasks(
            _write_segment, chain(first, jobs), scheduler=scheduler, processes=processes
        ):
            files[name], analysed = file, analysed + file.questions
            if not (paths.segments / file.name).exists():
                raise InputError(
                    f"{paths.folder}: the Dask workers wrote to another disk; put the workspace "
                    "in a folder that every machine has under the same path"
                )
            terms = Segment.read(paths.segments / file.name).terms()
            views.add(terms, hash_strings(terms))
            advance(file.questions)
    if analysed and (reused := sum(file.questions for file in files.values()) - analysed):
        log.info("%s questions were already analysed.", f"{reused:,}")
    return [files[name] for name in names]


def _write_segment(job: _Job) -> tuple[str, SegmentFile]:
    if (installed := dictionary_version(str(job.settings.language))) != job.dictionary:
        raise InputError(
            f"a worker has {installed}, not {job.dictionary}; install the same ltr on every machine"
        )
    fields = [job.questions[name].to_pylist() for name in FIELDS]
    if "keywords" in job.questions.schema.names:  # They count as words of the title.
        titles = zip(fields[0], job.questions["keywords"].to_pylist(), strict=True)
        fields[0] = [f"{title}\n{keywords}" if keywords else title for title, keywords in titles]
    texts = [*chain.from_iterable(zip(*fields, strict=True))]
    analyser = analyser_for(job.settings, job.paths.dictionaries)
    lines = analyser.term_lines(texts + job.listings["snippet"].to_pylist())
    terms, words = _numbered(lines, len(texts))
    segment = Segment.of(job.questions, job.listings, terms, **words)
    return job.name, segment.write(job.paths.segments, job.name)


def _numbered(lines: list[str], texts: int) -> tuple[pa.Array, dict[str, Words]]:
    """The distinct terms, and each kind's numbers. Snippets follow the first `texts` lines."""
    ends = starts_of([line.count(" ") for line in lines])
    marked = pc.split_pattern(pa.array(["".join(lines)], pa.large_string()), " ").values[:-1]
    codes = marked.dictionary_encode()
    terms = pc.utf8_ltrim(codes.dictionary, COMPOUND_MARK).dictionary_encode()
    tokens = terms.indices.to_numpy()[codes.indices.to_numpy()]
    is_marked = pc.starts_with(codes.dictionary, COMPOUND_MARK).to_numpy(zero_copy_only=False)
    is_compound = is_marked[codes.indices.to_numpy()]

    def chosen(is_wanted: Array, lists: slice, fields: int) -> Words:
        starts = starts_of(is_wanted)[ends[lists]]
        lengths = np.diff(starts).reshape(-1, fields)
        return Words.of_lengths(tokens[is_wanted][starts[0] : starts[-1]], lengths)

    return terms.dictionary, {
        "words": chosen(~is_compound, slice(texts + 1), len(FIELDS)),
        "compounds": chosen(is_compound, slice(texts + 1), len(FIELDS)),
        "snippets": chosen(~is_compound, slice(texts, None), 1),
    }
