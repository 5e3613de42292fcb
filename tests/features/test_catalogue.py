import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.features import catalogue

SETS = Path(__file__).parents[2] / "features"


def test_every_feature_has_its_own_name_and_the_organisers_set_has_77():
    assert ltr.list_features(semantic=True)["feature"].is_unique
    listing = ltr.list_features([SETS / "openliveq.toml"])
    assert listing["group"].value_counts().to_dict() == {"letor": 68, "question": 9}
    assert listing["feature"][[11, 28, 76]].tolist() == ["title_bm25", "snippet_bm25", "rank"]


@pytest.mark.parametrize("path", sorted(SETS.glob("*.toml")), ids=lambda path: path.name)
def test_the_ready_sets_load(path):
    assert "letor" in set(ltr.list_features([path])["group"])


def test_a_group_in_a_users_file_works_in_another_process(split_sample, tmp_path):
    space = ltr.Workspace(tmp_path, split_sample.folder)
    recipe = ltr.Recipe(features=["bm25", "lexical", f"{SETS}/answer_length.py:AnswerLength"])
    assert "answer_to_question" in space.train(recipe).ranker.columns
    command = [sys.executable, "-m", "ltr", "search", "年金", "--explain", "--workspace", tmp_path]
    assert (
        "answer_length" in subprocess.run(command, capture_output=True, check=True).stdout.decode()
    )


def test_a_group_that_returns_the_wrong_shape_is_named(split_sample, tmp_path):
    class Flat(ltr.FeatureGroup):
        name = "flat"

        @classmethod
        def features(cls):
            return [ltr.Feature("flat", "a vector, not a matrix")]

        def compute(self, batch, state):
            return np.zeros(len(batch.docs))

    with pytest.raises(ltr.InputError, match="'flat' gave an array of shape"):
        ltr.Workspace(tmp_path, split_sample.folder).train(ltr.Recipe(features=[Flat]))


@pytest.mark.parametrize(
    ("choice", "cause"), [("bm52", "no feature group 'bm52'"), ("absent.py:Group", "no such file")]
)
def test_an_unknown_group_is_named(choice, cause):
    with pytest.raises(ltr.InputError, match=cause):
        ltr.list_features([choice])


def test_a_model_is_refused_once_its_groups_file_changes(split_sample, tmp_path):
    source = (SETS / "answer_length.py").read_text().replace("answer_", "reply_")
    (tmp_path / "mine.py").write_text(source)
    space = ltr.Workspace(tmp_path / ".ltr", split_sample.folder)
    space.train(ltr.Recipe(features=["bm25", f"{tmp_path}/mine.py:AnswerLength"]))
    (tmp_path / "mine.py").write_text(source.replace("np.log", "-np.log"))
    with pytest.raises(ltr.InputError, match="has changed"):
        ltr.Workspace(space.path).rank(["年金"])


def test_a_running_process_ranks_with_the_edited_group_once_it_is_trained_again(
    split_sample, tmp_path, monkeypatch
):
    source = (SETS / "answer_length.py").read_text().replace("answer_", "edited_")
    recipe = ltr.Recipe(features=["bm25", f"{tmp_path}/mine.py:AnswerLength"], learner="linear")
    (tmp_path / "mine.py").write_text(source)
    space = ltr.Workspace(tmp_path / ".ltr", split_sample.folder)
    space.train(recipe)
    known_to_the_server = dict(catalogue._registered)
    (tmp_path / "mine.py").write_text(source.replace("np.log", "-np.log"))
    space.train(recipe)
    expected = space.rank(["年金"])
    monkeypatch.setattr(catalogue, "_registered", known_to_the_server)
    pd.testing.assert_frame_equal(ltr.Workspace(space.path).rank(["年金"]), expected)


def test_a_group_from_a_file_can_be_sent_to_a_worker(trained, monkeypatch):
    (group,) = catalogue.choose_groups([f"{SETS}/answer_length.py:AnswerLength"])
    sent = pickle.dumps(group(trained.index()))
    monkeypatch.delitem(sys.modules, group.__module__)
    received = pickle.loads(sent)
    assert (received.name, received.index.size) == ("answer_length", trained.index().size)


NOTEBOOK = """
import ltr
POWER = 1
def scaled(lengths):
    return lengths ** POWER
class Cell(ltr.FeatureGroup):
    name = "cell"
    sign = 1
    @classmethod
    def features(cls):
        return [ltr.Feature("cell", "the title's length", prior=1.0)]
    def compute(self, batch, state):
        return self.sign * scaled(self.index.lengths[batch.docs, :1])
ltr.register_group(Cell)
"""


def test_a_model_is_refused_once_its_group_in_a_notebook_changes(trained, tmp_path):
    exec(NOTEBOOK, {"__name__": "__main__"})
    space = ltr.Workspace(tmp_path, trained.data.path)
    space.train(ltr.Recipe(features=["bm25", "cell"], labels="collection"))
    expected = space.rank(["年金"])
    for edit in ((":1]", "1:2]"), ("sign = 1", "sign = -1"), ("R = 1", "R = 2"), ("**", "//")):
        exec(NOTEBOOK.replace(*edit), {"__name__": "__main__"})
        with pytest.raises(ltr.InputError, match="group 'cell' has changed"):
            ltr.Workspace(tmp_path).rank(["年金"])
    exec("\n\n# The same cell, run again.\n" + NOTEBOOK, {"__name__": "__main__"})
    pd.testing.assert_frame_equal(ltr.Workspace(tmp_path).rank(["年金"]), expected)


def test_the_example_cross_encoder_tells_apart_what_words_cannot(tmp_path):
    library = pytest.importorskip("sentence_transformers")
    try:
        library.CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    except OSError as error:
        pytest.skip(f"the cross-encoder cannot be downloaded: {error}")
    (tmp_path / "faq.csv").write_text(
        "question_id,title,best_answer\n"
        "sights,Berlin,People like the many museums of Berlin where people play live music.\n"
        "size,Berlin,The city has a population of 3.6 million inhabitants.\n"
        "trains,Trains,Tickets are sold at the station.\n"
    )
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path / "faq.csv")
    space.train(ltr.Recipe(features=[f"{SETS}/cross_encoder.py:CrossEncoder"]))
    query = "How many people live in Berlin?"
    first = [space.rank([query], model=name)["question_id"][0] for name in ("bm25", "default")]
    assert first == ["sights", "size"]
