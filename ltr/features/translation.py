"""A translation model: which words answers tend to use for each word of a question."""

import numpy as np

from ltr.data.folder import DataFolder
from ltr.features.bags import sample_docs, term_counts
from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import BM25, MEASURES, Slots, match
from ltr.index.format.words import FIELDS
from ltr.index.keys import find
from ltr.index.ragged import ranges
from ltr.index.scoring.search import idf
from ltr.storage import Array, Arrays

SAMPLE_WORD_PAIRS = 40_000_000
TRANSLATIONS = 12
STRENGTH = 0.3
_LEAST_TOGETHER = 2


class TranslationGroup(FeatureGroup):
    name = "translation"

    @classmethod
    def features(cls) -> list[Feature]:
        meaning = f"BM25 in which associated words partly match, {OF_BEST}"
        return [
            *(Feature(f"translation_{f}", f"{f}: {meaning}", direction=1) for f in FIELDS),
            Feature("translation", f"all fields: {meaning}", direction=1),
            Feature("translation_coverage", "idf matched with associated words", direction=1),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        index = self.index
        docs = sample_docs(index, 50_000)
        distinct = index.distinct[docs].astype(np.int64)
        docs = docs[np.cumsum(distinct[:, :2].sum(axis=1) * distinct[:, 2]) < SAMPLE_WORD_PAIRS]
        questions = term_counts(index, docs, 0, 1).sign()
        answers = term_counts(index, docs, 2, 2).sign()
        together = (questions.T @ answers).tocsr()
        together.data[together.data < _LEAST_TOGETHER] = 0
        together = together.maximum(together.T).tocoo()
        df = (questions + answers).sign().sum(axis=0)
        words, others = together.coords
        # The correlation between the two words' occurrences, shrunk towards 0 for rare words.
        expected = df[words] * df[others] / max(len(docs), 1)
        strengths = (together.data - expected) / np.sqrt((df[words] + 2) * (df[others] + 2))
        useful = (words != others) & (strengths > 0.05)
        words, others, strengths = index.term_keys[words[useful]], others[useful], strengths[useful]
        order = np.lexsort((others, -strengths, words))
        places = np.arange(len(order)) - np.searchsorted(words[order], words[order])
        order = order[places < TRANSLATIONS]
        return {
            "words": words[order],
            "translations": index.term_keys[others[order]],
            "strengths": strengths[order].astype(np.float32),
        }

    def compute(self, batch: Batch, state: State) -> Array:
        index = self.index
        matrix = np.zeros((len(batch.docs), MEASURES - BM25), np.float32)
        for query, pairs in batch.spans():
            terms, counts = query.bag
            starts, sizes = find(state["words"], index.term_keys[terms])
            entries = ranges(starts, sizes)
            own = np.arange(len(terms), dtype=np.int32)
            fillers = np.append(terms, index.terms_of_keys(state["translations"][entries]))
            known = fillers >= 0
            slots = Slots(
                np.zeros(len(terms), np.int32),
                counts,
                idf(index, terms),
                fillers[known],
                np.append(own, np.repeat(own, sizes))[known],
                np.append(np.ones(len(terms)), STRENGTH * state["strengths"][entries])[known],
            )
            matrix[pairs] = match(index, slots, batch.words(index, pairs))[:, 0, BM25:]
        return share_of_best(matrix, batch)
