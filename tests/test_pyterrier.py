"""The real PyTerrier, which starts Java only for its Terrier engine."""

import pickle

import pandas as pd
import pytest

import ltr

pt = pytest.importorskip("pyterrier", reason="pyterrier is not installed")

from ltr.pyterrier import Ranker, to_pyterrier  # noqa: E402

NAMES = {"query_id": "qid", "question_id": "docno", "text": "query", "grade": "label"}


@pytest.fixture(scope="module")
def queries(split_sample):
    return split_sample.test_queries[["query_id", "text"]][:8]


def test_it_retrieves_what_rank_does(trained, queries):
    results = Ranker(trained, depth=5)(queries.rename(columns=NAMES))
    run = trained.rank(queries, depth=5)
    assert results["docno"].tolist() == run["question_id"].tolist()
    assert results["score"].tolist() == run["score"].tolist()
    assert results["rank"].tolist() == (run["rank"] - 1).tolist()
    assert set(results["query"]) == set(queries["text"])


def test_it_reranks_an_earlier_stage_whatever_the_order_of_its_rows(trained, queries):
    shuffle = pt.apply.generic(lambda rows: rows.sample(frac=1, random_state=0).assign(note="kept"))
    pipeline = Ranker(trained, "bm25") % 10 >> shuffle >> Ranker(trained.path)
    results = pipeline(queries.rename(columns=NAMES)).sort_values(["qid", "rank"])
    first = trained.rank(queries, model="bm25", depth=10)
    run = trained.rank(queries, first).sort_values(["query_id", "rank"])
    assert results["docno"].tolist() == run["question_id"].tolist()
    assert results["docno"].tolist() != first["question_id"].tolist()
    assert set(results["note"]) == {"kept"}


def test_an_experiment_scores_it_as_we_do(trained, queries, sample):
    topics, qrels = to_pyterrier(queries), ltr.read_qrels(sample / "qrels.tsv")
    stage = Ranker(trained, "bm25", depth=20) >> Ranker(trained)
    table = pt.Experiment([stage], topics, qrels, ["ndcg_cut_10"], validate="error")
    qrels = qrels[qrels["query_id"].isin(topics["qid"])]
    ours = ltr.evaluate(stage(topics), qrels, "ndcg@10")["ndcg@10"].mean()
    assert table["ndcg_cut_10"][0] == pytest.approx(ours)
    assert pt.Experiment([stage], topics, qrels, ["ndcg_cut_10"], batch_size=3).iloc[0, 1] == (
        pytest.approx(ours)
    )
    assert list(qrels.merge(queries[["query_id"]])) == ["query_id", "question_id", "grade"]
    assert not pt.java.started()


def test_a_frame_without_queries_is_refused(trained):
    with pytest.raises(pt.validate.InputValidationError):
        Ranker(trained)(pd.DataFrame({"qid": ["1"], "docno": ["2"]}))


def test_it_gives_the_text_for_a_neural_reranker(trained, queries):
    stage = Ranker(trained, "bm25", depth=3)
    by_length = pt.apply.doc_score(lambda row: len(row["text"]))
    results = (stage >> pt.text.get_text(stage) >> by_length)(to_pyterrier(queries))
    questions = trained.data.questions().set_index("question_id").loc[results["docno"]]
    assert results["title"].tolist() == questions["title"].tolist()
    for text, answer in zip(results["text"], questions["best_answer"], strict=True):
        assert text.endswith(answer)
    only = pt.text.get_text(stage, "category")(stage(to_pyterrier(queries)))
    assert "category" in only and "text" not in only
    with pytest.raises(ltr.InputError, match="no question nowhere"):
        pt.text.get_text(stage)(pd.DataFrame({"qid": ["1"], "docno": ["nowhere"]}))


def test_two_stages_save_their_results_apart(trained, queries, sample, tmp_path):
    stages = [Ranker(trained, "bm25", depth=1), Ranker(trained, "bm25", depth=20)]
    inputs = to_pyterrier(queries), ltr.read_qrels(sample / "qrels.tsv")
    table = pt.Experiment(stages, *inputs, ["num_ret"], save_dir=str(tmp_path))
    assert table["num_ret"][0] == len(queries) < table["num_ret"][1]
    assert len(list(tmp_path.glob("*.res.gz"))) == 2


def test_a_used_stage_can_be_pickled(trained, queries):
    stage, topics = Ranker(trained, depth=4), to_pyterrier(queries)
    results = stage(topics)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(stage))(topics), results)
