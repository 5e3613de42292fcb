"""Words that occur in the same questions count as similar: LSA, and a translation model."""

from typing import TYPE_CHECKING

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings.words import text_vectors, unit
from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State, sample_docs
from ltr.features.matching import BM25, MEASURES, Slots, bm25_features, match
from ltr.features.subfields import subfield_tables
from ltr.index.format.words import Words
from ltr.index.keys import find
from ltr.index.ragged import ranges, starts_of
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.storage import Array, Arrays

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DIMENSIONS = 64
SAMPLE = 10_000
MOST_TERMS = 30_000
SAMPLE_WORD_PAIRS = 40_000_000
TRANSLATIONS = 12
STRENGTH = 0.3
_LEAST_TOGETHER = 2


def term_counts(index: Index, docs: Array, first: int = 0, last: int = 2) -> "csr_array":
    """A (docs, terms) matrix of counts in the fields from `first` to `last`."""
    from scipy.sparse import csr_array

    terms, sizes = index.words(docs).in_fields(first, last)
    ones = np.ones(len(terms), np.float32)
    counts = csr_array((ones, terms, starts_of(sizes)), (len(docs), index.term_count))
    counts.sum_duplicates()
    return counts


class LatentGroup(FeatureGroup):
    name = "latent"
    _rows: tuple[Array, Array] | None = None

    @classmethod
    def features(cls) -> list[Feature]:
        question = "topic similarity (LSA) with the title and body"
        answer = "topic similarity (LSA) with the best answer"
        return [
            Feature("latent_question", question, direction=1),
            Feature("latent_answer", answer, direction=1),
            Feature("latent_question_share", f"{question}, {OF_BEST}", direction=1),
            Feature("latent_answer_share", f"{answer}, {OF_BEST}", direction=1),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        from scipy.sparse import csr_array, eye_array, hstack
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        index, tables = self.index, subfield_tables(self.index)
        docs = sample_docs(index, SAMPLE)
        counts = term_counts(index, docs) + term_counts(index, docs, 0, 0)
        terms = np.unique(counts.indices)[:MOST_TERMS]
        vectors = np.zeros((len(terms), DIMENSIONS), np.float32)
        if len(terms):
            # With all subfields, a rare word learns from words that share a kanji or synonym.
            shape = index.term_count, len(index.key_subfields)
            ones = np.ones(len(index.subfield_keys), np.float32)
            of_subfields = csr_array((ones, index.subfield_keys, index.subfield_starts), shape)[
                terms
            ]
            of_words = eye_array(index.term_count, dtype=np.float32, format="csr")[terms]
            keys_of_terms = hstack([of_subfields, of_words], "csr").sorted_indices()
            keys = np.unique(keys_of_terms.indices)
            keys_of_terms, idfs = keys_of_terms[:, keys], tables["idfs"][keys].astype(np.float32)
            weighted = normalize((counts[:, terms] @ keys_of_terms).log1p() * idfs)
            rank = min(DIMENSIONS, len(terms), len(docs) // 4 + 1)
            axes = randomized_svd(weighted, rank, n_iter=2, random_state=0)[2]
            vectors[:, :rank] = keys_of_terms @ (axes * idfs).T
        return {"terms": index.term_keys[terms], "vectors": vectors}

    def compute(self, batch: Batch, state: State) -> Array:
        rows, vectors = self._rows_of_terms(state["terms"]), state["vectors"]
        cosines = np.zeros((len(batch.docs), 2), np.float32)
        for query, pairs in batch.spans():
            known = rows[query.bag[0]]
            wanted = unit(vectors[known[known >= 0]].sum(axis=0))
            terms, starts = batch.words(self.index, pairs)
            if not self.is_in_use("latent_answer"):  # Most of the words are the answers'.
                starts = starts.take([0, 1, 2, 2], axis=1)
            texts = text_vectors(Words(terms, starts), rows, vectors)
            lengths = np.sqrt(np.einsum("dfi,dfi->df", texts, texts))
            cosines[pairs] = np.einsum("dfi,i->df", texts, wanted) / np.maximum(lengths, 1e-12)
        return np.hstack([cosines, share_of_best(np.maximum(cosines, 0), batch)])

    def _rows_of_terms(self, keys: Array) -> Array:
        if self._rows is None or self._rows[0] is not keys:
            rows = np.full(self.index.term_count + 1, -1, np.int32)
            rows[self.index.terms_of_keys(keys)] = np.arange(len(keys))
            self._rows = keys, rows
        return self._rows[1]


class TranslationGroup(FeatureGroup):
    """Which words answers tend to use for each word of a question."""

    name = "translation"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            *bm25_features("translation", "BM25 in which associated words partly match"),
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
