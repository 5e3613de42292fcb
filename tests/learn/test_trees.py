import lightgbm
import numpy as np
import pytest

from ltr.learn.learners.trees import Trees


@pytest.mark.parametrize(("seed", "leaves"), [(0, 2), (1, 7), (2, 32)])
def test_scores_equal_lightgbms_at_thresholds_and_with_missing_values(seed, leaves):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(1500, 8)).astype(np.float32)
    matrix[:, 7] = np.round(matrix[:, 7])
    target = matrix.sum(axis=1) + matrix[:, 0] * matrix[:, 1]
    missing = random.random((1500, 3)) < 0.2
    matrix[:, :3][missing] = np.nan
    target += 3 * missing[:, 0] - 3 * missing[:, 1]
    settings = {"num_leaves": leaves, "min_data_in_leaf": 5, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(matrix, target), 40)
    trees = Trees.parse(booster.model_to_string())

    rows = random.normal(size=(777, 8)).astype(np.float32)
    edges = booster.trees_to_dataframe()["threshold"].dropna().clip(-1e30, 1e30)
    edges = edges[edges.abs() > 1e-30].to_numpy(np.float32)
    for awkward in (np.nan, 0, np.inf, -np.inf, edges, np.nextafter(edges, np.float32(np.inf))):
        chosen = random.random(rows.shape) < 0.08
        rows[chosen] = random.choice(np.atleast_1d(awkward), chosen.sum())
    np.testing.assert_array_equal(trees.score(rows), booster.predict(rows, num_threads=1))


def test_a_model_that_found_no_split_scores_a_constant():
    data = lightgbm.Dataset(np.arange(6.0)[:, None], np.full(6, 2.0))
    booster = lightgbm.train({"verbosity": -1, "num_threads": 1}, data, 3)
    assert Trees.parse(booster.model_to_string()).score(np.ones((2, 1))).tolist() == [2, 2]
