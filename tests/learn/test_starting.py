"""What a site without labels gets."""

import pandas as pd
import pytest

import ltr
from ltr.learn.starting import WEIGHTS

NO_LABELS = ltr.Recipe(labels="collection")


def untrained(folder, data):
    space = ltr.Workspace(folder, data)
    space.train(NO_LABELS)
    return space


@pytest.fixture(scope="module")
def city(public_data, tmp_path_factory):
    return untrained(tmp_path_factory.mktemp("city"), public_data("localgovfaq"))


def test_every_weight_is_of_a_feature_that_exists():
    names = set(ltr.list_features(semantic=True)["feature"])
    assert all(weights and set(weights) <= names for weights in WEIGHTS.values())


def test_training_with_labels_starts_from_it(sample, tmp_path):
    space = untrained(tmp_path, sample)
    run = space.rank(space.data.queries())
    space.train(ltr.Recipe(learner="untrained", without=["memory"]))
    again = space.rank(space.data.queries())
    top = [one[one["rank"] <= 5]["question_id"].tolist() for one in (run, again)]
    assert top[0] == top[1]


def test_the_best_of_poor_matches_scores_below_any_real_match(sample, tmp_path):
    space = untrained(tmp_path, sample)
    real = space.rank(space.data.queries(), depth=1)["score"]
    poor = space.rank(["火山 噴火", "将棋 定跡", "量子力学", "潜水艦 魚雷"], depth=1)["score"]
    assert len(poor) == 4 and poor.max() < real.quantile(0.1)


def test_a_questions_own_title_finds_it_first(city):
    questions = city.data.questions().set_index("question_id")["title"]
    asked = pd.concat([questions[["1486"]], questions.sample(200, random_state=0)]).to_dict()
    first = city.rank(asked, depth=1)
    assert questions[first["question_id"]].tolist() == list(asked.values())


def test_hidden_keywords_do_not_hide_a_title(tmp_path):
    rows = ["1,年金,ねんきん 老後 手続き 相談 窓口", "2,年金の額,年金", "3,ごみ,"]
    (tmp_path / "faq.csv").write_text("\n".join(["question_id,title,keywords", *rows]), "utf-8")
    space = ltr.Workspace(tmp_path / ".ltr", tmp_path / "faq.csv")
    table = space.features(ltr.Recipe(["lexical"]), queries=["年金"]).set_index("question_id")
    assert table["same_title"].to_dict() == {"1": 1, "2": 0}


def test_a_visitors_words_reach_household_rubbish(public_data, encoder, tmp_path):
    space = untrained(tmp_path, public_data("localgovfaq"))
    for text in ("ソファ 捨てたい", "家具 処分", "ソファーの捨て方"):
        assert {"1784", "1391"} & set(space.search(text)["question_id"])


def test_where_words_are_enough_it_is_no_worse_than_bm25(public_data, tmp_path):
    space = untrained(tmp_path, public_data("jsquad"))
    queries = space.data.queries()[:400]
    qrels = space.data.qrels().merge(queries[["query_id"]])
    runs = [space.rank(queries, model=name, depth=10) for name in ("default", "bm25")]
    ours, bm25 = (ltr.evaluate(run, qrels)["ndcg@10"].mean() for run in runs)
    assert ours >= bm25
