"""Candidates and features from sentence embeddings."""

import os
from dataclasses import replace

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings import granite
from ltr.embeddings.encoder import DEFAULT, Encoder, Pin, encoder_for, pin_for
from ltr.embeddings.questions import Embeddings
from ltr.embeddings.words import unit
from ltr.errors import InputError
from ltr.features.batch import Batch, Labelled
from ltr.features.group import Feature, FeatureGroup, State, sample_docs
from ltr.features.matrix import FeatureSet
from ltr.index.keys import content_name
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter
from ltr.progress import log
from ltr.query.query import Query
from ltr.storage import Array, Arrays

DEFAULT_MODEL = granite.NAME
MOST_QUESTIONS = 30_000  # A larger collection gets the encoder only when it is asked for.
ADAPT_SECONDS = 240.0

_LEADERS = 3
_RIDGE = 2.0
_SUPPORTERS = 10
_COSINES = {
    "question": "embedding cosine with the title and body",
    "answer": "embedding cosine with the best answer",
    "feedback": "embedding cosine between it and the three nearest candidates",
    "passage": "embedding cosine with the answer's nearest passage",
}


class SemanticGroup(FeatureGroup):
    """`prepare` adapts the encoder to the collection, and `learn` its queries to the labels."""

    name = "semantic"
    learns_from_labels = True
    candidate_share = 0.5

    def __init__(
        self,
        index: Index,
        model: str = DEFAULT_MODEL,
        prompts: tuple[str, str] | None = None,
        adapt_seconds: float | None = None,
        kept: Encoder | None = None,
    ) -> None:
        """A `kept` encoder is used as it is, in place of `model`."""
        super().__init__(index)
        self.model, self.prompts, self.kept = model, prompts, kept
        self.adapt_seconds = ADAPT_SECONDS if adapt_seconds is None else adapt_seconds
        self._embeddings: dict[bytes, Embeddings] = {}

    @classmethod
    def by_default(cls, index: Index, earlier: FeatureSet | None) -> "SemanticGroup | None":
        """The group for a training that neither asks for an encoder nor turns it off."""
        try:
            embeddings = embeddings_of(earlier) if earlier else None
        except InputError as error:
            advice = "The model in use has it, and stays; --no-semantic trains without it"
            raise InputError(f"{error}. {advice}") from error
        if embeddings:
            pin = embeddings.encoder.pin
            if pin.identity != DEFAULT.identity or index.size > MOST_QUESTIONS:
                adapted = ", as it was adapted" if pin.adaptation else ""
                log.info("The model keeps its encoder, %s%s.", pin.model, adapted)
            return cls(index, kept=embeddings.encoder)
        if os.environ.get("LTR_SEMANTIC") == "off":
            return None
        if index.size > MOST_QUESTIONS:
            log.info("Over %s questions, only --semantic adds the encoder.", f"{MOST_QUESTIONS:,}")
            return None
        try:
            return cls(index, kept=encoder_for(DEFAULT))
        except granite.Unavailable as error:
            log.warning("Training without the encoder: %s.", error)
            return None

    @classmethod
    def features(cls) -> list[Feature]:
        taught = "how much nearer the training labels move the query's embedding to it"
        return [
            *(Feature(f"semantic_{n}", text, direction=1) for n, text in _COSINES.items()),
            *(
                Feature(f"semantic_{n}_lead", f"{text}, less the best candidate's", direction=1)
                for n, text in _COSINES.items()
            ),
            Feature("semantic_support", "how near it is to other near candidates", direction=1),
            Feature("semantic_taught", taught, direction=1, min_weight=0.0),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        from ltr.embeddings.adaptation import MOST_PAIRS, adapt

        if self.kept:
            pin, change = self.kept.pin, self.kept.change
        else:
            pin = pin_for(self.model, self.prompts)
            change = adapt(self.index, sample_docs(self.index, MOST_PAIRS), pin, self.adapt_seconds)
            if change is not None:
                pin = replace(pin, adaptation=content_name(None, change.tobytes()))
        return {"encoder": pin.to_array()} | ({} if change is None else {"change": change})

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        """A linear map that moves each query towards its relevant questions: ridge regression.

        It takes milliseconds, so it can be cross-fitted, which fine-tuning could not be.
        """
        embeddings, asked, relevant = self.embeddings(prepared), [], []
        for query, pairs in labelled.batch.spans():
            gains = labelled.gains[pairs] * labelled.weights[pairs]
            if gains.any():
                texts = _whole_texts(embeddings, labelled.batch.docs[pairs][gains > 0])
                asked.append(query_vector(query, embeddings))
                relevant.append(unit(gains[gains > 0] @ texts))
        if not asked:
            return {}
        queries = np.array(asked, np.float64)
        normal = queries.T @ queries + _RIDGE * np.eye(queries.shape[1])
        moves = np.linalg.solve(normal, queries.T @ (np.array(relevant) - queries))
        return {"moves": moves.astype(np.float32)}

    def compute(self, batch: Batch, state: State) -> Array:
        embeddings, count = self.embeddings(state), len(_COSINES)
        span = self._span(embeddings)
        matrix = np.zeros((len(batch.docs), 2 * count + 2), np.float32)
        for query, pairs in batch.spans():
            docs, wanted = batch.docs[pairs], query_vector(query, embeddings)
            cosines = matrix[pairs, :count] = self._cosines(embeddings, wanted, docs)
            leads = matrix[pairs, count:-2] = (cosines - cosines.max(axis=0, initial=-1)) / span
            matrix[pairs, -2] = self._support(embeddings, docs, leads[:, 0] + 3 * leads[:, 1], span)
            if "moves" in state:
                move = unit(wanted + np.einsum("i,ij->j", wanted, state["moves"])) - wanted
                matrix[pairs, -1] = np.einsum("di,i->d", _whole_texts(embeddings, docs), move)
        return matrix

    def nearest(self, query: Query, count: int, only: Filter | None, state: State) -> Array:
        embeddings = self.embeddings(state)
        return embeddings.nearest(query_vector(query, embeddings), count, only)

    def embeddings(self, state: State) -> Embeddings:
        key = state["encoder"].tobytes() if "encoder" in state else b""
        if key not in self._embeddings:
            # A model of format 1 holds no pin.
            pin = Pin.from_array(state["encoder"]) if key else Pin.of(self.model)
            embeddings = Embeddings(self.index, encoder_for(pin, state.get("change")))
            self._embeddings.setdefault(key, embeddings)
        return self._embeddings[key]

    def _cosines(self, embeddings: Embeddings, wanted: Array, docs: Array) -> Array:
        question, answer, passage = embeddings.cosines(wanted, docs).T
        if not self.is_in_use("semantic_feedback"):
            return np.column_stack([question, answer, np.zeros_like(answer), passage])
        leaders = docs[np.lexsort((self.index.id_order[docs], -(question + answer)))[:_LEADERS]]
        centre = embeddings.vectors(leaders)[0].sum(axis=0) / _LEADERS
        return np.column_stack([question, answer, embeddings.cosines(centre, docs)[:, 0], passage])

    def _support(self, embeddings: Embeddings, docs: Array, leads: Array, span: float) -> Array:
        """Questions that answer one need resemble each other, and a chance match stands alone."""
        best = np.lexsort((self.index.id_order[docs], -leads))[:_SUPPORTERS]
        answers, votes = embeddings.vectors(docs)[1], np.exp(1.7 * leads[best])
        nearness = np.exp(4 * (np.einsum("di,bi->db", answers, answers[best]) - 1) / span)
        nearness[best, np.arange(len(best))] = 0
        return np.asarray(np.log(np.einsum("db,b->d", nearness, votes / votes.sum()) + 0.02))

    def _span(self, embeddings: Embeddings) -> float:
        """1 less the mean cosine of unrelated texts. It differs tenfold between encoders."""

        def measure() -> Arrays:
            mean = embeddings.vectors(sample_docs(self.index, 1_000))[0].mean(axis=0)
            return {"span": np.array([max(1 - np.square(mean).sum(), 0.01)])}

        name = f"embedding-span-{embeddings.encoder.pin.identity}"
        return float(self.index.cache(name, measure)["span"][0])


def embeddings_of(features: FeatureSet) -> Embeddings | None:
    """The questions' vectors and their encoder, if these features have one."""
    for group in features.groups:
        if isinstance(group, SemanticGroup):
            return group.embeddings(features.states[group.name])
    return None


def query_vector(query: Query, embeddings: Embeddings) -> Array:
    """A query is encoded only once."""
    if (key := embeddings.encoder.pin.identity) not in query.memo:
        query.memo[key] = embeddings.encoder.query(query.text)
    vector: Array = query.memo[key]
    return vector


def _whole_texts(embeddings: Embeddings, docs: Array) -> Array:
    return unit(np.add(*embeddings.vectors(docs)))
