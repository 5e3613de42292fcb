"""What is corrected, what is left alone, and what is said about it."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from ltr.index.ragged import starts_of
from ltr.query.spelling.kana import fold, from_romaji
from ltr.query.spelling.lexicon import find_keys

TITLES = [
    "住民票の写しを取る",
    "住民票コードの通知",
    "予防接種の日程",
    "塩分の摂取量",
    "庭にはちの巣がある",
    "蜂の駆除",
    "公園の花見",
    "講演の申込",
    "期待の新人",
    "スズメバチに刺された",
    "自転車の撤去",
    "ごみの出し方",
]
ENGLISH = [
    "Renew a passport",
    "Visa application fees",
    "Hotel reservation refund",
    "Paying by credit card",
    "Trains in Parma",
]


@pytest.fixture(scope="module")
def space(workspace_of):
    return workspace_of(TITLES)


@pytest.fixture(scope="module")
def english(workspace_of):
    return workspace_of(ENGLISH).searcher()


@pytest.mark.parametrize(
    ("typed", "searched"),
    [
        ("じゅうみんひょう うつし", "住民票 写し"),
        ("juuminhyou", "住民票"),
        ("Jūminhyō", "住民票"),
        ("住民表の写しを取りたいのですが", "住民票の写しを取りたいのですが"),
        ("住民h", "住民票"),
        ("じゅうみんひょうn", "住民票"),
        ("juuminhy", "住民票"),
        ("ジュウミンヒョウ", "住民票"),
        ("gomi dashikata", "ごみ 出し方"),
        ("すずめばち", "スズメバチ"),
        ("じてんしゃ -こうえん", "自転車 -こうえん"),
        ("新人 気体", "新人 期待"),
    ],
)
def test_the_results_say_what_was_searched_for(space, typed, searched):
    results = space.searcher().search(typed)
    assert results.corrected == searched
    assert results.question_ids == space.searcher().search(searched).question_ids


@pytest.mark.parametrize(
    "typed",
    ["住民票", "住民票は", "摂取", "はち", '"住民表"', "花見 気体", "ぱんだ", "KX-100", "の"],
)
def test_these_are_left_as_typed(space, typed):
    assert space.searcher().search(typed).corrected is None


def test_a_typed_word_is_kept_and_outranks_a_guess(space):
    search = space.searcher().search
    assert search("はち").question_ids[:2] == ["庭にはちの巣がある", "蜂の駆除"]
    assert search("予防摂取").question_ids == ["予防接種の日程", "塩分の摂取量"]
    assert set(search("こうえん").question_ids) == {"公園の花見", "講演の申込"}


@pytest.mark.parametrize(
    ("typed", "searched"),
    [
        ("passprot", "passport"),
        ("renew pasports", "renew passport"),
        ("passp", "passport"),
        ("visa applicat", "visa application"),
        ("reservaton", "reservation"),
        ("creditcard", "credit card"),
        ("visa", None),
        ("modem", None),
        ("fees at PRMA", None),
        ("Is there a night train from here to Palma", None),
    ],
)
def test_english_gets_slips_and_prefixes(english, typed, searched):
    assert english.search(typed).corrected == searched


def test_the_baseline_rewrites_nothing_and_the_command_offers_the_typed_query(space, cli):
    assert space.rank(["juuminhyou"], model="bm25").empty
    options = "--workspace", space.path
    finished = cli("search", "juuminhyou", *options, "--json")
    answer = json.loads(finished.out)
    assert (answer["corrected"], answer["match"], len(answer["results"])) == ("住民票", "good", 2)
    assert "Searched for 住民票; --as-typed" in finished.err
    answer = json.loads(cli("search", "juuminhyou", *options, "--json", "--as-typed").out)
    assert (answer["corrected"], answer["match"], answer["results"]) == (None, "none", [])


def test_a_trained_model_corrects_in_rank_too(trained):
    kana, kanji = (trained.rank([text], depth=1) for text in ("ねんきん めんじょ", "年金 免除"))
    assert kana["question_id"].tolist() == kanji["question_id"].tolist()


def test_an_abbreviation_is_expanded_only_if_the_dictionary_lists_it(workspace_of):
    searcher = workspace_of(["マイナンバーカードの更新", "国民健康保険", "街路灯の点検"]).searcher()
    assert searcher.search("国保").corrected == "国民健康保険"
    assert searcher.search("街点").corrected is None
    assert searcher.search("マイナカード").question_ids[0] == "マイナンバーカードの更新"


@pytest.mark.parametrize("typed", ["タブレット用", "タブレット班", "エアコン内", "アメリカ型"])
def test_a_known_noun_with_a_suffix_stays_as_typed(workspace_of, typed):
    titles = ["タブレットの設定", "tabletの充電", "エアコンが無い", "アメリカの旅"]
    titles += ["アメリカンの味", "業務用の箱", "市内の店", "新しい型", "班の仕事"]
    assert workspace_of(titles).searcher().search(typed).corrected is None


def test_a_word_with_a_synonym_is_neither_corrected_nor_missing(workspace_of, tmp_path):
    (tmp_path / "synonyms.txt").write_text("改修,リフォーム\n駐車場,パーキング", encoding="utf-8")
    space = workspace_of(
        ["リフォームの補助", "瓶の回収", "駐車場"], synonyms=tmp_path / "synonyms.txt"
    )
    results = space.searcher().search("改修")
    assert (results.match, results.corrected, results.missing_words) == ("good", None, [])
    assert results.question_ids == ["リフォームの補助"]
    assert space.searcher().search("ぱーきんぐ").question_ids == ["駐車場"]


def test_kana_and_romaji_reach_a_synonym_that_no_question_holds(workspace_of, tmp_path):
    groups = "駐輪場,自転車置き場\n改修,リフォーム"
    (tmp_path / "synonyms.txt").write_text(groups, encoding="utf-8")
    titles = ["自転車置き場", "リフォームの補助", "瓶の回収"]
    searcher = workspace_of(titles, synonyms=tmp_path / "synonyms.txt").searcher()
    for text in ("ちゅうりんじょう", "チュウリンジョウ", "chuurinjou"):
        results = searcher.search(text)
        assert (results.corrected, results.question_ids) == ("駐輪場", ["自転車置き場"])
    assert searcher.search("かいしゅう").corrected == "回収"


def test_corrections_and_suggestions_follow_updates(workspace_of):
    space = workspace_of(TITLES)
    assert space.searcher().search("としょかん").match == "none"
    added = pd.DataFrame({"question_id": ["new"], "title": ["図書館の休館日"]})
    space.update(add=added, remove=["自転車の撤去"])
    searcher = space.searcher()
    assert searcher.search("としょかん").question_ids == ["new"]
    assert "図書館" in searcher.suggest("としょ")
    assert searcher.search("じてんしゃ").corrected is None
    assert searcher.suggest("じてん") == []


def test_hidden_keywords_are_never_shown_as_a_correction_or_a_suggestion(workspace_of):
    row = {"question_id": "1", "title": "傘の貸し出し", "keywords": "雨具"}
    searcher = workspace_of([row, *TITLES]).searcher()
    assert searcher.search("雨具").question_ids == searcher.search("あまぐ").question_ids == ["1"]
    assert "雨具" not in [searcher.search("あまぐ").corrected, *searcher.suggest("あま")]


def test_hidden_keywords_are_never_shown_in_an_explanation(workspace_of):
    keywords = "モンスター\nクレーマー\n公園"
    hidden = {"question_id": "1", "title": "学校への相談", "keywords": keywords}
    searcher = workspace_of([hidden, *TITLES]).searcher()
    # Another question shows 公園, but that this one has it as a keyword must not be told.
    for text in ("モンス", "くれーま", "クレーマー", "公園"):
        for typed, matched in ((text, []), (f"学校 {text}", ["学校"])):
            rows = searcher.search(typed, explain=True).rows
            assert [row["matched"] for row in rows if row["question_id"] == "1"] == [matched]


def test_adjectives_and_repeated_kana_are_not_read_as_other_words(workspace_of):
    titles = ["薄い紙", "住まいの相談", "あー、困った", "各戸に居る為", "寒い日"]
    searcher = workspace_of([*titles, *TITLES]).searcher()
    for text in ("うれしい", "すごい", "かっこいい", "ああああ", "いいいい"):
        assert searcher.search(text).summary["corrected"] is None
    assert searcher.search("さむい").corrected == "寒い"


def test_odd_text_is_answered(space, english):
    pieces = [
        "ー",
        "っ",
        "ゔ",
        "n",
        "'",
        "-",
        '"',
        " ",
        "ｶﾞ",
        "㍿",
        "𠮷",
        "\x00",
        "\ud800",
        "İ",
        "々",
    ]
    pieces += ["住民", "ひょう", "カード", "kya", "&amp;", "ß", "\n", "の", "3.1", "🎂", "pass"]
    choose = random.Random(0)
    for _ in range(150):
        text = "".join(choose.choices(pieces, k=choose.randint(1, 6)))
        for searcher in (space.searcher(), english):
            results = searcher.search(text, explain=True, highlight=True)
            assert (results.match == "none") == (not results.rows), text
            assert all(searcher.suggest(text)), text


@pytest.mark.parametrize(
    ("romaji", "kana"),
    [
        ("shinjuku", "しんじゅく"),
        ("sinzyuku", "しんじゅく"),
        ("tennyuu", "てんにゅう"),
        ("kinyuu", "きんゆう"),
        ("konnnitiha", "こんにちは"),
        ("hoikuenn", "ほいくえん"),
        ("matcha", "まっちゃ"),
        ("kippu", "きっぷ"),
        ("sampo", "さんぽ"),
        ("pa-thi-", "ぱーてぃー"),
        ("fairu", "ふぁいる"),
    ],
)
def test_romaji_in_hepburn_and_keyboard_spellings(romaji, kana):
    assert kana in from_romaji(romaji)


def test_other_latin_words_are_not_romaji():
    assert from_romaji("iphone") == from_romaji("strength") == []


def test_folding_keeps_the_length_and_joins_what_sounds_the_same():
    assert fold("てつづき") == fold("テツズキ")
    assert fold("カード払い") == "カアド払イ"


def within_one_slip(typed, key):
    """By the definition: one character dropped, added or changed, or two neighbours swapped."""

    def drops(word):
        return {word[:at] + word[at + 1 :] for at in range(len(word))}

    swaps = {key[:at] + key[at + 1] + key[at] + key[at + 2 :] for at in range(len(key) - 1)}
    is_changed = len(typed) == len(key) and sum(map(str.__ne__, typed, key)) <= 1
    is_added = key in drops(typed) and key[0] == typed[0]
    return is_changed or is_added or typed in drops(key) | swaps


def test_the_search_for_slips_finds_what_comparing_every_key_does():
    choose = random.Random(1)
    words = ["".join(choose.choices("abcd", k=choose.randint(3, 6))) for _ in range(400)]
    keys = sorted(set(words[:300]))
    codes = np.array([*map(ord, "".join(keys))], np.uint16)
    starts = starts_of([len(key) for key in keys]).astype(np.int32)
    codes.flags.writeable = starts.flags.writeable = False
    for typed in words[300:]:
        found = find_keys(codes, starts, np.array([*map(ord, typed)]), 7.5, 3.0)
        whole = found[(found[:, 0] == 0) & (found[:, 1] == len(typed)) & (found[:, 2] == 0)]
        assert {keys[int(at)] for at in whole[:, 4]} == {
            k for k in keys if within_one_slip(typed, k)
        }
