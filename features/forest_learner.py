"""A learner of your own: ltr train --learner features/forest_learner.py:Forest"""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import ltr


class Forest(ltr.Learner):
    """Extremely randomised trees that predict each pair's gain."""

    def fit(self, dataset):
        self.forest = ExtraTreesRegressor(
            50, min_samples_leaf=5, max_features="sqrt", random_state=self.seed
        )
        self.forest.fit(np.nan_to_num(dataset.matrix), dataset.gains, dataset.weights)

    def score(self, matrix):
        return self.forest.predict(np.nan_to_num(matrix))
