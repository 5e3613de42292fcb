import pandas as pd
import pytest

from ltr.data.formats.queries import conform_queries, read_candidates, read_queries
from ltr.data.tables.source import MAX_CANDIDATES, MAX_QUERY_CHARACTERS
from ltr.errors import InputError


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.tsv", "1\tnull\n2\t年金, 加入"),
        ("q.tsv", '\ufeffquery_id\tquery\r\n\r\n1\tnull\r\n2\t"年金, 加入"\r\n'),
        ("q.tsv", "クエリID\t検索語\n1\tnull\n2\t年金, 加入\n"),
        ("q.tsv", "text\tqid\nnull\t1\n年金, 加入\t2\n"),
        ("q.tsv", "# made by hand\n1\tnull\t\n2\t年金, 加入\t\n"),
        ("q.txt", "null\n\n年金, 加入\n"),
        ("q.csv", 'null\n"年金, 加入"\n'),
        ("q.csv", 'クエリ\nnull\n"年金, 加入"\n'),
        ("q.csv", '1,null\n2,"年金, 加入"\n'),
        ("q.jsonl", '{"_id": 1, "text": "null"}\n{"_id": 2, "text": "年金, 加入"}\n'),
    ],
)
def test_the_forms_of_a_query_file(write, name, text):
    queries = read_queries(write(name, text))
    assert queries[["query_id", "text"]].to_numpy().tolist() == [["1", "null"], ["2", "年金, 加入"]]
    pd.testing.assert_frame_equal(queries, conform_queries(["null", "年金, 加入"]))


@pytest.mark.parametrize(
    "lines", [["visa, japan", "hotel, kyoto"], ['"opens', 'closes"'], ["#タグ", "1,000円"]]
)
def test_one_query_a_line_is_never_split_or_merged(write, lines):
    assert read_queries(write("q.txt", "\n".join(lines)))["text"].tolist() == lines


def test_a_date_is_optional_on_each_line(write):
    before = read_queries(write("q.tsv", "a\tx\t2016年6月10日\nb\ty\n"))["before"]
    assert before.tolist() == [pd.Timestamp(2016, 6, 10), pd.NaT]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no queries"),
        ("1\ta\nb\n", "q.tsv:2: found 1 column"),
        ("1\ta\n1\tb\n", "q.tsv:2: query_id '1' is also on line 1"),
        ("1\t" + "あ" * (MAX_QUERY_CHARACTERS + 1), "q.tsv:1: .*over the limit"),
    ],
    ids=range(4),
)
def test_bad_query_files(write, text, message):
    with pytest.raises(InputError, match=message):
        read_queries(write("q.tsv", text))


@pytest.mark.parametrize(
    ("text", "warning"), [("1\ta\n2\t\n", "q.tsv:2: a query has no"), ("q1 a\nq2 b\n", "put a tab")]
)
def test_likely_slips_are_pointed_out(write, caplog, text, warning):
    assert len(read_queries(write("q.tsv", text))) == 2
    assert warning in caplog.text


@pytest.mark.parametrize(
    "text", ["b\tz\na\ty\nb\tx\nb\tz\n", "qid,docid,rank\nb,x,10\na,y,1\nb,z,9\n"]
)
def test_candidates_are_grouped_and_keep_the_engines_order(write, text):
    pairs = read_candidates(write("c.tsv", text)).to_numpy().tolist()
    assert pairs == [["b", "z"], ["b", "x"], ["a", "y"]]


def test_too_many_candidates(write):
    text = "".join(f"a\t{n}\n" for n in range(MAX_CANDIDATES + 1))
    with pytest.raises(InputError, match=r"query 'a' .* over the limit"):
        read_candidates(write("c.tsv", text))


@pytest.mark.parametrize(
    "text",
    [
        "my run\n1\tb\n1\ta\n",
        "1 Q0 a 2 0.5 tag\n1 Q0 b 1 0.9 tag\n",
        "qid,docno,score\n1,a,0.5\n1,b,0.9\n",
        "A title\nquery_id\tquestion_id\n1\tb\n1\ta\n",
    ],
)
def test_any_run_is_a_list_of_candidates(write, text):
    assert read_candidates(write("run", text)).to_numpy().tolist() == [["1", "b"], ["1", "a"]]
