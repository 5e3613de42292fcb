"""The retrieval scores as features."""

import numpy as np

from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.relative import share_of_best
from ltr.index.reader import Index
from ltr.index.search import Scoring, score
from ltr.retrieve.batch import Batch
from ltr.storage import Array


def retrieval_scores(index: Index, batch: Batch, scoring: Scoring = "bm25") -> Array:
    scores = np.zeros(len(batch.docs))
    for query, pairs in batch.spans():
        scores[pairs] = score(index, *query.bag, batch.docs[pairs], scoring=scoring)
    return scores


class Bm25Group(FeatureGroup):
    name = "bm25"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("bm25", "BM25 of all fields as one text", direction=1),
            Feature("bm25f", "BM25F: fields weighted and normalised apart", direction=1),
            Feature("bm25_share", "BM25 over the query's best", direction=1),
            Feature("bm25f_share", "BM25F over the query's best", direction=1, prior=0.1),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        scores = np.column_stack(
            [retrieval_scores(self.index, batch), retrieval_scores(self.index, batch, "bm25f")]
        )
        return np.hstack([scores, share_of_best(scores, batch)])
