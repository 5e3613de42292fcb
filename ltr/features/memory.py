"""What similar training queries found relevant."""

from collections.abc import Sequence

import numpy as np

from ltr.features.bags import find
from ltr.features.batch import Batch, Labelled, Query, ranges
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.relative import share_of_best
from ltr.features.views import query_keys, view_tables
from ltr.storage import Array, Arrays

_LEAST_GAIN = 0.2
_MOST_A_QUERY = 30


class MemoryGroup(FeatureGroup):
    """Queries are alike by their tf-idf cosine in all views; a subclass may say otherwise."""

    name = "memory"
    learns_from_labels = True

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
        batch, gains = labelled.batch, labelled.gains * np.minimum(labelled.weights, 1)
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
            starts, sizes = find(state["questions"], self.index.question_keys[batch.docs[pairs]])
            entries, rows = ranges(starts, sizes), np.repeat(np.arange(len(sizes)), sizes)
            alike, gains = similarities[state["served"][entries]], state["gains"][entries]
            np.maximum.at(matrix[pairs, 0], rows, (alike * gains).astype(np.float32))
            matrix[pairs, 1] = np.bincount(rows, alike**3 * gains, len(sizes))
            matrix[pairs, 2] = np.log1p(np.bincount(rows, gains, len(sizes)))
            matrix[pairs, 3] = similarities.max(initial=0)
        return np.hstack([matrix[:, :2], share_of_best(matrix[:, :2], batch), matrix[:, 2:]])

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
