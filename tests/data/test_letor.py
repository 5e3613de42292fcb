import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

from ltr.data.formats.letor import is_letor, read_letor, write_letor
from ltr.errors import InputError


def test_written_features_come_back_exactly_and_scikit_learn_agrees(tmp_path):
    chance = np.random.default_rng(0)
    matrix = (chance.normal(size=(5000, 3)) * 10.0 ** chance.integers(-9, 9, (5000, 3))).astype(
        "f4"
    )
    matrix[0] = np.nan, np.inf, 0
    keys = pd.DataFrame({"query_id": np.arange(5000) // 50, "question_id": np.arange(5000)})
    keys = keys.astype("str").assign(grade=np.arange(5000) % 3.0)
    path = tmp_path / "features.txt"
    write_letor(keys.join(pd.DataFrame(matrix, columns=["bm25", "two words", "x:y"])), path)
    frame = read_letor(path)
    pd.testing.assert_frame_equal(frame, keys.join(pd.DataFrame(matrix, columns=["1", "2", "3"])))
    theirs, grades, _ = load_svmlight_file(str(path), dtype=np.float32, query_id=True)
    np.testing.assert_array_equal(theirs.toarray(), matrix)
    np.testing.assert_array_equal(grades, keys["grade"])
    assert is_letor(path)


@pytest.mark.usefixtures("small_blocks")
def test_sparse_rows_hold_zeros(write):
    frame = read_letor(write("f", "1 qid:a 2:0.5\n" * 9 + "0\tqid:b  3:1 1:2 \n0 qid:b\n"))
    assert frame.iloc[-3:, 3:].to_numpy().tolist() == [[0, 0.5, 0], [2, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    ("comment", "ids"),
    [
        ("#docid = GX-{} inc = 1 prob = 0.08", ["7", "GX-b"]),
        ("# d{}", ["7", "db"]),
        ("# OLQ-1 q{}", ["OLQ-1", "qb"]),
        ("# the same", ["7", "7-2"]),
        ("", ["7", "7-2"]),
    ],
)
def test_ids_come_from_comments_that_have_them(write, comment, ids):
    text = "".join(f"1 qid:7 1:0 {comment.format(name)}\n" for name in "ab")
    assert read_letor(write("f", text)).iloc[1, :2].tolist() == ids


@pytest.mark.parametrize(
    "line", ["1 1:2", "x qid:1 1:2", "1 qid:1 2", "1 qid:1 1:a", "1 qid:1 -1:1", "1 qid:1 1:1 1:2"]
)
def test_a_bad_line_is_named(write, line):
    with pytest.raises(InputError, match="f:3: "):
        read_letor(write("f", f"# note\n1 qid:1 1:2\n{line}\n"))


def test_other_files_are_not_letor(tmp_path, write):
    assert not any(map(is_letor, [tmp_path, write("a", "1\tqid\n"), write("b", b"\xff\xfe")]))


def test_features_may_count_from_zero_and_a_released_file_keeps_its_names(write):
    frame = read_letor(write("f", "1 qid:5 0:1.5 1:1\n0 qid:5 1:0.25\n"))
    assert frame[["0", "1"]].to_numpy().tolist() == [[1.5, 1], [0, 0.25]]
    old = read_letor(write("f", "# features: 1:bm25 2:views\n2 qid:q1 1:1 #docid = 7\n"))
    assert (old.attrs["feature_names"], *old.iloc[0, :2]) == (["bm25", "views"], "q1", "7")


@pytest.fixture
def exported(tmp_path):
    pairs = {"query_id": ["OLQ-2", "質問#1", "OLQ-2"], "question_id": ["a", "b", "c"]}
    frame = pd.DataFrame({**pairs, "grade": [2, 0, 1], "bm25": [1.5, 2, 3], "x": [0, np.nan, 7]})
    write_letor(frame, tmp_path / "features.txt")
    return tmp_path / "features.txt"


def test_an_export_has_the_shape_of_the_organisers_sample(exported, public_data):
    theirs = (public_data("openliveq-sample") / "features.txt").read_text().splitlines()
    for line in [*theirs, *exported.read_text(encoding="utf-8").splitlines()]:
        assert re.fullmatch(r"\d qid:\d+( \d+:\S+)+ # \S+ \S+", line)
    ids = read_letor(exported).iloc[:, :2].to_numpy().tolist()
    assert ids == [["OLQ-2", "a"], ["OLQ-2", "c"], ["質問#1", "b"]]


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file input")
def test_an_export_loads_in_xgboost(exported):
    matrix = pytest.importorskip("xgboost").DMatrix(f"{exported}?format=libsvm")
    assert matrix.get_label().tolist() == [2, 1, 0]
    assert matrix.get_uint_info("group_ptr").tolist() == [0, 2, 3]
    assert matrix.get_data()[:, 1].toarray().ravel().tolist() == [1.5, 3, 2]
