"""The terms of some segments: their counts and their numbers."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ltr.index.format.segment import KINDS, Segment
from ltr.index.format.words import FIELDS, Words
from ltr.index.keys import hash_strings
from ltr.index.ragged import starts_of, string_arrays
from ltr.jit import kernel
from ltr.parallel import map_tasks, map_threads
from ltr.storage import Array, Arrays, NamedArrays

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
    order = used[np.argsort(-df[used], kind="stable")]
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
