"""Other ways to write a word: old kanji, a dash for ー, and dots between the parts of a name."""

import json
import re
from collections.abc import Callable, Iterator
from importlib.resources import files

from sudachipy import Tokenizer

from ltr.text import codes
from ltr.text.codes import CodePart, PartKind

_TABLES = json.loads((files(__package__) / "variants.json").read_bytes())
UNIT_SYMBOLS: dict[str, str] = _TABLES["units"] | {"センチ": "cm", "平米": "m2"}
_TO_USUAL_KANJI = str.maketrans(_TABLES["old_kanji"], _TABLES["usual_kanji"])
_HAS_OLD_KANJI = re.compile(f"[{_TABLES['old_kanji']}]").search

_MAY_HAVE_DASH = re.compile("[-—〜一](?<=[ぁ-ー].)").search
_DASHED = re.compile(
    "(?<![ァ-ヺー])[ァ-ヺー]++(?:[-—〜]+[ァ-ヺー]*+)++|(?<![ぁ-ゖ])[ぁ-ゖ]++(?:[-—][ぁ-ゖ]++)++"
)
# The kanji 一 is typed for ー too: サ一ビス.
_WITH_ONE = re.compile("(?<![ァ-ヺー])[ァ-ヺー]++(?:一(?:[ァ-ヺー]++|(?!\\w)))++")
_FIRST_YEAR = re.compile("元(?<=(?:明治|大正|昭和|平成|令和)元)(?=年)")
_DOTTED = re.compile("(?<![ァ-ヺー])[ァ-ヺ][ァ-ヺー]*+(?:[・＝][ァ-ヺ][ァ-ヺー]*+)++")
_MAY_BE_DOTTED = re.compile("[・＝](?<=[ァ-ー].)[ァ-ヺ]").search
_LONGEST_NAME = 40

IsWord = Callable[[str], bool]


def respelled(text: str, tokenizer: Tokenizer, is_word: IsWord) -> str:
    """`text` as the dictionary spells it. Every character keeps its place."""
    if _MAY_HAVE_DASH(text):
        text = _DASHED.sub(lambda word: _lengthened(word[0], "[-—〜]", "・", is_word), text)
        text = _WITH_ONE.sub(lambda word: _lengthened(word[0], "一", "一", is_word), text)
    text = _FIRST_YEAR.sub("1", text)
    if _HAS_OLD_KANJI(text):
        text = "".join(
            _in_usual_kanji(word.surface(), is_word) for word in tokenizer.tokenize(text)
        )
    return text


def _lengthened(typed: str, dash: str, separator: str, is_word: IsWord) -> str:
    """`typed` with ー for each `dash`, unless those only separate words, as in コカ-コーラ."""
    parts = [part for part in re.split(dash, typed) if part]
    lengthened = re.sub(dash, "ー", typed)
    separates = all(len(part) > 1 and is_word(part) for part in parts) and not is_word(lengthened)
    return re.sub(dash, separator, typed) if separates else lengthened


def _in_usual_kanji(word: str, is_word: IsWord) -> str:
    """渡邉 becomes 渡辺. 烏龍茶 stays, because the dictionary has it in no other kanji."""
    usual = word.translate(_TO_USUAL_KANJI)
    return word if usual == word or (is_word(word) and not is_word(usual)) else usual


def code_parts(text: str) -> Iterator[tuple[int, int, list[CodePart]]]:
    """The start, end and parts of each code, and of each name such as ルイ・ヴィトン."""
    for code in codes.find(text):
        yield *code.span(), list(codes.parts(code))
    for name in _DOTTED.finditer(text) if _MAY_BE_DOTTED(text) else ():
        if len(joined := re.sub("[・＝]", "", name[0])) <= _LONGEST_NAME:
            words = re.compile("[^・＝]+").finditer(text, *name.span())
            parts = [CodePart(*word.span(), word[0], PartKind.TEXT) for word in words]
            yield *name.span(), [*parts, CodePart(*name.span(), joined, PartKind.JOINED)]
