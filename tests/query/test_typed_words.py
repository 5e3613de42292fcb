"""Each kind of word that people type finds its question, ahead of a rival. Model-written cases."""

import json

import pytest

# The kind, the query, the question that it must find, and one that it must put below that.
CASES = [
    ("negation", "燃えないごみ", "燃えないごみの日", "燃えるごみの日"),
    ("negation", "燃えるごみ", "燃えるごみの日", "燃えないごみの日"),
    ("negation", "ログインできない", "ログインできません", "ログインできる時間"),
    ("inside a word", "ゴミ", "ゴミ袋はどこで買えますか", None),
    ("inside a word", "ボトル", "ペットボトルの回収日", None),
    ("inside a word", "税", "免税の手続き", None),
    ("inside a word", "iPhone", "iPhoneSEの電池", None),
    ("inside a word", "Yahoo", "Yahoo!のメール", None),
    ("inside a word", "ボトル", "ボトルの洗い方", "ペットボトルの回収日"),
    ("dropped word", "彼女", "彼女ができません", None),
    ("dropped word", "十分", "十分な睡眠", None),
    ("dropped word", "はち", "庭にはちの巣がある", None),
    ("dropped word", "たん", "せきとたんが続く", None),
    ("dropped word", "🎂", "誕生日の🎂を注文", None),
    ("dropped word", "IT", "IT support hours", "Library hours"),
    ("symbols", "C#", "C#で配列を並べ替える", "Cで配列を並べ替える"),
    ("symbols", "C++", "C++で配列を並べ替える", "C#で配列を並べ替える"),
    ("symbols", "3.10", "Python 3.10で動かない", "Python 3.1で動かない"),
    ("symbols", "12.4", "版 12.4.7 に更新", None),
    ("separators", "0120000111", "電話は0120-000-111です", None),
    ("separators", "ルイヴィトン", "ルイ・ヴィトンの財布", None),
    ("separators", "nodejs", "Node.jsの導入", None),
    ("separators", "エレベ－タ－", "エレベーターの点検", None),
    ("kana", "わくちん", "ワクチンの予約", "広告の枠と家賃"),
    ("kana", "じゅうみんひょう", "住民票は土曜も取れますか", "名誉市民の表彰"),
    ("kana", "そうぞく", "相続の相談はできますか", None),
    ("romaji", "hoikuen", "保育園の空き", None),
    ("slip", "マイナンバーカド", "マイナンバーカードを忘れました", None),
    ("slip", "ダッシュボート", "ダッシュボードが開きません", "ボートの貸し出し"),
    ("slip", "予防摂取", "予防接種の日程", "塩分の摂取量"),
    ("slip", "passprot", "Renew a passport", None),
    ("unfinished", "キャッシュバ", "キャッシュバックはいつですか", None),
    ("unfinished", "児童て", "児童手当の振込日", "児童館の行事"),
    ("abbreviation", "クレカ", "クレジットカードで払えますか", None),
    ("operator", "定期券 -バス", "定期券の払い戻しの方法", "定期券とバス"),
    ("operator", '"児童育成手当"', "児童育成手当の申請", "児童手当と育成会"),
    ("kana", "ジュウミンヒョウ", "住民票は土曜も取れますか", "名誉市民の表彰"),
    ("kana", "せんぷうきのしゅうり", "扇風機の修理を頼む", "扇風機を買う"),
    ("romaji", "tosyokann", "図書館の休み", None),
    ("romaji", "juminhyo", "住民票は土曜も取れますか", None),
    ("romaji", "kin'en", "禁煙の外来", "記念の品"),
    ("romaji", "shimbun", "新聞の束を出す", None),
    ("slip", "住民表", "住民票は土曜も取れますか", "料金の表"),
    ("slip", "パスワドー", "パスワードを変える", None),
    ("slip", "高額療費", "高額療養費の請求", None),
    ("unfinished", "確定しんこ", "確定申告の会場", "確定拠出の制度"),
    ("unfinished", "ﾊﾟｽﾜｰ", "パスワードを変える", None),
    ("abbreviation", "国保", "国民健康保険をやめる", None),
    ("abbreviation", "デジカメ", "デジタルカメラの捨て方", None),
    ("abbreviation", "スマホ", "スマートフォンで見られますか", None),
    ("abbreviation", "就活", "就職活動の服", None),
]
IDS = [f"{kind} {query}" for kind, query, *_ in CASES]


def assert_first(searcher, query, first, rival):
    results = searcher.search(query, depth=searcher.index.size)
    scores = dict(zip(results.question_ids, results.scores, strict=True))
    assert scores[first] > scores.get(rival, float("-inf"))


@pytest.fixture(scope="module")
def titles():
    return sorted({title for *_, first, rival in CASES for title in (first, rival) if title})


@pytest.fixture(scope="module")
def small(workspace_of, titles):
    return workspace_of(titles).searcher()


@pytest.fixture(scope="module")
def among_faqs(workspace_of, titles, public_data):
    lines = (public_data("localgovfaq") / "questions.jsonl").read_text("utf-8").splitlines()
    space = workspace_of([*map(json.loads, lines), *titles])
    space.train()
    return space


@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_in_a_small_collection(small, case):
    assert_first(small, *case[1:])


@pytest.mark.parametrize("model", ["bm25", "default"])
@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_among_real_faqs(among_faqs, case, model):
    assert_first(among_faqs.searcher(model), *case[1:])
