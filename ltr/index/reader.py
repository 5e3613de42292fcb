"""One generation of an index, memory-mapped. Questions are `docs`, numbered from 0."""

import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.errors import InputError
from ltr.index.keys import hash_strings, look_up, pair_keys
from ltr.index.layout import Layout, contents_path, hold, read_contents
from ltr.index.ragged import take_lists, unpack_strings
from ltr.index.segment import FIELDS, QUESTION_SCHEMA, Segment
from ltr.index.source import same_content
from ltr.index.words import Words
from ltr.storage import Array, Arrays, cached_arrays, damaged, load_arrays, read_arrays
from ltr.text.analyser import Analyser, AnalyserSettings, analyser_for, dictionary_version

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder


class Index:
    """Immutable, safe to share between threads, and unaffected by later updates."""

    # Fields are 0 title, 1 body and 2 best answer. Field f of doc d is text 3 * d + f.
    tokens: Array  # Text t has the term ids tokens[starts[t]:starts[t + 1]].
    starts: Array
    distinct: Array  # (docs, fields): the number of distinct terms.
    compounds: Array  # The long units that were split, laid out like the tokens.
    compound_starts: Array

    # Terms are numbered by falling df, then by key.
    term_keys: Array
    df: Array  # Questions with the term in any field (or as a compound, if it is only that).
    field_df: Array
    field_cf: Array
    field_totals: Array
    view_keys: Array  # Term t has the key ids view_keys[view_starts[t]:view_starts[t + 1]].
    view_starts: Array
    key_views: Array  # Each key's position in VIEWS.

    question_keys: Array
    id_order: Array  # The rank of each doc's id, which breaks all ties.
    created_at: Array  # Unix seconds. NaN is unknown, here and in the next three.
    updated_at: Array
    answer_count: Array
    view_count: Array
    category_codes: Array  # Positions in `categories`, or -1.
    status_codes: Array

    # A listing is a (query, question) row of OpenLiveQ.
    listing_ranks: Array
    snippet_tokens: Array
    snippet_starts: Array
    snippet_distinct: Array

    def __init__(self, folder: Path, manifest: Mapping[str, Any]) -> None:
        self.folder = folder
        self.generation: str = manifest["generation"]
        self.settings = AnalyserSettings(**manifest["settings"])
        self._manifest, self._layout = manifest, Layout(folder)
        self._path = self._layout.generation(self.generation)
        try:
            weakref.finalize(self, hold(self._path).close)
        except FileNotFoundError as error:
            raise damaged(contents_path(self._path)) from error
        contents = read_contents(self._layout, self._path)
        self.arrays = (
            read_arrays(self._path)
            if (self._path / "checksums.json").exists()
            else load_arrays(self._path)
        )
        vars(self).update({name: self.arrays[name] for name in Index.__annotations__})

        self.size, self.term_count = len(self.question_keys), len(self.term_keys)
        self.listing_count = len(self.listing_ranks)
        self.merged_size, self.snippet_total = self.size, len(self.snippet_tokens)
        self.lengths = np.diff(self.starts).reshape(-1, len(FIELDS))
        self.categories: list[str] = contents["category"]
        self.statuses: list[str] = contents["status"]
        self._terms = unpack_strings(self.arrays["term_bytes"], self.arrays["term_starts"])
        self._ids = unpack_strings(self.arrays["id_bytes"], self.arrays["id_starts"])
        layout, names = self._layout, list(contents["segments"])
        self._segment = lru_cache(maxsize=4096)(lambda n: Segment(layout.segment(names[n])))
        self._derived: dict[str, Arrays] = {}
        self._derived_locks: dict[str, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.folder, self._manifest)

    @property
    def analyser(self) -> Analyser:
        return analyser_for(self.settings, self._layout.dictionaries)

    def matches(self, data: "DataFolder") -> bool:
        """Whether `data` holds the questions that this index was built from."""
        return same_content(self._manifest["source"], data)

    def term_ids(self, words: Iterable[str]) -> Array:
        """-1 for an unknown word; the other look-ups do likewise."""
        return self.terms_of_keys(hash_strings(words))

    def terms_of_keys(self, keys: Array) -> Array:
        return look_up(self.arrays["term_table"], np.asarray(keys, np.uint64))

    def terms(self, ids: Array | Iterable[int]) -> list[str]:
        terms: list[str] = self._terms.take(np.asarray(ids, np.int64)).to_pylist()
        return terms

    def key_ids(self, keys: Iterable[str]) -> Array:
        return look_up(self.arrays["key_table"], hash_strings(keys))

    def docs_of(self, question_ids: Iterable[str]) -> Array:
        return self.docs_of_keys(hash_strings(question_ids))

    def docs_of_keys(self, keys: Array) -> Array:
        return look_up(self.arrays["question_table"], np.asarray(keys, np.uint64))

    def question_ids(self, docs: Array) -> "pd.Series[str]":
        return pd.Series(self._ids.take(np.asarray(docs, np.int64)), dtype="str")

    def listings_of(self, query_id: str, docs: Array) -> Array:
        keys = pair_keys(hash_strings([query_id]), self.question_keys[docs])
        listings = look_up(self.arrays["listing_table"], keys).astype(np.int64)
        return np.where(np.asarray(docs) < 0, -1, listings)

    def words(self, docs: Array) -> Words:
        return _taken(self.tokens, self.starts, docs, len(FIELDS))

    def compound_words(self, docs: Array) -> Words:
        return _taken(self.compounds, self.compound_starts, docs, len(FIELDS))

    def snippet_words(self, listings: Array) -> Words:
        return _taken(self.snippet_tokens, self.snippet_starts, listings, 1)

    def rows(self, docs: Array) -> list[dict[str, Any]]:
        table = self.questions(docs).astype(object)
        return table.where(table.notna(), None).to_dict("records")  # type: ignore[return-value]

    def asker_ids(self) -> "pd.Series[str]":
        return self.questions(np.arange(self.size))["asker_id"]

    def questions(self, docs: Array) -> pd.DataFrame:
        """The stored rows of these docs, in the order given."""
        docs = np.asarray(docs, np.int64)
        order = np.argsort(docs, kind="stable")
        segments, rows = self._place(docs[order])
        numbers, firsts = np.unique(segments, return_index=True)
        groups = zip(numbers.tolist(), np.split(rows, firsts)[1:], strict=True)
        found = [self._segment(number).questions(some) for number, some in groups]
        table = pa.Table.from_batches(found, QUESTION_SCHEMA).take(np.argsort(order))
        frame: pd.DataFrame = table.to_pandas(use_threads=False)
        return frame

    def text(self, doc: int, field: int) -> str:
        segment, row = map(int, self._place(np.asarray(doc)))
        return str(self._segment(segment).column(FIELDS[field])[row].as_py())

    def _place(self, docs: Array) -> tuple[Array, Array]:
        segments = np.searchsorted(self.arrays["segment_starts"], docs, side="right") - 1
        return segments, self.arrays["segment_rows"][docs]

    def derived(
        self, name: str, build: Callable[[], Arrays], *, version: int = 1, lasting: bool = False
    ) -> Arrays:
        """Read-only arrays computed once for this generation and kept on disk with it."""
        name = f"{name}-v{version}"
        with self._derived_locks.setdefault(name, threading.Lock()):
            if name not in self._derived:
                self._derived[name] = cached_arrays(self._path / "derived" / name, build)
            return self._derived[name]


def _taken(values: Array, starts: Array, rows: Array, fields: int) -> Words:
    texts = fields * np.asarray(rows, np.int64)[:, None] + np.arange(fields)
    terms, starts = take_lists(values, starts, texts.reshape(-1))
    return Words.of_lengths(terms, np.diff(starts).reshape(-1, fields))


def current_generation(folder: Path | str) -> str | None:
    layout = Layout(Path(folder))
    return layout.read_manifest()["generation"] if layout.manifest.exists() else None


def open_index(folder: Path | str, *, verify: bool | None = None) -> Index:
    layout = Layout(Path(folder).resolve())
    manifest = layout.read_manifest()
    installed = dictionary_version(str(AnalyserSettings(**manifest["settings"]).language))
    if manifest["dictionary"] != installed:
        raise InputError(
            f"{folder}: this index was built with another dictionary ({manifest['dictionary']}; "
            f"installed: {installed}), so words would fail to match; rebuild it with `ltr index`"
        )
    try:
        return Index(layout.folder, manifest)
    except (InputError, FileNotFoundError):
        if current_generation(folder) == manifest["generation"]:
            raise
        return open_index(folder)  # A writer replaced it between the two reads.
