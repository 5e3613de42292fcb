"""Each kind of word is found by a search, and the better match comes first."""

import json
import random
import re

import pytest

import ltr
from ltr.data.folder import open_folder

# The query, the question that it must find, and a question that it must put below that one.
CASES = [
    # Negation
    ("メールが届かない", "確認のメールが届いていません", "メールが届く"),
    ("使えるクーポン", "店で使えるクーポン", "使えないクーポン"),
    ("辛くないカレー", "辛くないカレーの店", "辛いカレー"),
    ("画像が表示されない", "画像が表示されません", "画像が表示される"),
    ("領収書がない", "領収書がありません", "領収書がある"),
    ("溶けない", "溶けない氷", "溶ける雪"),
    ("溶ける", "溶ける雪", "溶けない氷"),
    ("課税世帯", "課税世帯の軽減", "非課税世帯の軽減"),
    # A word inside a longer one
    ("ごみ", "ゴミの分別", "ゴミ箱を置きたい"),
    ("ボトル", "ボトルの洗い方", "ペットボトルの回収日"),
    ("ヴィトン", "ルイヴィトンの鞄", None),
    ("鍵", "玄関の鍵を替える時期と方法", "合鍵の店"),
    ("繰返", "警報の繰返し", None),
    ("見込", "回復は見込めません", None),
    ("script", "CoffeeScriptの本", None),
    # Words that are easily dropped
    ("あなた", "あなたの番です", None),
    ("しか", "山でしかを見た", None),
    ("はえ", "台所にはえが多い", None),
    ("だに", "布団のだにを退治", None),
    ("いぬ", "いぬの登録", None),
    ("たい", "たいの刺身", None),
    ("なす", "なすの育て方", None),
    # Symbols and separators
    ("KX-PD505", "KXPD505の子機", "KXPD604の子機"),
    ("987-6543", "郵便番号9876543", None),
    ("シャネルココ", "シャネル・ココの財布", None),
    ("ハリー・ポッター", "ハリーポッターの続編", None),
    ("NASA", "N.A.S.A.の見学", None),
]
# These rivals hold the other sign or a longer word, so they are found too.
FOUND_BELOW = {"溶けない", "溶ける", "ボトル", "鍵", "ごみ"}


def workspace_of(folder, questions):
    (folder / "data").mkdir()
    lines = (json.dumps(question) + "\n" for question in questions)
    (folder / "data" / "questions.jsonl").write_text("".join(lines), encoding="utf-8")
    workspace = ltr.Workspace(folder / "workspace", data=folder / "data")
    workspace.index()
    return workspace


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    titles = {title for _, *pair in CASES for title in pair if title}
    questions = [{"question_id": title, "title": title} for title in sorted(titles)]
    return workspace_of(tmp_path_factory.mktemp("words"), questions).searcher("bm25")


@pytest.mark.parametrize(("query", "first", "rival"), CASES)
def test_the_better_match_comes_first(searcher, query, first, rival):
    scores = {row["question_id"]: row["score"] for row in searcher.search(query, depth=100).rows}
    assert scores[first] > scores.get(rival, float("-inf"))
    assert rival in scores or query not in FOUND_BELOW


def test_a_word_is_marked_in_either_script(searcher):
    rows = searcher.search("粗大ごみ", depth=100, highlight=True).rows
    marks = {row["question_id"]: row["highlights"]["title"] for row in rows}
    assert marks["ゴミの分別"] == [(0, 2)]


def test_a_whole_run_of_one_script_finds_its_post(public_data, tmp_path):
    posts = open_folder(public_data("chiebukuro-text") / "questions.jsonl.gz").questions()
    questions = posts.sample(300, random_state=0)[["question_id", "body"]].to_dict("records")
    searcher = workspace_of(tmp_path, questions).searcher("bm25")
    runs = [
        (run, question["question_id"])
        for question in questions
        for run in re.findall("[一-鿿]{2,}|[ァ-ヺ][ァ-ヺー]+|[A-Za-z]{2,}", question["body"])
    ]
    missed = [
        run
        for run, question_id in random.Random(0).sample(runs, 600)
        if question_id not in {row["question_id"] for row in searcher.search(run, depth=300).rows}
    ]
    assert len(missed) <= 3, missed
