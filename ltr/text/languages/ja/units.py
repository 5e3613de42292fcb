"""Sudachi's analysis of a text, and the terms that each of its long units gives.

Long units are those of Sudachi's split mode C, such as 厚生年金. Short units are those of
mode A, such as 厚生 and 年金.
"""

import json
import re
import threading
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import Any

from sudachipy import Config, Dictionary, Morpheme, MorphemeList, SplitMode

from ltr.text.analyser import Token
from ltr.text.codes import CodePart, PartKind
from ltr.text.languages.ja import grammar, spellings
from ltr.text.terms import COMPOUND_MARK, affirmative, is_spelling, spelling_term

_FIELDS: Any = {"pos", "normalized_form", "reading_form", "split_a"}
_FUNCTION_WORDS = {"助詞", "助動詞", "補助記号", "空白"}
_FUNCTION_WORDS_IN_KANA = {"連体詞", "接続詞"}  # この and しかし, but not 同じ or 大きな.
_FORMAL_NOUNS = {"こと", "もの", "ため", "とき", "ところ", "ほう", "わけ", "はず", "まま", "うち"}
# Sudachi writes numbers in digits, except inside a compound such as 第三子.
_DIGITS = {kanji: str(number) for number, kanji in enumerate("一二三四五六七八九十", 1)}
_DIGITS |= {f"0{digit}": str(digit) for digit in range(10)}  # As in 04月01日.
_REMEMBERED_UNITS, _REMEMBERED_WORDS = 200_000, 20_000
_IS_HIRAGANA = re.compile("[ぁ-ゖー]+").fullmatch
_LONG_MARKS = re.compile("[-ー〜]{2,}")
_NOT_A_LETTER = re.compile(r"(?!(?<=\d)\.\d)[\W_]")
_IS_AMOUNT = re.compile(f"([0-9]+)(歳|{'|'.join(spellings.UNIT_SYMBOLS.values())})").fullmatch
_BREAK_IN_LATIN = re.compile(r"[ \u3000!！](?<=[0-9A-Za-z].)(?:(?=[0-9A-Za-z])|(?<=[!！]))")
# A short noun in hiragana, or the kana part of a noun that also holds kanji.
_KANA_SPELLING = re.compile(
    "^[ぁ-ゖ]{2,4}(?![ぁ-ゖ])|[ァ-ー]{2,}(?=[^ァ-ー])|(?<=[^ァ-ー])[ァ-ー]{2,}"
)


@dataclass(slots=True, eq=False)  # With `eq`, a search in a list would call Python for each unit.
class Unit:
    """The terms of one long unit."""

    role: str  # See `grammar`.
    tokens: Sequence[Token]  # The short units and then the spellings, with offsets into the unit.
    compound: str
    line: str  # As `Analyser.read_terms` gives the terms.


def _unit(role: str, tokens: Sequence[Token], compound: str = "") -> Unit:
    terms = [token.word for token in tokens if token.word]
    terms += [COMPOUND_MARK + compound, ""] if compound else [""]
    return Unit(role, tokens, compound, " ".join(terms))


_INSIDE_CODE = _unit("_", ())


def sudachi_config() -> Config:
    """Sudachi's own settings, except that kana in brackets are read: 薬(ビタミン)."""
    settings = json.loads((files("sudachipy") / "resources" / "sudachi.json").read_bytes())
    plugins = settings["inputTextPlugin"]
    return Config(inputTextPlugin=[p for p in plugins if "IgnoreYomigana" not in p["class"]])


def normal_form(morpheme: Morpheme) -> str:
    """The dictionary's normal form, in lower case and without symbols: Wi-Fi is wifi."""
    form = morpheme.normalized_form().lower()
    return form if form.isalnum() or form == "%" else _NOT_A_LETTER.sub("", form)


class _PerThread(threading.local):
    """A tokenizer must stay in one thread. A used one is a fifth quicker than a new one."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.tokenizer = dictionary.tokenizer(SplitMode.C, _FIELDS)


class UnitReader:
    """Gives the units of a text that is short enough for Sudachi."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary, self._local = dictionary, _PerThread(dictionary)
        self._by_word_id: dict[int, Unit] = {}
        self._outside_dictionary: dict[tuple[str, str, int], Unit] = {}
        self.is_kana_noun = lru_cache(_REMEMBERED_WORDS)(self._is_kana_noun)
        self._part_tokens = lru_cache(_REMEMBERED_WORDS)(self._plain_tokens)

    def is_word(self, text: str) -> bool:
        return len(self._dictionary.lookup(text)) > 0

    def read(self, text: str) -> tuple[MorphemeList, list[Unit]]:
        tokenizer = self._local.tokenizer
        text = spellings.respelled(text, tokenizer, self.is_word)
        # The dictionary has "New York" and "Yahoo!" whole, so "york" or "yahoo" would not be found.
        morphemes = tokenizer.tokenize(_BREAK_IN_LATIN.sub("\t", text))
        units = self._units(morphemes)
        for start, end, parts in spellings.code_parts(text):
            self._put_code(morphemes, units, start, end, parts)
        self._apply_grammar(text, morphemes, units)
        return morphemes, units

    def _units(self, morphemes: MorphemeList) -> list[Unit]:
        if len(self._by_word_id) + len(self._outside_dictionary) > _REMEMBERED_UNITS:
            self._by_word_id, self._outside_dictionary = {}, {}
        units: list[Any] = [*map(self._by_word_id.get, map(Morpheme.word_id, morphemes)), None]
        # Only new words, and those outside the dictionary, cost a step in Python.
        position, end, unknown = -1, len(units) - 1, self._outside_dictionary
        while (position := units.index(None, position + 1)) < end:
            morpheme = morphemes[position]
            if morpheme.is_oov():
                key = morpheme.surface(), morpheme.normalized_form(), morpheme.part_of_speech_id()
                if key not in unknown:
                    unknown[key] = self._new_unit(morpheme)
                units[position] = unknown[key]
            else:
                units[position] = self._by_word_id[morpheme.word_id()] = self._new_unit(morpheme)
        units.pop()
        return units

    def _new_unit(self, morpheme: Morpheme) -> Unit:
        whole, parts = normal_form(morpheme), []
        if not morpheme.is_oov() and whole not in spellings.UNIT_SYMBOLS:
            # With `add_single=True`, SudachiPy 0.7.0 panics on an unsplit word's offsets.
            parts = list(morpheme.split(SplitMode.A, add_single=False))
        origin, size = morpheme.begin(), len(morpheme)
        tokens, hidden, role = [], [], ""
        for part in parts or [morpheme]:
            form, surface = normal_form(part), part.surface()
            major, minor = part.part_of_speech()[:2]
            if major == "補助記号" and part.is_oov() and _has_letters(form):
                major = "名詞"  # Sudachi takes Hangul, Thai and rare kanji such as 𩸽 for symbols.
            if minor == "数詞":
                form = _DIGITS.get(form, form)
            follows_prefix, role = role == "P", grammar.role_of(major, minor, form)
            word = grammar.negated(form) if follows_prefix and role == "n" else form
            if major in _FUNCTION_WORDS or (
                major in _FUNCTION_WORDS_IN_KANA and _IS_HIRAGANA(surface)
            ):
                word = ""
            # The parts of a ligature may have no characters of their own.
            start, end = (part.begin() - origin, part.end() - origin) if surface else (0, size)
            reading, is_noun = part.reading_form() or surface, major == "名詞"
            tokens += self._divided(Token(start, end, surface, word, reading, is_noun))
            if surface != form and is_noun and (spelling := _hidden_spelling(surface, form)):
                hidden.append(_spelling_token(start, end, spelling))
        is_split = len(tokens) > 1 and any(token.word for token in tokens)
        return _unit(role, (*tokens, *hidden), whole if is_split else "")

    def _divided(self, token: Token) -> list[Token]:
        """The dictionary keeps 捨て方, 3M and 二十歳 whole, unlike 出し方, 4m and 三十歳."""
        start, end, surface, word, reading, is_noun = token
        stem = surface[:-1]
        if amount := _IS_AMOUNT(word.replace("二十歳", "20歳")):
            cut = min(start + len(amount[1]), end - 1)
            spans = (start, cut, amount[1]), (cut, end, amount[2])
            return [Token(first, last, part, part, part, True) for first, last, part in spans]
        if (
            is_noun
            and surface.endswith("方")
            and reading.endswith("カタ")
            and _IS_HIRAGANA(stem[-1:])
        ):
            for verb in self._dictionary.lookup(stem):
                if verb.part_of_speech()[0] == "動詞" and verb.reading_form() == reading[:-2]:
                    first = Token(start, end - 1, stem, normal_form(verb), reading[:-2], False)
                    return [first, Token(end - 1, end, "方", "方", "カタ", True)]
        return [token]

    def _plain_tokens(self, text: str) -> list[Token]:
        morphemes = self._local.tokenizer.tokenize(text)
        units = zip(morphemes, self._units(morphemes), strict=True)
        return [token for m, unit in units for token in placed(unit.tokens, m.begin())]

    def _put_code(
        self,
        morphemes: MorphemeList,
        units: list[Unit],
        start: int,
        end: int,
        parts: list[CodePart],
    ) -> None:
        """Put a code's terms in place of Sudachi's, which may differ with what stands around it."""
        positions = range(len(units))
        first = bisect_right(positions, start, key=lambda at: morphemes[at].end())
        last = bisect_left(positions, end, first, key=lambda at: morphemes[at].begin()) - 1
        # Words of the dictionary that reach beyond the code stay.
        origin = morphemes[first].begin()
        found: list[Token] = []
        for at in range(first, last + 1):
            found += placed(units[at].tokens, morphemes[at].begin())
        tokens = [token for token in found if token.start < start]
        for part in parts:
            if part.kind is PartKind.LITERAL:
                tokens.append(Token(part.start, part.end, part.text, part.text, part.text, True))
            elif part.kind is PartKind.TEXT:
                tokens += placed(self._part_tokens(part.text), part.start)
            else:
                given = {token.word for token in tokens}
                new = [token for token in self._part_tokens(part.text) if token.word not in given]
                tokens += [token._replace(start=part.start, end=part.end) for token in new]
        given = {token.word for token in tokens}
        tokens += [t for t in found if t.start >= start and t.end > end and t.word not in given]
        role = "d" if parts[-1].text[-1].isdigit() else "n"
        units[first] = _unit(role, placed(tokens, -origin))
        units[first + 1 : last + 1] = [_INSIDE_CODE] * (last - first)

    def _apply_grammar(self, text: str, morphemes: MorphemeList, units: list[Unit]) -> None:
        roles = "".join([unit.role for unit in units])
        for position, helper in grammar.negations(roles):
            units[position] = _negated(units[position])
            if helper >= 0:
                units[helper] = _without_words(units[helper])
        for position, start, noun in grammar.misread_nouns(text, morphemes, roles):
            unit = units[position]
            if self.is_kana_noun(noun) and spelling_term(noun) not in unit.line:
                token = _spelling_token(start, start + len(noun), noun)
                units[position] = _unit(unit.role, (*unit.tokens, token), unit.compound)
        for first, last in grammar.quantities(roles):
            near = (units[at].tokens for at in range(first, min(last + 2, len(units))))
            found = [[token.word for token in some if token.word] for some in near] + [[]]
            left, right, after = found[0], found[last - first], "".join(found[last - first + 1])
            if len(left) == 1 and right:
                new = grammar.standard_quantity(left[0], right[0], after)
                for at, standard in zip((first, last), new, strict=True):
                    units[at] = _with_first_word(units[at], standard)

    def _is_kana_noun(self, text: str) -> bool:
        entries = self._dictionary.lookup(text) if len(text) > 1 and _IS_HIRAGANA(text) else ()
        return any(entry.part_of_speech()[1] == "普通名詞" for entry in entries)


def placed(tokens: Sequence[Token], origin: int) -> list[Token]:
    return [Token(origin + token.start, origin + token.end, *token[2:]) for token in tokens]


@lru_cache(_REMEMBERED_WORDS)
def _negated(unit: Unit) -> Unit:
    words = [token for token in unit.tokens if not is_spelling(token.word)]
    # A prefix negates the first word of a compound, and ない the last.
    negated = words[:1] if unit.role in "nu" else words[-1:]
    tokens = [
        token._replace(word=grammar.negated(affirmative(token.word))) if token in negated else token
        for token in unit.tokens
    ]
    return _unit(unit.role, tokens, unit.compound)


@lru_cache(_REMEMBERED_WORDS)
def _without_words(unit: Unit) -> Unit:
    return _unit(unit.role, [token._replace(word="") for token in unit.tokens])


def _with_first_word(unit: Unit, words: list[str]) -> Unit:
    """`unit` with `words` for its first word, which stays as a spelling unless it is among them."""
    first, *rest = unit.tokens
    hidden = [] if first.word in words else [_spelling_token(first.start, first.end, first.word)]
    new = [first._replace(word=word) for word in words or [""]]
    return _unit(unit.role, [*new, *rest, *hidden], unit.compound)


def _spelling_token(start: int, end: int, spelling: str) -> Token:
    return Token(start, end, spelling, spelling_term(spelling), "", False)


def _has_letters(form: str) -> bool:
    """Marks such as ー and 々 do not count."""
    return any(unicodedata.category(character) in ("Lo", "Ll") for character in form)


def _hidden_spelling(surface: str, form: str) -> str:
    """The noun as it is written, if its normal form hides letters that someone may type."""
    # Units are cached by dictionary entry, so the result must not depend on what Sudachi
    # ignores: width, case and repeated long marks.
    spelling = _LONG_MARKS.sub("ー", unicodedata.normalize("NFKC", surface).lower())
    if spelling.isascii() and spelling.isalpha():
        return "" if form.isascii() else spelling  # The normal form of passport is パスポート.
    kana = _KANA_SPELLING.search(spelling)
    is_hidden = kana and kana[0] not in form and spelling not in _FORMAL_NOUNS
    return _NOT_A_LETTER.sub("", spelling) if is_hidden else ""
