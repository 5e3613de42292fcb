"""What is mended in a text before any analyser sees it, and the way back to the original."""

import html
import re
import unicodedata
from functools import lru_cache

HIRAGANA = "".join(map(chr, range(ord("ぁ"), ord("ゖ") + 1)))
_KATAKANA = "".join(map(chr, range(ord("ァ"), ord("ヶ") + 1)))
TO_HIRAGANA, TO_KATAKANA = str.maketrans(_KATAKANA, HIRAGANA), str.maketrans(HIRAGANA, _KATAKANA)

# Characters that people use for one another, and that Unicode's normal forms keep apart.
_VARIANTS = {
    **{"～": "〜", "~": "〜", "髙": "高", "﨑": "崎", "𠮷": "吉", "𠮟": "叱"},
    **{"’": "'", "♯": "#", "℃": "度"},
    **dict(zip("ĐđŁłØø", "DdLlOo", strict=True)),
    **dict.fromkeys("\u2010\u2011\u2012\u2212", "-"),
    **dict.fromkeys("\u2013\u2015\u2500\u2501", "—"),
    **dict.fromkeys("\u00b7\u30a0", "・"),
}
# Soft hyphens, zero-width characters, variation selectors and the skin tones of emoji.
_INVISIBLE = (
    "\u00ad\u200b\u200c\u200d\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef\U0001f3fb-\U0001f3ff"
)
# Control characters, lone surrogates, and the Hangul filler, which people use as a blank.
_UNREADABLE = "\x00-\x08\x0e-\x1f\x7f\ud800-\udfff\u3164"
# People leave accents out when they type: Pokemon for Pokémon.
LATIN_BEYOND_ASCII, _ACCENTS = "À-ÖØ-öø-ɏḀ-ỿ", "\u0300-\u036f"
_ACCENTED = f"{LATIN_BEYOND_ASCII}ΆΈ-ΐΪ-ΰϊ-ώἀ-ὼЀЁЃЇЌ-ЎЙйѐёѓїќ-ў"  # With Greek and Cyrillic.
_FIRST_JAMO = "\u1100-\u1112"  # macOS may store a syllable of Hangul as its two or three letters.
# Full-width letters, digits and the symbols found in words; half-width katakana; ㈱, ㍿ and ㎝.
_OTHER_WIDTH = "０-９Ａ-Ｚａ-ｚ＃％＆＇＋－．＿･-ﾟ\u3200-\u33ff"
# One leading character class lets the regular expression engine skip ordinary text quickly.
_SUSPECT = re.compile(
    f"[&{''.join(map(re.escape, _VARIANTS))}{_INVISIBLE}{_UNREADABLE}{_OTHER_WIDTH}"
    f"{_ACCENTED}{_ACCENTS}{_FIRST_JAMO}]"
    "(?:(?<=&)#?[0-9A-Za-z]{1,10};|(?<=[ｦ-ﾝ])[ﾞﾟ]"
    f"|(?<=[{_FIRST_JAMO}])[\u1161-\u1175][\u11a8-\u11c2]?)?"
)
# macOS may store が as か and a voicing mark. Few texts need this slower pattern.
_VOICING_MARKS = "\u3099", "\u309a"
_SUSPECT_OR_VOICED = f"{_SUSPECT.pattern}|[ぁ-ヾ][{''.join(_VOICING_MARKS)}]"
_IS_DROPPED = re.compile(f"[{_INVISIBLE}{_ACCENTS}]").fullmatch
_IS_ACCENTED = re.compile(f"[{_ACCENTED}]").fullmatch
_IS_UNREADABLE = re.compile(f"[{_UNREADABLE}]").fullmatch
_HAS_OTHER_FORM = re.compile(f"[{_OTHER_WIDTH}{_FIRST_JAMO}]").match


@lru_cache(maxsize=4096)
def _mended(suspect: str) -> str:
    found = html.unescape(suspect)
    if _IS_DROPPED(found):
        return ""
    if _IS_ACCENTED(found):
        letter = unicodedata.normalize("NFD", found)[0]
        return _VARIANTS.get(letter, letter)
    if _HAS_OTHER_FORM(found) or found.endswith(_VOICING_MARKS):
        return unicodedata.normalize("NFKC", found)
    return " " if _IS_UNREADABLE(found) else _VARIANTS.get(found, found)


def _suspects_in(text: str) -> re.Pattern[str]:
    has_marks = _VOICING_MARKS[0] in text or _VOICING_MARKS[1] in text
    return re.compile(_SUSPECT_OR_VOICED) if has_marks else _SUSPECT


def clean(text: str) -> str:
    """`text` with HTML entities resolved, variants joined, and no accent or invisible mark."""
    return _suspects_in(text).sub(lambda suspect: _mended(suspect[0]), text)


def original_offsets(text: str) -> list[int]:
    """For each offset into `clean(text)`, its end included, the offset into `text`."""
    offsets: list[int] = []
    position = 0
    for suspect in _suspects_in(text).finditer(text):
        offsets += range(position, suspect.start())
        offsets += [suspect.start()] * len(_mended(suspect[0]))
        position = suspect.end()
    offsets += range(position, len(text) + 1)
    return offsets
