"""A typed number beats a near one, and a typed word its synonym, whatever the model scores."""

import json
from pathlib import Path

import numpy as np
import pytest

import ltr
from ltr.query.exact import exact_first

# The query, the question that must come first, and its rival.
CASES = [
    ("令和8年度 写生大会", "令和8年度の写生大会の日程", "令和7年度の写生大会"),
    ("2024年度 花火大会", "令和6年度の花火大会の日程", "2023年度の花火大会の日程"),
    ("平成30年 台風 被害", "2018年の台風による被害の記録と復旧の見通し", "平成29年の台風被害"),
    ("3メートル 延長コード", "3mの延長コードの貸し出し", "3本の延長コードの貸し出し"),
    ("5kg 米", "5キログラムの米を宅配便で送る方法と料金", "10kgの米"),
    ("30% 駐車料金", "駐車料金が3割引きになる人", "駐車料金が5割引きになる人"),
    ("Windows 11 更新", "Windows 11で更新が途中から進まないときの直し方", "Windows 10の更新"),
    ("江戸 絵図", "江戶の絵図を見たい", "京都の絵図を見たい"),
    ("渡辺 奨学金", "渡邉奨学金の締め切り", "渡部奨学金の締め切り"),
    ("ATM", "ATMの設置場所", "現金自動預払機の歴史"),
    ("現金自動預払機", "現金自動預払機の歴史", "ATMの設置場所"),
    ("特養", "特別養護老人ホームに入るまでの順番と待ち時間", "老人ホームで養護教諭の特別授業"),
]
SYNONYMS = "特養,特別養護老人ホーム\nATM,現金自動預払機\n黒板 → 教諭養護\n"


@pytest.fixture(scope="module")
def space(workspace_of, tmp_path_factory):
    sample = (Path(ltr.__file__).with_name("sample") / "questions.jsonl").read_text("utf-8")
    others = [json.loads(line)["title"] for line in sample.splitlines()[::3]]
    synonyms = tmp_path_factory.mktemp("synonyms") / "synonyms.csv"
    synonyms.write_text(SYNONYMS, encoding="utf-8")
    titles = {title for _, *pair in CASES for title in pair} | {"令和8年度の予算", *others}
    return workspace_of(sorted(titles), synonyms=synonyms)


def misses(searcher):
    return [query for query, first, _ in CASES if searcher.search(query).question_ids[0] != first]


def test_the_typed_number_or_word_comes_first(space):
    assert misses(space.searcher("bm25")) == []


def test_it_comes_first_with_the_encoder_too(space, default_encoder):
    space.train(ltr.Recipe(semantic=True, adapt_seconds=0), model="meaning")
    assert misses(space.searcher("meaning")) == []


@pytest.mark.parametrize(("text", "first", "rival"), [*CASES[:7], *CASES[9:]])
def test_no_score_puts_the_rival_first(space, text, first, rival):
    searcher = space.searcher("bm25")
    docs = searcher.index.docs_of([first, rival])
    scores = exact_first(searcher.index, searcher.analyse(text), docs, np.array([-50.0, 9.0]))
    assert scores[0] > scores[1] == 9


def test_the_number_alone_does_not_lift_a_question_on_another_topic(space):
    searcher = space.searcher("bm25")
    docs = searcher.index.docs_of(["令和8年度の予算", "令和7年度の写生大会"])
    query = searcher.analyse("令和8年度 写生大会")
    assert exact_first(searcher.index, query, docs, np.array([1.0, 2.0])).tolist() == [1, 2]


def test_a_synonym_that_no_question_has_in_a_row_finds_nothing(space):
    assert space.searcher("bm25").search("黒板", as_typed=True).question_ids == []
