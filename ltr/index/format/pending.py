"""The arrays of the last merge with the updates since then applied, as a new merge would give them.

An update leaves the merged arrays alone. It stores a list of deletions, and a small merge of the
questions that were added recently. A reader combines the three when it first needs an array.
"""

from bisect import bisect
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ltr.index.format.postings import PostingLists
from ltr.index.format.segment import Segment
from ltr.index.format.stored import COUNTS, DATES, LABELS, label_arrays
from ltr.index.format.vocabulary import (
    SNIPPET_DF,
    count_terms,
    gather_subfields,
    number_terms,
    term_map,
)
from ltr.index.keys import inverse, look_up, lookup_table
from ltr.index.ragged import string_arrays, strings_of
from ltr.storage import Array, Arrays, NamedArrays, read_only

_OF_QUESTIONS = ("question_keys", "lengths", "distinct", *DATES, *COUNTS)
_OF_LISTINGS = ("listing_ranks", "snippet_distinct")
_OF_SUBFIELDS = ("view_starts", "view_keys", "key_views", "key_table")


class _Terms(NamedTuple):
    slots: list[Array]  # For each part, the slot of each of its terms.
    numbers: Array  # The id that the term of each slot has now, or -1.
    own_ids: Array  # For each part, its own id of each term of the index, or -1.
    arrays: Arrays


def has_recent(pending: NamedArrays) -> bool:
    """Whether the pending updates include added questions, and not only deletions."""
    return "question_keys" in pending


class IndexArrays:
    """`pending` holds the deletions, and the arrays of the recent questions if there are any.

    The last merge and those recent arrays are the two *parts*.
    """

    def __init__(self, merged: NamedArrays, pending: NamedArrays) -> None:
        self._merged, self._pending = merged, pending
        self._parts = [merged, pending] if has_recent(pending) else [merged]
        self._ready: Arrays = {}

    def __getitem__(self, name: str) -> Array:
        if not self._pending:
            return self._merged[name]
        if name not in self._ready:
            self._ready |= {key: read_only(array) for key, array in self._combine(name).items()}
        return self._ready[name]

    def _combine(self, name: str) -> Arrays:
        """The array of this name, and any others that come with it."""
        subject = name.partition("_")[0]
        if name in _OF_QUESTIONS or name in _OF_LISTINGS:
            deleted = self._pending["deleted_docs" if name in _OF_QUESTIONS else "deleted_listings"]
            joined = np.concatenate([part[name] for part in self._parts])
            return {name: np.delete(joined, deleted, axis=0)}
        if name == "question_table":
            return {name: self._table(name, self._doc_numbers)}
        if name == "listing_table":
            return {name: self._table(name, self._numbers("listing_ranks", "deleted_listings"))}
        if name == "id_order":
            return {name: self._id_order()}
        if subject == "id":
            return string_arrays("id", self._strings("id").filter(self._doc_numbers >= 0))
        if subject in LABELS:
            return self._labels(subject)
        if name in _OF_SUBFIELDS:
            return gather_subfields(self._term_positions, self._parts)
        if name in ("term_bytes", "term_starts"):
            return string_arrays("term", self._strings("term").take(self._term_positions))
        if name in ("term_maps", "term_map_starts"):
            return self._term_maps()
        return self._terms.arrays

    def _numbers(self, counted_by: str, deleted: str) -> Array:
        """The new number of each question or listing of the parts, taken end to end, or -1."""
        is_kept = np.ones(sum(len(part[counted_by]) for part in self._parts), np.bool_)
        is_kept[self._pending[deleted]] = False
        return np.where(is_kept, np.cumsum(is_kept, dtype=np.int32) - 1, -1)

    @cached_property
    def _doc_numbers(self) -> Array:
        return self._numbers("question_keys", "deleted_docs")

    def _strings(self, subject: str) -> pa.Array:
        return pa.concat_arrays([strings_of(part, subject) for part in self._parts])

    def _table(self, name: str, numbers: Array) -> Array:
        keys, positions = np.concatenate([part[name] for part in self._parts], axis=1)
        merged_size = self._merged[name].shape[1]
        positions[merged_size:] += np.uint64(merged_size)
        found = numbers[positions.view(np.int64)]
        return lookup_table(keys[found >= 0], found[found >= 0])

    def _id_order(self) -> Array:
        """Sorting all ids again would take several times as long as placing the recent ones."""
        by_id = inverse(self._merged["id_order"])
        for part in self._parts[1:]:
            recent, merged_ids = inverse(part["id_order"]), strings_of(self._merged, "id")
            wanted = strings_of(part, "id").take(recent).to_pylist()
            slots = [bisect(by_id, one, key=lambda doc: merged_ids[doc].as_py()) for one in wanted]
            by_id = np.insert(by_id, slots, recent + len(by_id))
        docs = self._doc_numbers[by_id]
        return inverse(docs[docs >= 0])

    def _labels(self, label: str) -> Arrays:
        codes = [np.delete(self._merged[f"{label}_codes"], self._pending["deleted_docs"])]
        first = len(strings_of(self._merged, label))
        for recent in (part[f"{label}_codes"] for part in self._parts[1:]):
            codes.append(np.where(recent < 0, -1, recent + first))
        return label_arrays(label, np.concatenate(codes), self._strings(label))

    @cached_property
    def _terms(self) -> _Terms:
        # A term's slot is its merged id, or a number after those if only recent questions have it.
        merged, pending = self._merged, self._pending
        keys = merged["term_keys"]
        slots = [np.arange(len(keys), dtype=np.int32)]
        for part in self._parts[1:]:
            slots.append(look_up(merged["term_table"], part["term_keys"]))
            new = np.flatnonzero(slots[1] < 0)
            slots[1][new] = len(keys) + np.arange(len(new))
            keys = np.append(keys, part["term_keys"][new])

        counts = np.pad(merged["term_counts"], ((0, len(keys) - len(slots[0])), (0, 0)))
        np.subtract.at(counts, pending["deleted_terms"], pending["deleted_counts"])
        for part, own_slots in zip(self._parts[1:], slots[1:], strict=True):
            counts[own_slots] += part["term_counts"]
        order, numbers, arrays = number_terms(keys, counts)
        # The extra last entry receives the terms that are no longer used, numbered -1.
        own_ids = np.full((len(slots), len(order) + 1), -1, np.int32)
        for ids, own_slots in zip(own_ids, slots, strict=True):
            ids[numbers[own_slots]] = np.arange(len(own_slots))
        return _Terms(slots, numbers, own_ids[:, :-1], arrays)

    @cached_property
    def _term_positions(self) -> Array:
        """Where each term is among the parts' terms, taken end to end.

        The recent part is preferred, because a merged term loses its spelling once it is unused.
        """
        positions: Array = self._terms.own_ids[0]
        for own_ids in self._terms.own_ids[1:]:
            positions = np.where(own_ids >= 0, len(self._merged["df"]) + own_ids, positions)
        return positions

    def _term_maps(self) -> Arrays:
        maps, starts = [], [np.zeros(1, np.int64)]
        for part, slots in zip(self._parts, self._terms.slots, strict=True):
            # A term that was already unused is numbered -1, which is the extra last entry.
            maps.append(np.append(self._terms.numbers[slots], np.int32(-1)).take(part["term_maps"]))
            starts.append(starts[-1][-1] + part["term_map_starts"][1:])
        return {"term_maps": np.concatenate(maps), "term_map_starts": np.concatenate(starts)}

    def has_terms(self, keys: Array) -> Array:
        """A writer asks this, and need not number all the terms anew to know."""
        merged, *recent = (look_up(part["term_table"], keys) for part in self._parts)
        gone = np.append(Deletions(self._merged, self._pending).unused_terms(), -1)
        return np.asarray(np.any([~np.isin(merged, gone), *(ids >= 0 for ids in recent)], axis=0))

    def posting_lists(self) -> tuple[PostingLists, PostingLists]:
        """The postings of the last merge, and those of the recent questions."""
        size = len(self._merged["question_keys"])
        if self._pending:
            terms, docs = list(self._terms.own_ids), np.split(self._doc_numbers, [size])
        else:
            terms, docs = ([np.arange(n, dtype=np.int32)] for n in (len(self["df"]), size))
        merged, *recent = map(PostingLists.of, self._parts, terms, docs)
        if recent:
            return merged, recent[0]
        no_terms = np.full_like(merged.own_terms, -1)
        return merged, merged._replace(own_terms=no_terms, docs=merged.docs[:0])


# Docs, listings and terms are numbered as they were in that merge.
NO_DELETIONS: Arrays = {
    "deleted_docs": np.empty(0, np.int32),  # In rising order, as are the listings.
    "deleted_listings": np.empty(0, np.int32),
    "deleted_terms": np.empty(0, np.int32),  # A term may come more than once.
    "deleted_counts": np.empty((0, SNIPPET_DF + 1), np.int32),  # What each of those terms lost.
}


class Deletions:
    def __init__(self, merged: NamedArrays, pending: NamedArrays) -> None:
        self._merged = merged
        self.arrays = {name: pending.get(name, empty) for name, empty in NO_DELETIONS.items()}

    def add(self, number: int, before: Segment, after: Segment) -> None:
        """Note what the merged segment of this `number` has lost."""
        for name, table, keys in (
            ("deleted_docs", "question_table", "question_keys"),
            ("deleted_listings", "listing_table", "listing_keys"),
        ):
            gone = look_up(self._merged[table], np.setdiff1d(before[keys], after[keys]))
            self.arrays[name] = np.union1d(self.arrays[name], gone)

        terms = term_map(self._merged, number)
        lost = count_terms(before, len(terms))[0] - count_terms(after, len(terms))[0]
        for name, values in (("deleted_terms", terms), ("deleted_counts", lost)):
            self.arrays[name] = np.concatenate([self.arrays[name], values[lost.any(axis=1)]])

    def unused_terms(self) -> Array:
        """The merged terms that only deleted questions had."""
        terms, slots = np.unique(self.arrays["deleted_terms"], return_inverse=True)
        left = self._merged["term_counts"][terms]
        np.subtract.at(left, slots, self.arrays["deleted_counts"])
        unused: Array = terms[~left.any(axis=1)]
        return unused
