"""Dots and dashes in kana words. ルイ・ヴィトン is ルイヴィトン, and エレベ-タ- is エレベーター."""

import re
from collections.abc import Callable, Iterator

from ltr.text import codes
from ltr.text.codes import CodeSpan, Kind

# Sudachi lets no word begin with one of these, so it would join them to what stands before.
_NOT_INITIAL = "ァィゥェォャュョヮーヽヾ々\u3099\u309a"
_SYMBOLS = "-.,，_&'+#・＝—〜()（）"
_SKIPPED = re.compile(f"[{_SYMBOLS}{_NOT_INITIAL}]*")
_DASHED = re.compile(
    "(?<![ァ-ヺー])[ァ-ヺー]++(?:[-—〜]+[ァ-ヺー]*+)++|(?<![ぁ-ゖ])[ぁ-ゖ]++(?:[-—〜][ぁ-ゖ]++)++"
)
# The kanji 一 is typed for ー too: サ一ビス.
_WITH_ONE = re.compile("(?<![ァ-ヺー])[ァ-ヺー]++(?:一(?:[ァ-ヺー]++|$))++")
_DOTTED = re.compile("(?<![ァ-ヺー])[ァ-ヺ][ァ-ヺー]*+(?:[・＝][ァ-ヺ][ァ-ヺー]*+)++")
_LONGEST_NAME = 40

# Most pieces hold nothing that `segments` would change, and this finds the others quickly.
# One leading character class lets the regular expression engine skip ordinary text.
_DIVIDING = f"-._&+#・＝—〜{codes.EMOJI}"
MAY_BE_DIVIDED = re.compile(
    f"[{_DIVIDING}0-9一{_NOT_INITIAL}]"
    f"(?:(?<=[{_DIVIDING}])|(?<=[0-9])[ー(（)）A-Za-z]|(?<=[A-Za-z][0-9])|(?<=[ァ-ー]一)"
    f"|(?<=^[{_NOT_INITIAL}]))"
).search


def segments(piece: str, is_word: Callable[[str], bool]) -> Iterator[CodeSpan]:
    """`piece` divided at its codes and dots. `is_word` says whether the dictionary has a word."""
    piece = _DASHED.sub(lambda word: _lengthened(word[0], "[-—〜]", "・", is_word), piece)
    piece = _WITH_ONE.sub(lambda word: _lengthened(word[0], "一", "一", is_word), piece)
    position = 0
    for name in _DOTTED.finditer(piece):
        yield from _plain_segments(piece[position : name.start()], position)
        for part in re.finditer("[^・＝]+", name[0]):
            yield from _plain_segments(part[0], name.start() + part.start())
        joined = re.sub("[・＝]", "", name[0])
        if len(joined) <= _LONGEST_NAME:
            yield from _trimmed(CodeSpan(*name.span(), joined, Kind.JOINED))
        position = name.end()
    yield from _plain_segments(piece[position:], position)


def _lengthened(typed: str, dash: str, separator: str, is_word: Callable[[str], bool]) -> str:
    """`typed` with ー for each `dash`, unless those only separate words, as in コカ-コーラ."""
    parts = [part for part in re.split(dash, typed) if part]
    lengthened = re.sub(dash, "ー", typed)
    separates = all(len(part) > 1 and is_word(part) for part in parts) and not is_word(lengthened)
    return re.sub(dash, separator, typed) if separates else lengthened


def _plain_segments(text: str, offset: int) -> Iterator[CodeSpan]:
    for segment in codes.segments(text, offset):
        yield from [segment] if segment.kind is Kind.LITERAL else _trimmed(segment)


def _trimmed(segment: CodeSpan) -> Iterator[CodeSpan]:
    """The segment without the symbols at its start and end, if anything is left."""
    start, end, text, kind = segment
    skipped = _SKIPPED.match(text)
    first = skipped.end() if skipped else 0
    if kept := text[first:].rstrip(_SYMBOLS):
        yield CodeSpan(start + first, end - (len(text) - first - len(kept)), kept, kind)
