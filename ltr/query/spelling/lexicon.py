"""The words that may have been meant: those of the collection, and those of the language.

The collection's words are found by spelling or by reading, in spite of slips. Their keys are
sorted, so the keys that share a prefix are a range, which serves as a node of a trie.
"""

import gzip
import math
import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ltr.index.format.vocabulary import WORD_DF
from ltr.index.keys import hash_strings
from ltr.index.ragged import ranges, starts_of
from ltr.index.reader import SPELLED_TERMS, Index
from ltr.jit import inner_kernel, kernel
from ltr.query.spelling.kana import SLOTS, VOWELS, fold, slip_costs, sounds, verb_stem
from ltr.storage import Array, Arrays, read_only
from ltr.text.analyser import Analyser
from ltr.text.terms import affirmative, is_spelling, spelling_of

COMMON_WORDS = Path(__file__).parent / "common_words"
# A verb or an adjective: its kanji, and the kana that follow them.
INFLECTED = re.compile("([一-鿿].*?)([ぁ-ゖ]*[いうくぐすつぬぶむる])")
STEM_MARK = "*"  # Ends the key that has such a word's reading without the last kana.

_LASTING = 3  # A word that this many questions hold seldom leaves the collection.
_MOST_WORDS, _MOST_RARE_WORDS = 100_000, 12_000
_LONGEST_WORD, _MOST_COMPLETIONS, _MOST_MATCHES = 24, 200, 4_000
_LIGHT_VERBS = 50  # Up to this rank, verbs such as する would be the best guess for any short kana.
# How a key writes its word.
SPELLING, READING, RARE_READING = range(3)

_SLIPS = slip_costs()
_UNLIKELY, _SWAPPED, _SLIPS_IN_PREFIX = 8.0, 6.5, 3.0
_FIRST_LETTER, _FIRST_KANA = SLOTS.index("a"), SLOTS.index("ァ")
_LATIN_A, _LATIN_Z, _SMALL_A, _I, _U, _E, _O, _LONG_MARK = map(ord, "azァイウエオー")


class CommonWords:
    """A language's commonest words, whatever the collection. common_words/ names their sources."""

    def __init__(self, language: str) -> None:
        path = COMMON_WORDS / f"{language}.tsv.gz"
        cells = gzip.decompress(path.read_bytes()).decode().split() if path.exists() else []
        self.terms, self.keys = cells[::2], cells[1::2]  # A key is a reading, or a form of a stem.
        ranks = range(len(self.terms))[::-1]  # The first rank of a word is the one that stays.
        self._ranks = dict(zip(self.terms[::-1], ranks, strict=True))
        if language != "ja":
            self._ranks = dict(zip(self.keys[::-1], ranks, strict=True)) | self._ranks

    def cost(self, word: str) -> float:
        """The negative log of the word's frequency. Infinite if it is not listed."""
        return float(zipf_cost(self._ranks.get(affirmative(word), math.inf)))

    @cached_property
    def forms(self) -> dict[str, list[str]]:
        forms: dict[str, list[str]] = {}
        for term, key in zip(self.terms, self.keys, strict=True):
            forms.setdefault(term, []).append(key)
        return forms

    @cached_property
    def table(self) -> Arrays:
        entries = [(key, READING, rank) for rank, key in enumerate(self.keys)]
        return _table(entries, hash_strings(self.terms))


common_words = cache(CommonWords)


def zipf_cost(rank: Array | float) -> Array:
    cost: Array = np.log(10 * (rank + 3))
    return cost


def common_rank(term: Any) -> Any:
    """Turns a term below -1 into the rank of the common word that it stands for, and back."""
    return -2 - term


class Lexicon:
    """The collection's commonest words. Which they are depends only on the current questions.

    One table has the words that were common at the last merge, and outlasts updates. The other has
    the rest, and is made again after each, because a removed question's words must leave the disk.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        # Commoner terms have smaller ids. Long units are left out: their parts are words.
        words = np.flatnonzero(index.term_counts[:, WORD_DF])[:_MOST_WORDS]
        common = words[index.df[words] >= _LASTING]
        is_wanted = np.zeros(index.term_count + 1, bool)  # The last place is for the term -1.
        is_wanted[words[: len(common) + _MOST_RARE_WORDS]] = True

        def with_terms(table: Arrays) -> Arrays:
            terms = index.terms_of_keys(table[SPELLED_TERMS])
            return table | {"terms": np.where(is_wanted[terms], terms, -1)}

        lasting = with_terms(index.cache("lexicon", lambda: self._table(common), lasting=True))
        is_left = is_wanted.copy()
        is_left[lasting["terms"]] = False
        rest = index.cache("rest_of_lexicon", lambda: self._table(np.flatnonzero(is_left)))
        self._tables = lasting, with_terms(rest)

    @cached_property
    def _outside(self) -> Arrays:
        """The table of the common Japanese words that the collection lacks."""
        table = common_words("ja").table
        terms = self._index.terms_of_keys(table[SPELLED_TERMS])
        return table | {"terms": np.where(terms < 0, common_rank(np.arange(len(terms))), -1)}

    def find(
        self, typed: str, limit: float = 0.0, long_vowel: float = 1.0, *, outside: bool = False
    ) -> tuple[Array, ...]:
        """The words that stand anywhere in `typed`, and those that its end may be the start of.

        The slips in a word may cost up to `limit`. A wrong length of a vowel costs `long_vowel`.
        Returns the starts, ends, terms, costs, whether each word is unfinished, and its key's kind.
        A term is below -1 for a common word that the collection lacks: see `common_rank`.
        """
        codes, parts = _codes(sounds(typed)).astype(np.int64), []
        for table in (*self._tables, self._outside) if outside else self._tables:
            keys = read_only(table["codes"]), read_only(table["starts"])
            found = find_keys(*keys, codes, limit, long_vowel)
            if outside and table is self._outside:  # Only the collection's words are completed.
                found = found[found[:, 2] == 0]
            firsts, ends = found[:, 4:].T.astype(np.int64)
            entries, rows = ranges(firsts, ends - firsts), found.repeat(ends - firsts, axis=0)
            rows[:, 4] = table["terms"][table["words"][entries]]
            rows[:, 5] = table["kinds"][entries]
            parts.append(rows[rows[:, 4] != -1])
        rows = np.concatenate(parts)
        # A short prefix begins thousands of words. Only the commonest, with small ids, are kept.
        for start in np.flatnonzero(np.bincount(rows[:, 0].astype(int)) > _MOST_COMPLETIONS):
            are_completions = (rows[:, 0] == start) & (rows[:, 2] > 0)
            for last in np.sort(rows[are_completions, 4])[_MOST_COMPLETIONS:][:1]:
                rows = rows[~are_completions | (rows[:, 4] <= last)]
        starts, ends, are_prefixes, _, terms, kinds = rows.T.astype(np.int64)
        return starts, ends, terms, rows[:, 3], are_prefixes > 0, kinds

    def exactly(self, texts: Sequence[str]) -> list[tuple[int, int, bool]]:
        """The terms spelled or read just so: a text's place, the term, and if the key is rare."""
        starts, ends, terms, _, _, kinds = self.find(" ".join(texts) + " ")
        bounds = starts_of([len(text) + 1 for text in texts])
        places = bounds.searchsorted(starts)
        are_whole = (bounds[places] == starts) & (bounds.take(places + 1, mode="clip") == ends + 1)
        columns = places, terms, kinds == RARE_READING
        return sorted(zip(*(column[are_whole].tolist() for column in columns), strict=True))

    def _table(self, terms: Array) -> Arrays:
        index = self._index
        entries = [
            (key, kind, place)
            for place, term in enumerate(index.terms(terms))
            for key, kind in _keys(index.analyser, str(index.settings.language), term)
        ]
        return _table(entries, index.term_keys[terms])


def _table(entries: list[tuple[str, int, int]], term_keys: Array) -> Arrays:
    """An entry has a key, the key's kind, and the place of its word among `term_keys`."""
    entries.sort()
    return {
        "codes": _codes("".join([key for key, _, _ in entries])),
        "starts": starts_of([len(key) for key, _, _ in entries]).astype(np.int32),
        "kinds": np.array([kind for _, kind, _ in entries], np.int8),
        "words": np.array([place for _, _, place in entries], np.int32),
        SPELLED_TERMS: term_keys,
    }


@lru_cache(maxsize=2 * _MOST_RARE_WORDS)  # After an update, nearly all rare words are the same.
def _keys(analyser: Analyser, language: str, term: str) -> tuple[tuple[str, int], ...]:
    """The ways to type a term, each with its kind."""
    word = spelling_of(term)
    # A Latin spelling counts as a word: the term of "passport" in Japanese text is パスポート.
    if len(word) > _LONGEST_WORD or not word.isalpha() or (is_spelling(term) and word >= "ぁ"):
        return ()
    if word.isascii():
        forms = common_words(language).forms.get(word, ()) if language != "ja" else ()
        return tuple((form, SPELLING) for form in forms or [word])
    readings = analyser.readings(word)
    usual = analyser.reading(word) if len(readings) > 1 else "".join(readings)
    keys = dict.fromkeys(map(fold, readings), RARE_READING) | {fold(usual): READING}
    if INFLECTED.fullmatch(word):
        if common_words(language).cost(word) < zipf_cost(_LIGHT_VERBS):
            return ()
        stems = {key[:-1] + STEM_MARK: kind for key, kind in keys.items()}
        if word != term:  # Only the stem's key gives a negated word, once its ending is read.
            return tuple(stems.items())
        keys |= stems | {fold(verb_stem(usual, usual)): READING}
    elif word != term:
        return ()
    return tuple((key, kind) for key, kind in (keys | {fold(word): SPELLING}).items() if key)


def _codes(text: str) -> Array:
    """A 16-bit code for each character. The few characters beyond that range share one."""
    return np.minimum(np.frombuffer(text.encode("utf-32-le"), np.uint32), 0xFFFE).astype(np.uint16)


@kernel
def find_keys(codes: Array, starts: Array, typed: Array, limit: float, long_vowel: float) -> Array:
    """A row (start, end, is_prefix, cost, first key, end key) for each match in `typed`.

    Key k is `codes[starts[k]:starts[k + 1]]`. With `is_prefix`, the text ends inside the keys.
    """
    size = len(typed)
    matches, count = np.empty((_MOST_MATCHES + 2, 6)), 0
    # The keys from low to high agree on `depth` characters, and stand for typed[start:at].
    stack = [(0, len(starts) - 1, 0, start, start, 0.0) for start in range(size - 1, -1, -1)]
    while stack and count < _MOST_MATCHES:
        low, high, depth, start, at, cost = stack.pop()
        if low == high or cost > limit:
            continue
        longer = _bound(codes, starts, low, high, depth, 1)
        # In a short key, one unlikely slip would match almost anything.
        if at > start and depth > (cost > _SLIPS_IN_PREFIX) + (cost >= _UNLIKELY):
            for is_prefix in range(2):
                first, end = (longer, high) if is_prefix else (low, longer)
                if first < end and (not is_prefix or (at == size and cost <= _SLIPS_IN_PREFIX)):
                    row = float(start), float(at), float(is_prefix), cost, float(first), float(end)
                    for column in range(len(row)):
                        matches[count, column] = row[column]
                    count += 1
        wanted = typed[at] if at < size else 0
        last = codes[starts[low] + depth - 1] if depth else 0
        if wanted:
            first, end = _child(codes, starts, longer, high, depth, wanted)
            stack.append((first, end, depth + 1, start, at + 1, cost))
            if depth:
                added = long_vowel if _lengthens(last, wanted) else _SLIPS[_slot(wanted), 0]
                stack.append((low, high, depth, start, at + 1, cost + added))
        if at + 1 < size and cost + _SWAPPED <= limit:
            first, end = _child(codes, starts, longer, high, depth, typed[at + 1])
            first, end = _child(codes, starts, first, end, depth + 1, wanted)
            stack.append((first, end, depth + 2, start, at + 2, cost + _SWAPPED))
        if cost + long_vowel > limit and wanted != _LONG_MARK:
            continue
        if depth == 0 or cost + _SWAPPED > limit:  # There are too many kanji to try each.
            high = _bound(codes, starts, longer, high, depth, _LONG_MARK + 1)
        while longer < high:
            code = codes[starts[longer] + depth]
            end = _bound(codes, starts, longer, high, depth, code + 1)
            dropped, wrong = _SLIPS[0, _slot(code)], _SLIPS[_slot(wanted), _slot(code)]
            if _lengthens(last, code):
                dropped = long_vowel
                if _lengthens(last, wanted):
                    wrong = 0.0 if wanted == _LONG_MARK else long_vowel
            if cost + dropped <= limit and code >= _LATIN_A:
                stack.append((longer, end, depth + 1, start, at, cost + dropped))
            if cost + wrong <= limit and code >= _LATIN_A and wanted and code != wanted:
                stack.append((longer, end, depth + 1, start, at + 1, cost + wrong))
            longer = end
    return matches[:count]


@inner_kernel
def _bound(codes: Array, starts: Array, low: int, high: int, depth: int, code: int) -> int:
    """The first key in the range whose character at `depth` is at least `code`."""
    while low < high:
        middle = (low + high) // 2
        position = starts[middle] + depth
        if position < starts[middle + 1] and codes[position] >= code:
            high = middle
        else:
            low = middle + 1
    return low


@inner_kernel
def _child(
    codes: Array, starts: Array, low: int, high: int, depth: int, code: int
) -> tuple[int, int]:
    first = _bound(codes, starts, low, high, depth, code)
    return first, _bound(codes, starts, first, high, depth, code + 1)


@inner_kernel
def _slot(code: int) -> int:
    """The place of a character among `SLOTS`."""
    if _SMALL_A <= code <= _LONG_MARK:
        return _FIRST_KANA + code - _SMALL_A
    return _FIRST_LETTER + code - _LATIN_A if _LATIN_A <= code <= _LATIN_Z else 1


@inner_kernel
def _lengthens(last: int, code: int) -> bool:
    """Whether the kana `code` only makes the vowel of `last` long, as in コウ and ケイ."""
    vowel = VOWELS[_slot(last)]
    if not vowel or code == _LONG_MARK:
        return bool(vowel)
    return bool(code == vowel or (vowel == _O and code == _U) or (vowel == _E and code == _I))
