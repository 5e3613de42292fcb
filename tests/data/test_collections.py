"""Frames, SQuAD's JSON and Parquet shards. The text is model-written."""

import json

import numpy as np
import pandas as pd
import pytest

import ltr

PASSAGES = {"梅雨": "梅雨は初夏の長雨である。", "富士山": "富士山は日本で最も高い。"}
QUERIES = {"a": "初夏の長雨は何か", "b": "日本で最も高い山は"}
FRAME = pd.DataFrame({"doc_id": ["x", "y"], "title": [*PASSAGES], "text": [*PASSAGES.values()]})


def shards(folder, split, frame):
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(len(frame)):
        frame[n : n + 1].to_parquet(folder / f"{split}-{n:05}-of-{len(frame):05}.parquet")


def test_a_workspace_of_frames_works_without_them_afterwards(tmp_path):
    tables = {"questions": FRAME.set_index("doc_id"), "queries": QUERIES, "qrels": {"b": {"y": 2}}}
    run = ltr.Workspace(tmp_path, data=tables).rank(QUERIES, model="bm25")
    assert run["question_id"].tolist() == ["x", "y"]
    summary = ltr.Workspace(tmp_path).data.summary().to_dict()
    assert summary == {"questions": 2, "queries": 2, "judged pairs": 1}
    assert ltr.Workspace(tmp_path, data=FRAME[:1]).index().size == 1
    with pytest.raises(ltr.InputError, match="no column title"):
        ltr.Workspace(tmp_path, data=FRAME[["doc_id"]])
    with pytest.raises(ltr.InputError, match="needs a frame under 'questions'"):
        ltr.Workspace(tmp_path, data={"x": "text"})
    assert ltr.Workspace(tmp_path).index().size == 1


def test_a_frame_from_a_hub_may_hold_arrays(tmp_path):
    frame = FRAME.assign(tags=[np.array(["気象", "季節"]), np.array([])])
    questions = ltr.Workspace(tmp_path, data=frame).data.questions()
    assert questions["category"].tolist() == ["気象 | 季節", ""]


@pytest.mark.parametrize("form", ["file", "hub"])
def test_squad_gives_passages_queries_and_judgments(tmp_path, write, form):
    rows = [
        {"id": key, "question": text, "answers": {"text": [title], "answer_start": [0]}}
        | {"title": title, "context": f"{title} [SEP] {PASSAGES[title]}"}
        for (key, text), title in zip(QUERIES.items(), PASSAGES, strict=True)
    ]
    rows.append(rows[0] | {"id": "c", "answers": {"text": [], "answer_start": []}})
    if form == "hub":
        shards(tmp_path / "data", "train", pd.DataFrame(rows))
        path = next((tmp_path / "data").iterdir())
    else:
        rows[2] |= {"answers": [], "is_impossible": True}
        articles = [
            {"title": row["title"], "paragraphs": [{"qas": [row], "context": row["context"]}]}
            for row in rows
        ]
        path = write("valid-v1.1.json", json.dumps({"data": articles}))
    data = ltr.open_folder(tmp_path if form == "hub" else path)
    questions = data.questions()
    assert dict(zip(questions["title"], questions["body"], strict=True)) == PASSAGES
    for queries, qrels in [
        (data.queries(), data.qrels()),
        (ltr.read_queries(path), ltr.read_qrels(path)),
    ]:
        assert dict(zip(queries["query_id"], queries["text"], strict=True)) == QUERIES
        assert qrels["question_id"].tolist() == questions["question_id"].tolist()


def test_the_numbered_files_of_one_jaquad_split_are_one_set(write):
    for number, (key, title) in enumerate(zip(QUERIES, PASSAGES, strict=True)):
        asked = {"question": QUERIES[key], "id": key, "answers": [{"text": title}]}
        article = {"title": title, "paragraphs": [{"context": PASSAGES[title], "qas": [asked]}]}
        text = json.dumps({"version": "0.1.0", "data": [article]}, indent=2)
        folder = write(f"dev/jaquad_dev_{number:04}.json", text).parent
    data = ltr.open_folder(folder)
    assert data.questions()["body"].tolist() == [*PASSAGES.values()]
    assert len(data.collection_files()) == len(data.qrels()) == len(ltr.read_queries(folder)) == 2
    write("dev/jaquad_train_0000.json", text)
    with pytest.raises(ltr.InputError, match="the folder of one split"):
        ltr.open_folder(folder)


@pytest.mark.parametrize("place", ["", "data", "corpus", "questions"])
def test_a_table_may_come_in_shards(tmp_path, place):
    shards(tmp_path / place, "train", FRAME)
    data = ltr.open_folder(tmp_path)
    assert (data.questions()["question_id"].tolist(), len(data.collection_files())) == (
        ["x", "y"],
        2,
    )
    shards(tmp_path / place, "test", FRAME)
    with pytest.raises(ltr.InputError, match="keep one, or name it with --data"):
        ltr.open_folder(tmp_path)
    next(tmp_path.rglob("test-*")).unlink()
    with pytest.raises(ltr.InputError, match="1 of its 2 shards"):
        ltr.open_folder(tmp_path)


@pytest.mark.parametrize("judged", ["qrels", "data"])
def test_a_retrieval_set_as_a_hub_lays_it_out(tmp_path, judged):
    shards(tmp_path / "corpus", "corpus", FRAME)
    shards(tmp_path / "queries", "queries", pd.DataFrame({"_id": [*QUERIES], "text": "山"}))
    qrels = pd.DataFrame({"query-id": [*QUERIES], "corpus-id": ["x", "y"], "score": 1})
    shards(tmp_path / judged, "test", qrels)
    summary = ltr.open_folder(tmp_path).summary().to_dict()
    assert summary == {"questions": 2, "queries": 2, "judged pairs": 2}


def test_indexing_says_what_the_data_holds(cli, tmp_path, write):
    write("questions.csv", "id,title,created_at\n1,傘,2024-04-01\n2,杖,2016-06-10\n")
    write("queries.tsv", "a\t傘\n")
    write("clicks.tsv", "i\ta\t1\t1\t1\ni\ta\t2\t2\t0\n")
    said = cli("index", "--data", tmp_path, "--workspace", tmp_path / "space").err
    assert (
        "questions: 2; queries: 1; impressions: 1; clicks: 1; dates: 2016-06-10 to 2024-04-01"
        in said
    )
