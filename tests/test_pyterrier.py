"""The real PyTerrier, which starts Java only for its Terrier engine."""

import pandas as pd
import pytest

import ltr

pt = pytest.importorskip("pyterrier", reason="pyterrier is not installed")

from ltr.pyterrier import Ranker  # noqa: E402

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


def test_an_experiment_scores_it_as_we_do(trained, queries, split_sample):
    topics, qrels = queries.rename(columns=NAMES), split_sample.test_qrels.rename(columns=NAMES)
    qrels = qrels[qrels["qid"].isin(topics["qid"])].astype({"label": int})
    stage = Ranker(trained, "bm25", depth=20) >> Ranker(trained)
    table = pt.Experiment([stage], topics, qrels, ["ndcg_cut_10"], validate="error")
    ours = ltr.evaluate(stage(topics), qrels, "ndcg@10")["ndcg@10"].mean()
    assert table["ndcg_cut_10"][0] == pytest.approx(ours)
    assert not pt.java.started()


def test_a_frame_without_queries_is_refused(trained):
    with pytest.raises(pt.validate.InputValidationError):
        Ranker(trained)(pd.DataFrame({"qid": ["1"], "docno": ["2"]}))
