"""Questions that arrive as JSON, with their answers. The text is model-written."""

import json

import pandas as pd
import pytest

import ltr
from ltr.data.questions.answers import answers_of
from ltr.data.questions.table import read_post

ANSWERS = [
    {"answer_id": "a", "user_id": "u1", "accepted": False, "score": 9, "body": "冷蔵庫へ。"},
    {"answer_id": "b", "user_id": "u2", "accepted": True, "score": 2.5, "body": "冷暗所へ。"},
]


def source(columns=None, **memory):
    return {"reading": {"columns": columns or {}}, "memory": memory}


def test_a_post_keeps_its_answers_votes_and_status():
    answers = [answer | {"created_at": "2024-04-01T08:00:00"} for answer in ANSWERS]
    post = {"title": "保存", "status": "解決済み", "tags": ["麦", "温度"], "answers": answers}
    (row,) = read_post("7.0", post, source()).to_dict("records")
    names = "question_id", "status", "category", "best_answer", "answer_count"
    assert [row[name] for name in names] == ["7.0", "solved", "麦 | 温度", "冷暗所へ。", 2]
    assert answers_of(row) == answers[::-1]


@pytest.mark.parametrize("best", ["", "乙", "丁"])
def test_the_data_folders_answers_come_back_whole(write, best):
    write("answers.csv", "question_id,user_id,body\n1,u,甲\n1,v,乙\n1,w,\n1,x,丙\n1,y,戊\n")
    folder = write("questions.csv", f"id,title,best_answer\n1,傘,{best}\n").parent
    answers = answers_of(ltr.open_folder(folder).questions().iloc[0])
    expected = [(None, "丁")] * (best == "丁") + [
        *zip("uvwxy", ["甲", "乙", "", "丙", "戊"], strict=True)
    ]
    assert [(answer["user_id"], answer["body"]) for answer in answers] == expected


@pytest.mark.parametrize(
    ("post", "field"),
    [
        ({"titel": "傘"}, "title"),
        ({"title": " "}, "title"),
        ({"title": ["傘"]}, "title"),
        ({"title": "傘", "body": {"a": 1}}, "body"),
        ({"title": "傘", "question_id": "2"}, "question_id"),
        ({"title": "傘", "view_count": "many"}, "view_count"),
        ({"title": "傘", "created_at": "01/02/2024"}, "created_at"),
        ({"title": "傘", "status": "spam"}, "status=published:open.voting.solved.'"),
        ({"title": "傘", "status": "closed"}, "status=published:closed.open.voting.solved.'"),
        ({"title": "傘", "tags": {"a": 1}}, "tags"),
        ({"title": "傘", "tags": ["犬", {"a": 1}]}, "tags"),
        ({"title": "傘", "is_deleted": True}, "is_deleted"),
        ({"title": "傘", "公開終了日": "2090/1/1"}, "公開終了日"),
        ({"title": "傘", "answers": "受付"}, "answers"),
        ({"title": "傘", "answers": [{"body": 3}]}, "answers: body"),
        ({"title": "傘", "answers": [{"score": "good"}]}, "answers: score"),
        ({"title": "傘", "answers": [{"body": "受付", "deleted": True}]}, "deleted"),
    ],
)
def test_a_fault_names_its_field(post, field):
    with pytest.raises(ltr.InputError, match=field):
        read_post("1", post, source())


def test_a_post_is_published_by_the_collections_rule(write):
    data = ltr.open_folder(write("faq.csv", "id,質問,ステータス\n1,傘,公開\n"))
    data.questions()
    marked = source(**data.new_memory())
    marks = [{"status": "公開"}, {"ステータス": "公開"}, {"status": "確認中"}, {"status": None}]
    assert [len(read_post("1", {"title": "傘"} | mark, marked)) for mark in marks] == [1, 1, 0, 0]
    with pytest.raises(ltr.InputError, match="no column ステータス"):
        read_post("1", {"title": "傘"}, marked)
    assert read_post("1", {"title": "傘", "status": "非公開"}, source()).empty


def test_added_answers_take_the_place_of_the_datas_in_the_ratings(tmp_path, write):
    questions = pd.DataFrame({"id": ["1", "2"], "title": ["傘", "杖"]})
    answers = pd.DataFrame({"question_id": ["1", "2"], "user_id": ["old", "kept"], "accepted": 1})
    space = ltr.Workspace(tmp_path / "space", {"questions": questions, "answers": answers})
    space.update(add=write("new.json", json.dumps([{"id": 1, "title": "傘", "answers": ANSWERS}])))
    users = space.ratings().users.set_index("user_id")
    assert sorted(users.index) == ["kept", "u1", "u2"]
    assert users.loc["u2", "mu"] > users.loc["u1", "mu"]
    assert "answer_facts" not in space.search("傘")
