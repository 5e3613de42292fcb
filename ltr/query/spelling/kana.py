"""Kana: their sounds, the romaji that stands for them, and what each slip of a finger costs."""

import re
import unicodedata
from itertools import islice, product
from string import ascii_lowercase

import numpy as np

from ltr.storage import Array
from ltr.text.cleaning import TO_KATAKANA

HIRAGANA = re.compile("[ぁ-ゖー]+")
KATAKANA = re.compile("[ァ-ー]+")
KANJI = re.compile("[々㐀-鿿豈-\\ufaff]+")

# Each consonant's kana with the vowels a, i, u, e and o, in Hepburn and in keyboard spellings.
_ROWS = {
    "": "あいうえお",
    **{"k": "かきくけこ", "s": "さしすせそ", "t": "たちつてと", "n": "なにぬねの"},
    **{"h": "はひふへほ", "m": "まみむめも", "r": "らりるれろ", "g": "がぎぐげご"},
    **{"z": "ざじずぜぞ", "d": "だぢづでど", "b": "ばびぶべぼ", "p": "ぱぴぷぺぽ"},
    **{"c": "かしくせこ", "x": "ぁぃぅぇぉ", "l": "ぁぃぅぇぉ"},
    **{"y": "や い ゆ いぇ よ", "w": "わ うぃ う うぇ を"},
    **{"xy": "ゃぃゅぇょ", "ly": "ゃぃゅぇょ"},
}
# In the other rows, a small kana follows a full one, which may also stand alone: ふぁ, ふぃ, ふ.
for _consonants, _kana, _small in (
    ("f v ts q wh", "ふゔつくう", "ぁぃ ぇぉ"),
    ("sh ch j", "しちじ", "ゃ ゅぇょ"),
    ("ky sy ty ny hy my ry gy zy dy by py jy cy", "きしちにひみりぎじぢびぴじち", "ゃぃゅぇょ"),
    ("th dh", "てで", "ゃぃゅぇょ"),
):
    for _consonant, _full in zip(_consonants.split(), _kana, strict=True):
        _ROWS[_consonant] = " ".join(_full + small for small in _small)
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

# The keys of a phone's flick pad, row by row. Each has a kana in the middle and four around it.
_FLICK_PAD = (
    *("アイウエオ", "カキクケコ", "サシスセソ"),
    *("タチツテト", "ナニヌネノ", "ハヒフヘホ"),
    *("マミムメモ", "ヤ ユ ヨ", "ラリルレロ"),
    *("     ", "ワヲンー ", "     "),
)
# The characters that `slip_costs` tells apart. A space is no character, and 字 is any other one.
SLOTS = " 字" + ascii_lowercase + "".join(map(chr, range(ord("ァ"), ord("ー") + 1)))
VOWELS = np.array([ord(_VOWEL_OF.get(character, "\0")) for character in SLOTS])  # Or 0 for none.
# What each slip costs, as a negative log probability.
_LETTER_FOR_KANA, _MARK, _LIGHT_SOUND, _FLICK = 2.5, 3.5, 4.0, 5.5
_DROPPED, _ADDED, _WRONG = 6.5, 7.5, 8.0


def katakana(text: str) -> str:
    return text.translate(TO_KATAKANA)


def sounds(text: str) -> str:
    """`text` in katakana, with one character for each sound. Kanji and Latin letters are kept."""
    return katakana(text).translate(_SAME_SOUND)


def fold(text: str) -> str:
    """`sounds`, with each ー as its vowel. The length stays the same."""
    return _LONG_MARK.sub(lambda long: long[1] + _VOWEL_OF[long[1]], sounds(text))


def from_romaji(typed: str) -> list[str]:
    """The hiragana that lower-case `typed` may stand for, the likeliest first; none if not romaji.

    A long vowel with a macron comes out short.
    """
    found = list(_ROMAJI.finditer(typed.translate(_MACRONS)))
    if sum(len(syllable[0]) for syllable in found) < len(typed):
        return []
    readings = islice(product(*map(_kana_of, found)), _MOST_READINGS)
    return [kana for reading in readings if (kana := "".join(reading))]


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


def slip_costs() -> Array:
    """The cost of typing each of `SLOTS` (a row) where another (a column) was meant."""
    costs, slot = np.full((len(SLOTS), len(SLOTS)), _WRONG), SLOTS.index
    costs[0], costs[:, 0] = _DROPPED, _ADDED
    letters, kana = slice(slot("a"), slot("ァ")), slice(slot("ァ"), None)
    # A kanji was chosen on purpose, so it is not one too many, nor a slip for another script.
    costs[1] = costs[:, 1] = costs[letters, kana] = costs[kana, letters] = np.inf
    costs[0, 1], costs[1, 1], costs[letters, letters] = _ADDED, _WRONG, _DROPPED
    # A wrong flick gives another kana of the same key, or the same place on a key that touches it.
    for (here, key), (there, other) in product(enumerate(_FLICK_PAD), repeat=2):
        distance = abs(here // 3 - there // 3) + abs(here % 3 - there % 3)
        for typed, meant in zip(key, other, strict=True) if distance else product(key, key):
            if distance < 2 and " " not in (typed, meant):
                costs[slot(typed), slot(meant)] = _FLICK
    full_size = str.maketrans("ャュョッ", "ヤユヨツ")
    plain = np.array([unicodedata.normalize("NFD", c)[0].translate(full_size) for c in SLOTS[kana]])
    costs[kana, kana][plain[:, None] == plain] = _MARK
    costs[0, [*map(slot, "ッャュョン")]] = costs[slot("ッ"), 0] = _LIGHT_SOUND
    # An input method leaves the consonant as a letter if its vowel was not typed.
    for romaji, syllable in [*_SYLLABLES.items(), ("n", "ん"), ("m", "ん")]:
        if romaji[0].isalpha():
            costs[slot(romaji[0]), slot(sounds(syllable[0]))] = _LETTER_FOR_KANA
    return costs
