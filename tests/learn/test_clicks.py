"""Learning from OpenLiveQ's files, whose clicks are simulated here."""

import shutil

import numpy as np
import pandas as pd
import pytest

import ltr

RECIPE = ltr.Recipe(["letor", "question", "lexical", "memory", "audience"], trees=15)


@pytest.fixture(scope="module")
def space(openliveq, tmp_path_factory):
    space = ltr.Workspace(tmp_path_factory.mktemp("clicks"), openliveq)
    space.train(RECIPE)
    return space


@pytest.fixture(scope="module")
def test_queries(openliveq):
    return ltr.read_queries(openliveq / "OpenLiveQ-queries-test.tsv")


@pytest.fixture(scope="module")
def ndcg(split_sample):
    return lambda run: ltr.evaluate(run, split_sample.test_qrels, ["ndcg@10"])["ndcg@10"].mean()


def test_clicks_teach_relevance_and_not_the_present_order(space, test_queries, ndcg):
    run = space.rank(test_queries)
    assert ndcg(run) > ndcg(space.rank(test_queries, model="bm25")) + 0.03
    given = space.data.candidates().assign(given=lambda c: c.groupby("query_id").cumcount())
    assert abs(run.merge(given)[["rank", "given"]].corr().iloc[0, 1]) < 0.15
    assert all("rank" not in ranker.columns for ranker in space.searcher().model.rankers.values())


def test_the_run_is_fit_to_submit(space, test_queries, openliveq, tmp_path):
    ltr.write_run(space.rank(test_queries), tmp_path / "run.tsv", description="a run")
    candidates = ltr.read_candidates(openliveq / "OpenLiveQ-questions-test.tsv")
    assert ltr.validate_run(tmp_path / "run.tsv", candidates) == []


def test_a_free_query_is_ranked_without_the_inputs_that_it_lacks(space, test_queries, ndcg):
    rankers = space.searcher().model.rankers
    assert "snippet_bm25" in rankers["rerank"].columns
    assert not any(name.startswith("snippet") for name in rankers["retrieve"].columns)
    free = test_queries.assign(text=test_queries["text"] + "？")  # Same ids, other text.
    run = space.rank(free)
    assert run["rank"].max() > 20
    assert ndcg(run) > ndcg(space.rank(free, model="bm25")) + 0.03


def test_clicks_on_test_queries_count_only_when_asked(
    space, openliveq, test_queries, ndcg, tmp_path
):
    folder = shutil.copytree(openliveq, tmp_path / "data")
    clicks = space.data.clickthrough()
    others = clicks[~clicks["query_id"].isin(test_queries["query_id"])]
    ltr.write_clickthrough(others, folder / "OpenLiveQ-clickthrough.tsv")
    blind = ltr.Workspace(tmp_path / "blind", folder)
    blind.train(RECIPE)
    pd.testing.assert_frame_equal(blind.rank(test_queries), space.rank(test_queries))
    asked = space.rank(test_queries, use_clicks=True)
    assert ndcg(asked) > ndcg(space.rank(test_queries))
    assert len(asked.merge(space.data.candidates())) == len(space.rank(test_queries))


def test_shuffled_labels_give_learned_features_nothing_to_leak(space, sample):
    random = np.random.default_rng(0)
    pairs = space.data.candidates()
    qrels = pairs.assign(grade=(random.random(len(pairs)) < 0.15) * 1.0)
    recipe = ltr.Recipe(features=["memory", "trueskill", "irt"], qrels=qrels, learner="linear")
    table = space.train(recipe, model="shuffled", folds=3).table
    assert table.loc["linear", "low"] < 0
    assert abs(table.loc["linear", "lead"]) < 0.08


def test_both_rating_groups_vary_among_test_candidates(space, test_queries):
    table = space.features(ltr.Recipe(features=["trueskill", "irt"]), queries=test_queries)
    spreads = table.groupby("query_id")[["ts_difficulty", "irt_difficulty"]].std()
    assert (spreads.median() > 0.01).all()


def test_a_raw_log_teaches_too(split_sample, sample, ndcg, tmp_path):
    clicks = ltr.read_click_file(sample / "clicks.tsv")
    space = ltr.Workspace(tmp_path, split_sample.folder)
    space.train(ltr.Recipe(["lexical", "memory"], clicks=clicks, learner="linear"))
    queries = split_sample.test_queries
    assert ndcg(space.rank(queries)) > ndcg(space.rank(queries, model="bm25"))


def test_of_too_many_queries_the_most_clicked_are_kept(split_sample, sample, tmp_path, monkeypatch):
    monkeypatch.setattr("ltr.learn.labels.pairs._MOST_RETRIEVED_PAIRS", 10 * 200)
    space, clicks = (
        ltr.Workspace(tmp_path, split_sample.folder),
        ltr.read_click_file(sample / "clicks.tsv"),
    )
    kept = space.features(ltr.Recipe(features=["bm25"], clicks=clicks))["query_id"].unique()
    counts = clicks.groupby("query_id")["clicked"].sum()[space.data.queries()["query_id"]]
    assert len(kept) == 10
    assert counts[kept].min() >= counts.drop(kept).max()


def test_clicks_are_exported_as_whole_grades(space, tmp_path):
    ltr.write_letor(space.features(ltr.Recipe(features=["bm25"])), tmp_path / "train.txt")
    assert set(ltr.read_qrels(tmp_path / "train.txt")["grade"]) == {0, 1, 2, 3, 4}
