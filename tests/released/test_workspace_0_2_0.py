"""A workspace that release 0.2.0 wrote opens whole, and its nightly job keeps running."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.online.live import read_impressions


def titles():
    index = ltr.Workspace().current_index()
    questions = index.questions(np.arange(index.size))
    return dict(zip(questions["question_id"], questions["title"], strict=True))


def first_title(text):
    return ltr.Workspace().search(text)["title"][0]


@pytest.mark.parametrize("has_data", [True, False])
def test_questions_keep_their_ids_and_each_model_ranks_as_well_as_it_did(site, has_data):
    if not has_data:
        Path("faq.csv").unlink()
    now = titles()
    assert site["titles"].items() <= now.items()
    # Two wordings that 0.2.0 read as one question are two, once the table is read again.
    parted = [title for key, title in now.items() if key not in site["titles"]]
    assert parted == ["カワウソの食事について"] * has_data
    space, qrels = ltr.Workspace(), ltr.read_qrels("qrels.tsv")
    for model, former in site["ndcg@10"].items():
        now = ltr.evaluate(space.rank("queries.tsv", model=model), qrels, ["ndcg@10"]).mean().item()
        assert now > former - 0.015, model
    assert first_title("カワウソ") == [*parted, "ラッコの餌は何ですか"][0]
    assert space.search("ペンギン")["title"][0] == "ペンギンの飼い方"
    assert space.search("ラッコ")["担当課"][0] == "環境課"
    assert "猫" in "".join(space.search("にゃんこ", model="bm25").iloc[0][["title", "best_answer"]])


def test_the_nightly_job_runs_and_nothing_withheld_or_removed_comes_back(site, cli):
    table = pd.read_csv("faq.csv", dtype=str)
    new = {"質問": "ゾウの鼻", "回答": "筋肉でできています。", "ステータス": "公開"}
    pd.concat([pd.DataFrame([new]), table])[table.columns].to_csv("faq.csv", index=False)
    done = cli("train")
    assert done.code == 0, done.err
    now = titles()
    assert site["titles"].items() <= now.items()
    # Two wordings that 0.2.0 read as one question may now be two.
    assert set(now.values()) - set(site["titles"].values()) <= {
        "ゾウの鼻",
        "カワウソの食事について",
    }
    assert not set(site["removed"]) & now.keys()
    assert first_title("ゾウの鼻") == "ゾウの鼻"


def test_every_click_is_counted(site):
    _, clicks = ltr.read_live_log(".ltr/clicks.sqlite")
    assert len(list(read_impressions(".ltr/clicks.sqlite"))) == site["searches"]
    assert clicks["clicked"].sum() == site["clicks"]


def test_the_owner_is_told_once_and_new_drafts_are_withheld_as_before(site, cli):
    table = pd.read_csv("faq.csv", dtype=str)
    # The release would have read the first two as wordings of a removed and a withheld question.
    removed = table.iloc[1].to_dict() | {"質問": "別の言い方"}
    reworded = {"質問": "シマウマの愛称", "回答": table["回答"].iloc[-1], "ステータス": "公開"}
    draft = {"質問": "ゾウの鼻", "回答": "長いです。", "ステータス": "公開", "備考": "下書き"}
    table = pd.concat([table, pd.DataFrame([reworded, removed, draft])])
    table.to_csv("faq.csv", index=False)
    said = cli("index").err
    assert "column おすすめ (withholds nothing now)" in said and "column 備考 (withholds" in said
    assert set(titles().values()) - set(site["titles"].values()) == {"カワウソの食事について"}
    table[1:].to_csv("faq.csv", index=False)
    done = cli("index")
    assert done.code == 0 and "Please look" not in done.err
    assert not {"別の言い方", "シマウマの愛称", "ゾウの鼻"} & set(titles().values())
