import csv

import pandas as pd
import pytest

from ltr.data.formats.clicklogs import read_click_file, write_clicks, write_clickthrough
from ltr.data.output import open_output, write_table


@pytest.mark.parametrize(("name", "separator"), [("t.tsv", "\t"), ("t.csv", ",")])
def test_text_stays_text_in_a_spreadsheet(tmp_path, name, separator):
    texts = ["=1+1", "+81 3", "@user", "-2+3", "-1", 'a,"b"\t\n=c', "年金"]
    write_table(pd.DataFrame({"=text": texts, "number": [-0.5] * 6 + [None]}), tmp_path / name)
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        first, second = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert first == ("'=text", "'=1+1", "'+81 3", "'@user", "'-2+3", *texts[4:])
    assert second == ("number", *["-0.5"] * 6, "")


def test_a_failed_write_leaves_the_old_file(tmp_path, write):
    path = write("out.txt", "old")
    with pytest.raises(RuntimeError), open_output(path) as stream:
        stream.write("new")
        raise RuntimeError
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["log.tsv", "log.csv.gz"])
def test_both_kinds_of_click_log_come_back(tmp_path, name):
    pairs = pd.DataFrame({"query_id": "007", "question_id": ["=a", 'b"c'], "rank": [1, 2]})
    clicks = pairs.assign(clicked=[True, False])
    clicks.insert(0, "impression_id", "i")
    write_clicks(clicks, tmp_path / name)
    pd.testing.assert_frame_equal(read_click_file(tmp_path / name), clicks)
    rates = pairs.assign(ctr=[0.125, 0])
    write_clickthrough(rates, tmp_path / name)
    again = read_click_file(tmp_path / name)
    pd.testing.assert_frame_equal(again.dropna(axis=1), rates)
    assert again.shape[1] == 13


def test_a_raw_log_may_lack_its_header(write):
    assert read_click_file(write("log", "i\tq\td\t1\t1\n"))["clicked"].tolist() == [True]
