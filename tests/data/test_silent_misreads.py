"""Files that could be misread without any error."""

import logging

import pandas as pd
import pytest
from openpyxl import Workbook

from ltr import InputError, open_folder
from ltr.data.questions.table import read_question_ids


@pytest.mark.parametrize(
    "written", ["2024-04-01T08:00:00+09:00", "2024/4/1 8:00 JST", "2024-04-01 08:00:00.000-0500"]
)
def test_a_time_with_a_zone_keeps_its_day(write, written):
    path = write("faq.tsv", f"title\tcreated_at\n傘\t{written}\n")
    assert open_folder(path).questions()["created_at"][0] == pd.Timestamp("2024-04-01 08:00")


def test_so_does_a_stored_time_with_a_zone(tmp_path):
    frame = pd.DataFrame({"title": ["傘"], "created_at": [pd.Timestamp("2024-04-01 08:00+09:00")]})
    frame.to_parquet(tmp_path / "faq.parquet")
    assert open_folder(tmp_path).questions()["created_at"][0] == pd.Timestamp("2024-04-01 08:00")


def test_deleted_and_invented_posts_are_left_out_and_counted(write, caplog):
    caplog.set_level(logging.INFO)
    posts = [
        'Id="1" PostTypeId="1" Title="年金の免除"',
        'Id="2" PostTypeId="1" Title="削除済み" DeletionDate="2020-02-01T00:00:00.000"',
        'Id="3" PostTypeId="2" ParentId="1" Body="消えた回答" DeletionDate="2020-02-01T00:00:00"',
        'Id="1000000001" PostTypeId="1" Title="架空"',
        'Id="1000000010" PostTypeId="2" ParentId="1000000001" Body="架空"',
    ]
    rows = "".join(f"<row {post} />\n" for post in posts)
    data = open_folder(write("Posts.xml", f"<posts>\n{rows}</posts>"))
    assert data.questions()[["question_id", "best_answer"]].to_numpy().tolist() == [["1", ""]]
    assert "left out 4 deleted or invented" in caplog.text


@pytest.mark.parametrize(
    "row", [["傘", "#REF!", 1], ["#N/A", "受付", 1], ["傘", "受付", "#DIV/0!"]]
)
def test_a_workbooks_error_cell_is_refused(tmp_path, row):
    book = Workbook()
    for cells in (["質問", "回答", "閲覧数"], row):
        book.active.append(cells)
    book.save(tmp_path / "faq.xlsx")
    with pytest.raises(InputError, match=r"faq\.xlsx:2: .*'#"):
        open_folder(tmp_path).questions()


def test_ids_to_remove_are_read_as_written_but_for_padding(write):
    assert read_question_ids(write("gone.txt", "1.0\n")) == ["1.0"]
    assert read_question_ids(write("gone.csv", "q1,\nq2,,\n,\n")) == ["q1", "q2"]


def test_utf8_is_not_read_as_nonsense_in_another_encoding(write):
    with pytest.raises(InputError, match="this is UTF-8 text, not cp932"):
        open_folder(write("faq.csv", "title\n駐車場\n"), encoding="cp932").questions()
