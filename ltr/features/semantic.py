"""Candidates and features from sentence embeddings."""

from functools import cached_property

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings.encoder import Encoder, Pin, encoder_for
from ltr.embeddings.questions import question_vectors
from ltr.features.bags import sample_docs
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
    finds_candidates = True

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

    def prepare(self, data: DataFolder) -> Arrays:
        return {"encoder": self._pin.to_array()}

    def compute(self, batch: Batch, state: State) -> Array:
        encoder = self._encoder(state)
        vectors, span = question_vectors(self.index, encoder), self._span(encoder)
        matrix = np.zeros((len(batch.docs), 6), np.float32)
        for query, pairs in batch.spans():
            docs, wanted, cosines = batch.docs[pairs], _vector(query, encoder), matrix[pairs, :3]
            questions = vectors["question"][docs]
            cosines[:, 0] = np.einsum("di,i->d", questions, wanted)
            cosines[:, 1] = np.einsum("di,i->d", vectors["answer"][docs], wanted)
            nearest = np.lexsort((self.index.id_order[docs], -cosines[:, :2].sum(axis=1)))
            centre = questions[nearest[:_LEADERS]].sum(axis=0) / _LEADERS
            cosines[:, 2] = np.einsum("di,i->d", questions, centre)
            matrix[pairs, 3:] = (cosines - cosines.max(axis=0, initial=-1)) / span
        return matrix

    def nearest(self, query: Query, count: int, only: Filter | None, state: State) -> Array:
        index, encoder = self.index, self._encoder(state)
        vectors, wanted = question_vectors(index, encoder), _vector(query, encoder)
        docs = np.arange(index.size, dtype=np.int32)
        cosines = vectors["question"] @ wanted + vectors["answer"] @ wanted / 2
        if only is not None:
            docs = docs[allowed(index, only, docs)]
        return docs if count >= len(docs) else docs[np.argpartition(-cosines[docs], count)[:count]]

    @cached_property
    def _pin(self) -> Pin:
        return Pin.of(self.model)

    def _encoder(self, state: State) -> Encoder:
        # A model of format 1 holds no pin.
        return encoder_for(Pin.from_array(state["encoder"]) if state else self._pin)

    def _span(self, encoder: Encoder) -> float:
        """1 less the mean cosine of unrelated texts. It differs tenfold between encoders."""

        def measure() -> Arrays:
            vectors = question_vectors(self.index, encoder)["question"]
            mean = vectors[sample_docs(self.index, 1_000)].mean(axis=0)
            return {"span": np.array([max(1 - np.square(mean).sum(), 0.01)])}

        return float(self.index.derived(f"embedding-span-{encoder.identity}", measure)["span"][0])


def _vector(query: Query, encoder: Encoder) -> Array:
    if encoder.identity not in query.memo:
        query.memo[encoder.identity] = encoder.query(query.text)
    vector: Array = query.memo[encoder.identity]
    return vector
