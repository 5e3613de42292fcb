"""Words that hold symbols or digits: C#, 3.10, Node.js, WH-1000XM4, 0120-000-111, and emoji.

People write such a code with or without its separators, so it gives its parts and also its
joined form. Every language treats codes in the same way.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from ltr.text.cleaning import LATIN_BEYOND_ASCII

# Stars and musical notes are left out, because they mostly decorate a text.
EMOJI = (
    "\u231a\u231b\u23e9-\u23fa\u2600-\u2604\u2607-\u2668\u2670-\u27bf\u2b50\u2b55"
    "\U0001f000-\U0001faff"
)
_FLAG = "[\U0001f1e6-\U0001f1ff]{2}"
_LETTER = f"A-Za-z{LATIN_BEYOND_ASCII}"
# A part is a run of letters with any ++ or #, a number with its thousands, or a version.
_PART = re.compile(
    rf"[{_LETTER}]++(?:\+\+(?![+{_LETTER}])|(?<![{_LETTER}]{{2}})#(?![#{_LETTER}]))?"
    r"|[0-9]++(?:,[0-9]{3}(?![0-9]))*+(?:\.[0-9]++)*+"
)
_JOINT = "(?:[-._&・]|(?<=[0-9])[—ー()（）](?=[0-9]))"
_CODE = re.compile(
    rf"(?P<emoji>{_FLAG}|[{EMOJI}])|(?:{_PART.pattern})(?:{_JOINT}?(?:{_PART.pattern}))*+"
)
_IS_PLAIN = re.compile(f"[{_LETTER}]+|[0-9,]+[{_LETTER}]*").fullmatch
_IS_ACRONYM = re.compile(f"[{_LETTER}](?:[.・][{_LETTER}])+").fullmatch
_SEPARATOR = re.compile("[-._&・—ー,()（）]")
# A postal code has seven digits. Joining fewer would turn the range 1-2 into the number 12.
_FEWEST_JOINED_DIGITS = 7
_LONGEST_JOINED = 40
_MOST_VERSION_LEVELS = 4
_JAPANESE_MAGNITUDES = ("千", "万", "億", "兆")


class Kind(Enum):
    TEXT = auto()  # The language analyses it.
    JOINED = auto()  # The language analyses it, and adds the words that its parts did not give.
    LITERAL = auto()  # It is a term as it stands.


class CodeSpan(NamedTuple):
    start: int
    end: int
    text: str
    kind: Kind


def segments(piece: str, offset: int = 0) -> Iterator[CodeSpan]:
    """`piece` divided at its codes. `offset` is added to every position."""
    position = 0
    for code in _CODE.finditer(piece):
        # In 1.5万 the decimal belongs to a larger number, which the language reads.
        in_number = code[0][0].isdigit() and piece.startswith(_JAPANESE_MAGNITUDES, code.end())
        if in_number or _IS_PLAIN(code[0]):
            continue
        start, end = code.span()
        if start > position:
            yield CodeSpan(offset + position, offset + start, piece[position:start], Kind.TEXT)
        position = end
        if code["emoji"]:
            yield CodeSpan(offset + start, offset + end, code[0], Kind.LITERAL)
        else:
            yield from _code_segments(code[0], offset + start)
    if position < len(piece):
        yield CodeSpan(offset + position, offset + len(piece), piece[position:], Kind.TEXT)


def _code_segments(code: str, offset: int) -> Iterator[CodeSpan]:
    joined, end = _SEPARATOR.sub("", code), offset + len(code)
    if _IS_ACRONYM(code):
        yield CodeSpan(offset, end, joined, Kind.JOINED)
        return
    parts = list(_PART.finditer(code))
    for part in parts:
        yield from _part_segments(part[0], offset + part.start())
    if len(parts) == 1 or len(joined) > _LONGEST_JOINED:
        return
    if joined.isalpha():
        yield CodeSpan(offset, end, joined, Kind.JOINED)
    elif not joined.isdigit() or len(joined) >= _FEWEST_JOINED_DIGITS:
        # The dots of a version stay, or v1.10 and v11.0 would be one word.
        exact = "".join(part[0] for part in parts).replace(",", "").lower()
        yield CodeSpan(offset, end, exact, Kind.LITERAL)


def _part_segments(part: str, offset: int) -> Iterator[CodeSpan]:
    end = offset + len(part)
    if "." in part:
        # Version 12.4.7 is also found as 12.4.
        levels = part.replace(",", "").split(".")
        for count in range(2, min(len(levels), _MOST_VERSION_LEVELS)):
            yield CodeSpan(offset, end, ".".join(levels[:count]), Kind.LITERAL)
        yield CodeSpan(offset, end, ".".join(levels), Kind.LITERAL)
    elif part[-1] in "+#":
        yield CodeSpan(offset, end, part.lower(), Kind.LITERAL)
    else:
        yield CodeSpan(offset, end, part, Kind.TEXT)
