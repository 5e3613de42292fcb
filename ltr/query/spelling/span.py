"""A stretch is a few characters of a query that may be mistyped, with their tokens."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ltr.index.reader import Index
from ltr.query.spelling.kana import from_romaji, kana_beginning_with
from ltr.text.analyser import Token
from ltr.text.terms import is_spelling

HIRAGANA = re.compile("[ぁ-ゖー]+")
KATAKANA = re.compile("[ァ-ー]+")
KANJI = re.compile("[々㐀-鿿豈-\ufaff]+")
# Letters that touch digits or dots are part of a code or an address, and are never corrected.
LATIN_WORD = re.compile(
    r"(?<![0-9A-Za-zÀ-ū.#+/@_'-])[A-Za-zÀ-ū][A-Za-zÀ-ū'-]+(?![0-9A-Za-zÀ-ū#+/@_'-]|\.\w)"
)
# The keys of a kana that is not finished yet, which an input method leaves as letters: 住民h.
PENDING_KEYS = re.compile("(?:[bdghjkmnprsz]y|[cs]h|ts|[bcdfghjkmnprstwyz])$")
PENDING = "＿"  # Stands for them in a stretch's text.

_HAS_HIRAGANA = re.compile("[ぁ-ゖ]").search


@dataclass(frozen=True)
class Stretch:
    text: str
    tokens: Sequence[Token]  # With offsets into `text`.
    may_be_unfinished: bool
    is_romaji: bool = False  # Whether `text` was made from romaji.
    pending: str = ""  # The kana that `PENDING` may be, if the text ends with that.


def stretches_of(index: Index, typed: str, may_be_unfinished: bool) -> list[Stretch]:
    """`typed` itself and, for Latin letters, its English stem and the kana that it may spell."""

    def stretch(text: str, is_romaji: bool, keys: str = "") -> Stretch:
        tokens, pending = plain_tokens(index.analyser.tokens(text)), kana_beginning_with(keys)
        return Stretch(text + PENDING * bool(keys), tokens, may_be_unfinished, is_romaji, pending)

    typed = typed.lower()
    found = PENDING_KEYS.search(typed) if may_be_unfinished else None
    keys = found[0] if found else ""
    if not (typed.isascii() or LATIN_WORD.fullmatch(typed)):
        return [stretch(typed.removesuffix(keys), False, keys)]
    stretches = [Stretch(typed, (), may_be_unfinished)]
    words = index.analyser.analyse(typed).words
    if len(words) == 1 and words[0] != typed and words[0].isascii():
        stretches.append(Stretch(words[0], (), False))
    if index.settings.language == "ja":
        keys = "" if keys == "n" else keys
        stretches += [stretch(kana, True, keys) for kana in from_romaji(typed.removesuffix(keys))]
    return stretches


def plain_tokens(tokens: Sequence[Token]) -> list[Token]:
    """The tokens that cover each character once."""
    kept: list[Token] = []
    for token in tokens:
        if not is_spelling(token.word) and (not kept or token.start >= kept[-1].end):
            kept.append(token)
    return kept


def is_nominal(token: Token) -> bool:
    """Whether the token is a noun, or a part of one such as the suffix 証."""
    return bool(token.word) and (token.is_noun or not _HAS_HIRAGANA(token.surface))
