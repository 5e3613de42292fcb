import json
import random
import re
import unicodedata
from collections import Counter
from importlib.resources import files

import numpy as np
from sudachipy import Dictionary

from ltr.text import analyser as analysers
from ltr.text.analyser import AnalyserSettings, analyser_for
from ltr.text.cleaning import clean
from ltr.text.languages.ja import JapaneseAnalyser, cutter, pieces, units
from ltr.text.terms import affirmative

analyser = analyser_for(AnalyserSettings())


def cut(text, *user_words):
    return "|".join(cutter.Cutter(user_words).cut(text).split()).replace(pieces.STAND_IN_NOUN, "")


def test_text_is_cut_between_phrases_but_never_inside_a_word():
    assert cut("住民票の写しを郵送で請求できますか。") == "住民票|の|写しを|郵送|で|請求|できますか"
    assert cut("女の子と引っ越し") == "女の子|と|引っ越し"
    assert cut("ぴよ鮪") == "ぴよ|鮪"
    assert cut("ぴよ鮪", "ぴよ鮪") == "ぴよ鮪"


def test_common_endings_are_cut_off_but_a_negation_stays_with_its_verb():
    assert cut("読めるのですが") == "読める|の|ですが"
    assert cut("燃えないことがあるから") == "燃えないこと|がある|から"
    assert cut("払わなければならないんです") == "払わなければならない|んです"
    assert cut("届いていませんか") == "届いていませんか"
    assert cut("たのもしい") == "たのもしい"
    assert analyser.analyse("届かないのですが").words == analyser.analyse("届かない").words


def test_kana_with_separate_voicing_marks_give_the_same_words_in_the_same_places():
    text = "おやすみは月曜日です。パンがすぐに届かないのですが、ｶﾞｲﾄﾞブックはどこですか"
    decomposed = unicodedata.normalize("NFD", text)
    assert len(decomposed) > len(text)
    assert analyser.analyse(decomposed) == analyser.analyse(text)
    assert [
        (unicodedata.normalize("NFC", decomposed[start:end]), word)
        for start, end, word in analyser.spans(decomposed)
    ] == [(text[start:end], word) for start, end, word in analyser.spans(text)]


def test_no_piece_is_too_long_for_sudachi():
    parts = cutter.Cutter().cut("猫が" + "あ" * 5000).split()
    assert max(map(len, parts)) == pieces.LONGEST_PIECE
    assert "".join(parts) == f"猫{pieces.STAND_IN_NOUN}が" + "あ" * 5000


def test_the_stored_joints_are_those_of_the_installed_dictionary():
    words = [entry.surface() for entry in Dictionary().entries()]
    with_stop = {word for word in words if "。" in word and word.replace("。", "").isalnum()}
    assert with_stop == {units.WORD_WITH_FULL_STOP}
    joints = cutter.joints_to_store(words)
    assert np.array_equal(joints, cutter.stored_word_joints()), "run eval/data/make_word_joints.py"


def test_a_pieces_terms_do_not_depend_on_the_pieces_read_with_it():
    generator, analyser = random.Random(0), JapaneseAnalyser()
    parts = [*"ーァ々〆〇⓵っ%℃,，、。'・-.〜#+1aの猫㍿😀\u0301\u3099 "]
    parts += ["ミニモニ", "払わ", "ない", "非", "サーバ", "한국"]
    texts = ["".join(generator.choices(parts, k=generator.randrange(9))) for _ in range(3000)]
    some = analyser.cut([" ".join(texts)]).split()[:-1]
    assert analyser.piece_lines(some) == [analyser.piece_lines([piece])[0] for piece in some]


def test_forgetting_the_remembered_pieces_changes_no_term(monkeypatch):
    texts = ["厚生年金を払う", "猫", "年金を払わない", "厚生年金を払う"]
    remembered = list(map(JapaneseAnalyser().analyse, texts))
    monkeypatch.setattr(analysers, "_REMEMBERED_PIECES", 0)
    assert list(map(JapaneseAnalyser().analyse, texts)) == remembered


def test_unknown_words_are_guessed_as_sudachi_does_except_for_symbols():
    def settings(path):
        return {*re.findall(r"(?m)^([A-Z]+) +(\d \d \d)", path.read_text("utf-8"))}

    ours = settings(files(units.__package__) / "unknown_words.def")
    theirs = settings(files("sudachipy") / "resources" / "char.def")
    assert {name for name, _ in ours ^ theirs} == {"SYMBOL"}


def test_pieces_keep_the_words_that_sudachi_finds_in_the_whole_text(public_data):
    tokenizer = Dictionary().tokenizer("A")
    lines = (public_data("localgovfaq") / "questions.jsonl").read_text("utf-8").splitlines()
    expected, lost = 0, 0
    for text in [json.loads(line)["best_answer"][:1900] for line in lines[::6]]:
        whole = Counter(
            unit.normalized_form().lower()
            for unit in tokenizer.tokenize(clean(text))
            if unit.part_of_speech()[0] in ("名詞", "動詞") and unit.normalized_form().isalpha()
        )
        expected += whole.total()
        lost += (whole - Counter(map(affirmative, analyser.analyse(text).words))).total()
    assert lost / expected < 0.015
