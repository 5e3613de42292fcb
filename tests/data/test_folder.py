import gzip
import json

import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.data.formats.qrels import drop_unknown
from ltr.errors import InputError


def listing(query, rank, question, answer=""):
    cells = [query, rank, question, '"題...', '抜粋"', "解決済み", "2016/11/13 03:35:34", "2", "9"]
    return "\t".join([*cells, "お金 > 年金", "a &gt; b", answer]) + "\n"


@pytest.mark.parametrize("prefix", ["OpenLiveQ", "OpenLiveQ2"])
def test_an_openliveq_folder(tmp_path, write, prefix):
    text = listing("A", "1", "x", "答え") + listing("A", "2", "y") + listing("B", "1", "x", "答え")
    data = write(f"{prefix}-question-data.tsv.gz", gzip.compress(text.encode()))
    for name, content in {
        "queries-train": "A\t年金\n",
        "queries-test": "B\t保険\n",
        "questions-train": "A\tx\nA\ty\n",
        "questions-test": "B\tx\n",
        "clickthrough": "A\tx\t31\t0.125\t0.4\t0.6\t0\t0\t0\t0\t0\t0\t1\n",
    }.items():
        write(f"{prefix}-{name}.tsv", content)
    folder = open_folder(tmp_path)
    (batch,) = folder.question_batches()
    assert batch.loc[1].drop("created_at").to_dict() == {
        **{"query_id": "A", "rank": 2, "question_id": "y", "title": '"題...', "snippet": '抜粋"'},
        **{"status": "solved", "updated_at": pd.Timestamp("2016-11-13 03:35:34"), "asker_id": ""},
        **{"answer_count": 2, "view_count": 9, "category": "お金 > 年金"},
        **{"body": "a &gt; b", "best_answer": ""},
    }
    assert folder.questions()["question_id"].tolist() == ["x", "y"]
    assert folder.queries()["query_id"].tolist() == ["A", "B"]
    assert folder.training_queries()["query_id"].tolist() == ["A"]
    assert folder.candidates()["query_id"].tolist() == ["A", "A", "B"]
    assert folder.clickthrough().loc[0, ["rank", "ctr", "age_60"]].tolist() == [31, 0.125, 1]
    assert (folder.kind, folder.qrels(), folder.answers()) == ("openliveq", None, None)
    assert (folder.collection_files(), len(folder.label_files())) == ([data], 5)


def test_a_beir_folder_keeps_its_test_judgments_out_of_training(tmp_path, write):
    write("corpus.jsonl", json.dumps({"_id": "d", "title": "", "text": "本文", "metadata": {}}))
    write("queries.jsonl", '{"_id": "a", "text": "x"}\n{"_id": "b", "text": "y"}\n')
    write("qrels/test.tsv", "query-id\tcorpus-id\tscore\nb\td\t1\n")
    assert open_folder(tmp_path).qrels()["query_id"].tolist() == ["b"]
    write("qrels/train.tsv", "query-id\tcorpus-id\tscore\na\td\t1\n")
    folder = open_folder(tmp_path)
    assert (folder.kind, folder.questions()["body"][0], len(folder.queries())) == (
        "beir",
        "本文",
        2,
    )
    assert folder.qrels()["query_id"].tolist() == ["a"]
    assert folder.training_queries()["query_id"].tolist() == ["a"]


@pytest.mark.usefixtures("small_blocks")
def test_best_answers_come_from_the_answers(tmp_path, write, caplog):
    write("questions.csv", "id,title,best_answer\n1,a,\n2,b,\n3,c,\n4,d,own\n5,e,\n")
    rows = ["1,0,9,popular", "2,0,1,low", "1,1,0,採用", "2,0,5,high", "4,1,1,other", "9,1,1,lost"]
    rows += [f"3,,,answer {n}" for n in range(5)]
    answers = write("answers.csv", "question_id,accepted,score,body\n" + "\n".join(rows))
    folder = open_folder(tmp_path)
    first_few = "answer 0\n\nanswer 1\n\nanswer 2"
    assert folder.questions()["best_answer"].tolist() == ["採用", "high", first_few, "own", ""]
    assert "1 unknown question(s), such as '9'" in caplog.text
    assert answers in folder.collection_files()
    assert folder.answers().shape == (11, 6)


def test_answers_without_text_are_labels(tmp_path, write):
    write("questions.csv", "id,title\n1,a\n")
    answers = write("answers.csv", "question_id,誰\n1,7.0\n1,\n")
    folder = open_folder(tmp_path, columns={"誰": "answers.user_id"})
    assert folder.answers()["user_id"].tolist() == ["7", ""]
    assert folder.label_files() == [answers]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["notes.csv"], "no questions here"),
        (["questions.csv", "questions.tsv.gz"], "both questions.csv and questions.tsv.gz"),
        (["OpenLiveQ-question-data.tsv", "OpenLiveQ2-queries-test.tsv"], "both OpenLiveQ rounds"),
    ],
)
def test_a_folder_that_is_not_clear(tmp_path, write, names, message):
    for name in names:
        write(name, "")
    with pytest.raises(InputError, match=message):
        open_folder(tmp_path)


def test_unknown_labels_are_counted_or_refused(caplog):
    labels = pd.DataFrame({"question_id": ["a", "x", "x"]})
    assert len(drop_unknown(labels, "question_id", labels["question_id"] == "a", "qrels")) == 1
    assert "2 of 3 rows name an unknown question (1 distinct), such as 'x'" in caplog.text
    with pytest.raises(InputError, match="3 of 3"):
        drop_unknown(labels, "question_id", labels["question_id"] == "b", "qrels")


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("localgovfaq", {"questions": 1786, "queries": 499}),
        ("travel", {"questions": 22_693, "answers": 41_138, "queries": 1710}),
        ("semeval", {"queries": 117, "candidates": 1170}),
        ("openliveq-sample", {"questions": 5, "queries": 2, "candidates": 4, "clickthrough": 5}),
    ],
)
def test_public_sets_have_their_published_sizes(public_data, name, sizes):
    folder = open_folder(public_data(name))
    assert {table: len(getattr(folder, table)()) for table in sizes} == sizes
