import pickle
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from ltr.text.analyser import SUBFIELDS, AnalyserSettings, analyser_for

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
        ("𠮟らない", "叱らない"),
        ("Pokémonの本", "pokemonの本"),
        ("Poke\u0301mon Vie\u0323\u0302t", "Pok&eacute;mon Việt"),
        ("Søren đổ Ελλάδα", "soren do ελλαδα"),
        (unicodedata.normalize("NFD", "쓰레기 한국 Ελλάδα новый"), "쓰레기 한국 Ελλάδα новый"),
        ("ＣＡＦÉ", "cafe"),
        ("すご〜い 10〜20", "すご～い 10～20"),
        ("A&gt;B AT&amp;T &#x732b;", "A>B AT&T 猫"),
        ("払った", "払う"),
        ("手続きを行った", "手続きを行う"),
        ("学校に行った", "学校に行く"),
        ("エレベ－タ－", "エレベーター"),
        ("サ〜バ―", "サーバー"),
        ("ら－めん", "らーめん"),
        ("コカ-コーラ", "コカ・コーラ"),
        ("ジャン＝ポール", "ジャン・ポール"),
        ("tシャツ", "Ｔシャツ"),
        ("サ一ビスセンタ一", "サービスセンター"),
        ("ビール一ケース", "ビール1ケース"),
        ("第三子", "第3子"),
        ("U.S.A.", "USA"),
        ("Yahoo!", "yahoo"),
        ("二千円", "2,000円"),
        ("カ\u3099ラス", "ガラス"),
        ("年\u200b金 葛\U000e0100飾", "年金 葛飾"),
    ],
)
def test_spellings_match(one, other):
    assert words(one) == words(other) != []


def test_long_units_are_split_and_remembered():
    assert analyser.analyse("厚生年金を払う") == (["厚生", "年金", "払う"], ["厚生年金"])


@pytest.mark.parametrize(
    "text", ["", "…", "ーー", "\u3164", "\0", " 　\n", "の", "\ud800", "&gt;", "\x01"]
)
def test_text_without_words_has_no_terms(text):
    assert analyser.analyse(text) == ([], [])
    assert analyser.spans(text) == []


@pytest.mark.parametrize("word", ["straße", "привет", "한국어", "مرحبا", "ไทย", "𩸽"])
def test_a_word_of_any_script_is_kept_whole(word):
    assert words(f"この{word}の意味") == [word, "意味"]
    assert analyser.spans(f"この{word}")[0] == (2, 2 + len(word), word)


def test_vowel_marks_do_not_divide_a_word():
    assert [span[:2] for span in analyser.spans("फोहोर कसरी、สวัสดี")] == [(0, 5), (6, 10), (11, 17)]


def test_kana_and_words_beside_odd_characters_are_kept():
    assert words("ありがとう") == ["有り難う"]
    assert words("猫\0犬😀鳥\x01魚") == ["猫", "犬", "😀", "鳥", "魚"]


@pytest.mark.parametrize(
    ("unit", "count", "expected"),
    [
        ("年金を払う。", 4_000, ["年金", "払う"]),
        ("㍿ ", 10_000, ["株式", "会社"]),
        ("年金と税金と", 4_000, ["年金", "税金"]),
        ("server ", 9_000, ["サーバー", "「server」"]),
    ],
)
def test_long_posts_are_analysed_whole(unit, count, expected):
    assert words(unit * count) == expected * count


def test_the_character_that_normalises_longest_fits():
    assert words("ﷺ" * 5_000 + "。猫")[-1] == "猫"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("燃えない", ["燃える+ない"]),
        ("使わずに", ["使う+ない"]),
        ("ログインできません", ["ログイン", "出来る+ない"]),
        ("表示されなかった", ["表示", "為る+ない"]),
        ("届いていません", ["届く+ない", "居る"]),
        ("届いてない", ["届く+ない"]),
        ("払いたくない", ["払う+ない"]),
        ("高くない", ["高い+ない"]),
        ("高くはありません", ["高い+ない"]),
        ("必要ありません", ["必要", "無い"]),
        ("非課税", ["非", "課税+ない"]),
        ("払わなければならない", ["払う", "成る"]),
        ("払えませんか", ["払う"]),
        ("少ない", ["少ない"]),
    ],
)
def test_negation(text, expected):
    assert words(text) == expected


def test_the_opposite_of_the_opposite_is_the_word():
    for word in ("燃える", "燃える+ない", "有る", "無い"):
        (other,) = analyser.opposites(word)
        assert other != word
        assert analyser.opposites(other) == [word]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("C#で、Ｃ＋＋で、Cで", ["c#", "c++", "c"]),
        ("3.10と3.1", ["3.10", "3.1"]),
        ("版12.4.7", ["版", "12.4", "12.4.7"]),
        ("WH-1000XM4", ["wh", "1000", "xm", "4", "wh1000xm4"]),
        ("660ー0051", ["660", "0051", "6600051"]),
        ("06(6489)6880", ["6", "6489", "6880", "0664896880"]),
        ("2024.4.1", ["2024", "4", "1"]),
        ("1-2", ["1", "2"]),
        ("1.5万円", ["15000", "円"]),
        ("テレビ・エアコン", ["テレビ", "エアコン"]),
        ("🎂🇯🇵👍🏽★", ["🎂", "🇯🇵", "👍"]),
    ],
)
def test_codes(text, expected):
    assert words(text) == expected


def test_a_query_drops_stop_words_unless_it_has_no_others():
    def asked(text):
        return analyser.analyse_query(text).words

    assert asked("私の年金について教えてください") == ["年金", "つく"]
    assert asked("ピアノを教える") == ["ピアノ", "教える"]
    assert asked("私") == words("私") == ["私"]
    assert asked("教えて") == ["教える"]
    assert asked("しか") == ["「しか」"]
    assert asked("の") == []


@pytest.mark.parametrize("noun", ["しか", "かも", "はえ", "たい", "かぜ", "もも", "のみ", "はち"])
@pytest.mark.parametrize("frame", ["{}の写真", "庭で{}を見た", "大きな{}", "{}対策", "{}と野菜"])
def test_a_short_noun_is_indexed_even_where_it_looks_like_a_particle(noun, frame):
    text = frame.format(noun)
    found = analyser.spans(text, analyser.alternatives(noun))
    assert noun in {text[start:end] for start, end, _ in found}


def test_tokens_have_readings_and_hold_the_particles():
    tokens = analyser.tokens("住民票の写し")
    assert [(token.surface, token.word, token.reading, token.is_noun) for token in tokens] == [
        ("住民", "住民", "ジュウミン", True),
        ("票", "票", "ヒョウ", True),
        ("の", "", "ノ", False),
        ("写し", "写し", "ウツシ", True),
    ]
    assert analyser.reading("ゴミ袋とルイ・ヴィトン") == "ゴミブクロトルイヴィトン"


def test_spans_point_into_the_original_text():
    text = "&lt;b&gt;ｻｰﾊﾞの厚生年\u200b金&amp;髙島屋"
    shown = [(text[start:end], word) for start, end, word in analyser.spans(text)]
    assert shown[1:4] == [("ｻｰﾊﾞ", "サーバー"), ("厚生", "厚生"), ("年\u200b金", "年金")]
    assert shown[4][0] == "髙島屋"


@pytest.mark.parametrize("language", ["ja", "en"])
def test_spans_and_words_agree_on_random_text(language):
    chosen, generator = analyser_for(AnalyserSettings(language)), random.Random(0)
    pieces = [*SENTENCES, *"㍿…😀\0 ～&;ﬁé\u200b\ud800½", "&amp;", "&#0;", "Visas", "漢字(かんじ)"]
    pieces += [*"-.・ー、ﾞ", "C#", "1.2.3", "ゴミ袋", "しかを", "ﾊﾞｽ", "できない", "The ", "非課税"]
    for length in [*range(100), 1_000]:
        text = "".join(generator.choices(pieces, k=length))
        spans = chosen.spans(text)
        assert [word for *_, word in spans] == chosen.analyse(text).words
        wanted = {"年金", "c#", "visa"}
        assert chosen.spans(text, wanted) == [span for span in spans if span[2] in wanted]
        assert all(word.strip() and 0 <= start < end <= len(text) for start, end, word in spans)


def test_one_analyser_serves_many_threads():
    texts = [sentence * (n % 7 + 1) for n in range(100) for sentence in SENTENCES]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(words, texts)) == list(map(words, texts))


def test_settings_can_be_sent_to_another_process():
    sent = pickle.loads(pickle.dumps(settings := AnalyserSettings()))
    assert analyser_for(sent) is analyser_for(settings)


def test_views():
    keys = analyser.subfield_keys("年金")
    assert {"rネンキン", "k年", "k金", "g年金", "n年金"} <= set(keys)
    assert all(key[0] in SUBFIELDS for key in keys)
    assert analyser.subfield_keys("払う") == ["rハラウ", "k払", "g払う"]
    assert "g猫" in analyser.subfield_keys("猫")
    shared = set(analyser.subfield_keys("引っ越し")) & set(analyser.subfield_keys("転居"))
    assert {key[0] for key in shared} == {"s"}
    assert not set(analyser.subfield_keys("払う")) & set(analyser.subfield_keys("払う+ない"))
