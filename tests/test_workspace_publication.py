"""Unpublished rows stay out of a workspace as time passes and as questions are added."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.index.scoring.search import Filter


class Site:
    """A table of questions, and a workspace that is opened anew for each step."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, text, name="faq.csv"):
        (self.folder / name).write_text(text.replace(" ", "\n"), "utf-8")
        return self.folder / name

    def open(self, **options):
        return ltr.Workspace(self.folder / "space", self.folder / "faq.csv", **options)

    def index(self, text, **options):
        """Each indexed title's id, once the table is this text."""
        self.write(text)
        index = self.open(**options).index()
        rows = index.questions(np.arange(index.size))
        return dict(zip(rows["title"], rows["question_id"], strict=True))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_a_mark_is_remembered_even_if_it_withdraws_every_row(site):
    assert [*site.index("質問,公開 傘,○ 杖,○ 鍵,")] == ["傘", "杖"]
    assert not site.index("質問,公開 傘, 杖, 鍵,")
    assert site.open().search("傘").empty
    assert [*site.index("質問,公開 傘,来月 杖,○ 鍵,")] == ["杖"]


@pytest.mark.parametrize(
    ("column", "value", "columns"),
    [("ステータス", "公開", None), ("承認", "○", "published"), ("区分", "A", "published:A")],
)
def test_a_later_file_that_lacks_the_mark_is_refused(site, column, value, columns):
    options = {"columns": {column: columns}} if columns else {}
    assert site.index(f"id,質問,{column} 1,傘,{value}", **options) == {"傘": "1"}
    with pytest.raises(ltr.InputError, match=f"new.csv: there is no column {column}"):
        site.open().update(add=site.write("id,質問 2,杖", "new.csv"))
    assert site.index(f"id,質問,{column} 1,傘,{value} 2,杖,新") == {"傘": "1"}
    with pytest.raises(ltr.InputError, match=f"there is no column {column}"):
        site.index(f"id,質問,現在の{column} 1,傘,{value}")
    assert len(site.index("id,質問 1,傘 2,杖", columns={column: "ignore"})) == 2


def test_a_failed_export_withdraws_nothing(site):
    site.index("id,質問 1,傘 2,杖")
    site.open().update(remove=["2"])
    with pytest.raises(ltr.InputError, match="no questions to index"):
        site.index("id,質問")


def test_added_rows_are_judged_beside_the_collections(site):
    site.index("id,質問,担当,確認 1,傘,A,○ 2,杖,B,○ 3,鍵,C,○")
    added = site.write("id,質問,担当,確認 4,靴,A,○ 5,本,A,○ 6,机,B,○", "new.csv")
    assert site.open().update(add=added).size == 6
    with pytest.raises(ltr.InputError, match="the column 確認"):
        site.open().update(add=site.write("id,質問,確認 7,箱,×", "new.csv"))


def test_without_ids_only_the_wording_keeps_an_id(site, caplog):
    old = site.index("質問,回答 傘,はい 杖,はい 鍵,いいえ")
    site.open().update(remove=[old["杖"]])
    new = site.index("質問,回答 靴,はい 傘,受付へ 杖,あります 合鍵,いいえ")
    assert [*new] == ["靴", "傘", "合鍵"] and new["傘"] == old["傘"]
    assert not {new["靴"], new["合鍵"]} & {*old.values()}
    assert f"the wording of 1 id, such as {old['鍵']!r}" in caplog.text
    index = site.open().update(add=pd.DataFrame({"質問": ["杖", "傘"], "回答": "窓口へ"}))
    assert index.size == 4 and (index.docs_of([old["杖"], old["傘"]]) >= 0).all()


@pytest.mark.parametrize(
    ("rows", "by_id", "by_wording"),
    [
        ("1,傘 2,鍵", "傘", "傘鍵"),
        ("1,靴 2,傘 3,杖 4,鍵", "靴杖鍵", "靴傘鍵"),
        ("1,傘 3,鍵 9,杖", "傘鍵杖", "傘鍵"),
    ],
)
@pytest.mark.parametrize("by", ["id", "wording"])
def test_the_owner_is_asked_once_when_a_removed_id_and_its_wording_part(
    site, rows, by_id, by_wording, by
):
    site.index("No,質問 1,傘 2,杖 3,鍵")
    site.open().update(remove=["2"])
    with pytest.raises(ltr.InputError, match="--removed-by id"):
        site.index(f"No,質問 {rows}")
    assert "".join(site.index(f"No,質問 {rows}", removed_by=by)) == (
        by_id if by == "id" else by_wording
    )
    assert "".join(site.index("No,質問 1,杖 2,本")) == ("杖" if by == "id" else "本")


def test_without_ids_a_removal_outlasts_another_reading_of_the_row(site):
    text = "質問,大分類,小分類 傘,施設,備品 杖,施設,福祉"
    old = site.index(text, columns={"小分類": "ignore"})
    site.open().update(remove=[old["杖"]])
    assert site.index(text, columns={"小分類": "category"}) == {"傘": old["傘"]}


def test_a_removed_duplicate_or_an_edited_answer_raises_no_question(site):
    site.index("No,質問,回答 1,傘,甲 2,傘,乙 3,鍵,丙")
    site.open().update(remove=["2", "3"])
    assert site.index("No,質問,回答 1,傘,甲 3,鍵,丁") == {"傘": "1"}


@pytest.mark.parametrize("name", ["answers.csv", "new.csv"])
def test_a_table_of_answers_cannot_be_added_as_questions(site, name):
    site.index("id,質問 1,傘")
    with pytest.raises(ltr.InputError, match="there is no title"):
        site.open().update(add=site.write("question_id,body 1,受付へ", name))


def test_any_tag_filters_and_a_category_keeps_its_levels(tmp_path):
    tags = [["保存", "温度"], ["温度"], []]
    frame = pd.DataFrame({"id": [1, 2, 3], "title": "ビール", "tags": tags, "category": "酒 > 麦"})
    space = ltr.Workspace(tmp_path, frame)
    found = {
        name: "".join(sorted(space.search("ビール", only=Filter([name]))["question_id"]))
        for name in ("温度", "保存", "酒", "酒 > 麦", "麦")
    }
    assert found == {"温度": "12", "保存": "1", "酒": "123", "酒 > 麦": "123", "麦": ""}


def test_periods_of_publication_start_and_end_without_an_edit(tmp_path, monkeypatch):
    rows = "1,傘の特売,,2030/4/1\n2,傘の新作,2030/4/2,\n3,傘の修理,,\n"
    rows += "4,傘の当選者,2030/4/2 10:00,2030/4/2 17:00\n"
    (tmp_path / "faq.csv").write_text(f"id,質問,公開開始日,公開終了日\n{rows}", encoding="utf-8")

    def found_at(*time):
        monkeypatch.setattr("ltr.data.tables.values.now", lambda: datetime(2030, 4, *time))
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
        monkeypatch.setattr("ltr.data.tables.values.now", lambda: datetime(2030, 4, day))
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
    monkeypatch.setattr("ltr.data.tables.values.now", lambda: datetime(2090, 1, 2))
    assert space.search("傘")["question_id"].tolist() == ["1"]
