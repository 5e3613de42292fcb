"""A neural reranker as a feature group. It needs `pip install ".[semantic]"`.

ltr train --features default,features/cross_encoder.py:CrossEncoder --depth 30
"""

import threading
from functools import cache

import numpy as np

import ltr

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"  # English. Any CrossEncoder model will do.
lock = threading.Lock()  # Several threads call `compute`, and a tokenizer serves one at a time.


@cache
def network():
    import sentence_transformers

    return sentence_transformers.CrossEncoder(MODEL, max_length=256)


class CrossEncoder(ltr.FeatureGroup):
    name = "cross_encoder"

    @classmethod
    def features(cls):
        # With a prior, it counts even where there are no labels.
        return [ltr.Feature("cross_encoder", f"the score of {MODEL}", direction=1, prior=0.3)]

    def compute(self, batch, state):
        posts = self.index.questions(batch.docs)
        texts = (posts["title"] + " " + posts["body"] + " " + posts["best_answer"]).tolist()
        scores = np.empty((len(texts), 1))
        for query, pairs in batch.spans():
            with lock:
                inputs = [(query.text, text) for text in texts[pairs]]
                scores[pairs, 0] = network().predict(inputs, show_progress_bar=False)
        return scores
