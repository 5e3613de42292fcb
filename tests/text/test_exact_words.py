"""Sudachi's words are kept, and the spellings of one number, date or name give the same terms."""

import unicodedata

import pytest

from eval.quality.exact_words import loss_table, lost_words, read_posts
from ltr.text.analyser import AnalyserSettings, analyser_for

analyser = analyser_for(AnalyserSettings())


def asked(text):
    return analyser.analyse_query(text).words


def test_no_part_of_speech_loses_words_that_sudachi_finds_in_the_whole_post(public_data):
    posts = read_posts(public_data("chiebukuro-text") / "questions.jsonl.gz", 40_000, 3_000)
    table = loss_table(*lost_words(posts))
    assert len(table) == 11 and table["words"].sum() > 100_000
    assert table["percent"].max() <= 0.3, table


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        ("切符を買いに行く場所", "買う"),
        ("荷物を取りに来た", "取る"),
        ("落とし物を探しに行く", "探す"),
        ("本を返しに行く", "返す"),
        ("ソファーの捨て方", "捨てる"),
        ("図書館の使い方", "使う"),
    ],
)
def test_a_verb_is_found_in_any_form(text, verb):
    assert verb in analyser.analyse(text).words


@pytest.mark.parametrize(
    "spellings",
    [
        "2024年度 令和6年度 令和六年度 R6年度 令和６年度",
        "2019年 令和元年 平成31年 令和1年",
        "1989年度 平成元年度 昭和64年度",
        "30% 3割 三割 30パーセント ３０％",
        "15% 1.5割",
        "3m 3メートル ３ｍ 三メートル",
        "1.5kg 1.5キログラム",
        "10cm 10センチ 10センチメートル 10㎝",
        "30㎡ 30m2 30平方メートル 30平米",
        "20歳 二十歳 20才",
        "4月1日 04月01日",
        "2024/4/1 2024/04/01",
        "渡辺 渡邉 渡邊",
        "江戸 江戶",
        "斎藤 齋藤",
        "浜田 濱田 濵田",
        "国際会議場 國際會議場",
        "ウーロン茶 烏龍茶",
    ],
)
def test_spellings_of_one_thing_give_the_same_words(spellings):
    first, *others = map(asked, spellings.split())
    assert first
    assert others == [first] * len(others)


@pytest.mark.parametrize(
    ("one", "other"),
    [("令和6年", "平成6年"), ("3割", "3%"), ("渡辺", "渡部"), ("斎藤", "斉藤"), ("H6", "1994")],
)
def test_different_things_stay_apart(one, other):
    assert asked(one) != asked(other)


@pytest.mark.parametrize(("text", "word"), [("薬(ビタミン)", "ビタミン"), ("New York", "york")])
def test_words_that_sudachi_would_hide_are_kept(text, word):
    assert word in asked(text)


def test_kana_with_separate_voicing_marks_give_the_same_words_in_the_same_places():
    text = "おやすみは月曜日です。パンがすぐに届かないのですが、ｶﾞｲﾄﾞブックはどこですか"
    decomposed = unicodedata.normalize("NFD", text)
    assert analyser.analyse(decomposed) == analyser.analyse(text)
    assert [
        (unicodedata.normalize("NFC", decomposed[start:end]), word)
        for start, end, word in analyser.spans(decomposed)
    ] == [(text[start:end], word) for start, end, word in analyser.spans(text)]
