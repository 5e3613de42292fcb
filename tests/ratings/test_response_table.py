import numpy as np
import pandas as pd
import pytest

from ltr.errors import InputError
from ltr.ratings.irt import ResponseColumns, fit_irt

_RANDOM = np.random.default_rng(0)
_RIGHT = _RANDOM.logistic(size=(40, 4)) < 2 * _RANDOM.normal(size=(40, 1))
WIDE = pd.DataFrame(_RIGHT * 1.0, columns=["007", "b", "c", "d"]).mask(
    _RANDOM.random((40, 4)) < 0.1
)
NAMED = WIDE.assign(who=[f"p{n}" for n in range(40)])
LONG = NAMED.melt("who", var_name="what", value_name="result")


@pytest.fixture(scope="module")
def expected():
    return fit_irt(WIDE).items


@pytest.mark.parametrize(
    "table",
    [
        NAMED,
        WIDE.assign(id=np.arange(40)),
        WIDE.map({1: "TRUE", 0: "false"}.get).fillna("NA"),
        WIDE.map({1: "○", 0: "×"}.get).fillna(""),
        WIDE.astype(str).fillna(""),
        LONG,
        LONG.dropna(),
        LONG.set_axis(["user_id", "item", "correct"], axis=1).iloc[:, ::-1].assign(id=range(160)),
    ],
)
def test_every_layout_gives_the_same_fit(expected, table):
    pd.testing.assert_frame_equal(fit_irt(table).items, expected)


def test_columns_can_be_named(expected):
    fit = fit_irt(
        LONG.iloc[:, ::-1].assign(day="Monday"), None, ResponseColumns("who", "what", "result")
    )
    pd.testing.assert_frame_equal(fit.items, expected)
    assert fit.respondents["respondent"][0] == "p0"


def test_a_repeated_try_is_reported(caplog):
    assert (
        fit_irt(pd.concat([LONG, LONG.dropna()[:2]])).items["responses"].sum()
        == WIDE.count().sum() + 2
    )
    assert "2 row(s) repeat" in caplog.text


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        (WIDE.assign(**{"007": [1, 2, *[0] * 38]}), "row 2, column '007': '2' is not a response"),
        (NAMED.assign(who="same"), "several rows"),
        (LONG.assign(who=["", *LONG["who"][1:]]), "row 1: its respondent or item is blank"),
        (pd.DataFrame({"item": ["a", "b"], "x": [0, 1]}), "three columns"),
        (WIDE[:0], "no responses"),
        (NAMED[["who"]], "no responses"),
    ],
)
def test_mistakes_are_named(table, complaint):
    with pytest.raises(InputError) as error:
        fit_irt(table)
    assert complaint in str(error.value)
