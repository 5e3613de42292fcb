"""Candidates and features from sentence embeddings."""

import numpy as np

from ltr.features.bags import sample_docs
from ltr.features.embeddings import encoder_for, question_vectors
from ltr.features.group import Feature, FeatureGroup, State
from ltr.index.reader import Index
from ltr.index.search import Filter, allowed
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.storage import Array, Arrays

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LEADERS = 3


class SemanticGroup(FeatureGroup):
    name = "semantic"

    def __init__(self, index: Index, model: str) -> None:
        super().__init__(index)
        self.model = model

    @classmethod
    def features(cls) -> list[Feature]:
        cosines = {
            "question": ("cosine with title and body", 1.5),
            "answer": ("cosine with the best answer", 1.0),
            "feedback": ("cosine of title and body with those of the nearest candidates", 0.0),
        }
        return [
            *(Feature(f"semantic_{n}", text, direction=1) for n, (text, _) in cosines.items()),
            *(
                Feature(f"semantic_{n}_lead", f"{text}, less the best", None, 1, prior)
                for n, (text, prior) in cosines.items()
            ),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        vectors = question_vectors(self.index, encoder_for(self.model))
        matrix = np.zeros((len(batch.docs), 6), np.float32)
        for query, pairs in batch.spans():
            docs, wanted, cosines = batch.docs[pairs], self._vector(query), matrix[pairs, :3]
            questions = vectors["question"][docs]
            cosines[:, 0] = np.einsum("di,i->d", questions, wanted)
            cosines[:, 1] = np.einsum("di,i->d", vectors["answer"][docs], wanted)
            nearest = np.lexsort((self.index.id_order[docs], -cosines[:, :2].sum(axis=1)))
            centre = questions[nearest[:_LEADERS]].sum(axis=0) / _LEADERS
            cosines[:, 2] = np.einsum("di,i->d", questions, centre)
            matrix[pairs, 3:] = (cosines - cosines.max(axis=0, initial=-1)) / self._span(vectors)
        return matrix

    def nearest(self, query: Query, count: int, only: Filter | None) -> Array:
        index, wanted = self.index, self._vector(query)
        vectors = question_vectors(index, encoder_for(self.model))
        docs = np.arange(index.size, dtype=np.int32)
        cosines = vectors["question"] @ wanted + vectors["answer"] @ wanted / 2
        if only is not None:
            docs = docs[allowed(index, only, docs)]
        return docs if count >= len(docs) else docs[np.argpartition(-cosines[docs], count)[:count]]

    def _vector(self, query: Query) -> Array:
        if self.model not in query.memo:
            query.memo[self.model] = encoder_for(self.model).query(query.text)
        vector: Array = query.memo[self.model]
        return vector

    def _span(self, vectors: Arrays) -> float:
        """How far unrelated texts lie from equal ones: encoders differ tenfold in it."""

        def measure() -> Arrays:
            sample = vectors["question"][sample_docs(self.index, 1_000)]
            return {"span": np.array([max(1 - np.square(sample.mean(axis=0)).sum(), 0.01)])}

        name = f"embedding-span-{encoder_for(self.model).identity}"
        return float(self.index.derived(name, measure)["span"][0])
