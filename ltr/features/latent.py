"""Latent semantic analysis: words that keep the same company count as alike."""

import numpy as np

from ltr.data.folder import DataFolder
from ltr.features.bags import sample_docs, term_counts
from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import smooth_idf, sum_over_words
from ltr.features.relative import share_of_best
from ltr.storage import Array, Arrays

DIMENSIONS = 128
SAMPLE = 20_000
MOST_TERMS = 30_000


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Array = vectors / np.maximum(lengths, 1e-12)[..., None]
    return scaled


class LatentGroup(FeatureGroup):
    name = "latent"
    _rows: tuple[Array, Array] | None = None

    def features(self) -> list[Feature]:
        return [
            Feature("latent_question", "latent cosine with title and body", direction=1),
            Feature("latent_answer", "latent cosine with the best answer", direction=1),
            Feature("latent_question_share", "latent_question over the best", direction=1),
            Feature("latent_answer_share", "latent_answer over the best", direction=1),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        index = self.index
        docs = sample_docs(index, SAMPLE)
        counts = term_counts(index, docs) + 2 * term_counts(index, docs, 0, 0)
        terms = np.unique(counts.indices)[:MOST_TERMS]
        idfs = smooth_idf(index.df[terms], index.size).astype(np.float32)
        vectors = np.zeros((len(terms), DIMENSIONS), np.float32)
        if len(terms):
            weighted = normalize(counts[:, terms].log1p() * idfs)
            rank = min(DIMENSIONS, len(terms), len(docs) // 4 + 1)
            vectors[:, :rank] = randomized_svd(weighted, rank, n_iter=2, random_state=0)[2].T
        return {"terms": index.term_keys[terms], "vectors": vectors * idfs[:, None]}

    def compute(self, batch: Batch, state: State) -> Array:
        rows, vectors = self._rows_of_terms(state["terms"]), state["vectors"]
        cosines = np.zeros((len(batch.docs), 2), np.float32)
        for query, pairs in batch.spans():
            known = rows[query.bag[0]]
            wanted = unit(vectors[known[known >= 0]].sum(axis=0))
            sums = sum_over_words(self.index, batch.docs[pairs], rows, vectors)
            sums[:, 1] += 2 * sums[:, 0]
            texts = sums[:, 1:]
            lengths = np.sqrt(np.einsum("dfi,dfi->df", texts, texts))
            cosines[pairs] = np.einsum("dfi,i->df", texts, wanted) / np.maximum(lengths, 1e-12)
        return np.hstack([cosines, share_of_best(np.maximum(cosines, 0), batch)])

    def _rows_of_terms(self, keys: Array) -> Array:
        if self._rows is None or self._rows[0] is not keys:
            rows = np.full(self.index.term_count + 1, -1, np.int32)
            rows[self.index.terms_of_keys(keys)] = np.arange(len(keys))
            self._rows = keys, rows
        return self._rows[1]
