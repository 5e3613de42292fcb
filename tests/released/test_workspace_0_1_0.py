"""A workspace that release 0.1.0 wrote opens whole, with no step by hand."""

import json
import shutil
from pathlib import Path

import pytest

import ltr


def assert_edits_are_kept(space):
    assert space.search("ペンギン")["question_id"][0] == "added"
    assert space.search("あまっ子ステップ")["question_id"][0] == "q010"
    about_pensions = set(space.search("年金", depth=300, model="bm25")["question_id"])
    assert about_pensions and not about_pensions & {"q069", "q155"}
    assert "猫" in "".join(space.search("にゃんこ", model="bm25").iloc[0][["title", "body"]])


@pytest.mark.parametrize("has_data", [True, False])
def test_edits_are_kept_and_each_model_ranks_as_well_as_it_did(project, has_data):
    if not has_data:
        shutil.rmtree("data")
    space, qrels = ltr.Workspace(), ltr.read_qrels("qrels.tsv")
    for model, former in project["ndcg@10"].items():
        now = ltr.evaluate(space.rank("queries.tsv", model=model), qrels, ["ndcg@10"]).mean().item()
        assert now > former - 0.015, model
    assert_edits_are_kept(space)


def test_edits_outlast_a_change_to_the_data_and_the_log_still_trains(project, cli):
    with Path("data/questions.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps({"question_id": "later", "title": "キリンの首"}) + "\n")
    assert cli("train", "--labels", "clicks", "--features", "bm25", "--model", "clicks").code == 0
    assert_edits_are_kept(ltr.Workspace())
    assert ltr.Workspace().search("キリン")["question_id"][0] == "later"


def test_every_click_is_counted(project):
    _, clicks = ltr.read_live_log(".ltr/clicks.sqlite")
    assert clicks["impression_id"].nunique() == project["searches"]
    assert clicks["clicked"].sum() == project["clicks"]
