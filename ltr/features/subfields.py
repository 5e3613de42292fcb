"""A query in the other subfields of the text: synonyms, readings, kanji and character n-grams."""

from collections import Counter, defaultdict
from itertools import chain
from typing import NamedTuple

import numpy as np

from ltr.features.matching import Slots
from ltr.index.format.vocabulary import WORD_DF
from ltr.index.keys import hash_strings
from ltr.index.ragged import ranges
from ltr.index.reader import Index
from ltr.index.scoring.search import smooth_idf
from ltr.query.query import Query
from ltr.storage import Array, Arrays

# The index's five subfields in their order, then the short units themselves.
SUBFIELD_NAMES = ("synonym", "reading", "kanji", "ngram", "noun", "word")
WORD = len(SUBFIELD_NAMES) - 1

_MOST_RELATED, _RELATED_WEIGHT = 40, 0.3


def subfield_tables(index: Index) -> Arrays:
    """Each key's subfield and idf. Words are keys too, numbered after the index's."""

    def build() -> Arrays:
        has_key, is_word = index.subfield_matrix(np.ones(len(index.subfield_keys))), _is_word(index)
        # A key's df, as if the terms that hold it occurred independently.
        absence = np.log1p(-np.minimum(index.df / index.size, 1 - 1e-9)) * is_word
        of_keys = absence @ has_key
        idfs = smooth_idf(-index.size * np.expm1(np.append(of_keys, absence)), index.size)
        # Each term's squared idf as a word, and the sum of those in all its subfields.
        as_key, as_word = np.split(idfs**2, [len(of_keys)])
        in_all = (as_word + has_key @ as_key) * is_word
        return {
            "subfields": np.append(index.key_subfields, np.full(index.term_count, WORD, np.uint8)),
            "idfs": idfs,
            "squares": np.stack([as_word, in_all], axis=1, dtype=np.float32),
        }

    return index.cache("subfields", build, is_quick=True)


def _is_word(index: Index, terms: Array | slice = slice(None)) -> Array:
    """False for a term that is only a long unit."""
    return np.asarray(index.term_counts[terms, WORD_DF] > 0)


class QueryKeys(NamedTuple):
    ids: Array  # As numbered in `subfield_tables`.
    lasting: Array  # Hashes that do not change with the index.
    weights: Array


def query_keys(index: Index, query: Query) -> QueryKeys:
    """The keys of the query, in every subfield, that the collection has."""
    if "keys" not in query.memo:
        subfield_keys = index.analyser.subfield_keys
        # Related terms count only as themselves, or ペットボトル would outrank ボトル.
        counts = defaultdict[str, float](float)
        for word, count in Counter(query.words).items():
            for key in subfield_keys(word):
                counts[key] += count * query.weights[query.words.index(word)]
        for key in chain.from_iterable(map(subfield_keys, query.compounds)):
            if key[0] == "s":  # A compound adds only its synonym groups.
                counts[key] += 1
        ids = index.key_ids(list(counts))
        known, (terms, repeats) = ids >= 0, query.bag
        weights = np.append(np.array(list(counts.values()))[known], repeats)
        query.memo["keys"] = QueryKeys(
            np.append(ids[known], len(index.key_subfields) + terms).astype(np.int64),
            # A word's hash is inverted, so that the word "k年" differs from the kanji key "k年".
            np.append(hash_strings(list(counts))[known], ~index.term_keys[terms]),
            np.minimum(weights, np.sqrt(weights)),  # Each repeat of a key adds less.
        )
    keys: QueryKeys = query.memo["keys"]
    return keys


def subfield_slots(index: Index, query: Query) -> Slots:
    """A slot for each of the query's keys."""
    tables, (keys, _, weights) = subfield_tables(index), query_keys(index, query)
    holders, holder_starts = index.key_holders
    of_subfields = keys[keys < len(index.key_subfields)]  # These come first, and then the words.
    words = (keys[len(of_subfields) :] - len(index.key_subfields)).astype(np.int32)
    starts = holder_starts[of_subfields]
    sizes, is_word = holder_starts[of_subfields + 1] - starts, _is_word(index, words)
    terms = np.concatenate([holders[ranges(starts, sizes)], words[is_word]])
    return Slots(
        tables["subfields"][keys].astype(np.int32),
        weights,
        tables["idfs"][keys],
        terms,
        np.arange(len(keys), dtype=np.int32).repeat(np.concatenate([sizes, is_word])),
        np.ones(len(terms)),
    )


def related_terms(index: Index, query: Query) -> tuple[Array, Array]:
    """The query's terms and weights, with its synonyms and other spellings at a low weight."""
    terms, counts = query.bag
    slots = subfield_slots(index, query)
    alike = slots.terms[slots.subfields[slots.filled] <= SUBFIELD_NAMES.index("reading")]
    # Commoner terms have smaller ids, so these are the related terms that find the most.
    related = np.array(sorted(set(alike.tolist()) - set(terms.tolist()))[:_MOST_RELATED], np.int32)
    return np.append(terms, related), np.append(counts, np.full(len(related), _RELATED_WEIGHT))
