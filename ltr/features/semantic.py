"""Candidates and features from sentence embeddings."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings.adaptation import MOST_PAIRS, adapt
from ltr.embeddings.encoder import Encoder, Pin, encoder_for
from ltr.embeddings.questions import question_vectors
from ltr.embeddings.words import unit
from ltr.features.bags import sample_docs
from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature, FeatureGroup, State
from ltr.index.keys import content_name
from ltr.index.ragged import take_lists
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.query.query import Query
from ltr.storage import Array, Arrays

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ADAPT_SECONDS = 240.0

_LEADERS = 3
_RIDGE = 2.0
_COSINES = {
    "question": ("embedding cosine with the title and body", 2.4),
    "answer": ("embedding cosine with the best answer", 2.0),
    "feedback": ("embedding cosine between it and the three nearest candidates", 0.0),
    "passage": ("embedding cosine with the answer's nearest passage", 0.5),
}


class SemanticGroup(FeatureGroup):
    """`prepare` adapts the encoder to the collection, and `learn` its queries to the labels."""

    name = "semantic"
    learns_from_labels = True
    finds_candidates = True

    def __init__(
        self,
        index: Index,
        model: str,
        prompts: tuple[str, str] | None = None,
        adapt_seconds: float = ADAPT_SECONDS,
    ) -> None:
        super().__init__(index)
        self.model, self.prompts, self.adapt_seconds = model, prompts, adapt_seconds

    @classmethod
    def features(cls) -> list[Feature]:
        taught = "how much nearer the training labels move the query's embedding to it"
        return [
            *(Feature(f"semantic_{n}", text, direction=1) for n, (text, _) in _COSINES.items()),
            *(
                Feature(f"semantic_{n}_lead", f"{text}, less the best candidate's", None, 1, prior)
                for n, (text, prior) in _COSINES.items()
            ),
            Feature("semantic_taught", taught, direction=1, min_weight=0.0),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        pin = self._pin
        change = adapt(self.index, sample_docs(self.index, MOST_PAIRS), pin, self.adapt_seconds)
        if change is None:
            return {"encoder": pin.to_array()}
        pin = replace(pin, adaptation=content_name(None, change.tobytes()))
        return {"encoder": pin.to_array(), "change": change}

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        """A linear map that moves each query towards its relevant questions: ridge regression.

        It takes milliseconds, so it can be cross-fitted, which fine-tuning could not be.
        """
        encoder, asked, relevant = self._encoder(prepared), [], []
        for query, pairs in labelled.batch.spans():
            gains = labelled.gains[pairs] * labelled.weights[pairs]
            if gains.any():
                texts = self._whole_texts(encoder, labelled.batch.docs[pairs][gains > 0])
                asked.append(_vector(query, encoder))
                relevant.append(unit(gains[gains > 0] @ texts))
        if not asked:
            return {}
        queries = np.array(asked, np.float64)
        normal = queries.T @ queries + _RIDGE * np.eye(queries.shape[1])
        moves = np.linalg.solve(normal, queries.T @ (np.array(relevant) - queries))
        return {"moves": moves.astype(np.float32)}

    def compute(self, batch: Batch, state: State) -> Array:
        encoder, count = self._encoder(state), len(_COSINES)
        span = self._span(encoder)
        matrix = np.zeros((len(batch.docs), 2 * count + 1), np.float32)
        for query, pairs in batch.spans():
            docs, wanted = batch.docs[pairs], _vector(query, encoder)
            cosines = matrix[pairs, :count] = self._cosines(encoder, wanted, docs)
            matrix[pairs, count:-1] = (cosines - cosines.max(axis=0, initial=-1)) / span
            if "moves" in state:
                move = unit(wanted + np.einsum("i,ij->j", wanted, state["moves"])) - wanted
                matrix[pairs, -1] = np.einsum("di,i->d", self._whole_texts(encoder, docs), move)
        return matrix

    def nearest(self, query: Query, count: int, only: Filter | None, state: State) -> Array:
        index, encoder = self.index, self._encoder(state)
        vectors, wanted = question_vectors(index, encoder), _vector(query, encoder)
        docs = np.arange(index.size, dtype=np.int32)
        cosines = vectors["question"] @ wanted + vectors["answer"] @ wanted / 2
        if only is not None:
            docs = docs[allowed(index, only, docs)]
        return docs if count >= len(docs) else docs[np.argpartition(-cosines[docs], count)[:count]]

    def _cosines(self, encoder: Encoder, wanted: Array, docs: Array) -> Array:
        # einsum, unlike BLAS, gives a row the same digits wherever it stands in the matrix.
        vectors = question_vectors(self.index, encoder)
        questions = vectors["question"][docs]
        question = np.einsum("di,i->d", questions, wanted)
        answer = np.einsum("di,i->d", vectors["answer"][docs], wanted)
        leaders = np.lexsort((self.index.id_order[docs], -(question + answer)))[:_LEADERS]
        feedback = np.einsum("di,i->d", questions, questions[leaders].sum(axis=0) / _LEADERS)
        passages, starts = take_lists(vectors["passages"], vectors["passage_starts"], docs)
        passage, owners = answer.copy(), np.repeat(np.arange(len(docs)), np.diff(starts))
        np.maximum.at(passage, owners, np.einsum("pi,i->p", passages, wanted))
        return np.column_stack([question, answer, feedback, passage])

    def _whole_texts(self, encoder: Encoder, docs: Array) -> Array:
        vectors = question_vectors(self.index, encoder)
        return unit(vectors["question"][docs] + vectors["answer"][docs])

    @cached_property
    def _pin(self) -> Pin:
        return Pin.of(self.model, self.prompts)

    def _encoder(self, state: State) -> Encoder:
        # A model of format 1 holds no pin.
        pin = Pin.from_array(state["encoder"]) if "encoder" in state else self._pin
        return encoder_for(pin, state.get("change"))

    def _span(self, encoder: Encoder) -> float:
        """1 less the mean cosine of unrelated texts. It differs tenfold between encoders."""

        def measure() -> Arrays:
            vectors = question_vectors(self.index, encoder)["question"]
            mean = vectors[sample_docs(self.index, 1_000)].mean(axis=0)
            return {"span": np.array([max(1 - np.square(mean).sum(), 0.01)])}

        name = f"embedding-span-{encoder.pin.identity}"
        return float(self.index.cache(name, measure)["span"][0])


def _vector(query: Query, encoder: Encoder) -> Array:
    if encoder.pin.identity not in query.memo:
        # One at a time, because the padding in a batch would change the last digits.
        query.memo[encoder.pin.identity] = encoder.queries([query.text])[0]
    vector: Array = query.memo[encoder.pin.identity]
    return vector
