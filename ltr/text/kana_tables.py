"""Tables for `str.translate` between the two kana scripts."""

HIRAGANA = "".join(map(chr, range(ord("ぁ"), ord("ゖ") + 1)))
_KATAKANA = "".join(map(chr, range(ord("ァ"), ord("ヶ") + 1)))
TO_HIRAGANA = str.maketrans(_KATAKANA, HIRAGANA)
TO_KATAKANA = str.maketrans(HIRAGANA, _KATAKANA)
