"""The last steps of every write: merge the segments, replace the manifest, delete what is left."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, Manifest, sweep
from ltr.index.format.postings import posting_arrays
from ltr.index.format.segment import Segment, SegmentFile, is_whole
from ltr.index.format.stored import COUNTS, DATES, LABELS, label_arrays
from ltr.index.format.vector_store import forget_vectors
from ltr.index.format.vocabulary import Subfields, vocabulary_arrays
from ltr.index.format.words import FIELDS
from ltr.index.keys import content_name, inverse, lookup_table
from ltr.index.ragged import string_arrays
from ltr.index.reader import Index
from ltr.index.writing.analysis import QuestionBatch, write_segments
from ltr.progress import progress
from ltr.storage import (
    FORMAT,
    Array,
    Arrays,
    Checksums,
    check_folder,
    checksums_in,
    discard,
    read_arrays,
    save_arrays,
    staged_file,
    staged_folder,
)
from ltr.text.analyser import AnalyserSettings, analyser_for

SMALL_SEGMENT = 16  # Questions.

_MOST_SMALL_SEGMENTS = 16
_SPELLINGS = ("term_bytes", "term_starts")


def read_segments(paths: IndexPaths, files: Sequence[SegmentFile]) -> list[Segment]:
    return [Segment.read(paths.segments / file.name) for file in files]


def merge(segments: Sequence[Segment], subfields: Subfields) -> Arrays:
    """One set of arrays for these segments: vocabulary, subfields, postings and questions."""
    vocabulary = vocabulary_arrays(segments)
    postings = posting_arrays(segments, vocabulary)
    return vocabulary | subfields.arrays(vocabulary) | postings | _question_arrays(segments)


def _question_arrays(segments: Sequence[Segment]) -> Arrays:
    def joined(name: str) -> Array:
        return np.concatenate([segment[name] for segment in segments])

    facts = pa.Table.from_batches([segment.facts() for segment in segments])
    ids, keys = facts["question_id"].combine_chunks(), joined("question_keys")
    lengths = np.concatenate([np.diff(segment["words_starts"]) for segment in segments])
    arrays: Arrays = {
        "question_keys": keys,
        "question_table": lookup_table(keys),
        "id_order": inverse(pc.sort_indices(ids).to_numpy()),
        **string_arrays("id", ids),
        "lengths": lengths.reshape(-1, len(FIELDS)),
        "listing_table": lookup_table(joined("listing_keys")),
        "listing_ranks": joined("listing_ranks"),
        **{name: facts[name].to_numpy() / 1e6 for name in DATES},
        **{name: facts[name].to_numpy().astype(np.float32) for name in COUNTS},
    }
    for label in LABELS:
        encoded = facts[label].combine_chunks().dictionary_encode()
        arrays |= label_arrays(label, encoded.indices.to_numpy(), encoded.dictionary)
    return arrays


def joined(
    paths: IndexPaths, manifest: Manifest, files: list[SegmentFile], subfields: Subfields, size: int
) -> list[SegmentFile]:
    """`files`, with the added segments below `size` analysed again as one if there are many."""
    small = [file for file in files if file.is_added and file.questions < size]
    if len(small) < _MOST_SMALL_SEGMENTS:
        return files
    frames = (segment.questions(manifest.columns) for segment in read_segments(paths, small))
    batch = QuestionBatch(pd.concat(frames, ignore_index=True))
    (new,) = write_segments(paths, manifest.settings, [batch], subfields, manifest.columns)
    return [*(file for file in files if file not in small), new._replace(is_added=True)]


def merge_all(paths: IndexPaths, manifest: Manifest, subfields: Subfields) -> Manifest:
    """The manifest with all its segments merged, and so with no update pending."""
    files = [file for file in manifest.segments if file.questions or file.listings]
    for size in (SMALL_SEGMENT, _MOST_SMALL_SEGMENTS * SMALL_SEGMENT):
        files = joined(paths, manifest, files, subfields, size)
    files = files or [Segment.empty().write(paths.segments, "empty")]
    with progress("Merging", total=1):
        arrays = merge(read_segments(paths, files), subfields)
    name = content_name([FORMAT, files])
    # Spellings have a folder of their own, which a removal can write again by itself.
    spellings = {key: arrays.pop(key) for key in _SPELLINGS}
    return replace(
        manifest,
        segments=files,
        merged=store(paths, name, arrays),
        merged_segments=len(files),
        spellings=store(paths, f"{name}-spellings", spellings),
        pending="",
    )


def known_subfields(
    paths: IndexPaths, settings: AnalyserSettings, previous: Manifest | None
) -> Subfields:
    """The subfields of the last merge, if it is whole and was made with the same analyser."""
    earlier = []
    if previous and previous.has_analyser(settings):
        with suppress(InputError):
            earlier.append(read_arrays(paths.generations / previous.merged))
    return Subfields(analyser_for(settings, paths.dictionaries), earlier)


def store(paths: IndexPaths, name: str, arrays: Arrays) -> str:
    """Write the folder `name`, unless it is there and whole. A name stands for one content."""
    folder = paths.generations / name
    try:
        check_folder(folder)
    except InputError:
        discard(folder)
        with staged_folder(folder) as staging:
            save_arrays(staging, arrays)
    return name


def copy_file(source: Path, target: Path) -> None:
    with staged_file(target) as staging:
        shutil.copyfile(source, staging)


def write_spares(paths: IndexPaths, manifest: Manifest) -> None:
    for file in manifest.added_segments:
        if not is_whole(paths.spare / file.name):
            copy_file(paths.segments / file.name, paths.spare / file.name)
    manifest.write(paths.spare_manifest(manifest))


def publish(paths: IndexPaths, manifest: Manifest) -> Manifest:
    """Make `manifest` the index that readers open."""
    files: Checksums = {}
    for segment in manifest.segments:
        path = paths.segments / segment.name
        checksum = path.stem.rpartition("-")[2]
        files[f"{paths.segments.name}/{path.name}"] = [path.stat().st_size, checksum]
    for name in filter(None, (manifest.merged, manifest.spellings, manifest.pending)):
        checksums = checksums_in(paths.generations / name)
        files |= {f"{paths.generations.name}/{name}/{file}": checksums[file] for file in checksums}
    generation = manifest.generation or content_name(manifest.segments)
    manifest = replace(manifest, files=files, generation=generation)
    write_spares(paths, manifest)
    manifest.write(paths.manifest)
    sweep(paths, manifest)
    return manifest


def erase_old_text(index: Index) -> None:
    """Delete all that still tells of questions that have left or have been rewritten.

    It relies on the index alone, so it also finishes the work of a writer that was killed.
    """
    sweep(IndexPaths(index.folder), index.manifest)
    index.cache.forget_words(index.arrays.has_terms)
    forget_vectors(index)
