"""A language model of the collection: how likely each word is, alone and after another."""

from typing import NamedTuple

import numpy as np

from ltr.index.keys import pair_keys
from ltr.index.reader import Index
from ltr.index.words import FIELDS
from ltr.query.phrases import content_words
from ltr.storage import Array, Arrays

_SAMPLED_WORDS = 3_000_000
_TITLE_WEIGHT = 3  # People search for what titles say more than for what answers mention.
_PAIR_WEIGHT = 0.7
_LINKED_SHARE = 0.01  # Of the uses of the rarer word.


class Transitions(NamedTuple):
    costs: Array  # The negative log probability of the second word after the first.
    are_seen: Array
    are_linked: Array  # Whether the pair is more than a chance meeting of two common words.


class WordPairs:
    """The counts of neighbouring words in a sample of the questions, and in those added since."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._share = min(1.0, _SAMPLED_WORDS / max(int(index.field_totals.sum()), 1))
        self._tables = [index.derived("word_pairs", self._count_sample, version=2, lasting=True)]
        if len(recent := index.recent_docs):
            self._tables.append(
                index.derived("recent_pairs", lambda: self._count(recent), version=2)
            )
        self._total = float(index.field_totals.sum()) + 1
        self.rarest_cost = float(np.log(self._total))

    def counts(self, firsts: Array, seconds: Array) -> Array:
        """How often each of `seconds` follows its counterpart in `firsts`. Term -1 never does."""
        keys = self._keys(firsts, seconds)
        counts = np.zeros(keys.shape)
        for table in self._tables if firsts.max(initial=-1) >= 0 else ():
            if len(table["keys"]):
                places = np.minimum(table["keys"].searchsorted(keys), len(table["keys"]) - 1)
                counts += (table["keys"][places] == keys) * table["counts"][places]
        return np.where((firsts >= 0) & (seconds >= 0), counts, 0)

    def judge(self, firsts: Array, seconds: Array) -> Transitions:
        """What the model says of each of `seconds` after its counterpart in `firsts`."""
        index, counts = self._index, self.counts(firsts, seconds)
        uses = [index.field_cf[terms].sum(axis=-1) * self._share for terms in (firsts, seconds)]
        alone = self._probabilities(seconds)
        likelihood = _PAIR_WEIGHT * counts / (uses[0] + 1) + (1 - _PAIR_WEIGHT) * alone
        costs = -np.log(np.minimum(likelihood, 1))
        return Transitions(costs, counts > 0, counts > _LINKED_SHARE * np.minimum(*uses))

    def costs_alone(self, terms: Array) -> Array:
        """The negative log probability of each term, whatever comes before it."""
        costs: Array = -np.log(self._probabilities(terms))
        return costs

    def _probabilities(self, terms: Array) -> Array:
        counts: Array = self._index.df[terms] + _TITLE_WEIGHT * self._index.field_df[terms, 0] + 0.5
        return counts / self._total

    def example(self, term: int) -> Array:
        """One short doc of the sample that holds the term, or none. It spares reading postings."""
        table, index = self._tables[0], self._index
        keys, key = table["example_terms"], index.term_keys[term]
        found = table["examples"][keys.searchsorted(key) : keys.searchsorted(key, "right")]
        return np.setdiff1d(index.docs_of_keys(found), [-1])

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
