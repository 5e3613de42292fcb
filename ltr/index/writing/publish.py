"""The last steps of every write: merge the segments, replace the manifest, delete what is left."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, Manifest, sweep
from ltr.index.format.segment import Segment, SegmentFile, is_whole
from ltr.index.format.subfields import Subfields
from ltr.index.format.vector_store import forget_vectors
from ltr.index.keys import content_name
from ltr.index.reader import Index
from ltr.index.writing.merge import merge
from ltr.progress import progress
from ltr.storage import (
    FORMAT,
    Arrays,
    Checksums,
    check_folder,
    discard,
    folder_checksums,
    read_arrays,
    save_arrays,
    staged_file,
    staged_folder,
)
from ltr.text.analyser import AnalyserSettings, analyser_for

_SPELLINGS = ("term_bytes", "term_starts")


def merge_files(paths: IndexPaths, files: Sequence[SegmentFile], subfields: Subfields) -> Arrays:
    return merge([Segment.read(paths.segments / file.name) for file in files], subfields)


def merge_all(paths: IndexPaths, manifest: Manifest, subfields: Subfields) -> Manifest:
    """The manifest with all its segments merged, and so with no update pending."""
    files = [file for file in manifest.segments if file.questions or file.listings]
    if not files:  # `publish` refuses this.
        return manifest
    with progress("Merging", total=1):
        arrays = merge_files(paths, files, subfields)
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
    with suppress(InputError, OSError):  # Replacing a good copy would lose its readers' locks.
        if Manifest.read(paths.spare_manifest(manifest)) == manifest:
            return
    manifest.write(paths.spare_manifest(manifest))


def publish(paths: IndexPaths, manifest: Manifest) -> Manifest:
    """Make `manifest` the index that readers open."""
    if not manifest.size:
        raise InputError("that would remove every question; an index needs at least one")
    files: Checksums = {}
    for segment in manifest.segments:
        path = paths.segments / segment.name
        files[f"{paths.segments.name}/{path.name}"] = [
            path.stat().st_size,
            path.stem.rpartition("-")[2],
        ]
    for name in filter(None, (manifest.merged, manifest.spellings, manifest.pending)):
        checksums = folder_checksums(paths.generations / name)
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
    index.cache.forget_words(lambda keys: index.terms_of_keys(keys) >= 0)
    forget_vectors(index)
