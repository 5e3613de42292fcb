"""Pseudo-relevance feedback: how much a candidate resembles the query's best matches."""

import numpy as np

from ltr.data.tables.values import category_paths
from ltr.features.batch import Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.lexical import LexicalGroup
from ltr.features.matching import BM25, COVERAGE, bm25_features, exact_slots, match
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.storage import Array

LEADERS = 5
SHARPNESS = 4
FEEDBACK_TERMS = 30


def leaders(index: Index, batch: Batch) -> list[tuple[Array, Array]]:
    """For each query, its best matches and weights that sum to 1, or none if nothing matches."""
    scores = LexicalGroup(index).blend(batch)
    chosen = []
    for _, pairs in batch.spans():
        docs = batch.docs[pairs]
        best = np.lexsort((index.id_order[docs], -scores[pairs]))[:LEADERS]
        best = best[scores[pairs][best] > 0]
        weights = scores[pairs][best].astype(np.float64) ** SHARPNESS
        chosen.append((docs[best], weights / weights.sum()))
    return chosen


class FeedbackGroup(FeatureGroup):
    name = "feedback"

    @classmethod
    def features(cls) -> list[Feature]:
        return bm25_features("feedback", "BM25 for the words of the best matches")

    def compute(self, batch: Batch, state: State) -> Array:
        index = self.index
        matrix = np.zeros((len(batch.docs), COVERAGE - BM25), np.float32)
        for (_, pairs), (docs, weights) in zip(batch.spans(), leaders(index, batch), strict=True):
            texts = index.words(docs)
            words, sizes = texts.in_fields(0, 2)
            titles, title_sizes = texts.in_fields(0, 0)
            masses = np.append(
                np.repeat(weights / np.maximum(sizes, 1), sizes),
                np.repeat(weights / np.maximum(title_sizes, 1), title_sizes),
            )
            terms, entries = np.unique(np.append(words, titles), return_inverse=True)
            mass, idfs = np.bincount(entries, masses), idf(index, terms)
            kept = np.argsort(-mass * idfs, kind="stable")[:FEEDBACK_TERMS]
            slots = exact_slots(terms[kept], mass[kept].astype(np.float64), idfs[kept])
            matrix[pairs] = match(index, slots, batch.words(index, pairs))[:, 0, BM25:COVERAGE]
        return share_of_best(matrix, batch)


class CategoryGroup(FeatureGroup):
    name = "category"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("category_agreement", "share of the best matches in its category", None, 1),
            Feature("branch_agreement", "share of the best matches in its top category", None, 1),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        index = self.index
        matrix = np.full((len(batch.docs), 2), np.nan, np.float32)
        if not index.categories:
            return matrix
        branches = index.cache("branches", self._branches)["codes"]
        for (_, pairs), (docs, weights) in zip(batch.spans(), leaders(index, batch), strict=True):
            own, theirs = index.category_codes[batch.docs[pairs]], index.category_codes[docs]
            matrix[pairs, 0] = (own[:, None] == theirs) @ weights
            matrix[pairs, 1] = (branches[own, None] == branches[theirs]) @ weights
        matrix[index.category_codes[batch.docs] < 0] = np.nan
        return matrix

    def _branches(self) -> dict[str, Array]:
        """The first level of each category; the last entry serves the code -1."""
        names = [category_paths(c)[0].split(" > ")[0] for c in self.index.categories]
        return {"codes": np.append(np.unique(names, return_inverse=True)[1], -1)}
