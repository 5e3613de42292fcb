"""Matching by meaning with word vectors, which needs no neural network at search time."""

from itertools import compress

import numpy as np

from ltr.data.folder import DataFolder
from ltr.embeddings.words import WordVectors, fit_to_collection, unit
from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State, sample_docs
from ltr.features.matching import BM25, COVERAGE, Slots, bm25_features, match
from ltr.index.keys import hash_strings
from ltr.index.scoring.search import Filter, idf, smooth_idf, top_docs, top_k
from ltr.query.query import Query
from ltr.storage import Array, Arrays

_SAMPLE = 3_000
_UNRELATED = 0.3  # Words with a lower cosine do not match at all.
_NEAREST_MATCH = 0.6  # What the most similar word is worth, if the query's own word is worth 1.
_FAINT_MATCH = 0.15  # Well below this cosine, a word counts as absent.
_FAIR_COSINE = 0.5  # That of a typical query with its nearest question.
_MOST_SCANNED = 5_000  # Up to this many questions, a query is compared with every one.
_MOST_SEARCHED = 12  # Beyond that, the index is searched for this many words.
_UNSEEN_DF = 2  # A word that the collection lacks weighs as much as one in this many questions.


class VectorsGroup(FeatureGroup):
    """A word weighs by its idf, times its rarity in general use.

    So an everyday word, such as 方法, counts for little even where the collection seldom has it.
    """

    name = "vectors"
    candidate_share = 0.33
    _joined: WordVectors | None = None

    @classmethod
    def features(cls) -> list[Feature]:
        cosine = "cosine of word vectors with"
        closest = "each query word's cosine with the question's closest word"
        return [
            Feature("vectors_question", f"{cosine} the title and body", direction=1),
            Feature("vectors_answer", f"{cosine} the best answer", direction=1),
            Feature("vectors", f"{cosine} the whole text", direction=1),
            Feature("vectors_share", f"{cosine} the whole text, {OF_BEST}", direction=1),
            *bm25_features("similar", "BM25 in which similar words partly match"),
            Feature("similar_coverage", "share of the query that similar words match", direction=1),
            Feature("closest_all", f"{closest}: the mean of its logarithm", direction=1),
            Feature("closest_sum", f"{closest}: the sum, damped for long queries", direction=1),
            Feature("closest_title", "how closely the query matches the title's words", None, 1),
            Feature("vectors_scaled", "vectors_share, but lower if the best is poor", direction=1),
        ]

    def prepare(self, data: DataFolder) -> Arrays:
        return fit_to_collection(self.index, sample_docs(self.index, _SAMPLE))

    def compute(self, batch: Batch, state: State) -> Array:
        vectors = self.word_vectors(state)
        cosines = np.zeros((len(batch.docs), 3), np.float32)
        matches = np.zeros((len(batch.docs), COVERAGE + 1 - BM25), np.float32)
        closest = np.zeros((len(batch.docs), 4), np.float32)
        for query, pairs in batch.spans():
            terms, rows, weights, wanted = _read(query, vectors)
            words = batch.words(self.index, pairs)
            found, closest[pairs, 2] = vectors.closest(terms, rows, words)
            cosines[pairs] = vectors.cosines(wanted, words)
            # By the logarithm, a question that has nothing like one of the words loses most.
            closest[pairs, 0] = np.einsum("dw,w->d", np.log1p(found / _FAINT_MATCH), weights)
            closest[pairs, 1] = np.einsum("dw,w->d", found, unit(weights))
            # If nothing is near the query, the nearest question must not become a full match.
            closest[pairs, 3] = cosines[pairs, 2] / cosines[pairs, 2].max(initial=_FAIR_COSINE)
            if self.is_in_use("similar"):
                slots = _slots(vectors, terms, rows, weights)
                matches[pairs] = match(self.index, slots, words)[:, 0, BM25:]
        shares = share_of_best(np.hstack([np.maximum(cosines[:, 2:], 0), matches[:, :-1]]), batch)
        return np.hstack([cosines, shares, matches[:, -1:], closest])

    def nearest(self, query: Query, count: int, only: Filter | None, state: State) -> Array:
        index, vectors = self.index, self.word_vectors(state)
        terms, rows, weights, wanted = _read(query, vectors)
        if not wanted.any():
            return np.empty(0, np.int32)
        if index.size <= _MOST_SCANNED:
            return top_docs(index, np.einsum("di,i->d", vectors.questions, wanted), count, only)
        # A large collection has nearly every word, so its index can be asked for the similar ones.
        slots = _slots(vectors, terms, rows, weights)
        weights = slots.weights[slots.filled] * slots.strengths
        kept = np.argsort(-weights, kind="stable")[:_MOST_SEARCHED]
        terms, weights = slots.terms[kept], weights[kept] / idf(index, slots.terms[kept])
        return top_k(index, terms, weights, count, scoring="bm25f", filter=only)[0]

    def word_vectors(self, state: State) -> WordVectors:
        if self._joined is None or self._joined.table["vectors"] is not state["vectors"]:
            self._joined = WordVectors(self.index, state)
        return self._joined


def _read(query: Query, vectors: WordVectors) -> tuple[Array, ...]:
    """Each distinct word's term, row and weight, and the query's unit vector. Weights sum to 1."""
    if query.memo.get("vectors", [None])[0] is not vectors:
        terms, counts = query.bag
        unseen = dict.fromkeys(compress(query.words, query.terms < 0))
        rows, rarities = vectors.look_up(hash_strings(unseen))
        weights = rarities * smooth_idf(np.array(_UNSEEN_DF), max(vectors.index.size, _UNSEEN_DF))
        weights = np.append(vectors.weights[terms] * np.minimum(counts, np.sqrt(counts)), weights)
        weights /= weights.sum() or 1
        rows = np.append(vectors.rows[terms], rows)
        # A related term is a guess, and matches only itself.
        rows[len(query.own_bag[0]) : len(terms)] = -1
        terms = np.append(terms, np.full(len(unseen), -1, np.int32))
        total = np.einsum("w,wi->i", weights[rows >= 0], vectors.table["vectors"][rows[rows >= 0]])
        query.memo["vectors"] = vectors, terms, rows, weights, unit(total).astype(np.float32)
    return tuple(query.memo["vectors"][1:])


def _slots(vectors: WordVectors, terms: Array, rows: Array, weights: Array) -> Slots:
    """A slot for each word, filled by the word itself and partly by similar words."""
    filled, similar, cosines = vectors.similar_terms(rows)
    # The other sign and longer words are similar too, but they have small weights of their own.
    is_related = (similar[:, None] == terms[rows < 0]).any(axis=1)
    others = (similar != terms[filled]) & ~is_related & (cosines > _UNRELATED)
    strengths = _NEAREST_MATCH * ((cosines[others] - _UNRELATED) / (1 - _UNRELATED)) ** 2
    own = np.flatnonzero(terms >= 0).astype(np.int32)
    return Slots(
        subfields=np.zeros(len(terms), np.int32),
        weights=weights,
        idfs=np.ones(len(terms)),
        terms=np.append(terms[own], similar[others]),
        filled=np.append(own, filled[others]),
        strengths=np.append(np.ones(len(own)), strengths),
    )
