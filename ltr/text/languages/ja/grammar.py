"""Rules that look at a word's neighbours. Each unit has a one-letter role, so that a rule is a
regular expression over the roles of a text."""

import re
from collections.abc import Iterator

from sudachipy import MorphemeList

from ltr.text.languages.ja.spellings import UNIT_SYMBOLS
from ltr.text.terms import NEGATED

EXISTS, IS_ABSENT = "有る", "無い"
# The year before each era's first. Forms write 令和6年 as R6年.
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_ERAS |= {"s": 1925, "h": 1988, "r": 2018}
_LONGEST_ERA = 64
_TENTHS = {"割": ["%"], "割り引き": ["%", "割り引き"], "割り増し": ["%", "割り増し"]}

# V  verb              H  helper verb after て     E  ある           O  なる or いける
# A  adjective         M  the adjective ない       N  ない, ず, ぬ   m  ます
# x  other auxiliary   t  て                       h  は or も       b  ば or と, "if"
# k  か                o  を or が after a noun    c  other case particle, この, or a full stop
# l  の, だけ and the like, which を may follow    f  other particle, adverb or interjection
# n  noun              P  非, 不, 未 or 無         d  number         u  unit of measure, or 割
# e  era               s  space                    -  anything else
_BY_WORD = {
    "動詞": {
        **dict.fromkeys(["居る", "おる", "貰う", "頂く", "呉れる", "下さる", "来る"], "H"),
        **dict.fromkeys(["有る", "御座る"], "E"),
        **dict.fromkeys(["成る", "行く", "いける"], "O"),
    },
    "形容詞": {"無い": "M"},
    "助動詞": {
        **dict.fromkeys(["ない", "ず", "ぬ", "へん"], "N"),
        **{"ます": "m", "だ": "f", "です": "f", "た": "f"},
    },
    "接続助詞": {"て": "t", "で": "t", "ば": "b", "と": "b", "ちゃ": "b"},
    "格助詞": {"を": "o", "が": "o"},
    "助詞": {
        **{"は": "h", "も": "h", "か": "k"},
        **dict.fromkeys(["の", "など", "だけ", "まで", "のみ", "ほど", "ばかり", "くらい"], "l"),
    },
    "接頭辞": dict.fromkeys("非不未無", "P"),
    "名詞": dict.fromkeys(_ERAS, "e") | dict.fromkeys([*UNIT_SYMBOLS, *_TENTHS], "u"),
}
_BY_PART_OF_SPEECH = {
    **{"動詞": "V", "形容詞": "A", "助動詞": "x", "名詞": "n", "形状詞": "n"},
    **dict.fromkeys(["格助詞", "連体詞", "句点"], "c"),
    **dict.fromkeys(["助詞", "感動詞", "接続詞", "副詞"], "f"),
    **{"数詞": "d", "空白": "s"},
    "形容詞的": "A",  # A suffix such as にくい.
}

_NEGATION = re.compile(
    r"""
    (?=[VHEOAP]) (?:
        (?P<verb>[VHEO]) [xm]* (?: th?[HE][xm]* )* (?:th?)?[MN]  # 届かない, 届いていません
        (?P<affirmed> (?:b|th)?O[xm]*N | (?<=mN)k )?  # 払わなければならない, できませんか
      | (?P<adjective>A) h? (?: M | E(?=m*N) )  # 高くない, 高くありません
      | P (?P<noun>[nu])  # 非課税
    )
    """,
    re.VERBOSE,
)
_BEFORE_CASE_PARTICLE = re.compile("(?:[VEHOxmNthbf]|(?<=[cft])l)o")
_AT_PHRASE_START = re.compile("(?<![^ocs])[xmNthbfklc]")
_QUANTITY = re.compile("es?d|ds?u")
_IS_TENTHS = re.compile(r"10|[0-9](?:\.[0-9])?").fullmatch
_ENDS_NOUN = re.compile("[のがをはとでにもや]|(?![ぁ-ゖー])").match


def role_of(major: str, minor: str, word: str) -> str:
    """The role of a word whose part of speech begins with `major` and `minor`."""
    for name in (minor, major):
        if name in _BY_WORD and word in _BY_WORD[name]:
            return _BY_WORD[name][word]
        if name in _BY_PART_OF_SPEECH:
            return _BY_PART_OF_SPEECH[name]
    return "-"


def negated(word: str) -> str:
    """ありません and ございません are the polite forms of the adjective ない."""
    return IS_ABSENT if word in (EXISTS, "御座る") else word and word + NEGATED


def negations(roles: str) -> Iterator[tuple[int, int]]:
    """The position of each negated word, and of the word that only negates it (else -1)."""
    for found in _NEGATION.finditer(roles):
        if not found["affirmed"]:
            last = found.end() - 1
            helper = last if roles[last] in "ME" else -1
            yield max(map(found.start, ("verb", "adjective", "noun"))), helper


def misread_nouns(text: str, morphemes: MorphemeList, roles: str) -> Iterator[tuple[int, int, str]]:
    """Where a noun should stand but none was read: the unit, an offset into it, and the letters.

    Sudachi reads しかを見た with the particle しか, and かぜの薬 may become か, ぜ and の.
    """
    for found in _BEFORE_CASE_PARTICLE.finditer(roles):
        unit = morphemes[found.start()]
        end = unit.end()
        for start in (end - 2, end - 3):
            yield found.start(), start - unit.begin(), text[max(start, 0) : end]
    for found in _AT_PHRASE_START.finditer(roles):
        unit = morphemes[found.start()]
        start = unit.begin()
        for end in (start + 2, start + 3):
            if end <= len(text) and _ENDS_NOUN(text, end) and unit.end() <= end + 1:
                yield found.start(), 0, text[start:end]


def quantities(roles: str) -> Iterator[tuple[int, int]]:
    """The positions of each era and its year, and of each number and its unit."""
    return ((found.start(), found.end() - 1) for found in _QUANTITY.finditer(roles))


def standard_quantity(left: str, right: str, after: str) -> tuple[list[str], list[str]]:
    """The words for each half of a quantity: 令和6年 is 2024年, 3割 is 30%, 3メートル is 3m."""
    if left in _ERAS:
        is_year = after in ("年", "年度") or not left.isascii()
        if is_year and right.isdecimal() and len(right) < 3 and int(right) <= _LONGEST_ERA:
            return [], [str(_ERAS[left] + int(right))]
    elif right in UNIT_SYMBOLS:
        return [left], [UNIT_SYMBOLS[right]]
    elif right in _TENTHS and _IS_TENTHS(left):
        return [f"{float(left) * 10:g}"], _TENTHS[right]
    return [left], [right]
