import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sudachipy import Dictionary

from ltr.errors import InputError
from ltr.text.analyser import VIEWS, AnalyserSettings, analyser_for, language_of
from ltr.text.cleaning import clean

analyser = analyser_for(AnalyserSettings())
SENTENCES = [
    "厚生年金保険料を2,000円払いました。",
    "ｉＰｈｏｎｅのケースが欲しいのですが、おすすめは？",
    "東京都から大阪府へ引越します！",
    "ホゲホゲピヨという3.5型の部品を探しています。",
]


def words(text):
    return analyser.analyse(text).words


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ｉＰｈｏｎｅ　ｹｰｽ", "iphone ケース"),
        ("サーバ", "サーバー"),
        ("引越", "引っ越し"),
        ("髙島屋", "高島屋"),
        ("山﨑", "山崎"),
        ("すご〜い 10〜20", "すご～い 10～20"),
        ("A&gt;B AT&amp;T &#x732b;", "A>B AT&T 猫"),
        ("払った", "払う"),
        ("二千円", "2,000円"),
        ("カ\u3099ラス", "ガラス"),
        ("年\u200b金 葛\U000e0100飾", "年金 葛飾"),
    ],
)
def test_spellings_match(one, other):
    assert words(one) == words(other) != []


def test_long_units_are_split_and_remembered():
    assert analyser.analyse("厚生年金を払う") == (["厚生", "年金", "払う"], ["厚生年金"])


@pytest.mark.parametrize("text", ["", "…", "😀😀", "\0", " 　\n", "の", "\ud800", "&gt;", "\x01"])
def test_text_without_words_has_no_terms(text):
    assert analyser.analyse(text) == ([], [])
    assert analyser.spans(text) == []


def test_kana_and_words_beside_odd_characters_are_kept():
    assert words("ありがとう") == ["有り難う"]
    assert words("猫\0犬😀鳥\x01魚") == ["猫", "犬", "鳥", "魚"]


@pytest.mark.parametrize(
    ("unit", "count", "expected"),
    [
        ("年金を払う。", 4_000, ["年金", "払う"]),
        ("㍿", 10_000, ["株式", "会社"]),
        ("年金と税金と", 4_000, ["年金", "税金"]),
        ("server ", 9_000, ["サーバー"]),
    ],
)
def test_long_posts_are_analysed_whole(unit, count, expected):
    assert words(unit * count) == expected * count


def test_the_character_that_normalises_longest_fits():
    assert words("ﷺ" * 5_000 + "。猫")[-1] == "猫"


def test_words_equal_sudachis_own_short_units(public_data):
    tokenizer = Dictionary().tokenizer("A")
    skipped = {"助詞", "助動詞", "補助記号", "空白", "代名詞", "連体詞", "接続詞"}
    lines = (public_data("localgovfaq") / "questions.jsonl").read_text("utf-8").splitlines()
    for text in [json.loads(line)["best_answer"][:1900] for line in lines[::6]] + SENTENCES:
        units = [u for u in tokenizer.tokenize(clean(text)) if u.part_of_speech()[0] not in skipped]
        forms = [unit.normalized_form().lower() for unit in units]
        assert words(text) == [form for form in forms if any(map(str.isalnum, form))]


def test_spans_point_into_the_original_text():
    text = "&lt;b&gt;ｻｰﾊﾞの厚生年\u200b金&amp;髙島屋"
    shown = [(text[start:end], word) for start, end, word in analyser.spans(text)]
    assert shown[1:4] == [("ｻｰﾊﾞ", "サーバー"), ("厚生", "厚生"), ("年\u200b金", "年金")]
    assert shown[4][0] == "髙島屋"


@pytest.mark.parametrize("language", ["ja", "en"])
def test_spans_and_words_agree_on_random_text(language):
    chosen, generator = analyser_for(AnalyserSettings(language)), random.Random(0)
    pieces = [*SENTENCES, *"㍿…😀\0 ～&;ﬁé\u200b\ud800½", "&amp;", "&#0;", "Visas", "漢字(かんじ)"]
    for length in [*range(100), 1_000]:
        text = "".join(generator.choices(pieces, k=length))
        spans = chosen.spans(text)
        assert [word for *_, word in spans] == chosen.analyse(text).words
        assert all(word.strip() and 0 <= start < end <= len(text) for start, end, word in spans)


def test_one_analyser_serves_many_threads():
    texts = [sentence * (n % 7 + 1) for n in range(100) for sentence in SENTENCES]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(words, texts)) == list(map(words, texts))


def test_settings_can_be_sent_to_another_process():
    assert analyser_for(pickle.loads(pickle.dumps(AnalyserSettings()))) is analyser


def test_views():
    keys = analyser.view_keys("年金")
    assert {"rネンキン", "k年", "k金", "g年金", "n年金"} <= set(keys)
    assert all(key[0] in VIEWS for key in keys)
    assert analyser.view_keys("払う") == ["rハラウ", "k払", "g払う"]
    assert "g猫" in analyser.view_keys("猫")
    shared = set(analyser.view_keys("引っ越し")) & set(analyser.view_keys("転居"))
    assert {key[0] for key in shared} == {"s"}


def test_language_is_told_by_script():
    assert language_of("import numpy as np; np.zeros(3) がエラーになります") == "ja"
    assert language_of("Do I need a visa to change planes in Tokyo (東京) on my way home?") == "en"
    with pytest.raises(InputError, match="ja or en"):
        AnalyserSettings("fr")
