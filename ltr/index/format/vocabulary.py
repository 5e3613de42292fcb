"""The terms of some segments: their counts, their numbers and their subfield keys.

A subfield is another way to match a term, such as its reading or its character n-grams. In the
names of stored arrays, it is called a view.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.segment import KINDS, Segment
from ltr.index.format.words import FIELDS, Words
from ltr.index.keys import KeySet, hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, string_arrays, strings_of
from ltr.jit import kernel
from ltr.parallel import map_tasks, map_threads
from ltr.storage import Array, Arrays, NamedArrays
from ltr.text.analyser import SUBFIELDS, Analyser, subfield_key_lines

# The columns of a term's counts. A df counts questions or listings, and a cf counts occurrences.
FIELD_DF, FIELD_CF = slice(0, 3), slice(3, 6)
WORD_DF, COMPOUND_DF, SNIPPET_DF = 6, 7, 8


@kernel
def _count(words: Words, counts: Array, distinct: Array) -> None:
    """Fill the counts up to `WORD_DF`, and each field's number of distinct terms."""
    terms, starts = words
    last_seen = np.full(len(counts), -1, np.int64)
    for row in range(len(starts)):
        for field in range(distinct.shape[1]):
            for position in range(starts[row, field], starts[row, field + 1]):
                term = terms[position]
                is_new_in_field = last_seen[term] < starts[row, field]
                distinct[row, field] += is_new_in_field
                counts[term, field] += is_new_in_field
                counts[term, len(FIELDS) + field] += 1
                counts[term, WORD_DF] += last_seen[term] < starts[row, 0]
                last_seen[term] = position


def count_terms(segment: Segment, term_count: int) -> tuple[Array, Arrays]:
    """The counts of the segment's terms, and for each kind the distinct terms in each field."""
    counts, distinct = {}, {}
    for kind in KINDS:
        words = segment.words(kind)
        counts[kind] = np.zeros((term_count, SNIPPET_DF + 1), np.int32)
        distinct[kind] = np.zeros(words.lengths.shape, np.int32)
        _count(words, counts[kind], distinct[kind])
    counts["words"][:, COMPOUND_DF] = counts["compounds"][:, WORD_DF]
    counts["words"][:, SNIPPET_DF] = counts["snippets"][:, WORD_DF]
    return counts["words"], distinct


def number_terms(keys: Array, counts: Array) -> tuple[Array, Array, Arrays]:
    """Number the terms in use by falling df and then by key, whatever the index's history.

    Returns the terms in their new order, each term's new number (-1 if it is unused), and the
    arrays that describe the numbered terms.
    """
    df = np.where(counts[:, WORD_DF] > 0, counts[:, WORD_DF], counts[:, COMPOUND_DF])
    by_key = np.argsort(keys)
    used = by_key[(df + counts[:, SNIPPET_DF])[by_key] > 0]
    # With its place in the low bits, a plain sort is stable, and far quicker than `argsort`.
    order = used[np.sort((-df[used].astype(np.int64) << 32) + np.arange(len(used))).astype("i4")]
    numbers = np.full(len(keys), -1, np.int32)
    numbers[order] = np.arange(len(order))
    arrays = {
        "term_keys": keys[order],
        "term_table": np.stack([keys[used], numbers[used].astype(np.uint64)]),
        "term_counts": counts.take(order, axis=0),
        "df": df[order],
    }
    return order, numbers, arrays


def vocabulary_arrays(segments: Sequence[Segment]) -> Arrays:
    """`term_maps` holds, for each segment in turn, the common number of each of its terms."""
    spelled = map_threads(Segment.terms, segments)
    map_starts = starts_of([len(terms) for terms in spelled])
    encoded = pa.concat_arrays(spelled).dictionary_encode()
    keys, slots = hash_strings(encoded.dictionary), encoded.indices.to_numpy()
    counts = np.zeros((len(keys), SNIPPET_DF + 1), np.int32)
    distinct = []
    counted = map_tasks(lambda n: count_terms(segments[n], len(spelled[n])), range(len(segments)))
    for own_slots, (own_counts, in_fields) in zip(
        np.split(slots, map_starts[1:-1]), counted, strict=True
    ):
        counts[own_slots] += own_counts
        distinct.append(in_fields)

    order, numbers, arrays = number_terms(keys, counts)
    return {
        **arrays,
        **string_arrays("term", encoded.dictionary.take(order)),
        "term_maps": numbers[slots],
        "term_map_starts": map_starts,
        "distinct": np.concatenate([some["words"] for some in distinct]),
        "snippet_distinct": np.concatenate([some["snippets"][:, 0] for some in distinct]),
    }


def term_map(arrays: NamedArrays, segment: int) -> Array:
    first, end = arrays["term_map_starts"][segment : segment + 2]
    return arrays["term_maps"][first:end]


class Subfields:
    """Collects the subfield keys of terms. It does not derive those that an `earlier` merge has."""

    def __init__(self, analyser: Analyser, earlier: Sequence[NamedArrays] = ()) -> None:
        self._analyser, self._seen = analyser, KeySet()
        self._sources = list(earlier)
        for source in earlier:
            self._seen.add(source["term_keys"])

    def unknown(self, terms: pa.Array, keys: Array) -> tuple[Array, str]:
        """The terms that have not come before: their keys, and a line for each."""
        is_new = self._seen.add(keys)
        return keys[is_new], "\n".join(terms.filter(is_new).to_pylist())

    def add(self, keys: Array, lines: str) -> None:
        """Take what `subfield_key_lines` gave for the terms with these keys."""
        self._sources.append(_source(keys, lines.split("\n") if lines else []))

    def arrays(self, vocabulary: Arrays) -> Arrays:
        keys = vocabulary["term_keys"]
        new, lines = self.unknown(strings_of(vocabulary, "term"), keys)
        self.add(new, subfield_key_lines(self._analyser, lines))
        known = lookup_table(np.concatenate([source["term_keys"] for source in self._sources]))
        return gather_subfields(look_up(known, keys), self._sources)


def _source(term_keys: Array, lines: list[str]) -> NamedArrays:
    lists = pc.split_pattern(pa.array(lines, pa.string()), "\t")
    encoded = lists.values.dictionary_encode()
    letters = pc.utf8_slice_codeunits(encoded.dictionary, 0, 1)
    return {
        "term_keys": term_keys,
        "view_starts": lists.offsets.to_numpy(),
        "view_keys": encoded.indices.to_numpy(),
        "key_views": pc.index_in(letters, pa.array(list(SUBFIELDS))).to_numpy().astype(np.uint8),
        "key_table": lookup_table(hash_strings(encoded.dictionary)),
    }


def gather_subfields(positions: Array, sources: Sequence[NamedArrays]) -> Arrays:
    """The subfield arrays of the terms at these `positions` among the terms of all `sources`.

    Keys are numbered in the order in which those terms first give them.
    """
    firsts = starts_of([len(source["key_views"]) for source in sources]).tolist()
    own = list(zip(sources, firsts, strict=False))
    ids = np.concatenate([source["key_table"][1].astype(np.int32) + n for source, n in own])
    hashes = np.concatenate([source["key_table"][0] for source in sources])
    hashes, where, shared = np.unique(hashes, return_index=True, return_inverse=True)
    # A key that several sources have is known by its id in the first of them.
    distinct, known_as = ids[where], np.empty_like(ids)
    known_as[ids] = distinct[shared]
    starts = starts_of(np.concatenate([np.diff(source["view_starts"]) for source in sources]))
    keys = np.concatenate([source["view_keys"] + n for source, n in own])
    new_starts, numbers = starts_of(np.diff(starts)[positions]), np.full_like(ids, -1)
    new_keys, order = np.empty(new_starts[-1], np.int32), np.empty_like(ids)
    count = _renumber(starts[positions], keys, known_as, new_starts, new_keys, numbers, order)
    numbers = numbers[distinct]
    return {
        "view_starts": new_starts,
        "view_keys": new_keys,
        "key_views": np.concatenate([source["key_views"] for source in sources])[order[:count]],
        "key_table": np.stack([hashes[numbers >= 0], numbers[numbers >= 0].astype(np.uint64)]),
    }


@kernel
def _renumber(
    firsts: Array,
    keys: Array,
    known_as: Array,
    starts: Array,
    new: Array,
    numbers: Array,
    order: Array,
) -> int:
    """Copy the lists that begin at `firsts` into `new`, numbering each key when it first comes."""
    count = 0
    for term in range(len(firsts)):
        for place in range(starts[term], starts[term + 1]):
            key = known_as[keys[firsts[term] + place - starts[term]]]
            if numbers[key] < 0:
                numbers[key], order[count], count = count, key, count + 1
            new[place] = numbers[key]
    return count
