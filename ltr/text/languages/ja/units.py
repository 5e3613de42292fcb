"""Sudachi's analysis of pieces of text, and the terms that each of its long units gives.

Long units are those of Sudachi's split mode C, such as 厚生年金. Short units are those of
mode A, such as 厚生 and 年金.
"""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from operator import attrgetter
from typing import Any

from sudachipy import Config, Dictionary, Morpheme, MorphemeList, SplitMode

from ltr.text.analyser import Token
from ltr.text.languages.ja import grammar
from ltr.text.languages.ja.pieces import STAND_IN_NOUN
from ltr.text.terms import (
    COMPOUND_MARK,
    NEGATED,
    affirmative,
    is_spelling,
    spelling_of,
    spelling_term,
)

# Many pieces go to Sudachi in one call, each followed by this. It is always a word of its own,
# so the best path through one piece does not depend on the others.
FULL_STOP = "。"
WORD_WITH_FULL_STOP = "ミニモニ。"  # The only word in the dictionary that could swallow it.
EXISTS, IS_ABSENT = "有る", "無い"

# Characters in one call. Longer texts slow Sudachi down, and shorter ones need more calls.
_BATCH = 500
_TERM_FIELDS = {"pos", "normalized_form", "split_a"}
_FUNCTION_WORDS = {"助詞", "助動詞", "補助記号", "空白"}
_FUNCTION_WORDS_IN_KANA = {"連体詞", "接続詞"}  # この and しかし, but not 同じ or 大きな.
_FORMAL_NOUNS = {"こと", "もの", "ため", "とき", "ところ", "ほう", "わけ", "はず", "まま", "うち"}
# Sudachi writes numbers in digits, except inside a compound such as 第三子.
_DIGITS = {kanji: str(number) for number, kanji in enumerate("一二三四五六七八九十", 1)}
_REMEMBERED_UNITS, _REMEMBERED_NOUNS = 400_000, 20_000
_IS_HIRAGANA = re.compile("[ぁ-ゖー]+").fullmatch
_LONG_MARKS = re.compile("[-ー〜]{2,}")
_NOT_A_LETTER = re.compile(r"(?!(?<=\d)\.\d)[\W_]")
# A short noun in hiragana, or the kana part of a noun that also holds kanji.
_KANA_SPELLING = re.compile(
    "^[ぁ-ゖ]{2,4}(?![ぁ-ゖ])|[ァ-ー]{2,}(?=[^ァ-ー])|(?<=[^ァ-ー])[ァ-ー]{2,}"
)


@dataclass(slots=True, eq=False)  # With `eq`, a search in a list would call Python for each unit.
class Unit:
    """The terms of one long unit."""

    line: str  # All the terms below, as `Analyser.piece_lines` gives them.
    role: str  # See `grammar`.
    words: tuple[str, ...]  # One for each short unit; empty where that is not indexed.
    others: tuple[str, ...]  # Spellings, and the compound behind its mark.

    def with_terms(self, words: tuple[str, ...], others: tuple[str, ...]) -> "Unit":
        ends = "\n" * self.line.count("\n")
        return Unit(_line(words + others) + ends, self.role, words, others)


def _line(terms: Sequence[str]) -> str:
    return " ".join([*filter(None, terms), ""])


def sudachi_config() -> Config:
    """Sudachi's own settings, with guesses at unknown words that never run across a full stop."""
    settings = json.loads((files("sudachipy") / "resources" / "sudachi.json").read_bytes())
    by_class, last_resort = settings["oovProviderPlugin"]
    by_class["charDef"] = str(files(__package__) / "unknown_words.def")
    return Config(oovProviderPlugin=[by_class, last_resort])


def normal_form(morpheme: Morpheme) -> str:
    """The dictionary's normal form, in lower case and without symbols: Wi-Fi is wifi."""
    form = morpheme.normalized_form().lower()
    return form if form.isalnum() else _NOT_A_LETTER.sub("", form)


def _short_units(unit: Morpheme) -> list[Morpheme]:
    # With `add_single=True`, SudachiPy 0.7.0 panics when asked for an unsplit word's offsets.
    return list(unit.split(SplitMode.A, add_single=False)) or [unit]


def _negated(word: str) -> str:
    """ありません and ございません are the polite forms of the adjective ない."""
    return IS_ABSENT if word in (EXISTS, "御座る") else word and word + NEGATED


def _batches(pieces: Sequence[str]) -> Iterator[str]:
    """The pieces, joined into texts that begin and end with a full stop."""
    text, start = FULL_STOP.join(["", *pieces, ""]), 0
    text = text.replace(WORD_WITH_FULL_STOP, WORD_WITH_FULL_STOP[:-1] + "、" + FULL_STOP)
    while start < len(text) - 1:
        end = max(text.index(FULL_STOP, start + 1), text.rfind(FULL_STOP, start, start + _BATCH))
        yield text[start : end + 1]
        start = end


class UnitReader:
    """Gives the terms of plain pieces: those without codes, dots or dashes in their words."""

    def __init__(self, dictionary: Dictionary) -> None:
        self._dictionary = dictionary
        self._by_word_id: dict[int, Unit] = {}
        self._outside_dictionary: dict[tuple[str, str, int], Unit] = {}
        self.is_kana_noun = lru_cache(_REMEMBERED_NOUNS)(self._is_kana_noun)

    def lines(self, pieces: Sequence[str]) -> list[str]:
        lines = []
        for _, _, units in self._read(pieces, _TERM_FIELDS):
            lines += "".join(map(attrgetter("line"), units)).split("\n")[1:-1]
        return lines

    def tokens(self, pieces: Sequence[str]) -> list[list[Token]]:
        tokens: list[list[Token]] = []
        for text, morphemes, units in self._read(pieces, None):
            origin = 0
            for morpheme, unit in zip(morphemes, units, strict=True):
                surface = morpheme.surface()
                if surface not in (FULL_STOP, STAND_IN_NOUN):
                    tokens[-1] += _tokens(text, morpheme, unit, origin)
                if FULL_STOP in surface:
                    tokens += [[] for _ in range(surface.count(FULL_STOP))]
                    origin = morpheme.begin() + surface.rindex(FULL_STOP) + 1
            tokens.pop()
        return tokens

    def _read(
        self, pieces: Sequence[str], fields: Any
    ) -> Iterator[tuple[str, MorphemeList, list[Unit]]]:
        # A tokenizer must stay in one thread, and making one takes microseconds.
        tokenizer = self._dictionary.tokenizer(SplitMode.C, fields)
        if len(self._by_word_id) + len(self._outside_dictionary) > _REMEMBERED_UNITS:
            self._by_word_id, self._outside_dictionary = {}, {}
        for text in _batches(pieces):
            morphemes = tokenizer.tokenize(text)
            units: list[Any] = [*map(self._by_word_id.get, map(Morpheme.word_id, morphemes)), None]
            # Only new words, and those outside the dictionary, cost a step in Python.
            position, end = -1, len(units) - 1
            while (position := units.index(None, position + 1)) < end:
                units[position] = self._unit(morphemes[position])
            units.pop()
            self._apply_grammar(text, morphemes, units)
            yield text, morphemes, units

    def _unit(self, morpheme: Morpheme) -> Unit:
        if not morpheme.is_oov():
            unit = _new_unit(morpheme, _short_units(morpheme))
            self._by_word_id[morpheme.word_id()] = unit
            return unit
        key = morpheme.surface(), morpheme.normalized_form(), morpheme.part_of_speech_id()
        known = self._outside_dictionary
        if key not in known:
            known[key] = _new_unit(morpheme, [morpheme])
        return known[key]

    def _apply_grammar(self, text: str, morphemes: MorphemeList, units: list[Unit]) -> None:
        roles = "".join(map(attrgetter("role"), units))
        for position, helper in grammar.negations(roles):
            unit = units[position]
            # A prefix negates the first word of a compound, and ない the last.
            words, part = list(unit.words), 0 if unit.role == "n" else -1
            words[part] = _negated(affirmative(words[part]))
            units[position] = unit.with_terms(tuple(words), unit.others)
            if helper >= 0:
                units[helper] = units[helper].with_terms(("",) * len(units[helper].words), ())
        for position, noun in grammar.misread_nouns(text, morphemes, roles):
            unit = units[position]
            if self.is_kana_noun(noun) and (term := spelling_term(noun)) not in unit.others:
                units[position] = unit.with_terms(unit.words, (term, *unit.others))

    def _is_kana_noun(self, text: str) -> bool:
        entries = self._dictionary.lookup(text) if len(text) > 1 and _IS_HIRAGANA(text) else ()
        return any(entry.part_of_speech()[1] == "普通名詞" for entry in entries)


def _new_unit(morpheme: Morpheme, parts: list[Morpheme]) -> Unit:
    whole = morpheme.surface()
    if whole == STAND_IN_NOUN:
        return Unit("", "n", ("",), ())
    words, others, role = [], [], ""
    for part in parts:
        form, surface = normal_form(part), part.surface()
        major, minor = part.part_of_speech()[:2]
        if major == "補助記号" and part.is_oov() and _has_letters(form):
            major = "名詞"  # Sudachi takes Hangul, Thai and rare kanji such as 𩸽 for symbols.
        if minor == "数詞":
            form = _DIGITS.get(form, form)
        follows_prefix, role = role == "P", grammar.role_of(major, minor, form)
        if major in _FUNCTION_WORDS or (major in _FUNCTION_WORDS_IN_KANA and _IS_HIRAGANA(surface)):
            words.append("")
        else:
            words.append(_negated(form) if follows_prefix and role == "n" else form)
        if surface != form and major == "名詞" and (spelling := _hidden_spelling(surface, form)):
            others.append(spelling_term(spelling))
    if len(parts) > 1 and any(words) and (compound := normal_form(morpheme)):
        others.append(COMPOUND_MARK + compound)
    line = _line(words + others) + "\n" * whole.count(FULL_STOP)
    return Unit(line, role, tuple(words), tuple(others))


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


def _tokens(text: str, morpheme: Morpheme, unit: Unit, origin: int) -> Iterator[Token]:
    """The unit's short units and spellings, with offsets counted from `origin`."""
    start, surface = morpheme.begin() - origin, morpheme.surface().removesuffix(FULL_STOP)
    end = start + len(surface)
    parts = [morpheme] if morpheme.is_oov() else _short_units(morpheme)
    for part, word in zip(parts, unit.words, strict=True):
        first, last = part.begin() - origin, min(part.end() - origin, end)
        if first >= last:  # The parts of a ligature may have no characters of their own.
            first, last = min(start, end - 1), end
        reading = part.reading_form() or part.surface()
        is_noun = part.part_of_speech()[0] == "名詞"
        yield Token(first, last, part.surface(), word, reading, is_noun)
    for term in filter(is_spelling, unit.others):
        # A misread noun overlaps this unit, but may begin before it or end after it.
        spelling = spelling_of(term)
        reach = len(spelling) - 1
        found = text.find(spelling, origin + max(start - reach, 0), origin + end + reach) - origin
        first, last = (found, found + len(spelling)) if found >= 0 else (start, end)
        yield Token(first, last, spelling, term, "", False)
