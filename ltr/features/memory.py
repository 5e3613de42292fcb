"""What similar training queries found relevant."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ltr.features.bags import find
from ltr.features.batch import Batch, Labelled, Query, offsets_of, ranges
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import BM25F, Matcher
from ltr.features.relative import share_of_best
from ltr.features.views import query_keys, view_slots, view_tables
from ltr.storage import Array, Arrays

_LEAST_GAIN = 0.1
_MOST_A_QUERY = 30


class NeighboursGroup(FeatureGroup):
    """Training queries vote for their relevant questions; a subclass says which are alike."""

    learns_from_labels = True

    @abstractmethod
    def remember(self, queries: Sequence[Query]) -> Arrays: ...

    @abstractmethod
    def similarities(self, query: Query, state: State) -> Array:
        """From 0 to 1, for each remembered query."""

    def features(self) -> list[Feature]:
        return [
            Feature(f"{self.name}_{measure}", meaning, direction=direction)
            for measure, meaning, direction in (
                ("nearest", "similarity × gain of the nearest query that it served", 1),
                ("votes", "the same summed over all, with similarity cubed", 1),
                ("nearest_share", "the first over the query's best", 1),
                ("votes_share", "the second over the query's best", 1),
                ("served", "ln(1 + its gains summed over the training queries)", 0),
                ("familiarity", "similarity of the nearest training query", 0),
            )
        ]

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        batch, gains = labelled.batch, labelled.gains
        best = batch.best_first(gains)[batch.places < _MOST_A_QUERY]
        best = best[gains[best] >= _LEAST_GAIN]
        questions = self.index.question_keys[batch.docs[best]]
        order = np.argsort(questions, kind="stable")
        return {
            "questions": questions[order],
            "served": batch.query_of_pair[best[order]],
            "gains": gains[best[order]],
            **self.remember(batch.queries),
        }

    def compute(self, batch: Batch, state: State) -> Array:
        matrix = np.zeros((len(batch.docs), 4), np.float32)
        for query, pairs in batch.spans():
            similarities = self.similarities(query, state)
            entries, sizes = self._service(batch.docs[pairs], state)
            rows = np.repeat(np.arange(len(sizes)), sizes)
            alike, gains = similarities[state["served"][entries]], state["gains"][entries]
            np.maximum.at(matrix[pairs, 0], rows, (alike * gains).astype(np.float32))
            matrix[pairs, 1] = np.bincount(rows, alike**3 * gains, len(sizes))
            matrix[pairs, 2] = np.log1p(np.bincount(rows, gains, len(sizes)))
            matrix[pairs, 3] = similarities.max(initial=0)
        return np.hstack([matrix[:, :2], share_of_best(matrix[:, :2], batch), matrix[:, 2:]])

    def _service(self, docs: Array, state: State) -> tuple[Array, Array]:
        """The entries of `served` and `gains` for these questions, and how many each has."""
        starts, sizes = find(state["questions"], self.index.question_keys[docs])
        return ranges(starts, sizes), sizes


class MemoryGroup(NeighboursGroup):
    """Queries are alike by their tf-idf cosine in all views."""

    name = "memory"

    def features(self) -> list[Feature]:
        meaning = "share of the query's idf that the queries it served hold"
        return [
            *super().features(),
            Feature("memory_coverage", meaning, direction=1),
            Feature("memory_expansion", f"{meaning} and its own text lacks", direction=1),
            Feature("memory_coverage_share", "memory_coverage over the best", direction=1),
            Feature("memory_expansion_share", "memory_expansion over the best", direction=1),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        matcher, matrix = Matcher(self.index), np.zeros((len(batch.docs), 2), np.float32)
        for query, pairs in batch.spans():
            matrix[pairs] = self._expansion(query, batch.docs[pairs], state, matcher)
        return np.hstack([super().compute(batch, state), matrix, share_of_best(matrix, batch)])

    def _expansion(self, query: Query, docs: Array, state: State, matcher: Matcher) -> Array:
        """Treats the queries that a question served as more of its text."""
        keys, values = query_keys(self.index, query), np.zeros((len(docs), 2))
        entries, sizes = self._service(docs, state)
        if not len(entries) or not len(keys.ids):
            return values
        involved, rows = np.unique(state["served"][entries], return_inverse=True)
        row_of = np.full(state["count"][0], len(involved))
        row_of[involved] = np.arange(len(involved))
        starts, counts = find(state["keys"], keys.lasting)
        own_keys = np.arange(len(counts), dtype=np.int32)
        holds = np.zeros((len(involved) + 1, len(counts)), np.float32)
        holds[row_of[state["holders"][ranges(starts, counts)]], np.repeat(own_keys, counts)] = 1
        served = np.flatnonzero(sizes)
        tfs = np.add.reduceat(
            holds[rows] * state["gains"][entries, None], offsets_of(sizes)[served]
        )

        slots = view_slots(self.index, keys.ids, keys.weights)
        masses = slots.weights * slots.idfs
        remembered = masses * tfs / (tfs + 1)
        own = matcher.match(slots._replace(views=own_keys), docs[served], len(counts))[:, :, BM25F]
        values[served, 0] = remembered.sum(axis=1)
        values[served, 1] = np.maximum(remembered - own, 0).sum(axis=1)
        return values / masses.sum()

    def remember(self, queries: Sequence[Query]) -> Arrays:
        """An inverted index of the queries."""
        vectors = [self._vector(query) for query in queries]
        keys = np.concatenate([np.empty(0, np.uint64), *(keys for keys, _ in vectors)])
        weights = np.concatenate([np.empty(0), *(weights for _, weights in vectors)])
        holders = np.repeat(np.arange(len(queries)), [len(keys) for keys, _ in vectors])
        order = np.argsort(keys, kind="stable")
        return {
            "keys": keys[order],
            "holders": holders[order],
            "weights": weights[order],
            "count": np.array([len(queries)]),
        }

    def similarities(self, query: Query, state: State) -> Array:
        keys, weights = self._vector(query)
        starts, sizes = find(state["keys"], keys)
        entries = ranges(starts, sizes)
        products = state["weights"][entries] * np.repeat(weights, sizes)
        return np.bincount(state["holders"][entries], products, state["count"][0])

    def _vector(self, query: Query) -> tuple[Array, Array]:
        keys = query_keys(self.index, query)
        weights = keys.weights * view_tables(self.index)["idfs"][keys.ids]
        return keys.lasting, weights / max(float(np.linalg.norm(weights)), 1e-12)
