from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ltr.data.folder import open_folder
from ltr.data.formats.queries import conform_queries
from ltr.features.batch import Batch, Labelled
from ltr.features.ratings import IrtGroup, TrueSkillGroup
from ltr.index.writing.build import build_index
from ltr.index.writing.update import update_index
from ltr.learn.recipe import Recipe
from ltr.learn.splits import folds
from ltr.query.analysis import analyse
from ltr.text.analyser import AnalyserSettings
from ltr.workspace import Workspace

SIZE = 400
HARD = np.arange(SIZE) % 2 == 0
BOTH = pytest.mark.parametrize("kind", [TrueSkillGroup, IrtGroup])


def site(folder, *, threads):
    """Questions on tax are hard: nobody answers them, or novices fail and an expert wins."""
    ids = [f"q{n}" for n in range(SIZE)]
    titles = [f"{'tax' if hard else 'beach'} word{n}" for n, hard in enumerate(HARD)]
    questions = pd.DataFrame({"question_id": ids, "title": titles})
    if threads:
        questions["asker_id"] = [f"asker{n}" for n in range(SIZE)]
        easy = [(f"q{n}", f"novice{n}", 1, 1) for n in np.flatnonzero(~HARD)]
        hard = [
            (f"q{n}", user, int(user == "expert"), 0)
            for n in np.flatnonzero(HARD)
            for user in ("expert", f"first{n}", f"second{n}", f"third{n}")
        ]
        columns = ["question_id", "user_id", "accepted", "score"]
        pd.DataFrame(easy + hard, columns=columns).to_csv(folder / "answers.csv", index=False)
    else:
        questions["answer_count"] = np.where(HARD, 0, 4)
        questions["status"] = np.where(HARD, "open", "solved")
    questions.to_csv(folder / "questions.csv", index=False)
    data = open_folder(folder)
    return data, build_index(data, folder / "index", AnalyserSettings("en"))


@pytest.fixture(scope="module", params=[True, False], ids=["threads", "crowds"])
def any_site(request, tmp_path_factory):
    return site(tmp_path_factory.mktemp("site"), threads=request.param)


def batch_of(index, lists):
    lists = np.atleast_2d(lists)
    queries = analyse(index, conform_queries(["tax beach"] * len(lists)))
    docs = index.docs_of(f"q{n}" for n in lists.ravel())
    return Batch(queries, np.arange(len(lists) + 1) * lists.shape[1], docs)


def columns(group, batch, state):
    return pd.DataFrame(group.compute(batch, state), columns=[f.name for f in group.features()])


def correlation(first, second):
    return np.corrcoef(first, second)[0, 1]


@BOTH
def test_difficulty_follows_the_evidence(any_site, kind):
    data, index = any_site
    group, batch = kind(index), batch_of(index, np.arange(SIZE))
    state = group.prepare(data)
    assert correlation(columns(group, batch, state).iloc[:, 0], HARD) > 0.8
    shown = group.difficulty(batch.docs, state)
    assert 0 <= shown[~HARD].mean() < 0.35 < 0.65 < shown[HARD].mean() <= 1


@BOTH
def test_the_placebo_forgets_outcomes(tmp_path, kind):
    data, index = site(tmp_path, threads=False)
    group = kind(index, placebo_seed=1)
    difficulty = group.compute(batch_of(index, np.arange(SIZE)), group.prepare(data))[:, 0]
    assert abs(correlation(difficulty, HARD)) < 0.2


@BOTH
def test_state_outlives_the_index_and_new_questions_are_estimated(tmp_path, kind):
    data, index = site(tmp_path, threads=False)
    state = kind(index).prepare(data)
    before = kind(index).compute(batch_of(index, [50, 51]), state)
    pd.DataFrame({"question_id": ["q900", "q901"], "title": ["tax return", "beach hut"]}).to_csv(
        tmp_path / "new.csv", index=False
    )
    added = open_folder(tmp_path / "new.csv").question_batches()
    index = update_index(index.folder, add=added, remove=["q0", "q2", "q4"])
    after = kind(index).compute(batch_of(index, [50, 51, 900, 901]), state)
    np.testing.assert_array_equal(after[:2], before)
    assert after[2, 0] - after[3, 0] > 0.5 * (before[0, 0] - before[1, 0]) > 0
    assert after[2:, 1].min() > before[:, 1].max()


def cross_fitted(group, labelled):
    """The columns, and the same from a state that has seen the labels."""
    batch = labelled.batch
    seen = columns(group, batch, group.learn({}, labelled))
    unseen = seen.copy()
    for others, own in folds(np.arange(len(batch.queries)), 4, 0):
        state = group.learn({}, labelled.take(others))
        unseen.iloc[batch.pairs_of(own)] = group.compute(batch.take(own), state)
    return (frame.dropna(axis=1) for frame in (unseen, seen))


def clicks(index, attractive):
    random = np.random.default_rng(0)
    lists = np.array([random.choice(SIZE, 20, replace=False) for _ in range(120)])
    gains = (random.random(lists.size) < attractive[lists.ravel()]).astype(np.float32)
    return Labelled(batch_of(index, lists), gains, np.ones_like(gains), "clicks")


@BOTH
def test_random_labels_do_not_leak_through_cross_fitting(any_site, kind):
    labelled = clicks(any_site[1], np.full(SIZE, 0.15))
    unseen, seen = (
        frame.apply(correlation, second=labelled.gains).abs().max()
        for frame in cross_fitted(kind(any_site[1]), labelled)
    )
    assert unseen < 0.07 < 0.25 < seen


@BOTH
def test_a_favourite_of_other_queries_stands_out_but_not_for_the_placebo(any_site, kind):
    labelled = clicks(any_site[1], np.where(np.arange(SIZE) % 7 == 0, 0.9, 0.02))
    real, placebo = (
        next(cross_fitted(kind(any_site[1], seed), labelled)).apply(
            correlation, second=labelled.gains
        )
        for seed in (None, 1)
    )
    assert real.abs().max() > 0.5
    assert placebo.abs().max() < 0.25  # It still knows which lists had more clicks.


@BOTH
def test_pairs_that_nobody_saw_teach_nothing(any_site, kind):
    labelled, group = clicks(any_site[1], np.full(SIZE, 0.5)), kind(any_site[1])
    unseen = Labelled(labelled.batch, labelled.gains, 0 * labelled.weights, "clicks")
    assert np.isnan(group.compute(labelled.batch, group.learn({}, unseen))).all()


def openliveq(folder, attraction):
    """80 training and 5 test queries, listing 12 of 100 questions. The text tells nothing."""
    random, files = np.random.default_rng(0), defaultdict(list)
    for number in range(85):
        query, part = f"OLQ-{number:04}", "train" if number < 80 else "test"
        files[f"queries-{part}"].append((query, f"野球 {number + 1000}"))
        for rank, n in enumerate(random.choice(100, 12, replace=False), 1):
            text, status = "野球" + " 試合" * (n % 4), ("解決済み", "回答受付中")[n % 2]
            facts = status, "2016/11/13 03:35:34", n % 5, 10, "スポーツ"
            files[f"questions-{part}"].append((query, f"q{n}"))
            files["question-data"].append((query, rank, f"q{n}", text, text, *facts, text, text))
            shares = 0.5, 0.5, 1, *[0] * 6
            files["clickthrough"].append((query, f"q{n}", 1, f"{attraction(n):.3f}", *shares))
    for name, rows in files.items():
        pd.DataFrame(rows).to_csv(
            folder / f"OpenLiveQ-{name}.tsv", sep="\t", header=False, index=False
        )
    return Workspace(folder / "workspace", folder)


RECIPE = Recipe(features=["bm25", "trueskill", "irt"], learner="linear")


def test_both_groups_vary_among_openliveq_test_candidates(tmp_path):
    workspace = openliveq(tmp_path, lambda n: n % 7 / 20)
    pairs = workspace.features(RECIPE, queries=tmp_path / "OpenLiveQ-queries-test.tsv")
    names = [
        "ts_difficulty",
        "ts_appeal",
        "irt_difficulty",
        "irt_easy_to_reject",
        "irt_hard_to_find",
    ]
    assert (pairs.groupby("query_id")[names].nunique() > 2).all().all()


def test_shuffled_clicks_give_no_cross_validated_gain(tmp_path_factory):
    def gain(attraction):
        table = openliveq(tmp_path_factory.mktemp("data"), attraction).ablate(
            RECIPE, groups=["irt"], folds=2
        )
        return table.set_index(["added", "to"]).loc["ratings", "text"]

    random = np.random.default_rng(1)
    assert gain(lambda n: n % 7 / 20)["low"] > 0.05
    assert gain(lambda n: random.integers(7) / 20)["low"] < 0


def dated_site(folder, size, seed):
    """One thread a day. Those from day 200 on, and answers given by then, depend on `seed`."""
    folder.mkdir()
    days, rows = pd.date_range("2020-01-01", periods=SIZE), []
    for n in range(size):
        random = np.random.default_rng([n, seed * (n >= 200)])
        for place, user in enumerate(random.choice(20, 3, replace=False)):
            rows.append((f"q{n}", f"u{user}", int(place == 0), random.integers(9), days[n]))
        rows.append((f"q{n}", f"u{20 + seed}", 0, 50 * seed, days[max(n, 200)]))
    names = ["question_id", "user_id", "accepted", "score", "created_at"]
    pd.DataFrame(rows, columns=names).to_csv(folder / "answers.csv", index=False)
    questions = pd.DataFrame({"question_id": [f"q{n}" for n in range(size)], "title": "tax"})
    questions.assign(created_at=days[:size]).to_csv(folder / "questions.csv", index=False)
    data = open_folder(folder)
    return data, build_index(data, folder / "index", AnalyserSettings("en"))


@BOTH
def test_a_dated_query_sees_nothing_that_happened_later(tmp_path, kind):
    def rated_on(site, day):
        data, index = site
        group, batch = kind(index), batch_of(index, np.arange(200))
        date = None if day is None else np.datetime64("2020-01-01") + day
        batch = replace(batch, queries=[replace(batch.queries[0], before=date)])
        return group.compute(batch, group.prepare(data))[:, :3]

    one, other = dated_site(tmp_path / "a", 300, 1), dated_site(tmp_path / "b", SIZE, 2)
    early = rated_on(one, 200)
    np.testing.assert_array_equal(early, rated_on(other, 200))
    assert len(np.unique(early[:, 0])) > 100
    assert not np.allclose(rated_on(one, 290), rated_on(other, 290), equal_nan=True)
    np.testing.assert_array_equal(rated_on(one, 500), rated_on(one, None))
    assert np.isnan(rated_on(one, 3)).all()
