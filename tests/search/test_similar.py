"""Questions like a draft, related questions, and duplicates. The FAQ is model-written."""

import numpy as np
import pandas as pd
import pytest

import ltr
from ltr.search import duplicates

ASK = "お問い合わせ窓口までご連絡ください。"
DUPLICATES = [
    ("パスワードを忘れてしまいました", "ログイン画面からパスワードを再設定できます。"),
    ("ログインのパスワードを忘れた場合は？", "ログイン画面のリンクから再設定してください。"),
    ("配送の料金はいくらですか", "全国一律で500円です。"),
    ("配送の費用はいくらですか", "どこでも一律500円です。"),
]
REWORDED = [
    ("領収書は発行できますか", "注文履歴の画面から領収書を印刷できます。"),
    ("レシートがほしいです", "注文履歴の画面で領収書を印刷してください。"),
]
OPPOSITES = [
    ("水道の使用を開始したい", "開始の三日前までに水道局へ届け出てください。"),
    ("水道の使用を中止したい", "中止の三日前までに水道局へ届け出てください。"),
    ("メールマガジンの配信を開始するには", ASK),
    ("メールマガジンの配信を停止したいです", ASK),
    ("転入の手続きを教えてください", "市民課に転入届を出してください。"),
    ("転出の手続きを教えてください", "市民課に転出届を出してください。"),
    ("二段階認証を有効にする方法", "設定画面で二段階認証を有効にします。"),
    ("二段階認証を無効にする方法", "設定画面で二段階認証を無効にします。"),
    ("入院したときの給付金について", ASK),
    ("退院したときの給付金を教えてください", ASK),
    ("利用限度額を上げたい", ASK),
    ("利用限度額を下げたい", ASK),
    ("写真を印刷できる端末は何ですか", ASK),
    ("写真を印刷できない端末は何ですか", ASK),
    ("日本から海外へ送金できますか", ASK),
    ("海外から日本へ送金できますか", ASK),
]
OTHERS = [("ペットを連れて入れますか", ASK), ("写真を撮ってもいいですか", ASK)]
FAQ = pd.DataFrame([*DUPLICATES, *REWORDED, *OPPOSITES, *OTHERS], columns=["title", "best_answer"])
FAQ["question_id"] = [f"q{number:02}" for number in range(len(FAQ))]


@pytest.fixture(scope="module", params=["words", "encoder"])
def space(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faq")
    FAQ.to_csv(folder / "faq.csv", index=False)
    space = ltr.Workspace(folder / "workspace", folder / "faq.csv")
    if request.param == "encoder":
        request.getfixturevalue("default_encoder")
        space.train(ltr.Recipe(semantic=True, adapt_seconds=0))
    return space


def test_duplicates_are_listed_and_opposites_and_stock_answers_are_not(space, cli):
    done = cli("duplicates", "--workspace", space.path, "--data", space.data.path)
    header, *rows = (line.split("\t") for line in done.out.splitlines())
    assert header == ["similarity", "question_id", "other_id", "title", "other_title"]
    expected = {("q00", "q01"), ("q02", "q03")}
    if space.searcher().embeddings:
        assert {(row[1], row[2]) for row in rows} - {("q04", "q05")} == expected
    else:
        assert {("q02", "q03")} <= {(row[1], row[2]) for row in rows} <= expected
    assert rows == sorted(rows, key=lambda row: -float(row[0]))


def test_a_drafts_quotes_and_dashes_are_text_and_nothing_is_corrected(space):
    found = space.searcher().similar(
        '"ぱすわーど" -パスワード 忘れた', "ログインできません" * 50_000
    )
    assert found.question_ids[0] in ("q00", "q01")
    assert found.corrected is None
    assert not len(space.searcher().similar(" "))


def test_related_questions_leave_out_the_question_itself(space):
    related = space.searcher().related("q00", depth=20).question_ids
    assert related[0] == "q01" and "q00" not in related
    with pytest.raises(ltr.InputError, match="no question 'q99'"):
        space.searcher().related("q99")


def test_the_forest_finds_near_pairs_in_linear_work(monkeypatch):
    monkeypatch.setattr(duplicates, "_LEAF", 64)
    random = np.random.default_rng(0)
    vectors = np.tile(random.normal(size=(1_000, 32)), (2, 1)) + random.normal(0, 0.3, (2_000, 32))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    first, second = np.hstack(list(duplicates._with_near_vectors(vectors)))
    assert len(np.unique(first[second - first == 1_000])) > 950
    assert len(first) == 2_000 * duplicates._TREES * (duplicates._NEIGHBOURS + 1)
