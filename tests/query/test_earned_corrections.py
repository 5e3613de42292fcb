"""Real slips are mended, and a word that was typed right is not. The cases are model-written."""

import json

import pytest

TITLES = [
    "登録したのにメールが届きません",
    "メールアドレスの変更を行い、メール内のリンクを開きます",
    "CSV形式なら使えます",
    "朝の体操",
    "米の配給",
    "渡部さんの講演",
    "保育園の申し込み",
    "引っ越しの手続き",
    "住民票の写し",
    "パスワードの再設定",
    "キャッシュバックの時期",
    "駐車場はありますか",
    "Is parking available? There are 30 spaces.",
]


@pytest.fixture(scope="module")
def small(workspace_of):
    return workspace_of(TITLES).searcher()


@pytest.fixture(scope="module")
def city(workspace_of, public_data):
    lines = (public_data("localgovfaq") / "questions.jsonl").read_text("utf-8").splitlines()
    return workspace_of(list(map(json.loads, lines))).searcher()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ひこし", "引っ越し"),  # A dropped っ, ー or small kana.
        ("パスワド", "パスワード"),
        ("キッシュバック", "キャッシュバック"),
        ("ちうしゃじょう", "駐車場"),
        ("てつつき", "手続き"),  # A missed voicing mark.
        ("ハスワード", "パスワード"),
        ("ほいけえん", "保育園"),  # The same key flicked another way, and the next key.
        ("ほいすえん", "保育園"),
        ("ほいくえm", "保育園"),  # A letter that the input method left.
        ("じゅうみnひょう", "住民票"),
        ("てtづき", "手続き"),
        ("ほiくえん", "保育園"),
        ("つかえない", "使えない"),
        ("メール つかえません", "メール 使えません"),
    ],
)
def test_a_slip_is_mended(small, typed, meant):
    results = small.search(typed)
    assert (results.corrected, results.did_you_mean) == (meant, None)


@pytest.mark.parametrize("typed", ["明日の体操", "メートル", "渡辺", "where do I park", "こめかみ"])
def test_a_word_that_the_collection_lacks_stays(small, typed):
    assert small.search(typed).corrected is None


@pytest.mark.parametrize("typed", ["メール こない", "メールこない"])
def test_a_verb_in_kana_keeps_its_negation(small, typed):
    query = small.analyse(typed)
    assert (query.corrected, list(query.words)) == (None, ["メール", "来る+ない"])


def test_a_doubtful_homophone_is_offered_and_searched_beside_the_typed_word(workspace_of, cli):
    space = workspace_of(TITLES)
    results = space.searcher().search("公園 -体操")
    assert (results.corrected, results.did_you_mean) == (None, "講演 -体操")
    assert (results.match, results.missing_words) == ("weak", ["公園"])
    assert results.question_ids == ["渡部さんの講演"]
    assert "Did you mean: 講演" in cli("search", "公園", "--workspace", space.path).err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("ひっこ", "引っ越し"),
        ("まいなん", "マイナンバー"),
        ("わくち", "ワクチン"),
        ("ひこし", "引っ越し"),
        ("よぼうせしゅ", "予防接種"),
        ("ほいくえm", "保育園"),
        ("引っ起し", "引っ越し"),
        ("予防摂取", "予防接種"),
        ("つかえない", "使えない"),
        ("ねんきを", "年金"),
        ("国民健康保健", "国民健康保険"),
        ("メールこない", None),
        ("図書館代", None),
        ("住所 間違", None),
        ("明日の天気", None),
        ("ひらけない", None),
        ("プランb", None),
        ("メートル", None),
        ("渡辺", None),
        ("ピザを注文したい", None),
    ],
)
def test_among_real_faqs(city, typed, meant):
    results = city.search(typed)
    assert results.corrected == meant
    assert meant is None or results.match == "good"


def test_a_word_that_the_faqs_hold_stays_beside_the_homophone_that_its_neighbour_proves(city):
    results = city.search("転出 照明")
    assert (results.corrected, results.did_you_mean) == (None, "転出 証明")
    assert "転出証明" in results.rows[0]["title"]
    assert [city.search(text).did_you_mean for text in ("公園 照明", "照明")] == [None, None]


def test_a_slip_in_a_word_that_the_faqs_lack_gives_no_word_of_theirs(city):
    results = city.search("そふぁ")
    assert {results.corrected, results.did_you_mean} <= {None, "ソファー"}


@pytest.mark.parametrize(
    ("typed", "word"),
    [
        ("ごみ ー年末", "年末"),
        ("水道 -下水", "下水"),
        ("予防接種 -いんふるえんざ", "インフルエンザ"),
    ],
)
def test_real_faqs_are_excluded(city, typed, word):
    def holding(text):
        rows = city.search(text, depth=100).rows
        return sum(word in f"{row['title']}{row['body']}{row['best_answer']}" for row in rows)

    assert holding(typed.split()[0]) > holding(typed) == 0


def test_suggestions_from_real_faqs(city):
    excluding = city.suggest("予防接種 -インフルエンザ ")
    assert excluding
    assert not [title for title in excluding if "インフルエンザ" in title]
    assert "込み" not in city.suggest("ゴミ")
    completed = [text.split()[-1] for text in city.suggest("マイナンバーカード な")]
    assert completed
    assert not {"為る", "成る"}.intersection(completed)
