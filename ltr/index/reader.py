"""An index as one manifest describes it. Its questions are `docs`, numbered from 0."""

import threading
from collections import ChainMap
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.errors import InputError
from ltr.index.format.forward import ForwardIndex
from ltr.index.format.paths import IndexPaths, Manifest
from ltr.index.format.pending import IndexArrays
from ltr.index.format.postings import PostingLists
from ltr.index.format.segment import Segment
from ltr.index.format.stored import frame_of, row_of
from ltr.index.format.vocabulary import FIELD_CF, FIELD_DF, WORD_DF
from ltr.index.format.words import Words
from ltr.index.keys import hash_strings, look_up, pair_keys
from ltr.index.ragged import starts_of, strings_of
from ltr.parallel import map_threads
from ltr.storage import (
    Array,
    Arrays,
    MappedFiles,
    StoredArrays,
    cached_arrays,
    discard,
    read_arrays,
    read_only,
)
from ltr.text.analyser import Analyser, analyser_for, dictionary_version

# A lasting cache that spells out terms lists their keys under this name.
SPELLED_TERMS = "spelled_terms"


class _Shelf:
    """Caches in memory. Each is built once, even if several threads ask for it."""

    def __init__(self) -> None:
        self._ready: dict[str, Arrays] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, name: str, load: Callable[[], Arrays]) -> Arrays:
        if name not in self._ready:
            with self._locks.setdefault(name, threading.Lock()):
                if name not in self._ready:
                    self._ready[name] = load()
        return self._ready[name]


# A server's next index takes over the lasting caches of the last, even if they have left the disk.
_lasting = WeakValueDictionary[Path, _Shelf]()


class Caches:
    """Called as `index.cache(name, build)`."""

    def __init__(self, paths: IndexPaths, manifest: Manifest) -> None:
        self._paths, self._manifest, self._own = paths, manifest, _Shelf()
        self._lasting = _lasting.setdefault(paths.caches / manifest.merged, _Shelf())

    def __call__(
        self,
        name: str,
        build: Callable[[], Arrays],
        *,
        version: int = 1,
        lasting: bool = False,
        is_quick: bool = False,
    ) -> Arrays:
        """Read-only arrays that `build` computes from the index once, and that are kept on disk.

        Raise `version` when their meaning changes. They are built again after each update, unless
        they are `lasting`. Those are kept until the next merge, so they must name terms and
        questions by their keys, and must hold no text but that of their `SPELLED_TERMS`.
        Set `is_quick` if building them takes no longer than writing them. They are then not
        written while updates are pending, since the next update would make them useless.
        """
        name, manifest = f"{name}-v{version}", self._manifest

        def load() -> Arrays:
            if is_quick and manifest.pending:
                return {key: read_only(array) for key, array in build().items()}
            folder = self._paths.caches / (manifest.merged if lasting else manifest.state) / name
            return cached_arrays(folder, build, self.may_store)

        return (self._lasting if lasting else self._own).get(name, load)

    def may_store(self) -> bool:
        """False once the index has changed, since a removed question's text must not come back."""
        return self._paths.spare_manifest(self._manifest).exists()

    def forget_words(self, are_in_use: Callable[[Array], Array]) -> None:
        """Delete the lasting caches that spell out a term that no question has any more."""
        for path in (self._paths.caches / self._manifest.merged).glob(f"*/*/{SPELLED_TERMS}.*"):
            with suppress(InputError, OSError):
                if are_in_use(read_arrays(path.parent)[SPELLED_TERMS]).all():
                    continue
            with suppress(FileNotFoundError):
                discard(path.parent)


class _StoredArray:
    """An attribute for a stored array, which is prepared on first use."""

    def __init__(self, stored_as: str = "") -> None:
        self._stored_as = stored_as

    def __set_name__(self, _owner: type, name: str) -> None:
        self._name = name

    def __get__(self, index: "Index", _owner: type) -> Array:
        vars(index)[self._name] = array = index.arrays[self._stored_as or self._name]
        return array


class Index:
    """Immutable, safe to share between threads, and unaffected by later updates.

    Look-ups give -1 for what the index lacks. Columns for fields follow `FIELDS`.
    """

    # For each term. Terms are numbered by falling df, then by key.
    term_keys = _StoredArray()
    term_counts = _StoredArray()  # Its columns are named in `ltr.index.format.vocabulary`.
    df = _StoredArray()  # The questions that hold it as a word or, if none does, as a compound.
    # Term t has `subfield_keys[subfield_starts[t] : subfield_starts[t + 1]]`.
    subfield_starts = _StoredArray("view_starts")
    subfield_keys = _StoredArray("view_keys")
    key_subfields = _StoredArray("key_views")  # Each subfield key's position in `SUBFIELDS`.

    # For each doc.
    question_keys = _StoredArray()
    id_order = _StoredArray()  # The rank of its id, which breaks all ties.
    lengths = _StoredArray()  # The number of words in each field.
    distinct = _StoredArray()  # The number of distinct words in each field.
    created_at = _StoredArray()  # Unix seconds. NaN is unknown, here and in the next three.
    updated_at = _StoredArray()
    answer_count = _StoredArray()
    view_count = _StoredArray()
    category_codes = _StoredArray()  # A position in `categories`, or -1.
    status_codes = _StoredArray()

    # For each listing, which is a (query, question) row of OpenLiveQ.
    listing_ranks = _StoredArray()
    snippet_distinct = _StoredArray()

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest, self._paths = folder, manifest, IndexPaths(folder)
        self.generation, self.settings = manifest.generation, manifest.settings
        self.columns, self.source_kind = manifest.columns, manifest.source["reading"]["kind"]
        self.files = MappedFiles(folder, manifest.files)

        self._first_docs = starts_of([segment.questions for segment in manifest.segments])
        self.size = int(self._first_docs[-1])
        # The docs from here on were added since the last merge.
        self.merged_size = int(self._first_docs[manifest.merged_segments])
        self.listing_count = sum(segment.listings for segment in manifest.segments)
        folders = manifest.merged, manifest.spellings
        merged = ChainMap[str, Array](*map(self.stored, folders))  # type: ignore[arg-type]
        self.arrays = IndexArrays(merged, self.stored(manifest.pending))
        self._segments: dict[int, Segment] = {}
        self._forwards: dict[str, ForwardIndex] = {}
        self.cache = Caches(self._paths, manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.folder, self.manifest)

    def stored(self, folder_name: str) -> StoredArrays:
        """The arrays in one of the manifest's folders."""
        return StoredArrays(self.files, f"{self._paths.generations.name}/{folder_name}/")

    def segment(self, number: int) -> Segment:
        if number not in self._segments:
            name = f"{self._paths.segments.name}/{self.manifest.segments[number].name}"
            self._segments[number] = Segment.parse(self.files.read(name))
        return self._segments[number]

    def segments_of(self, docs: Array) -> Array:
        return np.asarray(self._first_docs.searchsorted(docs, "right") - 1)

    def _all_segments(self) -> list[Segment]:
        return map_threads(self.segment, range(len(self.manifest.segments)))

    @cached_property
    def analyser(self) -> Analyser:
        return analyser_for(self.settings, self._paths.dictionaries)

    # Terms

    @cached_property
    def term_count(self) -> int:
        return len(self.term_keys)

    @cached_property
    def field_df(self) -> Array:
        return self.term_counts[:, FIELD_DF]

    @cached_property
    def field_cf(self) -> Array:
        return self.term_counts[:, FIELD_CF]

    @cached_property
    def field_totals(self) -> Array:
        return np.array([counts.sum(dtype=np.int64) for counts in self.field_cf.T])

    @cached_property
    def posting_lists(self) -> tuple[PostingLists, PostingLists]:
        """Those of the last merge, and those of the questions added since."""
        return self.arrays.posting_lists()

    @cached_property
    def stored_size(self) -> int:
        """The number of docs in both `posting_lists`, with those that have left."""
        return sum(len(lists.docs) for lists in self.posting_lists)

    @cached_property
    def stored_docs(self) -> Array:
        """Each doc's number among the docs of both `posting_lists`, taken end to end."""
        is_kept = np.concatenate([lists.docs >= 0 for lists in self.posting_lists])
        return np.arange(self.stored_size, dtype=np.int32)[is_kept]

    def subfield_matrix(self, values: Array) -> Any:
        """A sparse matrix of terms by subfield keys, with a value for each of `subfield_keys`."""
        from scipy.sparse import csr_array

        starts = self.subfield_starts.astype(np.int32)  # Or SciPy would widen all of the keys.
        shape = self.term_count, len(self.key_subfields)
        return csr_array((values, self.subfield_keys, starts), shape)

    @cached_property
    def key_holders(self) -> tuple[Array, Array]:
        """`(terms, starts)`: the words with subfield key k are `terms[starts[k] : starts[k + 1]]`.

        They are in rising order. A term that is only a compound is not among them.
        """

        def build() -> Arrays:
            is_word = (self.term_counts[:, WORD_DF] > 0).repeat(np.diff(self.subfield_starts))
            holders = self.subfield_matrix(is_word).tocsc()
            holders.eliminate_zeros()
            return {"terms": holders.indices.astype("i4"), "starts": holders.indptr.astype("i4")}

        holders = self.cache("key-holders", build, is_quick=True)
        return holders["terms"], holders["starts"]

    def term_ids(self, words: Iterable[str]) -> Array:
        return self.terms_of_keys(hash_strings(words))

    def terms_of_keys(self, keys: Array) -> Array:
        return look_up(self.arrays["term_table"], keys)

    def terms(self, ids: Array | Iterable[int]) -> list[str]:
        ids, starts = np.asarray(ids, np.int64), self.arrays["term_starts"]
        bounds = zip(starts[ids].tolist(), starts[ids + 1].tolist(), strict=True)
        content = self.arrays["term_bytes"].data  # For a few terms, Arrow is far slower.
        return [str(content[start:end], "utf-8") for start, end in bounds]

    def terms_starting_with(self, prefix: str) -> Array:
        """A mask over all terms."""
        return np.array(pc.starts_with(strings_of(self.arrays, "term"), prefix), np.bool_)

    def key_ids(self, keys: Iterable[str]) -> Array:
        return look_up(self.arrays["key_table"], hash_strings(keys))

    # Questions

    @cached_property
    def categories(self) -> list[str]:
        return list(strings_of(self.arrays, "category").to_pylist())

    @cached_property
    def statuses(self) -> list[str]:
        return list(strings_of(self.arrays, "status").to_pylist())

    @property
    def recent_docs(self) -> Array:
        return np.arange(self.merged_size, self.size, dtype=np.int32)

    def docs_of(self, question_ids: Iterable[str]) -> Array:
        return self.docs_of_keys(hash_strings(question_ids))

    def docs_of_keys(self, keys: Array) -> Array:
        return look_up(self.arrays["question_table"], keys)

    def question_ids(self, docs: Array) -> "pd.Series[str]":
        ids = strings_of(self.arrays, "id")
        return pd.Series(ids.take(np.asarray(docs, np.int64)), dtype="str")

    def asker_ids(self) -> "pd.Series[str]":
        facts = (segment.facts() for segment in self._all_segments())
        return pd.Series(pa.concat_arrays([some["asker_id"] for some in facts]), dtype="str")

    def listings_of(self, query_id: str, docs: Array) -> Array:
        keys = pair_keys(hash_strings([query_id]), self.question_keys[docs])
        listings = look_up(self.arrays["listing_table"], keys).astype(np.int64)
        return np.where(np.asarray(docs) < 0, -1, listings)

    def questions(self, docs: Array) -> pd.DataFrame:
        """Every stored column of these docs, in the order given."""
        return frame_of(self._lines(docs), self.columns)

    def rows(self, docs: Array) -> list[dict[str, Any]]:
        """The same as plain dictionaries, which is quicker for a few docs."""
        return [row_of(line, self.columns) for line in self._lines(docs)]

    def _lines(self, docs: Array) -> list[bytes]:
        distinct, positions = np.unique(np.asarray(docs, np.int64), return_inverse=True)
        if len(distinct) and not 0 <= distinct[0] <= distinct[-1] < self.size:
            raise IndexError("a doc is not in the index")
        numbers, lines = self.segments_of(distinct), list[bytes]()
        for number in np.unique(numbers).tolist():
            rows = distinct[numbers == number] - self._first_docs[number]
            lines += self.segment(number).blocks.lines(rows.tolist())
        return [lines[position] for position in positions.tolist()]

    # The forward index

    def _forward(self, kind: str) -> ForwardIndex:
        if kind not in self._forwards:
            maps = self.arrays["term_maps"], self.arrays["term_map_starts"]
            self._forwards[kind] = ForwardIndex(kind, self._all_segments(), *maps)
        return self._forwards[kind]

    def words(self, docs: Array) -> Words:
        """The short units of each field. Hidden keywords follow the words of the title."""
        return self._forward("words").words(docs)

    def compound_words(self, docs: Array) -> Words:
        """The long units that were split into short ones."""
        return self._forward("compounds").words(docs)

    def snippet_words(self, listings: Array) -> Words:
        return self._forward("snippets").words(listings)

    @property
    def snippet_total(self) -> int:
        return self._forward("snippets").total


def current_generation(folder: Path | str) -> str | None:
    paths = IndexPaths(Path(folder))
    return paths.read_manifest().generation if paths.manifest.exists() else None


def open_index(folder: Path | str) -> Index:
    """The index as it is now. This writes nothing."""
    paths = IndexPaths(Path(folder).resolve())
    manifest = paths.read_manifest()
    if manifest.dictionary != (installed := dictionary_version(str(manifest.settings.language))):
        raise InputError(
            f"{folder}: this index was built with another dictionary ({manifest.dictionary}; "
            f"installed: {installed}), so words would fail to match; rebuild it with `ltr index`"
        )
    try:
        return Index(paths.folder, manifest)
    except InputError:
        if paths.read_manifest() == manifest:
            raise
        return open_index(folder)  # A writer replaced it between the two reads.
