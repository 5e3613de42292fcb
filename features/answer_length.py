"""A feature group of your own; `with-answer-length.toml` adds it to the default ones."""

import numpy as np

import ltr


class AnswerLength(ltr.FeatureGroup):
    name = "answer_length"

    @classmethod
    def features(cls):
        return [ltr.Feature("answer_to_question", "ln of the answer's length over the question's")]

    def compute(self, batch, state):
        posts = self.index.questions(batch.docs)
        asked = posts["title"].str.len() + posts["body"].str.len()
        return np.log((posts["best_answer"].str.len() + 1) / (asked + 1)).to_numpy()[:, None]
