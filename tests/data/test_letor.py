import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file

from ltr.data.letor import is_letor, read_letor, write_letor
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
    assert frame.attrs["feature_names"] == ["bm25", "two_words", "x:y"]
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
    "line", ["1 1:2", "x qid:1 1:2", "1 qid:1 2", "1 qid:1 1:a", "1 qid:1 0:1", "1 qid:1 1:1 1:2"]
)
def test_a_bad_line_is_named(write, line):
    with pytest.raises(InputError, match="f:3: "):
        read_letor(write("f", f"# note\n1 qid:1 1:2\n{line}\n"))


def test_other_files_are_not_letor(tmp_path, write):
    assert not any(map(is_letor, [tmp_path, write("a", "1\tqid\n"), write("b", b"\xff\xfe")]))
