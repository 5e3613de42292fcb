"""`match` says whether the results fit, and a search that nothing fits shows only a few."""

import shutil
from pathlib import Path

import pytest

import ltr

TITLES = [
    "図書館の本を返す場所",
    "図書館の開館時間",
    "図書カードの作り方",
    "本の予約を取り消す方法",
    "自習室の利用時間",
    "駐車場の料金",
    "特別養護老人ホームへの本の配達",
]


@pytest.fixture(scope="module")
def library(workspace_of, tmp_path_factory):
    synonyms = tmp_path_factory.mktemp("synonyms") / "synonyms.csv"
    synonyms.write_text("特養,特別養護老人ホーム\n", encoding="utf-8")
    space = workspace_of(TITLES, synonyms=synonyms)
    space.train(ltr.Recipe(semantic=False))
    return space


@pytest.mark.parametrize("model", ["bm25", "default"])
def test_a_title_and_a_synonym_fit(library, model):
    for text in [*TITLES, "特養 配達"]:
        results = library.searcher(model).search(text)
        assert (results.match, results.missing_words) == ("good", []), text


def test_a_search_that_nothing_fits_is_cut_but_its_run_is_not(library):
    text = "図書 本 時間 ピザ 宇宙 温泉 野球"
    results, run = library.searcher().search(text), library.rank({"q": text})
    assert (results.match, results.missing_words) == ("weak", ["ピザ", "宇宙", "温泉", "野球"])
    assert len(run) > 3
    assert results.question_ids == run["question_id"][:3].tolist()
    assert library.searcher().search(text, depth=1).match == "weak"


def test_with_the_encoder_another_subject_is_weak(default_encoder, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(Path(ltr.__file__).with_name("sample") / "questions.jsonl", tmp_path / "data")
    space = ltr.Workspace(tmp_path / "workspace", tmp_path / "data")
    space.train(ltr.Recipe(semantic=True, adapt_seconds=0))
    searcher = space.searcher()
    for text in ("宇宙旅行の申し込み方法", "ピザを注文したい"):
        assert (len(results := searcher.search(text)), results.match) == (3, "weak"), text
    for text in ("犬が吠えて困る", "パソコン 遅い"):
        assert (len(results := searcher.search(text)), results.match) == (10, "good"), text
    assert (
        searcher.similar("おすすめのピザ屋", "渋谷で美味しいピザのお店を教えてください").match
        == "weak"
    )
