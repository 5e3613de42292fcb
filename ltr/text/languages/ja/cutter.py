"""Cutting Japanese into pieces of about a phrase, without analysing it.

住民票の写しを郵送で請求できますか becomes 住民票|の|写しを|郵送|で|請求|できますか. A cut that the
rules allow is made unless a dictionary word may run across it. Such a place in a word is a joint.
"""

from collections.abc import Iterable
from functools import cache
from importlib.resources import files

import numpy as np

from ltr.jit import kernel, unsigned
from ltr.storage import Array
from ltr.text.cleaning import clean
from ltr.text.code_points import code_points, text_of
from ltr.text.languages.ja import cut_rules
from ltr.text.languages.ja.cut_rules import CUT_AFTER_NOUN, DROP, JOIN, MARGIN, Rules, actions_of
from ltr.text.languages.ja.pieces import LONGEST_PIECE, STAND_IN_NOUN

_SPACE, _STAND_IN = ord(" "), ord(STAND_IN_NOUN)
# A hash's lowest bits choose a byte of the filter, and its highest three choose a bit there.
_FILTER_BYTES, _BIT_SHIFT = 1 << 20, 29
_JOINTS_FILE = files(__package__) / "word_joints.npy"
_rules = cache(cut_rules.rules)
# These are not cut either. Only after を is 行って read as a form of 行う, and not of 行く.
_PHRASES = ["を行っ"]


def _with_margins(text: str) -> Array:
    return code_points(f"{' ' * MARGIN}{text}{' ' * MARGIN}")


@kernel
def _weighted(code: int, factor: int) -> int:
    if code == _SPACE:
        return 0
    return (code | 0x20 if ord("A") <= code <= ord("Z") else code) * factor


@kernel
def _hashes(codes: Array, cut: int) -> tuple[int, int, int, int]:
    """Hashes of the two characters on each side of a cut, in lower case.

    A word may begin or end right beside the cut, so the last three leave out outer characters.
    """
    before, after = _weighted(codes[cut - 2], 0x9E3779B1), _weighted(codes[cut + 1], 0x27D4EB2F)
    inner = _weighted(codes[cut - 1], 0x85EBCA6B) + _weighted(codes[cut], 0xC2B2AE35)
    return (
        _mixed(before + inner + after),
        _mixed(before + inner),
        _mixed(inner + after),
        _mixed(inner),
    )


@kernel
def _mixed(number: int) -> int:
    number &= 0xFFFFFFFF
    return (number ^ number >> 15) * 0x2C1B3C6D & 0xFFFFFFFF


def word_joints(words: Iterable[str]) -> Array:
    """The hashes of the places inside `words` where a text might be cut, but must not be."""
    if not (text := clean(" ".join(words))):
        return np.empty(0, np.uint32)
    codes = _with_margins(text)
    actions = actions_of(codes, _rules())
    cuts = np.flatnonzero((actions != JOIN) & (actions != DROP))
    return np.unique(np.array([_hashes(codes, cut)[0] for cut in cuts.tolist()], np.uint32))


def joints_to_store(words: Iterable[str]) -> Array:
    return word_joints([*words, *_PHRASES])


def write_word_joints(words: Iterable[str]) -> None:
    """Store the joints of the system dictionary's words, which take seconds to list."""
    np.save(str(_JOINTS_FILE), joints_to_store(words))


def stored_word_joints() -> Array:
    joints: Array = np.load(str(_JOINTS_FILE))
    return joints


@kernel
def _is_joint(codes: Array, cut: int, joints: Array, bits: Array) -> bool:
    is_joint = False
    for key in _hashes(codes, cut):
        if bits[unsigned(key % _FILTER_BYTES)] >> (key >> _BIT_SHIFT) & 1:
            is_joint |= joints[np.searchsorted(joints[:-1], key)] == key
    return is_joint


@kernel
def _cut(codes: Array, rules: Rules, joints: Array, bits: Array) -> Array:
    actions = actions_of(codes, rules)
    spaced = np.empty(3 * len(codes), np.uint32)
    end = length = 0
    for at in range(len(codes)):
        action = actions[at]
        if action != JOIN and action != DROP and _is_joint(codes, at, joints, bits):
            action = JOIN
        if length and (action != JOIN or length == LONGEST_PIECE):
            spaced[unsigned(end)], end, length = _SPACE, end + 1, 0
        if action == CUT_AFTER_NOUN:
            spaced[unsigned(end)], end, length = _STAND_IN, end + 1, 1
        if action != DROP:
            spaced[unsigned(end)], end, length = codes[at], end + 1, length + 1
    return spaced[:end]


class Cutter:
    def __init__(self, user_words: Iterable[str] = ()) -> None:
        joints = np.append(stored_word_joints(), word_joints(user_words))
        self._joints = np.sort(joints, kind="stable")  # This is quick, as both parts are sorted.
        # One bit for each joint rules out most places, which spares a search for them.
        self._bits = np.zeros(_FILTER_BYTES, np.uint8)
        masks = (1 << (self._joints >> _BIT_SHIFT)).astype(np.uint8)
        np.bitwise_or.at(self._bits, self._joints % _FILTER_BYTES, masks)

    def cut(self, text: str) -> str:
        """The pieces of a cleaned text, each followed by a space. Punctuation is left out."""
        return text_of(_cut(_with_margins(text), _rules(), self._joints, self._bits))
