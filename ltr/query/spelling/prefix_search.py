"""Finding the keys of a sorted list in a typed text, allowing for slips.

Keys that share a prefix are neighbours in the list, so a range of it serves as a node of a trie.
"""

from typing import NamedTuple

import numpy as np

from ltr.jit import kernel
from ltr.storage import Array

_KATAKANA, _KANJI = 0x30A0, 0x3100  # Where the block of katakana begins and ends.
_A, _I, _U, _E, _O = map(ord, "アイウエオ")
_MOST_MATCHES = 4_000


class SlipCosts(NamedTuple):
    """What each kind of slip costs, as a negative log probability."""

    long_vowel: float  # Dropped, added or spelled in another way: カド for カード.
    alike: float  # A wrong voicing mark or size: ボート for ボード.
    other: float  # Any other dropped, added, wrong or swapped character.
    limit: float  # The most that the slips in one word may cost.


@kernel
def find_keys(
    codes: Array, starts: Array, typed: Array, sounds: Array, costs: tuple[float, ...]
) -> Array:
    """A row (start, end, first key, end key, is_prefix, cost) for each match in `typed`.

    Key k is `codes[starts[k]:starts[k + 1]]`. With `is_prefix`, the text ends inside the keys.
    """
    long_vowel, alike, other, limit = costs
    size = len(typed)
    matches, count = np.empty((_MOST_MATCHES + 2, 6)), 0
    # The keys from low to high agree on `depth` characters, and stand for typed[start:at].
    stack = [(0, len(starts) - 1, 0, start, start, 0.0) for start in range(size - 1, -1, -1)]
    while stack and count < _MOST_MATCHES:
        low, high, depth, start, at, cost = stack.pop()
        if low == high or cost > limit:
            continue
        longer = _bound(codes, starts, low, high, depth, 1)
        # In a short key, one slip would match almost anything.
        if at > start and (cost < other or depth >= (2 if typed[start] >= _KANJI else 3)):
            for is_prefix in range(2):
                first, end = (longer, high) if is_prefix else (low, longer)
                if first < end and (not is_prefix or (at == size and cost < alike)):
                    for column, value in enumerate((start, at, first, end, is_prefix)):
                        matches[count, column] = value
                    matches[count, 5] = cost
                    count += 1
        wanted = typed[at] if at < size else 0
        last = codes[starts[low] + depth - 1] if depth else 0
        if wanted:
            first, end = _child(codes, starts, longer, high, depth, wanted)
            stack.append((first, end, depth + 1, start, at + 1, cost))
            if depth:
                added = long_vowel if _lengthens(sounds, last, wanted) else other
                stack.append((low, high, depth, start, at + 1, cost + added))
        if at + 1 < size and cost + other <= limit:
            first, end = _child(codes, starts, longer, high, depth, typed[at + 1])
            first, end = _child(codes, starts, first, end, depth + 1, wanted)
            stack.append((first, end, depth + 2, start, at + 2, cost + other))
        if cost + long_vowel > limit:
            continue
        # If little of the cost limit is left, only a long vowel can still fit, so only vowels are
        # tried. At a key's first character, kanji are skipped, because there are too many.
        if cost + alike > limit:
            longer = _bound(codes, starts, longer, high, depth, _A)
            high = _bound(codes, starts, longer, high, depth, _O + 1)
        elif depth == 0:
            high = _bound(codes, starts, longer, high, depth, _KANJI)
        while longer < high:
            code = codes[starts[longer] + depth]
            end = _bound(codes, starts, longer, high, depth, code + 1)
            is_long = _lengthens(sounds, last, code)
            dropped = long_vowel if is_long else other
            stack.append((longer, end, depth + 1, start, at, cost + dropped))
            if wanted and code != wanted:
                wrong = alike if _are_alike(sounds, code, wanted) else other
                wrong = long_vowel if is_long and _lengthens(sounds, last, wanted) else wrong
                stack.append((longer, end, depth + 1, start, at + 1, cost + wrong))
            longer = end
    return matches[:count]


@kernel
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


@kernel
def _child(
    codes: Array, starts: Array, low: int, high: int, depth: int, code: int
) -> tuple[int, int]:
    first = _bound(codes, starts, low, high, depth, code)
    return first, _bound(codes, starts, first, high, depth, code + 1)


@kernel
def _lengthens(sounds: Array, last: int, code: int) -> bool:
    """Whether the kana `code` only makes the vowel of `last` long, as in コウ and ケイ."""
    vowel = sounds[1, last - _KATAKANA] if _KATAKANA <= last < _KANJI else 0
    return bool(code == vowel or (vowel == _O and code == _U) or (vowel == _E and code == _I))


@kernel
def _are_alike(sounds: Array, one: int, other: int) -> bool:
    are_kana = min(one, other) >= _KATAKANA and max(one, other) < _KANJI
    return bool(are_kana and sounds[0, one - _KATAKANA] == sounds[0, other - _KATAKANA])
