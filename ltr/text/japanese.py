"""Japanese: Sudachi's long units, split into short ones once per dictionary word."""

import re
import threading
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from sudachipy import Dictionary, Morpheme, SplitMode

from ltr.text.analyser import COMPOUND_MARK, Analyser, Span, gram_keys

_FUNCTION_WORDS = {"助詞", "助動詞", "補助記号", "空白", "代名詞", "連体詞", "接続詞"}
_HAS_LETTER = re.compile(r"[^\W_]").search
_KANJI = re.compile("[㐀-鿿豈-\ufaff\U00020000-\U0003134f]")

# Sudachi takes 65,535 bytes after normalisation, which turns a character into 33 at most.
_PIECE_CHARACTERS = 1_900
# The last sentence end, else the last pause, else the last end of a run of hiragana.
_CUTS = [
    re.compile(f"(?s).*{end}") for end in (r"[。！？!?\n]", r"[\s、，]", "[ぁ-ん](?=[^ぁ-ん])")
]


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """`text` in pieces that Sudachi accepts, each with its offset."""
    start = 0
    while len(text) - start > _PIECE_CHARACTERS:
        limit = start + _PIECE_CHARACTERS
        cuts = (cut.match(text, start, limit) for cut in _CUTS)
        end = next((cut.end() for cut in cuts if cut), limit)
        yield start, text[start:end]
        start = end
    yield start, text[start:]


def _short_units(unit: Morpheme) -> list[Morpheme]:
    # With `add_single=True`, SudachiPy 0.7.0 panics when asked for an unsplit word's offsets.
    return list(unit.split(SplitMode.A, add_single=False)) or [unit]


class _Tokenizers(threading.local):
    """A Sudachi tokenizer serves one thread."""

    def __init__(self, dictionary: Dictionary) -> None:
        self.long_units = dictionary.tokenizer(SplitMode.C)


class JapaneseAnalyser(Analyser):
    def __init__(self, dictionary: Dictionary) -> None:
        self._tokenizers = _Tokenizers(dictionary)
        self._is_function_word = dictionary.pos_matcher(lambda pos: pos[0] in _FUNCTION_WORDS)
        self._is_noun = dictionary.pos_matcher(lambda pos: pos[0] == "名詞")
        self._terms_by_word_id: dict[int, tuple[str, ...]] = {}

    def view_keys(self, term: str) -> list[str]:
        units = list(self._tokenizers.long_units.tokenize(term[:_PIECE_CHARACTERS]))
        keys = [f"s{group}" for group in units[0].synonym_group_ids()] if len(units) == 1 else []
        keys.append("r" + "".join(unit.reading_form() or unit.surface() for unit in units))
        keys += ["k" + kanji for kanji in _KANJI.findall(term)]
        keys += gram_keys(term, 2)
        if units and self._is_noun(units[-1]):
            keys.append("n" + term)
        return list(dict.fromkeys(keys))

    def _marked_terms(self, text: str) -> Iterable[str]:
        known = self._terms_by_word_id
        terms: list[Any] = []
        for _, piece in _pieces(text):
            units = self._tokenizers.long_units.tokenize(piece)
            # Only words outside the dictionary, and new ones, cost a step in Python.
            found = [*map(known.get, map(Morpheme.word_id, units)), None]
            position = -1
            while (position := found.index(None, position + 1)) < len(units):
                found[position] = self._terms_of(units[position])
            terms += found[:-1]
        return chain.from_iterable(terms)

    def _terms_of(self, unit: Morpheme) -> tuple[str, ...]:
        if unit.is_oov():
            return self._word(unit)
        parts = _short_units(unit)
        terms = tuple(word for part in parts for word in self._word(part))
        if len(parts) > 1:
            terms += tuple(COMPOUND_MARK + compound for compound in self._word(unit))
        self._terms_by_word_id[unit.word_id()] = terms
        return terms

    def _word(self, unit: Morpheme) -> tuple[str, ...]:
        """The unit's term, if it is a content word."""
        word = unit.normalized_form().lower()
        return (word,) if _HAS_LETTER(word) and not self._is_function_word(unit) else ()

    def _spans(self, text: str) -> Iterator[Span]:
        for offset, piece in _pieces(text):
            for unit in self._tokenizers.long_units.tokenize(piece):
                for part in _short_units(unit):
                    # The parts of a ligature such as ㍿ have no characters of their own.
                    shown = part if part.end() > part.begin() else unit
                    for word in self._word(part):
                        yield offset + shown.begin(), offset + shown.end(), word
