"""A language model of the collection: how likely each word is, alone and after another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ltr.index.format.words import FIELDS
from ltr.index.keys import pair_keys, probe
from ltr.index.reader import Index
from ltr.jit import kernel
from ltr.query.phrases import content_words
from ltr.storage import Array, Arrays, read_only

_SAMPLED_WORDS = 3_000_000
_TITLE_WEIGHT = 3  # People search for what titles say more than for what answers mention.
_PAIR_WEIGHT = 0.7
_LINKED_SHARE = 0.01  # Of the uses of the rarer word.


class Described(NamedTuple):
    """What the model needs to know of some terms."""

    terms: Array
    keys_as_first: Array  # A pair's key is the upper half of this plus its second word's key.
    keys: Array
    uses: Array  # In the sample.
    probabilities: Array  # Whatever comes before the term.


class WordPairs:
    """The counts of neighbouring words in a sample of the questions, and in those added since."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._share = min(1.0, _SAMPLED_WORDS / max(int(index.field_totals.sum()), 1))
        self._sample = index.cache("word_pairs", self._count_sample, version=2, lasting=True)
        recent: Arrays = {"keys": np.empty(0, np.uint32), "counts": np.empty(0, np.uint16)}
        if len(docs := index.recent_docs):
            recent = index.cache("recent_pairs", lambda: self._count(docs), version=2)
        self.tables = tuple(
            (read_only(table["keys"]), read_only(table["counts"]))
            for table in (self._sample, recent)
        )
        self._total = float(index.field_totals.sum()) + 1
        self.rarest_cost = float(np.log(self._total))

    def are_seen(self, firsts: Sequence[int], seconds: Sequence[int]) -> list[bool]:
        """Whether each of `seconds` ever follows its counterpart in `firsts`."""
        counts = _counts(self.tables, self._keys(np.array(firsts), np.array(seconds))).tolist()
        pairs = zip(counts, firsts, seconds, strict=True)
        return [count > 0 and first >= 0 and second >= 0 for count, first, second in pairs]

    def describe(self, terms: Array) -> Described:
        index, keys = self._index, self._index.term_keys[terms]
        counts = index.df[terms] + _TITLE_WEIGHT * index.field_df[terms, 0] + 0.5
        uses = index.field_cf[terms].sum(axis=1) * self._share
        as_first = pair_keys(keys, np.zeros_like(keys))
        return Described(terms, as_first, keys, uses, counts / self._total)

    def example(self, term: int) -> Array:
        """One short doc of the sample that holds the term, or none. It spares reading postings."""
        table, index = self._sample, self._index
        keys, key = table["example_terms"], index.term_keys[term]
        found = table["examples"][keys.searchsorted(key) : keys.searchsorted(key, "right")]
        docs = index.docs_of_keys(found)
        return np.asarray(docs[docs >= 0])

    def _count_sample(self) -> Arrays:
        index = self._index
        # Keys are hashes, so this is a random sample that does not depend on the questions' order.
        sampled = index.question_keys / 2.0**64 <= self._share
        sampled[index.recent_docs] = False
        return self._count(np.flatnonzero(sampled))

    def _count(self, docs: Array) -> Arrays:
        index = self._index
        docs = docs[np.lexsort((index.question_keys[docs], index.lengths[docs].sum(axis=1)))]
        terms, texts = content_words(index, docs)
        keys = self._keys(terms[:-1], terms[1:])[texts[:-1] == texts[1:]]
        keys, counts = np.unique(keys, return_counts=True)
        example_terms, firsts = np.unique(index.term_keys[terms], return_index=True)
        return {
            "keys": keys,
            "counts": np.minimum(counts, 0xFFFF).astype(np.uint16),
            "example_terms": example_terms,
            "examples": index.question_keys[docs[texts[firsts] // len(FIELDS)]],
        }

    def _keys(self, firsts: Array, seconds: Array) -> Array:
        term_keys = self._index.term_keys
        return (pair_keys(term_keys[firsts], term_keys[seconds]) >> 32).astype(np.uint32)


@kernel
def judge_pairs(
    tables: tuple[tuple[Array, Array], ...], words: tuple[Array, ...], first: int, seconds: Array
) -> tuple[Array, Array, Array]:
    """For each of `seconds` after `first`, which are positions in the `Described` words:

    its negative log probability, whether the pair was seen, and whether it is more than a chance
    meeting of two common words.
    """
    terms, keys_as_first, keys, uses, probabilities = words
    wanted = np.zeros(len(seconds) if terms[first] >= 0 else 0, np.uint32)
    for n in range(len(wanted)):
        wanted[n] = (keys_as_first[first] + keys[seconds[n]]) >> np.uint64(32)
    counts, costs = _counts(tables, wanted), np.zeros(len(seconds))
    are_seen, are_linked = np.zeros(len(seconds), np.bool_), np.zeros(len(seconds), np.bool_)
    for n, second in enumerate(seconds):
        count = counts[n] if min(terms[first], terms[second]) >= 0 else 0
        likelihood = _PAIR_WEIGHT * count / (uses[first] + 1)
        costs[n] = -math.log(min(likelihood + (1 - _PAIR_WEIGHT) * probabilities[second], 1.0))
        are_seen[n] = count > 0
        are_linked[n] = count > _LINKED_SHARE * min(uses[first], uses[second])
    return costs, are_seen, are_linked


@kernel
def _counts(tables: tuple[tuple[Array, Array], ...], wanted: Array) -> Array:
    sums = np.zeros(len(wanted), np.int64)
    for keys, counts in tables:
        places, are_found = probe(keys, wanted)
        for n in range(len(wanted)):
            if are_found[n]:
                sums[n] += counts[places[n]]
    return sums
