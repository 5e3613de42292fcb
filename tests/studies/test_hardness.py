import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from ltr.errors import InputError
from ltr.learn.labels.noise import NOISE_WEIGHT, forests, noise_weights
from ltr.studies.hardness import (
    HardnessSettings,
    pair_hardness,
    table_hardness,
)

QUICK = HardnessSettings(runs=5, trees=15, folds=3)


@pytest.fixture(scope="module")
def clusters():
    """Three clear classes, a column of words, a hole, and the first six labels wrong."""
    labels = np.arange(120) % 3
    points = 6 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(120, 3))
    table = pd.DataFrame(points, columns=["x", "y", "z"]).assign(
        colour=np.resize(["red", "blue"], 120)
    )
    table.loc[50, "x"] = np.nan
    labels[:6] = (labels[:6] + 1) % 3
    return table.assign(kind=np.take(["a", "b", "c"], labels))


def test_negative_slopes_find_wrong_labels(clusters):
    found = table_hardness(clusters, settings=QUICK)
    assert set(found.noisiest(6)["row"]) == {1, 2, 3, 4, 5, 6}
    assert found.instances["noise"][6:].mean() < 0.05
    ability = found.models.groupby("model")["ability"].mean()
    assert ability["random guess"] < ability["forest of 3"] < ability["forest of 1025"]


def test_models_respond_out_of_fold():
    # Each query has its own features and its own label: only a model that saw it could know.
    random = np.random.default_rng(0)
    query = np.repeat(np.arange(60), 6)
    side = np.tile([0, 1], 180)
    pairs = pd.DataFrame(
        {"query_id": query, "question_id": side, "grade": side ^ random.integers(2, size=60)[query]}
    )
    pairs[["f", "g"]] = random.normal(size=(120, 2))[2 * query + side]
    assert pair_hardness(pairs, QUICK).models["accuracy"].max() < 0.7


def test_a_sample_keeps_the_rare_class(clusters, caplog):
    table = clusters.assign(kind=np.where(np.arange(120) < 10, "rare", "common"))
    found = table_hardness(
        table, "kind", HardnessSettings("forests", runs=2, trees=5, most_instances=40)
    )
    assert found.summary.set_index("label")["instances"].to_dict() == {"common": 30, "rare": 10}
    assert "40 of 120" in caplog.text


def test_drawn_forests_vote_as_independent_trees_would():
    votes = (np.arange(1_000) < 600).astype(np.uint8)[:, None]
    drawn = forests(votes, [3, 33], 2_000, np.random.default_rng(0))[0]
    for size in (3, 33):
        assert drawn[f"forest of {size}"].mean() == pytest.approx(
            binom.sf(size // 2, size, 0.6), abs=0.03
        )


@pytest.mark.parametrize(
    ("label", "change", "complaint"),
    [
        ("missing", {}, "no column"),
        ("y", {}, "120 value"),
        ("kind", {"kind": "a"}, "1 value"),
        ("kind", {"kind": ["", *"ab" * 59, "a"]}, "row 1 has no kind"),
        ("kind", dict.fromkeys(["x", "y", "z", "colour"], 1), "a feature that varies"),
    ],
)
def test_mistakes_are_named(clusters, label, change, complaint):
    with pytest.raises(InputError, match=complaint):
        table_hardness(clusters.assign(**change), label, QUICK)


def lists(separation):
    """100 queries of 20 pairs; the first of each is relevant."""
    gains = np.tile(np.arange(20) == 0, 100) * 1.0
    matrix = separation * gains[:, None] + np.random.default_rng(0).normal(size=(2_000, 4))
    return matrix, gains, np.repeat(np.arange(100), 20)


def test_noise_weights_mark_swapped_labels():
    matrix, gains, queries = lists(separation=4)
    swapped = np.array([0, 1, 200, 201, 400, 401])
    gains[swapped] = 1 - gains[swapped]
    weights = noise_weights(matrix, gains, queries, seed=0)
    assert (weights[swapped] == NOISE_WEIGHT).sum() >= 5
    assert (weights < 1).sum() <= 8
    assert (weights == noise_weights(matrix, gains, queries, seed=0)).all()


def test_a_rare_class_is_not_all_noise():
    matrix, gains, queries = lists(separation=0)
    assert (noise_weights(matrix, gains, queries, seed=0)[gains > 0] == 1).mean() >= 0.9
    assert (noise_weights(matrix[:20], gains[:20], queries[:20], seed=0) == 1).all()
