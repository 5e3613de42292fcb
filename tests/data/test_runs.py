import random

import numpy as np
import pandas as pd
import pytest
import pytrec_eval

from ltr.data.formats.qrels import read_qrels, write_qrels
from ltr.data.formats.runs import read_run, validate_run, write_run
from ltr.errors import InputError

PAIRS = [["1", "b"], ["1", "007"], ["2", "c"]]
CANDIDATES = pd.DataFrame(PAIRS, columns=["query_id", "question_id"])
LINES = "1\tb\n1\t007\n2\tc\n"


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("my run\n" + LINES, "my run"),
        ('"BM25 with k1 2 0.75\n' + LINES, '"BM25 with k1 2 0.75'),
        ("my run\t\n" + LINES.rstrip(), "my run"),
        ("\n" + LINES, ""),
        (LINES, ""),
        (LINES.replace("\t", " "), ""),
        ("my run\n" + LINES.replace("\t", " "), "my run"),
        ("d\n1\tb\n2\tc\n1\t007\n", "d"),
        ("1 Q0 007 1 -1 tag\n2\tQ0\tc\t1\t  5\ttag and more\n1 Q0 b 2 1e1 tag\n", "tag"),
        ("<SYSDESC>x</SYSDESC>\n1 0 b 1 2 t\n1 0 007 2 1 t\n2 0 c 1 1 t\n", "<SYSDESC>x</SYSDESC>"),
        ("qid,docno,score\n1,007,1\n1,b,2\n2,c,1\n", ""),
        ('"","qid","docno","score"\n"1","1","007",1\n"2","1","b",2\n"3","2","c",1\n', ""),
        ("My run\n\nqid,docno,score\n1,007,1\n1,b,2\n2,c,1\n", ""),
        ("qid;docno;score\n1;007;1\n1;b;2\n2;c;1\n", ""),
        ("qid docno score\n1 007 1\n1 b 2\n2 c 1\n", ""),
        ("qid\tdocno\trank\tscore\tbm25\n1\t007\t2\t1\t9\n1\tb\t1\t2\t8\n2\tc\t1\t1\t7\n", ""),
        ("qid Q0 docno rank score tag\n1 Q0 007 2 1 t\n1 Q0 b 1 2 t\n2 Q0 c 1 1 t\n", ""),
        ("qid,docno,score,query\n1,007,1,top 10 of 2019 2020\n1,b,2,a\n2,c,1,b\n", ""),
        ("qid\tdocno\trank\n1\t007\t1\n1\tb\t0\n2\tc\t0\n", ""),
    ],
)
def test_the_forms_of_a_run(write, text, description):
    run = read_run(write("run", text))
    assert run[["query_id", "question_id"]].to_numpy().tolist() == PAIRS
    assert run["rank"].tolist() == [1, 2, 1]
    assert run["score"][0] > run["score"][1]
    assert run.attrs["description"] == description


def test_ties_are_broken_as_trec_eval_breaks_them(write):
    chance = random.Random(0)
    ids = ["a", "B", "b", "10", "9", "a1", "年"]
    scores = {str(q): {name: float(chance.randrange(3)) for name in ids} for q in range(30)}
    lines = [f"{q} Q0 {d} 1 {s} t\n" for q, row in scores.items() for d, s in row.items()]
    chance.shuffle(lines)
    run = read_run(write("run", "".join(lines)))
    for name in ids:
        oracle = pytrec_eval.RelevanceEvaluator({q: {name: 1} for q in scores}, {"recip_rank"})
        ranks = {q: round(1 / row["recip_rank"]) for q, row in oracle.evaluate(scores).items()}
        assert run[run["question_id"] == name].set_index("query_id")["rank"].to_dict() == ranks


@pytest.mark.parametrize("form", ["ntcir", "trec"])
@pytest.mark.parametrize("name", ["run.txt", "run.txt.gz"])
def test_a_written_run_keeps_its_order_whatever_the_scores(tmp_path, form, name):
    scores = [np.inf, 3, 3, 3 - 1e-12, 0, 0, -2, -2, np.nan, np.nan]
    run = pd.DataFrame(
        {"query_id": ["b"] * 10 + ["a"] * 10, "question_id": list("abcdefghij") * 2}
    ).assign(score=scores * 2)
    write_run(run, tmp_path / name, format=form, description="two\nlines\there")
    again = read_run(tmp_path / name)
    pd.testing.assert_frame_equal(again.iloc[:, :2], run.iloc[:, :2])
    assert (np.diff(again["score"].to_numpy(np.float32).reshape(2, 10)) < 0).all()
    assert again.attrs["description"] == {"ntcir": "two lines here", "trec": "two_lines_here"}[form]
    assert form == "ntcir" or again["score"][11] == 3


def test_rows_that_were_sorted_by_new_scores_are_written_despite_their_old_ranks(tmp_path):
    write_run(CANDIDATES.assign(rank=[2, 1, 1], score=[2.0, 1.0, 1.0]), tmp_path / "run")
    assert (tmp_path / "run").read_text() == "ltr\n" + LINES


@pytest.mark.parametrize("order", [{"rank": [1, 1, 2]}, {"score": [2.0, 5.0, 1.0]}])
def test_rows_are_written_by_query_and_only_in_the_order_that_they_state(tmp_path, order):
    run = pd.DataFrame({"qid": ["1", "2", "1"], "docno": ["b", "c", "007"], **order})
    write_run(run, tmp_path / "run")
    assert (tmp_path / "run").read_text() == "ltr\n" + LINES
    with pytest.raises(InputError, match="query 1 are not in the order"):
        write_run(run[::-1], tmp_path / "run")


def test_an_id_with_a_space_fits_only_a_tab_separated_run(tmp_path):
    run, path = CANDIDATES.assign(question_id=["a b 1 2", "b", "c"], score=1.0), tmp_path / "run"
    with pytest.raises(InputError, match="'a b 1 2' holds a space"):
        write_run(run, path, format="trec")
    assert not list(tmp_path.iterdir())
    write_run(run, path)
    assert read_run(path)["question_id"][0] == "a b 1 2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("only a description\n", "no results"),
        ("d\n1\ta\n1\n", "run:3: found 1 column"),
        ("1 Q0 a 1 2 t\n1 Q0 b 2 nan t\n", "run:2: score 'nan'"),
        ("1 Q0 a 1 2 t\n1 Q0 a 2 1 t\n", "run:2: .* also on line 1"),
    ],
)
def test_bad_runs(write, text, message):
    with pytest.raises(InputError, match=message):
        read_run(write("run", text))


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("d\n2\tc\n1\t007\n1\tb", []),
        ("with\ta tab\n" + LINES, []),
        (LINES, ["run:1: the description is missing"]),
        ("\n" + LINES, ["run:1: the description is missing"]),
        ("d\n", ["run: 3 missing"]),
        ("d\n1\tb\n1\t7\n2\tc\n", ["run:3: 1 extra", "'007'"]),
        ("d\n" + LINES + "2\tb\n3\tc\n", ["run:5: 2 extra"]),
        ("d\n" + LINES + "2\tc\n", ["run:5: 1 repeated"]),
        ("d\n1\tb\n2\tc\n1\t007\n", ["run:4: 1 scattered"]),
        ("d\n" + LINES.replace("\t", " "), ["--format ntcir"]),
        ("1 Q0 b 1 2 t\n1 Q0 007 2 1 t\n2 Q0 c 1 1 t\n", ["--format ntcir"]),
    ],
)
def test_validation(write, text, problems):
    found = validate_run(write("run", text), CANDIDATES)
    assert all(part in problem for part, problem in zip(problems, found, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "1\tb\t2\n1\t007\t0\n2\tc\t1\n",
        "1 b L2\n1 007 L0\n2 c L1\n",
        "# TREC\n1 0 b 2\n1\t0\t007\t0\n2  0 c 1",
        "query-id\tcorpus-id\tscore\n1\tb\t2\n1\t007\t0\n2\tc\t1\n2\tc\t1\n",
        "qid iter docno rel\n1 0 b 2\n1 0 007 0\n2 0 c 1\n",
        "1,b,2\n1,007,0\n2,c,1.0\n",
    ],
)
def test_the_forms_of_qrels(write, text):
    expected = CANDIDATES.assign(grade=[2, 0, 1])
    pd.testing.assert_frame_equal(read_qrels(write("qrels", text)), expected)


@pytest.mark.parametrize(
    ("form", "line"), [("tsv", "1\tb\t2"), ("ntcir", "1 b L2"), ("trec", "1 0 b 2")]
)
def test_written_qrels(tmp_path, form, line):
    qrels, path = CANDIDATES.assign(grade=[2, 0, 1]), tmp_path / "qrels"
    write_qrels(qrels, path, format=form)
    assert path.read_text().splitlines()[0] == line
    pd.testing.assert_frame_equal(read_qrels(path), qrels)


def test_grades_that_disagree_or_do_not_fit_are_refused(write):
    with pytest.raises(InputError, match=r"qrels:2: .* other content"):
        read_qrels(write("qrels", "1\ta\t1\n1\ta\t2\n"))
    with pytest.raises(InputError, match=r"grade 0\.5"):
        write_qrels(CANDIDATES.assign(grade=0.5), None, format="trec")
