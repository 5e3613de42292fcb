"""Kana as sounds: one spelling for each sound, and the kana that romaji stands for."""

import re
import unicodedata
from itertools import islice, product

import numpy as np

from ltr.storage import Array
from ltr.text.kana_tables import TO_KATAKANA

# Each consonant's kana with the vowels a, i, u, e and o, in Hepburn and in keyboard spellings.
_ROWS = {
    "": "あいうえお",
    **{"k": "かきくけこ", "s": "さしすせそ", "t": "たちつてと", "n": "なにぬねの"},
    **{"h": "はひふへほ", "m": "まみむめも", "r": "らりるれろ", "g": "がぎぐげご"},
    **{"z": "ざじずぜぞ", "d": "だぢづでど", "b": "ばびぶべぼ", "p": "ぱぴぷぺぽ"},
    **{"c": "かしくせこ", "x": "ぁぃぅぇぉ", "l": "ぁぃぅぇぉ"},
    **{"y": "や い ゆ いぇ よ", "w": "わ うぃ う うぇ を", "f": "ふぁ ふぃ ふ ふぇ ふぉ"},
    **{
        "v": "ゔぁ ゔぃ ゔ ゔぇ ゔぉ",
        "ts": "つぁ つぃ つ つぇ つぉ",
        "q": "くぁ くぃ く くぇ くぉ",
    },
    **{
        "sh": "しゃ し しゅ しぇ しょ",
        "ch": "ちゃ ち ちゅ ちぇ ちょ",
        "j": "じゃ じ じゅ じぇ じょ",
    },
    **{"th": "てゃ てぃ てゅ てぇ てょ", "dh": "でゃ でぃ でゅ でぇ でょ"},
    **{"wh": "うぁ うぃ う うぇ うぉ", "xy": "ゃぃゅぇょ", "ly": "ゃぃゅぇょ"},
}
_ROWS |= {
    consonant + "y": " ".join(kana + small for small in "ゃぃゅぇょ")
    for consonant, kana in zip("kstnhmrgzdbpjc", "きしちにひみりぎじぢびぴじち", strict=True)
}
_SYLLABLES = {
    consonant + vowel: kana
    for consonant, row in _ROWS.items()
    for vowel, kana in zip("aiueo", row.split() if " " in row else row, strict=True)
} | {"-": "ー", "'": "", "xtu": "っ", "ltu": "っ", "xtsu": "っ", "ltsu": "っ", "dzu": "づ"}
# Spellings that can be read in two ways, the likelier first.
_AMBIGUOUS = {"di": ["でぃ", "ぢ"], "ti": ["ち", "てぃ"], "wo": ["を", "うぉ"]}
_ROMAJI = re.compile(
    rf"""
      (?P<doubled> (?P<letter>[bcdfghjkpstz]) (?=(?P=letter)) | t(?=ch) )
    | (?P<n>n?n?) (?P<syllable>{"|".join(sorted(_SYLLABLES, key=len, reverse=True))})
    | nn? | m(?=[bmp])
    """,
    re.VERBOSE,
)
_MACRONS = str.maketrans("āīūēōâîûêô", "aiueoaiueo")
_MOST_READINGS = 4

_SAME_SOUND = str.maketrans("ヅヂヲヴァィゥェォヶ", "ズジオブアイウエオケ")
_VOWEL_OF = {
    kana[-1].translate(TO_KATAKANA): "アイウエオ"["aiueo".index(romaji[-1])]
    for romaji, kana in _SYLLABLES.items()
    if romaji[-1] in "aiueo" and kana != "っ"
}
_TO_STEM = str.maketrans(
    "うくぐすつぬぶむるウクグスツヌブムル", "いきぎしちにびみりイキギシチニビミリ"
)
_LONG_MARK = re.compile(f"([{''.join(_VOWEL_OF)}])ー")


def katakana(text: str) -> str:
    return text.translate(TO_KATAKANA)


def fold(text: str) -> str:
    """`text` in katakana, with one character for each sound, and each ー as its vowel.

    The length stays the same. Kanji and Latin letters are kept.
    """
    folded = katakana(text).translate(_SAME_SOUND)
    return _LONG_MARK.sub(lambda long: long[1] + _VOWEL_OF[long[1]], folded)


def from_romaji(typed: str) -> list[str]:
    """The hiragana that lower-case `typed` may stand for, the likeliest first; none if not romaji.

    A long vowel with a macron comes out short.
    """
    typed, choices, position = typed.translate(_MACRONS), [], 0
    while position < len(typed):
        if not (found := _ROMAJI.match(typed, position)):
            return []
        choices.append(_kana_of(found))
        position = found.end()
    readings = islice(product(*choices), _MOST_READINGS)
    return [kana for reading in readings if (kana := "".join(reading))]


def kana_beginning_with(keys: str) -> str:
    """The kana whose romaji begins with these consonants: はひふへほ for h."""
    fitting = (kana[0] for romaji, kana in _SYLLABLES.items() if keys and romaji.startswith(keys))
    return "".join(dict.fromkeys(fitting)) + "ん" * (keys == "n")


def verb_stem(verb: str, reading: str) -> str:
    """A verb, or its reading, in the form that serves as a noun: 出し, トドケ."""
    if reading[-1:] == "ル" and _VOWEL_OF.get(reading[-2:-1]) in ("イ", "エ"):
        return verb[:-1]
    return verb[:-1] + verb[-1].translate(_TO_STEM)


def _kana_of(found: re.Match[str]) -> list[str]:
    if not found["syllable"]:
        return ["っ" if found["doubled"] else "ん"]
    syllable, count = found["syllable"], len(found["n"])
    plain = _AMBIGUOUS.get(syllable, [_SYLLABLES[syllable]])
    # Before a vowel or y, an n is either ん or the start of the syllable: kinen, kin'en.
    with_n = _SYLLABLES.get("n" + syllable)
    if count and with_n:
        return ["ん" * (count - 1) + with_n, "ん" + plain[0]]
    return ["ん" * bool(count) + kana for kana in plain]


def sound_table() -> Array:
    """Two rows over the katakana block of Unicode, for finding sounds that are alike.

    The first row has each kana without its voicing mark, and full size. The second has its vowel.
    """
    block = [chr(code) for code in range(0x30A0, 0x3100)]
    full_size = str.maketrans("ャュョッ", "ヤユヨツ")
    plain = [unicodedata.normalize("NFD", kana)[0].translate(full_size) for kana in block]
    vowels = [_VOWEL_OF.get(kana, "\0") for kana in block]
    return np.array([list(map(ord, plain)), list(map(ord, vowels))], np.int64)
