"""The retrieval scores as features."""

import numpy as np

from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.relative import OF_BEST, share_of_best
from ltr.retrieve.batch import Batch
from ltr.retrieve.bm25 import Bm25
from ltr.storage import Array


class Bm25Group(FeatureGroup):
    name = "bm25"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("bm25", "BM25 of all fields as one text", direction=1),
            Feature("bm25f", "BM25F: fields weighted and normalised apart", direction=1),
            Feature("bm25_share", f"BM25, {OF_BEST}", direction=1),
            Feature("bm25f_share", f"BM25F, {OF_BEST}", direction=1, prior=0.1),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        k1_and_b = state["k1_b"].tolist() if "k1_b" in state else ()  # Only if a recipe sets them.
        rankers = Bm25("bm25", *k1_and_b), Bm25("bm25f", *k1_and_b)
        scores = np.column_stack([ranker.score(self.index, batch) for ranker in rankers])
        return np.hstack([scores, share_of_best(scores, batch)])
