"""Rules that look at a word's neighbours. Each unit has a one-letter role, so that a rule is a
regular expression over the roles of a text."""

import re
from collections.abc import Iterator

from sudachipy import MorphemeList

# V  verb              H  helper verb after て     E  ある           O  なる or いける
# A  adjective         M  the adjective ない       N  ない, ず, ぬ   m  ます
# x  other auxiliary   t  て                       h  は or も       b  ば or と, "if"
# k  か                o  を or が after a noun    c  other case particle, この, or a full stop
# l  の, だけ and the like, which を may follow    f  other particle, adverb or interjection
# n  noun              P  非, 不, 未 or 無         -  anything else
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
}
_BY_PART_OF_SPEECH = {
    **{"動詞": "V", "形容詞": "A", "助動詞": "x", "名詞": "n", "形状詞": "n"},
    **dict.fromkeys(["格助詞", "連体詞", "句点"], "c"),
    **dict.fromkeys(["助詞", "感動詞", "接続詞", "副詞"], "f"),
    "形容詞的": "A",  # A suffix such as にくい.
}

_NEGATION = re.compile(
    r"""
    (?=[VHEOAP]) (?:
        (?P<verb>[VHEO]) [xm]* (?: th?[HE][xm]* )* (?:th?)?[MN]  # 届かない, 届いていません
        (?P<affirmed> (?:b|th)?O[xm]*N | (?<=mN)k )?  # 払わなければならない, できませんか
      | (?P<adjective>A) h? (?: M | E(?=m*N) )  # 高くない, 高くありません
      | P (?P<noun>n)  # 非課税
    )
    """,
    re.VERBOSE,
)
_BEFORE_CASE_PARTICLE = re.compile("[VEHOxmNthbf]o")
_AT_PHRASE_START = re.compile("(?<=[oc])[xmNthbfklc]")
_ENDS_NOUN = frozenset("のがをはとでにもや。")


def role_of(major: str, minor: str, word: str) -> str:
    """The role of a word whose part of speech begins with `major` and `minor`."""
    for name in (minor, major):
        if name in _BY_WORD and word in _BY_WORD[name]:
            return _BY_WORD[name][word]
        if name in _BY_PART_OF_SPEECH:
            return _BY_PART_OF_SPEECH[name]
    return "-"


def negations(roles: str) -> Iterator[tuple[int, int]]:
    """The position of each negated word, and of the word that only negates it (else -1)."""
    for found in _NEGATION.finditer(roles):
        if not found["affirmed"]:
            last = found.end() - 1
            helper = last if roles[last] in "ME" else -1
            yield max(map(found.start, ("verb", "adjective", "noun"))), helper


def misread_nouns(text: str, morphemes: MorphemeList, roles: str) -> Iterator[tuple[int, str]]:
    """Where a noun should stand but none was read, with the characters that may be that noun.

    Sudachi reads しかを見た with the particle しか, and かぜの薬 may become か, ぜ and の.
    """
    for found in _BEFORE_CASE_PARTICLE.finditer(roles):
        end = morphemes[found.start()].end()
        yield from ((found.start(), text[end - size : end]) for size in (2, 3))
    for found in _AT_PHRASE_START.finditer(roles):
        unit = morphemes[found.start()]
        start = unit.begin()
        for end in (start + 2, start + 3):
            if text[end : end + 1] in _ENDS_NOUN and unit.end() <= end + 1:
                yield found.start(), text[start:end]
