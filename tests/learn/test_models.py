"""Saved models: their record, their previous version, and what they refuse."""

import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.learn.selection import _choose

FOREST = Path(__file__).parents[2] / "features" / "forest_learner.py"
QUICK = ["bm25", "proximity"]


@pytest.fixture
def space(trained, tmp_path):
    space = ltr.Workspace(shutil.copytree(trained.path, tmp_path / "space"), trained.data.path)
    space.current_index()
    return space


def test_a_model_records_how_it_was_made(space, cli):
    qrels = space.data.path / "qrels.tsv"
    options = "--features", "bm25", "--seed", 3, "--qrels", qrels, "--model", "mine", "--json"
    printed = json.loads(cli("train", "--workspace", space.path, *options).out)
    record = json.loads(cli("models", "mine", "--json", "--workspace", space.path).out)
    assert (record["ltr"], record["labels"], record["previous"]) == (ltr.__version__, "qrels", None)
    assert (record["options"]["features"], record["options"]["seed"]) == (["bm25"], 3)
    assert str(qrels) in record["label_files"]
    for system, means in printed["mean"].items():
        assert record["quality"][system]["ndcg@10"] == pytest.approx(means["ndcg@10"], abs=1e-4)
    assert "seed: 3" in cli("models", "mine", "--workspace", space.path).out
    listed = cli("models", "--workspace", space.path).out
    assert "mine" in listed and "default" in listed


def test_the_previous_version_can_be_restored_and_that_undone(space, cli):
    restore = "models", "--restore", "default", "--workspace", space.path
    assert "no previous version" in cli(*restore).err
    first = space.rank(["年金 免除"])
    space.train(ltr.Recipe(features=QUICK))
    second = space.rank(["年金 免除"])
    assert not first.equals(second)
    for expected in (first, second):
        assert cli(*restore).code == 0
        pd.testing.assert_frame_equal(space.rank(["年金 免除"]), expected)
    space.train(ltr.Recipe(features=["bm25"]))
    assert len(list(space.store.folder.glob("default@*"))) == 2


def test_a_damaged_version_never_displaces_a_sound_one(space):
    first = space.rank(["年金"])
    space.train(ltr.Recipe(features=QUICK))
    weights = next(space.store.folder.glob(f"*@{space.store.version('default')}/*/weights.npy"))
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    with pytest.raises(ltr.InputError, match=r"damaged.*--restore default"):
        space.rank(["年金"])
    space.train(ltr.Recipe(features=["bm25"]))
    space.store.restore("default")
    pd.testing.assert_frame_equal(space.rank(["年金"]), first)


def test_a_model_outlasts_the_removal_of_most_questions(space):
    ids = space.data.questions()["question_id"].tolist()
    space.update(remove=ids[60:])
    assert set(space.rank(["料理 方法"])["question_id"]) <= set(ids[:60])


def test_a_limit_on_file_size_is_one_line_and_keeps_the_model(space):
    model, limits = space.store.load("default"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (25_000, limits[1]))
    try:
        with pytest.raises(ltr.InputError, match="File too large"):
            space.store.save(model, "other")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert space.models() == ["default"]


def test_a_new_learner_is_one_file(space, split_sample, cli, tmp_path):
    file = Path(shutil.copy(FOREST, tmp_path))
    options = "--features", "bm25,lexical", "--learner", f"{file}:Forest", "--model", "forest"
    finished = cli("train", "--workspace", space.path, *options)
    assert "Forest" in finished.out
    ndcg = {
        model: ltr.evaluate(
            space.rank(split_sample.test_queries, model=model), split_sample.test_qrels
        )["ndcg@10"].mean()
        for model in ("forest", "bm25")
    }
    assert ndcg["forest"] > ndcg["bm25"] + 0.02
    best, *_ = space.search("年金 免除", model="forest", explain=True)["contributions"]
    assert best["lexical"] > 0
    alone = space.search("年金 免除", model="forest", explain=True, depth=1)
    assert alone["contributions"].tolist() == [best]
    file.write_text(file.read_text().replace("50", "60"))
    with pytest.raises(ltr.InputError, match="has changed"):
        ltr.Workspace(space.path).rank(["年金"], model="forest")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("def score(", "def predict("), ("return self.forest.predict(", "return np.atleast_2d(")],
)
def test_a_learner_that_breaks_the_protocol_is_named(space, tmp_path, right, wrong):
    (tmp_path / "mine.py").write_text(FOREST.read_text().replace(right, wrong))
    with pytest.raises(ltr.InputError, match=r"Forest.*score"):
        space.train(ltr.Recipe(["bm25"], learner=f"{tmp_path}/mine.py:Forest"))


def test_built_in_learners_store_no_pickle(trained):
    assert {file.suffix for file in trained.store.folder.glob("*/**/*.*")} <= {
        ".npy",
        ".json",
        ".txt",
    }


@pytest.mark.parametrize(("lead", "system"), [(0.002, "lambdamart"), (0.05, "linear")])
def test_lambdamart_is_kept_unless_the_linear_ranker_is_significantly_better(lead, system):
    noise = np.tile([0.1, -0.1], 100)
    ndcg = {"bm25": 0.4 + 0 * noise, "lambdamart": 0.6 + 0 * noise, "linear": 0.6 + lead + noise}
    assert (
        _choose({n: pd.DataFrame({"ndcg@10": v}) for n, v in ndcg.items()}, ["bm25"], False)
        == system
    )


def test_a_trained_feature_that_is_missing_for_every_pair_is_refused(space):
    class Outside(ltr.FeatureGroup):
        name, is_there = "outside", True

        @classmethod
        def features(cls):
            return [ltr.Feature("outside", "a score from elsewhere")]

        def compute(self, batch, state):
            return batch.docs[:, None] * (1 if Outside.is_there else np.nan)

    space.train(ltr.Recipe(features=["lexical", Outside], learner="linear"))
    assert len(space.rank(["年金"]))
    Outside.is_there = False
    with pytest.raises(ltr.InputError, match="'outside'"):
        space.rank(["年金"])
