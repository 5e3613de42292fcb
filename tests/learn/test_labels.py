"""Where labels come from, and that they reach no feature of their own query."""

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.learn.labels import sources
from ltr.learn.labels.pairs import label_candidates
from ltr.learn.labels.sources import read_labels


def log_of(texts, question_ids):
    queries = pd.DataFrame({"query_id": [f"live-{text}" for text in texts], "text": texts})
    clicks = queries[["query_id"]].assign(question_id=question_ids, rank=1, clicked=True)
    return queries.assign(before=pd.NaT), clicks


@pytest.mark.parametrize("also_training", [False, True])
def test_exported_queries_get_their_grades_and_no_feature_sees_them(
    trained, split_sample, also_training
):
    queries, qrels = split_sample.test_queries, split_sample.test_qrels
    given = pd.concat([qrels, trained.data.qrels()]) if also_training else qrels
    graded = trained.features(ltr.Recipe(features=["memory"], qrels=given), queries=queries)
    blind = trained.features(ltr.Recipe(features=["memory"]), queries=queries)
    pd.testing.assert_frame_equal(graded.drop(columns="grade"), blind.drop(columns="grade"))
    assert graded["grade"].sum() == graded.iloc[:, :2].merge(qrels)["grade"].sum() > 0


def test_qrels_of_more_test_queries_than_are_exported_only_give_grades(trained, split_sample):
    recipe = ltr.Recipe(features=["bm25"], qrels=split_sample.test_qrels)
    assert trained.features(recipe, queries=split_sample.test_queries[:3])["grade"].any()


def test_training_queries_that_are_exported_with_grades_are_cross_fitted(trained):
    queries, qrels = trained.data.queries(), trained.data.qrels()
    table = trained.features(ltr.Recipe(features=["memory"], qrels=qrels), queries=queries)
    assert 0 < table["memory_familiarity"].max() < 0.99  # A query is 1 to itself.


def test_a_file_of_clicks_and_a_log_are_both_used(sample, monkeypatch):
    monkeypatch.setattr(sources, "read_live_log", lambda _: log_of(["猫"], ["q001"]))
    recipe = ltr.Recipe(clicks=sample / "clicks.tsv", log="log")
    labels = read_labels(ltr.open_folder(sample), recipe)
    assert len(labels.table) == len(ltr.read_click_file(sample / "clicks.tsv")) + 1
    assert {"s001", "live-猫"} <= set(labels.queries["query_id"])


def test_a_logged_query_whose_questions_are_all_gone_is_skipped(trained, monkeypatch):
    log = log_of(["年金", "猫"], ["q069", "deleted"])
    monkeypatch.setattr(sources, "read_live_log", lambda _: log)
    labels = read_labels(trained.data, ltr.Recipe(log="log"))
    dataset = label_candidates(labels, trained.pipeline(None).retrieval, ltr.Recipe())
    assert [query.text for query in dataset.labelled.batch.queries] == ["年金"]
    assert np.isfinite(dataset.gains).all()
