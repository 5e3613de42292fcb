"""Unpublished rows stay out of a workspace as time passes and as questions are added."""

from datetime import datetime

import pandas as pd
import pytest

import ltr


def test_periods_of_publication_start_and_end_without_an_edit(tmp_path, monkeypatch):
    rows = "1,傘の特売,,2030/4/1\n2,傘の新作,2030/4/2,\n3,傘の修理,,\n"
    rows += "4,傘の当選者,2030/4/2 10:00,2030/4/2 17:00\n"
    (tmp_path / "faq.csv").write_text(f"id,質問,公開開始日,公開終了日\n{rows}", encoding="utf-8")

    def found_at(*time):
        monkeypatch.setattr("ltr.data.tables.dates.now", lambda: datetime(2030, 4, *time))
        space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
        return "".join(sorted(space.search("傘")["question_id"]))

    times = (1, 23, 59), (2, 0), (2, 9, 59), (2, 10), (2, 17)
    assert [found_at(*time) for time in times] == ["13", "23", "23", "234", "23"]


def test_an_answer_is_found_only_within_its_period(tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    (data / "questions.csv").write_text("id,質問\n1,傘の特売\n", "utf-8")
    rows = "question_id,user_id,body,公開開始日,公開終了日\n1,u,半額です。,2030/4/2,2030/4/3\n"
    (data / "answers.csv").write_text(rows, "utf-8")

    def answer_on(day):
        monkeypatch.setattr("ltr.data.tables.dates.now", lambda: datetime(2030, 4, day))
        return ltr.Workspace(tmp_path / "space", data).search("傘")["best_answer"].item()

    assert [answer_on(day) for day in (1, 2, 3, 4)] == ["", "半額です。", "半額です。", ""]


@pytest.mark.parametrize(
    ("column", "published", "draft"), [("公開", "○", ""), ("ステータス", "公開", "確認中")]
)
def test_adding_a_row_withholds_it_as_the_collection_would(tmp_path, column, published, draft):
    (tmp_path / "faq.csv").write_text(f"id,質問,{column}\n1,傘の貸出,{published}\n", "utf-8")
    (tmp_path / "new.csv").write_text(f"id,質問,{column}\n2,傘の値上げ,{draft}\n", "utf-8")
    space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
    space.update(add=tmp_path / "new.csv")
    assert space.search("傘")["question_id"].tolist() == ["1"]


def test_a_row_whose_period_will_change_cannot_be_added_but_can_be_withdrawn(tmp_path):
    (tmp_path / "faq.csv").write_text("id,質問\n1,傘の貸出\n2,傘の修理\n", "utf-8")
    space, new = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv"), tmp_path / "new.csv"
    new.write_text("id,質問,公開,公開終了日\n2,傘の特売,○,2090/1/1\n", "utf-8")
    with pytest.raises(ltr.InputError, match=r"new.csv:2: .* ends later"):
        space.update(add=new)
    assert len(space.search("傘")) == 2
    new.write_text("id,質問,公開,公開終了日\n2,傘の特売,×,2090/1/1\n", "utf-8")
    space.update(add=new)
    assert space.search("傘")["question_id"].tolist() == ["1"]


@pytest.mark.parametrize("ids", [("id,", "1,", "2,"), ("", "", "")])
@pytest.mark.parametrize("file", ["faq.csv", "new.csv"])
def test_an_added_question_is_withdrawn_by_a_row_in_either_table(tmp_path, ids, file):
    header, kept = f"{ids[0]}質問,回答,公開\n", f"{ids[1]}傘の貸出,受付,○\n"
    added = f"{ids[2]}傘の特売"
    (tmp_path / "faq.csv").write_text(header + kept, "utf-8")
    (tmp_path / "new.csv").write_text(f"{header}{added},今日,○\n", "utf-8")
    space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
    assert space.update(add=tmp_path / "new.csv").size == 2
    (tmp_path / file).write_text(f"{header}{kept}{added},終了,×\n", "utf-8")
    if file == "new.csv":
        space.update(add=tmp_path / file)
    assert space.search("傘")["title"].tolist() == ["傘の貸出"]


def test_a_corrected_question_still_expires(tmp_path, monkeypatch):
    (tmp_path / "faq.csv").write_text("id,質問,公開終了日\n1,傘,\n2,傘の特売,2090/1/1\n", "utf-8")
    space = ltr.Workspace(tmp_path / "space", tmp_path / "faq.csv")
    space.update(add=pd.DataFrame({"id": ["2"], "質問": ["傘の大特売"]}))
    monkeypatch.setattr("ltr.data.tables.dates.now", lambda: datetime(2090, 1, 2))
    assert space.search("傘")["question_id"].tolist() == ["1"]
