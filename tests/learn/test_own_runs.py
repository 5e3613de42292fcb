"""A researcher's own first stage, scores, learner and click labels."""

import html
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import ltr


@pytest.fixture(scope="module")
def space(trained, tmp_path_factory):
    path = shutil.copytree(trained.path, tmp_path_factory.mktemp("own") / "space")
    space = ltr.Workspace(path, trained.data.path)
    space.current_index()  # From here on, the copy remembers where its data is.
    return space


@pytest.fixture(scope="module")
def runs(space, sample, tmp_path_factory):
    """A first stage for all of the sample's queries, and scores that nearly know the grades."""
    folder = tmp_path_factory.mktemp("runs")
    first = space.rank(sample / "queries.tsv", model="bm25", depth=15)
    grades = first.merge(ltr.read_qrels(sample / "qrels.tsv"), how="left")["grade"].fillna(0)
    noisy = first.assign(score=grades + np.random.default_rng(0).normal(0, 0.2, len(first)))
    noisy = noisy.sort_values(["query_id", "score"], ascending=[True, False])
    ltr.write_run(first, folder / "first.trec", format="trec")
    ltr.write_run(noisy.drop(columns="rank"), folder / "neural.trec", format="trec")
    return folder / "first.trec", folder / "neural.trec"


def test_a_first_stage_and_scores_give_an_out_of_fold_run(space, runs, cli, tmp_path, split_sample):
    own = "--candidates", runs[0], "--scores", f"neural={runs[1]}", "--model", "own"
    options = (
        "--features",
        "bm25",
        "--folds",
        3,
        "--trees",
        7,
        "--output",
        tmp_path / "oof",
        "--json",
    )
    finished = cli("train", "--workspace", space.path, *own, *options)
    assert "7 trees" in finished.err and "better than the given order" in finished.err
    means, run = json.loads(finished.out)["mean"], ltr.read_run(tmp_path / "oof")
    first, qrels = ltr.read_run(runs[0]), space.data.qrels()
    assert len(run.merge(first, on=["query_id", "question_id"])) == len(run)
    for system, ranked in (("model", run), ("given", first)):
        ndcg = ltr.evaluate(ranked, qrels)["ndcg@10"].mean()
        assert means[system]["ndcg@10"] == pytest.approx(ndcg, abs=1e-4)
    assert means["model"]["ndcg@10"] > means["given"]["ndcg@10"] + 0.08
    with pytest.raises(ltr.InputError, match="--scores neural="):
        space.rank(split_sample.test_queries, model="own")


@pytest.mark.parametrize("option", ["first_stage", "scores"])
def test_a_run_that_lacks_the_queries_is_refused(space, runs, split_sample, option):
    others = ltr.read_run(runs[1]).merge(split_sample.test_queries[["query_id"]])
    given = {option: others if option == "first_stage" else {"neural": others}}
    with pytest.raises(ltr.InputError, match="give a run of the"):
        space.train(ltr.Recipe(features=["bm25"], **given))


def test_scores_are_exported_and_ablated(space, runs):
    recipe = ltr.Recipe(features=["bm25"], first_stage=runs[0], scores={"neural": runs[1]})
    table = space.features(recipe).merge(ltr.read_run(runs[1]))
    np.testing.assert_allclose(table["scores_neural"], table["score"], rtol=1e-6)
    assert space.ablate(recipe, folds=2).set_index("added").loc["scores_neural", "low"] > 0.05


def test_k1_and_b_reach_the_feature_and_the_baseline(space):
    queries, qrels = space.data.queries(), space.data.qrels()
    recipe = ltr.Recipe(features=["bm25"], k1=0.1, b=0.0, learner="linear", retriever="bm25")
    table = space.train(recipe, model="k1").table
    run = space.rank(queries, model="bm25", k1=0.1, b=0.0)
    assert table.loc["bm25", "ndcg@10"] == pytest.approx(ltr.evaluate(run, qrels)["ndcg@10"].mean())
    usual, flat = (space.features(r) for r in (ltr.Recipe(["bm25"], retriever="bm25"), recipe))
    assert flat["bm25"].max() != pytest.approx(usual["bm25"].max(), rel=0.1)


def test_each_kind_of_click_label_is_what_its_rule_says(space):
    rates = pd.DataFrame(
        {"question_id": ["q001", "q002", "q003", "q004"], "rank": [1, 5, 10, 11]}
    ).assign(query_id="s001", ctr=[0.4, 0.3, 0.05, 0.2])

    def grades(**options):
        table = space.features(ltr.Recipe(features=["bm25"], clicks=rates, **options))
        return table.sort_values("question_id")["grade"].tolist()

    # Over exp(-rank / 10) the rates are .442, .495 and .136. Rank 11 is dropped.
    assert grades(click_labels="organisers") == [3, 4, 1]
    assert grades(click_labels="raw") == [4, 3, 0, 2]
    assert np.argmax(grades(bias="none")) == 0 and grades(bias="power")[0] == 0


def test_the_report_opens_with_a_verdict_and_names_what_drives_the_model(space, cli, tmp_path):
    options = "--features", "lexical", "--model", "shown", "--report", tmp_path / "page.html"
    assert cli("train", "--workspace", space.path, *options).code == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.index("the model ranks better than BM25") < page.index("<table")
    assert "matching words and characters" in page
    assert ltr.list_features(["lexical"]).set_index("feature")["description"][
        "all_bm25f"
    ] in html.unescape(page)
