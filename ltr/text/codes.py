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
    # The leading character class lets the regular expression engine skip ordinary text quickly.
    rf"(?=[0-9{_LETTER}{EMOJI}])"
    rf"(?:(?P<emoji>{_FLAG}|[{EMOJI}])|(?:{_PART.pattern})(?:{_JOINT}?(?:{_PART.pattern}))*+)"
)
# A word, or an amount with its unit, is left to the language: 500ml, 30m2.
_IS_PLAIN = re.compile(f"[{_LETTER}]+|[0-9,]+(?:[ck]?m[23]|[{_LETTER}]*)").fullmatch
_IS_DECIMAL_AMOUNT = re.compile(rf"[0-9,]+\.[0-9]+[{_LETTER}]+").fullmatch
_IS_DATE = re.compile(r"(?:19|20)[0-9]{2}(?:\.[0-9]{1,2}){2}").fullmatch
_IS_ERA_YEAR = re.compile("[RHSrhs][0-9]{1,2}年").match
_IS_ACRONYM = re.compile(f"[{_LETTER}](?:[.・][{_LETTER}])+").fullmatch
_SEPARATOR = re.compile("[-._&・—ー,()（）]")
# A postal code has seven digits. Joining fewer would turn the range 1-2 into the number 12.
_FEWEST_JOINED_DIGITS = 7
_LONGEST_JOINED = 40
_MOST_VERSION_LEVELS = 4
_JAPANESE_MAGNITUDES = ("千", "万", "億", "兆")


class PartKind(Enum):
    TEXT = auto()  # The language analyses it.
    JOINED = auto()  # The language analyses it, and adds the words that its parts did not give.
    LITERAL = auto()  # It is a term as it stands.


class CodePart(NamedTuple):
    start: int
    end: int
    text: str
    kind: PartKind


def find(text: str) -> Iterator[re.Match[str]]:
    for code in _CODE.finditer(text):
        # In 1.5万 the decimal belongs to a larger number, which the language reads.
        in_number = code[0][0].isdigit() and text.startswith(_JAPANESE_MAGNITUDES, code.end())
        if not (in_number or _IS_PLAIN(code[0]) or _IS_ERA_YEAR(text, code.start())):
            yield code


def parts(found: re.Match[str]) -> Iterator[CodePart]:
    """The parts and the joined form of a code from `find`, with offsets into its text."""
    code, offset = found[0], found.start()
    if found["emoji"]:
        yield CodePart(*found.span(), code, PartKind.LITERAL)
        return
    joined, end = _SEPARATOR.sub("", code), offset + len(code)
    if _IS_ACRONYM(code):
        yield CodePart(offset, end, joined, PartKind.JOINED)
        return
    runs = list(_PART.finditer(code))
    for run in runs:
        yield from _run_parts(run[0], offset + run.start())
    if len(runs) == 1 or len(joined) > _LONGEST_JOINED or _IS_DECIMAL_AMOUNT(code):
        return
    if joined.isalpha():
        yield CodePart(offset, end, joined, PartKind.JOINED)
    elif not joined.isdigit() or len(joined) >= _FEWEST_JOINED_DIGITS:
        # The dots of a version stay, or v1.10 and v11.0 would be one word.
        exact = "".join(run[0] for run in runs).replace(",", "").lower()
        yield CodePart(offset, end, exact, PartKind.LITERAL)


def _run_parts(part: str, offset: int) -> Iterator[CodePart]:
    end = offset + len(part)
    if _IS_DATE(part):
        for number in re.finditer("[0-9]+", part):
            yield CodePart(offset + number.start(), offset + number.end(), number[0], PartKind.TEXT)
    elif "." in part:
        # Version 12.4.7 is also found as 12.4.
        levels = part.replace(",", "").split(".")
        for count in range(2, min(len(levels), _MOST_VERSION_LEVELS)):
            yield CodePart(offset, end, ".".join(levels[:count]), PartKind.LITERAL)
        yield CodePart(offset, end, ".".join(levels), PartKind.LITERAL)
    elif part[-1] in "+#":
        yield CodePart(offset, end, part.lower(), PartKind.LITERAL)
    else:
        yield CodePart(offset, end, part, PartKind.TEXT)
