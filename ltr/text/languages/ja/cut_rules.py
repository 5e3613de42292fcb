"""Where Japanese may be cut: at a change of script, and before a common ending in hiragana."""

import re
from typing import NamedTuple

import numpy as np

from ltr.jit import kernel, unsigned
from ltr.storage import Array
from ltr.text.analyser import END_OF_TEXT
from ltr.text.cleaning import LATIN_BEYOND_ASCII
from ltr.text.codes import EMOJI

# What may happen at a character: nothing, a cut before it, a cut after which the piece needs a
# noun in front, or its removal because it belongs to no word.
JOIN, CUT, CUT_AFTER_NOUN, DROP = range(4)
MARGIN = 2  # The rules look this far to each side, so a text needs this many spaces around it.

(
    _BLANK,
    _KANJI,  # And every letter that no other class holds.
    _KATAKANA,
    _LATIN,
    _NUMERAL,  # Stays with the counter that follows it.
    _PREFIX,  # Stays with what follows it: a prefix, or a verb of one character as in 見に行く.
    _HONORIFIC,  # お and ご may be prefixes, or the end of a word.
    _MARK,  # Belongs to the letter before it.
    _DOT,  # Stays only inside a code or a katakana name: 3.10, ルイ・ヴィトン.
    _BRACKET,  # Stays only inside a telephone number: 06(6489)6880.
    _DASH,  # May also end a word: C++, サーバ-.
    _COMMA,  # Stays after what may be a verb: 買い is a verb before it, and else a noun.
    _HIRAGANA,
    _PARTICLE,  # A hiragana with which a particle may begin,
    _SURU,  # or a form of する, or だけ, ばかり or ほど.
    _WO,  # を is always a particle.
) = range(16)

# Python counts the vowel marks of Hebrew, Arabic, Indic scripts, Thai and Lao as no letters.
_WITH_VOWEL_MARKS = "\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3\u0e01-\u0edf"
_MEMBERS = {
    _KANJI: f"{EMOJI}{END_OF_TEXT}{_WITH_VOWEL_MARKS}",
    _KATAKANA: "ァ-ヺ",
    _LATIN: f"A-Za-z{LATIN_BEYOND_ASCII}",
    _NUMERAL: "0-9〇一二三四五六七八九十百千万数何",
    _MARK: "ーヽヾゝゞ々\u3099\u309a",
    _DOT: ".,，_&'・＝",
    _BRACKET: "()（）",
    _DASH: "-+#—〜",
    _COMMA: "、",
    _HIRAGANA: "ぁ-ゖ",
    _PARTICLE: "のはがにでともへやか",
    _SURU: "しさすだばほ",
    _WO: "を",
    _PREFIX: "御非不未無見寝着似居",
    _HONORIFIC: "おご",
}
_LAST_LETTER = 0x323AF


def _character_classes() -> Array:
    classes = np.zeros(0x110000, np.uint8)
    characters = np.arange(_LAST_LETTER + 1, dtype=np.uint32).view("U1")
    classes[: len(characters)] = np.strings.isalnum(characters) * np.uint8(_KANJI)
    for number, members in _MEMBERS.items():
        for first, last in re.findall("(?s)(.)(?:-(.))?", members):
            classes[ord(first) : ord(last or first) + 1] = number
    return classes


def _pair_table(*pairs: tuple[list[int], list[int]]) -> Array:
    """A table that is true at [a, b] for each class a followed by a class b."""
    table = np.zeros((16, 16), np.bool_)
    for before, after in pairs:
        table[np.ix_(before, after)] = True
    return table


_KANA = [_HIRAGANA, _PARTICLE, _SURU]
_MAY_CUT = _pair_table(
    ([*_KANA, _WO], [_KANJI, _KATAKANA, _LATIN, _NUMERAL, _PREFIX]),
    ([_WO], [*_KANA, _HONORIFIC]),
    ([_KANJI, _KATAKANA, _LATIN, _MARK], [_PARTICLE, _SURU, _WO]),
    ([_KATAKANA, _LATIN], [_HIRAGANA]),
    ([_KANJI, _LATIN], [_KATAKANA]),
    ([_KATAKANA, _MARK, _LATIN], [_KANJI]),
    ([_KANJI, _KATAKANA, _MARK], [_LATIN]),
    ([_COMMA], list(range(_KANJI, _WO + 1))),
)
_NOT_IN_CODES = [_BLANK, _KANJI, _PREFIX, _HONORIFIC, *range(_DOT, _WO + 1)]
_NOT_IN_NUMBERS = [*_NOT_IN_CODES, _KATAKANA, _LATIN, _MARK]
# In these pairs one character is punctuation that belongs to no word, and it counts as a blank.
_FIRST_IS_BLANK = _pair_table(([_DOT], [*_NOT_IN_CODES, _MARK]), ([_BRACKET], _NOT_IN_NUMBERS))
_SECOND_IS_BLANK = _pair_table(
    (_NOT_IN_CODES, [_DOT]),
    (_NOT_IN_NUMBERS, [_BRACKET]),
    ([_BLANK, _KANJI, _PREFIX, _DOT, _BRACKET, _COMMA, _WO], [_DASH]),
    ([*range(_HIRAGANA), _PARTICLE, _WO], [_COMMA]),
    ([_DASH], [_MARK]),
)


class _Ending(NamedTuple):
    """A cut inside hiragana. In these words, 字 is any kanji and 。 is the end of a phrase."""

    before: str  # The words that may stand before the cut, or their last two letters.
    after: str  # The words that may follow it, or their first three letters.


_PLAIN_FORM = "る た い く む つ ぶ ぐ 字う いう 字す ます です"
_NOUN_IN_KANA = "こと ため わけ はず など これ それ"
# No ending may part a verb from a word that negates it.
_ENDINGS = [
    _Ending(f"{_PLAIN_FORM} {_NOUN_IN_KANA} 字な 字き 字り の", "です でしょ"),
    _Ending(
        f"{_PLAIN_FORM} 字な",
        "ので のに のは のが のを のか のも のだ の。 んです んでし んだけ んだろ んじゃ",
    ),
    _Ending(
        f"{_PLAIN_FORM} 字だ んだ のだ",
        "けど けれど から という といっ なら だけ だろう かもし らしい よね よ。 ね。 かな。 かど",
    ),
    _Ending(_NOUN_IN_KANA, "が は も に の で と だ な"),
    _Ending("字", "など なの なん なら まで より くらい ぐらい"),
]
# Those are looked up in a small alphabet: 0 for most characters, and then the hiragana.
_FIRST_KANA, _ANY_KANJI, _NO_LETTER = ord("ぁ") - 1, 87, 88


def _letters(text: str) -> tuple[int, ...]:
    return tuple({"字": _ANY_KANJI, "。": _NO_LETTER}.get(c, ord(c) - _FIRST_KANA) for c in text)


class Rules(NamedTuple):
    classes: Array  # Each code point's class.
    before: Array  # For a letter and the one before it, a bit for each ending that may follow.
    after: Array  # For three letters, a bit for each ending that they begin.


def rules() -> Rules:
    before, after = (np.zeros((_NO_LETTER + 1,) * length, np.uint8) for length in (2, 3))
    for number, ending in enumerate(_ENDINGS):
        for word in ending.before.split():
            before[_letters(word[::-1])] |= 1 << number
        for word in ending.after.split():
            after[_letters(word)] |= 1 << number
    return Rules(_character_classes(), before, after)


@kernel
def _letter(code: int, its_class: int) -> int:
    if _FIRST_KANA < code < _FIRST_KANA + _ANY_KANJI:
        return code - _FIRST_KANA
    if its_class in (_BLANK, _COMMA, _BRACKET, _DOT):
        return _NO_LETTER
    return _ANY_KANJI if its_class == _KANJI else 0


@kernel
def actions_of(codes: Array, rules: Rules) -> Array:
    """What may happen at each character, before the dictionary's words are considered."""
    classes, letters = np.empty(len(codes), np.uint8), np.empty(len(codes), np.uint8)
    for place in range(len(codes)):
        classes[place] = rules.classes[codes[place]]
        letters[place] = _letter(codes[place], classes[place])
    actions = np.full(len(codes), DROP, np.uint8)
    for place in range(MARGIN, len(codes) - MARGIN):
        before, at, after = unsigned(place - 1), unsigned(place), unsigned(place + 1)
        pair = classes[before], classes[at]
        if (
            classes[at] == _BLANK
            or _SECOND_IS_BLANK[pair]
            or _FIRST_IS_BLANK[classes[at], classes[after]]
        ):
            continue
        if _MAY_CUT[pair]:
            actions[at] = CUT_AFTER_NOUN if pair[0] < _COMMA and pair[1] >= _HIRAGANA else CUT
        else:
            may_follow = rules.before[letters[before], letters[unsigned(place - 2)]]
            begins = rules.after[letters[at], letters[after], letters[unsigned(place + 2)]]
            actions[at] = CUT_AFTER_NOUN if may_follow & begins else JOIN
    return actions
