"""Japanese: Sudachi's long units, split into short ones once per dictionary word."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from sudachipy import Dictionary, Morpheme, SplitMode

from ltr.text.analyser import COMPOUND_MARK, Analyser, Span, gram_keys

_FUNCTION_WORDS = {"助詞", "助動詞", "補助記号", "空白", "代名詞", "連体詞", "接続詞"}
_FIELDS = {"pos", "normalized_form", "split_a"}
_HAS_LETTER = re.compile(r"[^\W_]").search
_KANJI = re.compile("[㐀-鿿豈-\ufaff\U00020000-\U0003134f]")

# Sudachi takes 65,535 bytes after normalisation, which turns a character into 33 at most.
_PIECE_CHARACTERS = 1_900
_PIECES_AT_ONCE = 1024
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


class _PerThread(threading.local):
    def __init__(self, dictionary: Dictionary) -> None:
        self.tokenizer = dictionary.tokenizer(SplitMode.C)


class JapaneseAnalyser(Analyser):
    def __init__(self, dictionary: Dictionary) -> None:
        self.dictionary = dictionary
        self._for_terms = _PerThread(dictionary)
        self._is_function_word = dictionary.pos_matcher(lambda pos: pos[0] in _FUNCTION_WORDS)
        self._is_noun = dictionary.pos_matcher(lambda pos: pos[0] == "名詞")
        self._terms_by_word_id: dict[int, tuple[str, ...]] = {}

    def view_keys(self, term: str) -> list[str]:
        units = list(self._for_terms.tokenizer.tokenize(term[:_PIECE_CHARACTERS]))
        keys = [f"s{group}" for group in units[0].synonym_group_ids()] if len(units) == 1 else []
        keys.append("r" + "".join(unit.reading_form() or unit.surface() for unit in units))
        keys += ["k" + kanji for kanji in _KANJI.findall(term)]
        keys += gram_keys(term, 2)
        if units and self._is_noun(units[-1]):
            keys.append("n" + term)
        return list(dict.fromkeys(keys))

    def _marked_terms(self, texts: Sequence[str]) -> list[list[str]]:
        pieces = [(n, piece) for n, text in enumerate(texts) for _, piece in _pieces(text) if piece]
        terms: list[list[str]] = [[] for _ in texts]
        for first in range(0, len(pieces), _PIECES_AT_ONCE):
            owners, some = zip(*pieces[first : first + _PIECES_AT_ONCE], strict=True)
            for owner, found in zip(owners, self._terms_of_pieces(some), strict=True):
                terms[owner] += found
        return terms

    def _terms_of_pieces(self, pieces: Sequence[str]) -> Iterator[Iterable[str]]:
        """Sudachi does all the pieces before Python starts, as each evicts the other's cache."""
        # A tokenizer serves one thread, and pays in each call for the longest text it has seen.
        tokenizer = self.dictionary.tokenizer(SplitMode.C, _FIELDS)
        units_of: list[Any] = [None] * len(pieces)
        for position in sorted(range(len(pieces)), key=lambda position: len(pieces[position])):
            units_of[position] = tokenizer.tokenize(pieces[position])
        known = self._terms_by_word_id
        for units in units_of:
            found: list[Any] = [*map(known.get, map(Morpheme.word_id, units)), None]
            # Only new words, and those outside the dictionary, cost a step in Python.
            position, end = -1, len(found) - 1
            while (position := found.index(None, position + 1)) < end:
                found[position] = self._terms_of(units[position])
            yield chain.from_iterable(found[:end])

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
            for unit in self.dictionary.tokenizer(SplitMode.C, _FIELDS).tokenize(piece):
                for part in _short_units(unit):
                    # The parts of a ligature such as ㍿ have no characters of their own.
                    shown = part if part.end() > part.begin() else unit
                    for word in self._word(part):
                        yield offset + shown.begin(), offset + shown.end(), word
