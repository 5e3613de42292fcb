"""Training on a site's log, with simulated visitors, as `eval.quality.nightly` does at length."""

import numpy as np
import pytest

import ltr
from eval.quality import nightly
from ltr.learn.labels.clicks import _doubted


@pytest.fixture
def site(sample, tmp_path):
    recipe = ltr.Recipe(["lexical", "memory", "trueskill"], candidates=30, trees=15)
    return nightly.Site(sample, tmp_path, recipe)


def test_scripted_clicks_cost_little_and_honest_ones_help(site):
    alone, among_others = nightly.scripted(site, (0, 500), (25,))
    assert alone["on 25"] == 0
    assert among_others["on 25"] > -0.01
    assert among_others["ndcg@10"] > alone["ndcg@10"] + 0.02


def test_a_worse_model_does_not_replace_the_one_in_use(site, cli):
    site.train()
    version, lists = site.space.store.version("default"), site.run(depth=20).groupby("query_id")
    site.record(
        (name, list(run["question_id"]), run["question_id"][-3:]) for name, run in [*lists] * 2
    )
    options = "--features", "lexical,memory,trueskill", "--depth", 30, "--trees", 15
    finished = cli("train", "--workspace", site.space.path, *options)
    assert finished.code == 0 and "Kept the model 'default' that is in use" in finished.err
    assert site.space.store.version("default") == version


def test_no_night_is_significantly_worse_while_questions_are_edited_and_deleted(site):
    nights = list(nightly.month(site, nights=2, searches=150, edit_every=1))
    assert all(night["high"] >= 0 for night in nights)
    assert nights[-1]["saved"] == "clicks"


def test_only_a_bounded_number_of_a_questions_clicks_is_doubted():
    docs, clicks = np.repeat([7, 8], [100, 2]), np.r_[np.ones(98), 9, 9, 1, 1]
    doubted = _doubted(docs, clicks)
    assert doubted.sum() == 60 and not doubted[98:].any()
