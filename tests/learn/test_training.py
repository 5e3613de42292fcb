import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.learn.feature_files import dataset_of
from ltr.learn.learners.lambdamart import BinnedRows, Boosting
from ltr.learn.splits import by_date, folds


def made_up(queries=60, size=20, seed=0, grade=lambda x: (x[:, 0] + x[:, 1] > 1) * 1.0):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(queries * size, 4))
    keys = {
        "query_id": np.repeat(np.arange(queries), size).astype(str),
        "question_id": np.arange(len(matrix)).astype(str),
        "grade": grade(matrix),
    }
    return pd.DataFrame(keys | dict(zip("abcd", matrix.T, strict=True)))


def ndcg_of(space, table):
    return ltr.evaluate(space.rank_table(table), table, ["ndcg@10"])["ndcg@10"].mean()


def test_trees_learn_what_no_linear_ranker_can(tmp_path):
    def middling(x):
        return (np.abs(x[:, 0]) < 0.3) * 1.0

    space = ltr.Workspace(tmp_path)
    training = space.train(table=made_up(200, grade=middling))
    assert training.table.loc["linear", "ndcg@10"] < 0.6
    assert ndcg_of(space, made_up(seed=1, grade=middling)) > 0.9
    assert training.importances["feature"][0] == "a"
    assert f"{training.table.loc['linear', 'ndcg@10']:.4f}</td>" in training._repr_html_()


@pytest.mark.parametrize("scale", [lambda g: g * 500, lambda g: g / 7, lambda g: 2 * g - 1])
def test_large_fractional_and_negative_grades_are_learned(scale, tmp_path):
    table = made_up()
    space = ltr.Workspace(tmp_path)
    space.train(table=table.assign(grade=scale(table["grade"])))
    assert ndcg_of(space, made_up(seed=1)) > 0.95


def test_rows_need_not_be_grouped_and_their_order_is_no_clue(tmp_path):
    noise = made_up(grade=lambda x: (np.random.default_rng(5).random(len(x)) < 0.2) * 1.0)
    table = noise.assign(a=0.0, b=np.round(noise["b"] / 9)).sort_values("grade", ascending=False)
    assert ltr.Workspace(tmp_path).train(table=table).table["ndcg@10"].max() < 0.5


def test_a_query_of_over_ten_thousand_rows_is_learned():
    rows = dataset_of(made_up(2, 10_500))
    trees = Boosting(BinnedRows(rows, np.zeros(len(rows.gains)), rows.weights, 0), {}).grow(20)
    assert np.corrcoef(trees.score(rows.matrix), rows.gains)[0, 1] > 0.3


def test_a_query_with_nothing_relevant_scores_zero_not_lightgbms_one(tmp_path):
    table = made_up()
    table.loc[table["query_id"].astype(int) < 30, "grade"] = 0
    quality = ltr.Workspace(tmp_path).train(table=table, folds=3).quality["model"]["ndcg@10"]
    assert quality[:30].max() == 0
    assert quality[30:].mean() > 0.9


def test_a_querys_own_labels_cannot_change_its_out_of_fold_scores(tmp_path):
    table = made_up()
    changed = table.assign(grade=table["grade"].mask(table["query_id"] == "7", 1 - table["grade"]))
    runs = [ltr.Workspace(tmp_path).train(table=one, folds=3).run for one in (table, changed)]
    pd.testing.assert_frame_equal(*(run[run["query_id"] == "7"] for run in runs))
    assert not runs[0].equals(runs[1])


def test_where_the_model_loses_to_the_given_order_that_order_is_kept(sample, tmp_path):
    source = ltr.Workspace(tmp_path / "source", sample)
    run = source.rank(source.data.queries(), model="bm25", depth=20).sample(frac=1, random_state=1)
    run = run.sort_values("query_id", kind="stable")[["query_id", "question_id"]]
    data = tmp_path / "data"
    data.mkdir()
    for name in ("questions.jsonl", "queries.tsv"):
        (data / name).write_bytes((sample / name).read_bytes())
    run.to_csv(data / "candidates.tsv", sep="\t", header=False, index=False)
    ltr.write_qrels(run.drop_duplicates("query_id").assign(grade=1), data / "qrels.tsv")
    space = ltr.Workspace(tmp_path / "space", data)
    assert space.train(ltr.Recipe(features=["bm25"])).ranker.system == "given"
    assert space.rank(space.data.queries())["question_id"].tolist() == run["question_id"].tolist()


def test_where_the_model_loses_to_bm25_it_is_not_used(split_sample, tmp_path):
    space = ltr.Workspace(tmp_path, split_sample.folder)
    assert space.train(ltr.Recipe(features=["popularity"])).ranker.system == "bm25"
    for text in split_sample.test_queries["text"][:5]:
        ours, bm25 = (space.search(text, model=model) for model in ("default", "bm25"))
        pd.testing.assert_frame_equal(
            ours[["question_id", "score"]], bm25[["question_id", "score"]]
        )


def test_nothing_to_learn_is_refused(tmp_path):
    with pytest.raises(ltr.InputError, match="nothing to learn"):
        ltr.Workspace(tmp_path).train(table=made_up().assign(grade=0))


def test_folds_cover_each_query_once_and_keep_families_together():
    family = np.random.default_rng(0).integers(0, 30, 100)
    parts = list(folds(family, 5, 0))
    assert sorted(np.concatenate([held_out for _, held_out in parts])) == list(range(100))
    assert all(not set(family[first]) & set(family[second]) for first, second in parts)


def test_dated_queries_are_tested_on_the_latest():
    days = np.random.default_rng(0).permutation(400)
    queries = [type("Query", (), {"before": np.datetime64(int(day), "D")}) for day in days]
    ((training, held_out),) = by_date(queries, np.arange(400), 0.25)
    assert (days[training].max(), days[held_out].min()) == (299, 300)


def test_ablation_finds_the_columns_that_matter(tmp_path):
    gains = ltr.Workspace(tmp_path).ablate(table=made_up(), folds=2).set_index("added")
    assert (gains.loc[["a", "b"], "low"] > 0.05).all()
    assert (gains.loc[["c", "d"], "gain"].abs() < 0.02).all()


def test_tuning_starts_from_the_defaults_and_its_result_trains(tmp_path):
    space, table = ltr.Workspace(tmp_path), made_up()
    tuning = space.tune(seconds=1, table=table)
    assert tuning.trials["learning_rate"][0] == 0.05
    best = tuning.trials.loc[tuning.trials["ndcg@10"].idxmax()]
    assert tuning.parameters["lambda_l2"] == best["lambda_l2"]
    space.train(ltr.Recipe(parameters=tuning.parameters), table=table)
    assert ndcg_of(space, made_up(seed=1)) > 0.9
