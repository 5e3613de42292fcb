"""Numbers for the words of a long text, without making a Python string of each word."""

import secrets

import numpy as np

from ltr.index.ragged import take_lists
from ltr.jit import kernel, unsigned
from ltr.storage import Array
from ltr.text.code_points import code_points, text_of

_SPACE = ord(" ")
_KEY, _NUMBER = range(2)  # The columns of the hash table. A free row has the key 0.
_FULLEST = 0.75


class Numbering:
    """Gives each distinct word the next number. It keeps a word's hash, and not the word."""

    def __init__(self) -> None:
        self.size = 0
        self._table = np.zeros((1, 2), np.uint64)
        self._seed = secrets.randbits(63)  # So that nobody can write a word to pass for another.

    def number(self, text: str) -> tuple[Array, str]:
        """Each word's number, and the new words. In both texts a space follows each word.

        New words are sorted by their first characters. A dictionary is quicker in that order.
        """
        codes = code_points(text)
        words = int(np.count_nonzero(codes == _SPACE))
        if self.size + words >= _FULLEST * len(self._table):
            larger = np.zeros((1 << int((self.size + words) / _FULLEST).bit_length(), 2), np.uint64)
            _copy_rows(self._table, larger)
            self._table = larger
        rows, starts, new = _insert(codes, words, self._seed, self._table)
        # Three characters of 21 bits each make one number to sort by.
        beginnings = codes.take(starts[new, None] + np.arange(3), mode="clip")
        new = new[np.argsort(beginnings @ [1 << 42, 1 << 21, 1])]
        self._table[rows[new], _NUMBER] = self.size + np.arange(len(new))
        self.size += len(new)
        numbers = self._table[rows, _NUMBER].astype(np.int32)
        return numbers, text_of(take_lists(codes, starts, new)[0])


@kernel
def _row_of(table: Array, key: np.uint64) -> np.uint64:
    """The row that holds `key`, or the free row where it belongs."""
    last = unsigned(len(table) - 1)
    row = key >> unsigned(32) & last
    while table[row, _KEY] != key and table[row, _KEY]:
        row = row + unsigned(1) & last
    return row


@kernel
def _copy_rows(table: Array, larger: Array) -> None:
    for old in range(len(table)):
        if table[old, _KEY]:
            row = _row_of(larger, table[old, _KEY])
            larger[row, _KEY], larger[row, _NUMBER] = table[old, _KEY], table[old, _NUMBER]


@kernel
def _insert(codes: Array, words: int, seed: int, table: Array) -> tuple[Array, Array, Array]:
    """Each word's row in the table, where each word starts, and which words were not there."""
    # All hashes come first, so that the processor can wait for several rows at once.
    keys, starts = np.empty(words + 1, np.uint64), np.zeros(words + 2, np.int64)
    key, word = unsigned(seed), unsigned(0)
    for at in range(len(codes)):
        key = (key ^ key >> unsigned(29) ^ unsigned(codes[at])) * unsigned(0x9E3779B97F4A7C15)
        keys[word], starts[word + unsigned(1)] = key | unsigned(1), at + 1
        word += unsigned(codes[at] == _SPACE)
        key = unsigned(seed) if codes[at] == _SPACE else key

    rows, new, count = np.empty(words, np.int64), np.empty(words, np.int64), 0
    for number in range(words):
        rows[number] = row = _row_of(table, keys[number])
        if not table[row, _KEY]:
            table[row, _KEY], new[count], count = keys[number], number, count + 1
    return rows, starts, new[:count]
