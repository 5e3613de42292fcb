import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ltr.data.tables import values
from ltr.data.tables.values import date


def parsed(parse, *cells):
    return parse(pa.array(cells, values.TEXT)).to_pylist()


@pytest.mark.parametrize(
    "spelling",
    [
        "2016-06-10T15:30:00.000",
        "2016/06/10 15:30:00",
        "2016/6/10 15:30",
        "2016年6月10日 15時30分",
        "２０１６年６月１０日（金）　午後３：３０",
        "平成28年6月10日 15:30",
        "H28.6.10 15:30",
        "10 Jun 2016 15:30",
        "June 10, 2016 3:30 PM",
        "Fri, 10 Jun 2016 15:30:00 GMT",
        "2016-06-10T15:30:00Z",
        "2016-06-10T15:30:00+09:00",
        "2016-06-10 15:30 -0330",
        "2016/06/10 15:30 JST",
        "42531.6458333",
        "1465572600",
        "1465572600000",
    ],
)
def test_a_date_is_the_same_alone_and_among_other_spellings(spelling):
    expected = pd.Timestamp(2016, 6, 10, 15, 30)
    assert parsed(date, spelling, "") == [expected, None]
    assert parsed(date, spelling, "20160610", "n/a") == [expected, expected.normalize(), None]


@pytest.mark.parametrize(
    ("parse", "cell", "cause"),
    [
        (date, "01/02/2024", "order of year"),
        (date, "16/06/10", "order of year"),
        (date, "2016-02-30", "not a date"),
        (date, "2016", "not a date"),
        (date, "9999-12-31", "between the years"),
        (values.count, "1.234", "fraction or thousands"),
        (values.count, "1.000", "fraction or thousands"),
        (values.count, "1,23", "not a number"),
        (values.count, "-1", "whole number"),
        (values.count, "2.5", "whole number"),
        (values.count, "#DIV/0!", "not a number"),
        (values.points, "inf", "not finite"),
        (values.score, "1,234", "comma"),
        (values.grade, "", "not a number"),
        (values.rank, "0", "from 1"),
        (values.share, "12", "between 0 and 1"),
        (values.flag, "maybe", "neither"),
        (values.identifier, " ", "empty"),
        (values.identifier, "a\nb", "line break"),
    ],
)
def test_what_is_unclear_is_refused_with_its_row(parse, cell, cause):
    good = "2016-06-10" if parse is date else "1"
    with pytest.raises(values.BadCellError) as refusal:
        parsed(parse, good, good, cell)
    assert refusal.value.row == 2
    assert cause in refusal.value.problem


def test_numbers_as_people_write_them():
    counts = parsed(
        values.count, "1,234", "１２３４", " 1234回", "1234.0", "1.234E+03", "1 234", ""
    )
    np.testing.assert_equal(counts, [1234] * 6 + [np.nan])
    assert parsed(values.points, "−4", "1.234", "0.5") == [-4, 1.234, 0.5]
    assert parsed(values.share, "12.5%", "1") == [0.125, 1]
    assert parsed(values.flag, "TRUE", "1.0", "○", "", "0") == [True] * 3 + [False] * 2


def test_ids_are_text_unless_the_whole_column_became_floats():
    opaque = ["007", "1e5", "null", "NA", "1.1", "1.0"]
    assert parsed(values.identifier, *opaque) == opaque
    assert parsed(values.identifier, "7.0", "10.0") == ["7", "10"]
    assert parsed(values.user, "7.0", "", "NULL", "\\N") == ["7", "", "", ""]


def test_statuses_and_categories_have_one_spelling():
    statuses = parsed(
        values.status, "回答受付中", "解決受付中", "投票受付中", "解決済み", "Draft", ""
    )
    assert statuses == ["open", "open", "voting", "solved", "Draft", ""]
    assert parsed(values.category, "こ\u3099み\xa0> 缶 ") == ["ごみ > 缶"]
