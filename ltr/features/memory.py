"""What similar training queries found relevant."""

import numpy as np

from ltr.features.batch import OF_BEST, Batch, Labelled, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import BM25F, match
from ltr.features.subfields import query_keys, subfield_slots, subfield_tables
from ltr.index.keys import find
from ltr.index.ragged import ranges, starts_of
from ltr.query.query import Query
from ltr.storage import Array, Arrays

_LEAST_GAIN = 0.1
_MOST_A_QUERY = 30
_VOTES_PRIOR = 0.5
_SCORES = {
    "nearest": "how similar the nearest training query is that found it relevant",
    "votes": "votes for it from similar training queries: Σ similarity³ × gain",
    "coverage": "share of the query's words in the training queries that found it relevant",
    "expansion": "share of the query's words that it lacks, but that its training queries hold",
}


class MemoryGroup(FeatureGroup):
    """A question "served" a training query if it was relevant to it, or clicked for it.

    The similarity of two queries is their tf-idf cosine over all subfields of the text.
    """

    name = "memory"
    learns_from_labels = True

    @classmethod
    def features(cls) -> list[Feature]:
        meanings = {
            **_SCORES,
            "served": "ln(1 + its gains summed over the training queries)",
            **{f"{name}_share": f"{text}, {OF_BEST}" for name, text in _SCORES.items()},
        }
        # A repeated query will meet its own labels, which never happens in training. Without a
        # lowest weight, a model could learn to count those labels against a question.
        priors = dict.fromkeys(meanings, 0.0) | {"votes": _VOTES_PRIOR}
        return [
            *(
                Feature(f"memory_{name}", text, None, 1, priors[name], min_weight=priors[name])
                for name, text in meanings.items()
            ),
            Feature("memory_familiarity", "similarity of the nearest training query"),
        ]

    def learn(self, prepared: State, labelled: Labelled) -> Arrays:
        """Index the training queries twice: by the questions that served them, and by key."""
        batch, gains = labelled.batch, labelled.gains
        best = batch.best_first(gains)[batch.places < _MOST_A_QUERY]
        best = best[gains[best] >= _LEAST_GAIN]
        best = best[np.argsort(self.index.question_keys[batch.docs[best]], kind="stable")]
        vectors = [self._vector(query) for query in batch.queries]
        keys = np.concatenate([np.empty(0, np.uint64), *(keys for keys, _ in vectors)])
        weights = np.concatenate([np.empty(0), *(weights for _, weights in vectors)])
        holders = np.repeat(np.arange(len(vectors)), [len(keys) for keys, _ in vectors])
        order = np.argsort(keys, kind="stable")
        return {
            "questions": self.index.question_keys[batch.docs[best]],
            "served": batch.query_of_pair[best],
            "gains": gains[best],
            "keys": keys[order],
            "holders": holders[order],
            "weights": weights[order],
            "count": np.array([len(vectors)]),
        }

    def compute(self, batch: Batch, state: State) -> Array:
        matrix = np.zeros((len(batch.docs), 6), np.float32)
        for query, pairs in batch.spans() if state else ():
            self._recall(query, batch.docs[pairs], state, matrix[pairs])
        shares = share_of_best(matrix[:, : len(_SCORES)], batch)
        return np.hstack([matrix[:, :5], shares, matrix[:, 5:]])

    def _recall(self, query: Query, docs: Array, state: State, values: Array) -> None:
        keys, weights = self._vector(query)
        starts, counts = find(state["keys"], keys)
        postings, own_keys = ranges(starts, counts), np.arange(len(keys), dtype=np.int32)
        holders, held = state["holders"][postings], np.repeat(own_keys, counts)
        similarities = np.bincount(
            holders, state["weights"][postings] * weights[held], state["count"][0]
        )
        values[:, 5] = similarities.max(initial=0)

        starts, sizes = find(state["questions"], self.index.question_keys[docs])
        entries, rows = ranges(starts, sizes), np.flatnonzero(sizes)
        if not len(rows):
            return
        served, gains, firsts = (
            state["served"][entries],
            state["gains"][entries],
            starts_of(sizes)[rows],
        )
        values[rows, 0] = np.maximum.reduceat(similarities[served] * gains, firsts)
        values[rows, 1] = np.add.reduceat(similarities[served] ** 3 * gains, firsts)
        values[rows, 4] = np.log1p(np.add.reduceat(gains, firsts))
        if not values[:, 0].any():
            return

        # The queries that a question served count as more of its text.
        place = np.zeros(len(similarities), np.int64)  # Unwanted queries go to row 0.
        place[served] = np.arange(1, len(served) + 1)
        holds = np.zeros((len(served) + 1, len(keys)), np.float32)
        holds[place[holders], held] = 1
        tfs = np.add.reduceat(holds[place[served]] * gains[:, None], firsts)
        slots = subfield_slots(self.index, query)
        masses = slots.weights * slots.idfs
        remembered = masses * tfs / (tfs + 1)
        words = self.index.words(docs[rows])
        own = match(self.index, slots._replace(subfields=own_keys), words, len(keys))[:, :, BM25F]
        values[rows, 2] = remembered.sum(axis=1) / masses.sum()
        values[rows, 3] = np.maximum(remembered - own, 0).sum(axis=1) / masses.sum()

    def _vector(self, query: Query) -> tuple[Array, Array]:
        keys = query_keys(self.index, query)
        weights = keys.weights * subfield_tables(self.index)["idfs"][keys.ids]
        return keys.lasting, weights / max(float(np.linalg.norm(weights)), 1e-12)
