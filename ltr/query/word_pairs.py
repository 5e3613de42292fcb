"""A language model of the collection: how likely each word is, alone and after another."""

import numpy as np

from ltr.index.keys import pair_keys
from ltr.index.reader import Index
from ltr.query.phrases import content_words
from ltr.storage import Array, Arrays

_SAMPLED_WORDS = 3_000_000
_TITLE_WEIGHT = 3  # People search for what titles say more than for what answers mention.
_PAIR_WEIGHT = 0.7
_LINKED_SHARE = 0.01  # Of the uses of the rarer word.


class WordPairs:
    """The counts of neighbouring words in a sample of the questions, and in those added since."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._share = min(1.0, _SAMPLED_WORDS / max(int(index.field_totals.sum()), 1))
        self._tables = [index.derived("word_pairs", self._count_sample, lasting=True)]
        if len(recent := index.recent_docs):
            self._tables.append(index.derived("recent_pairs", lambda: self._count(recent)))
        self._total = float(index.field_totals.sum()) + 1
        self.rarest_cost = float(np.log(self._total))

    def counts(self, firsts: Array, seconds: Array) -> Array:
        """How often each of `seconds` follows its counterpart in `firsts`. Term -1 never does."""
        keys = self._keys(firsts, seconds)
        counts = np.zeros(keys.shape)
        for table in self._tables:
            if len(table["keys"]):
                places = np.minimum(table["keys"].searchsorted(keys), len(table["keys"]) - 1)
                counts += (table["keys"][places] == keys) * table["counts"][places]
        return np.where((firsts >= 0) & (seconds >= 0), counts, 0)

    def are_linked(self, firsts: Array, seconds: Array, counts: Array) -> Array:
        """Whether the pairs are more than chance meetings of two common words."""
        uses = np.minimum(
            *(self._index.field_cf[terms].sum(axis=-1) for terms in (firsts, seconds))
        )
        linked: Array = counts > _LINKED_SHARE * self._share * uses
        return linked

    def costs(self, firsts: Array, seconds: Array, counts: Array) -> Array:
        """The negative log probability of each of `seconds` after `firsts`."""
        index = self._index
        alone = (index.df[seconds] + 0.5 + _TITLE_WEIGHT * index.field_df[seconds, 0]) / self._total
        after = counts / (index.field_cf[firsts].sum(axis=-1) * self._share + 1)
        costs: Array = -np.log(_PAIR_WEIGHT * np.minimum(after, 1) + (1 - _PAIR_WEIGHT) * alone)
        return np.maximum(costs, 0)

    def _count_sample(self) -> Arrays:
        index = self._index
        # Keys are hashes, so this is a random sample that does not depend on the questions' order.
        sampled = index.question_keys / 2.0**64 <= self._share
        sampled[index.recent_docs] = False
        return self._count(np.flatnonzero(sampled))

    def _count(self, docs: Array) -> Arrays:
        terms, texts = content_words(self._index, docs)
        keys = self._keys(terms[:-1], terms[1:])[texts[:-1] == texts[1:]]
        keys, counts = np.unique(keys, return_counts=True)
        return {"keys": keys, "counts": np.minimum(counts, 0xFFFF).astype(np.uint16)}

    def _keys(self, firsts: Array, seconds: Array) -> Array:
        term_keys = self._index.term_keys
        return (pair_keys(term_keys[firsts], term_keys[seconds]) >> 32).astype(np.uint32)
