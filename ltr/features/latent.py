"""Latent semantic analysis: words that occur in the same questions count as similar."""

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings.words import text_vectors, unit
from ltr.features.bags import sample_docs, term_counts
from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.subfields import subfield_tables
from ltr.storage import Array, Arrays

DIMENSIONS = 64
SAMPLE = 10_000
MOST_TERMS = 30_000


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
            texts = text_vectors(batch.words(self.index, pairs), rows, vectors)
            lengths = np.sqrt(np.einsum("dfi,dfi->df", texts, texts))
            cosines[pairs] = np.einsum("dfi,i->df", texts, wanted) / np.maximum(lengths, 1e-12)
        return np.hstack([cosines, share_of_best(np.maximum(cosines, 0), batch)])

    def _rows_of_terms(self, keys: Array) -> Array:
        if self._rows is None or self._rows[0] is not keys:
            rows = np.full(self.index.term_count + 1, -1, np.int32)
            rows[self.index.terms_of_keys(keys)] = np.arange(len(keys))
            self._rows = keys, rows
        return self._rows[1]
