"""Cutting Japanese into pieces of about a phrase, without analysing it.

住民票の写しを郵送で請求できますか becomes 住民票|の|写しを|郵送|で|請求|できますか. A cut is
considered where the script changes, and is made unless a dictionary word may run across it.
"""

import re
from collections.abc import Iterable
from importlib.resources import files

import numpy as np

from ltr.storage import Array
from ltr.text.analyser import END_OF_TEXT
from ltr.text.cleaning import clean
from ltr.text.codes import EMOJI

# A piece that begins with a particle is given this character in front. Sudachi knows it as a
# noun, so it reads the particle as it would after the real noun. In a text it is a blank.
STAND_IN_NOUN = "〄"
# Sudachi accepts 65,535 bytes after normalisation, which turns a character into 33 at most.
LONGEST_PIECE = 1_900

(
    _BLANK,
    _KANJI,  # And every letter that no other class holds.
    _KATAKANA,
    _LATIN,
    _NUMERAL,  # Stays with the counter that follows it.
    _PREFIX,  # Stays with what follows it: a prefix, or a verb of one character as in 見に行く.
    _HONORIFIC,  # お and ご may be prefixes, or the end of a word.
    _MARK,  # Belongs to the letter before it.
    _DOT,  # Stays only inside a code or a katakana name: 3.10, ルイ・ヴィトン.
    _BRACKET,  # Stays only inside a telephone number: 06(6489)6880.
    _DASH,  # May also end a word: C++, サーバ-.
    _COMMA,  # Stays after what may be a verb: 買い is a verb before it, and else a noun.
    _HIRAGANA,
    _PARTICLE,  # A hiragana with which a particle may begin,
    _SURU,  # or a form of する, or だけ, ばかり or ほど.
    _WO,  # を is always a particle.
) = range(16)

_MEMBERS = {
    _KANJI: f"{EMOJI}{END_OF_TEXT}",
    _KATAKANA: "ァ-ヺ",
    _LATIN: "A-Za-z",
    _NUMERAL: "0-9〇一二三四五六七八九十百千万数何",
    _MARK: "ーヽヾゝゞ々\u3099\u309a\u0300-\u036f",
    _DOT: ".,，_&'・＝",
    _BRACKET: "()（）",
    _DASH: "-+#—〜",
    _COMMA: "、",
    _HIRAGANA: "ぁ-ゖ",
    _PARTICLE: "のはがにでともへやか",
    _SURU: "しさすだばほ",
    _WO: "を",
    _PREFIX: "御非不未無見寝着似居",
    _HONORIFIC: "おご",
}
_LAST_LETTER = 0x323AF
_FIRST_BITS = 21
_JOINTS_FILE = files(__package__) / "word_joints.npy"


def _character_classes() -> Array:
    classes = np.zeros(0x110000, np.uint8)
    characters = np.arange(_LAST_LETTER + 1, dtype=np.uint32).view("U1")
    classes[: len(characters)] = np.char.isalnum(characters) * np.uint8(_KANJI)
    for number, members in _MEMBERS.items():
        for first, last in re.findall("(?s)(.)(?:-(.))?", members):
            classes[ord(first) : ord(last or first) + 1] = number
    return classes


def _pair_table(*pairs: tuple[list[int], list[int]]) -> Array:
    """A table that is true at 16 * a + b for each class a followed by a class b."""
    table = np.zeros((16, 16), np.bool_)
    for before, after in pairs:
        table[np.ix_(before, after)] = True
    return table.ravel()


_CLASSES = _character_classes()
_KANA = [_HIRAGANA, _PARTICLE, _SURU]
_MAY_CUT = _pair_table(
    ([*_KANA, _WO], [_KANJI, _KATAKANA, _LATIN, _NUMERAL, _PREFIX]),
    ([_WO], [*_KANA, _HONORIFIC]),
    ([_KANJI, _KATAKANA, _LATIN, _MARK], [_PARTICLE, _SURU, _WO]),
    ([_KATAKANA, _LATIN], [_HIRAGANA]),
    ([_KANJI, _LATIN], [_KATAKANA]),
    ([_KATAKANA, _MARK, _LATIN], [_KANJI]),
    ([_KANJI, _KATAKANA, _MARK], [_LATIN]),
    ([_COMMA], list(range(_KANJI, _WO + 1))),
)
_NOT_IN_CODES = [_BLANK, _KANJI, _PREFIX, _HONORIFIC, *range(_DOT, _WO + 1)]
_NOT_IN_NUMBERS = [*_NOT_IN_CODES, _KATAKANA, _LATIN, _MARK]
# In these pairs one character is punctuation that belongs to no word, and it counts as a blank.
_FIRST_IS_BLANK = _pair_table(([_DOT], [*_NOT_IN_CODES, _MARK]), ([_BRACKET], _NOT_IN_NUMBERS))
_SECOND_IS_BLANK = _pair_table(
    (_NOT_IN_CODES, [_DOT]),
    (_NOT_IN_NUMBERS, [_BRACKET]),
    ([_BLANK, _KANJI, _PREFIX, _DOT, _BRACKET, _COMMA, _WO], [_DASH]),
    ([*range(_HIRAGANA), _PARTICLE, _WO], [_COMMA]),
    ([_DASH], [_MARK]),
)


def _code_points(text: str) -> Array:
    """The text's characters, between two spaces on each side."""
    return np.frombuffer(f"  {text}  ".encode("utf-32-le"), np.uint32)


def _class_pairs(classes: Array) -> Array:
    """For each character but the first, its class and that of the character before it."""
    pairs: Array = classes[:-1] * np.uint8(16) + classes[1:]
    return pairs


def _lower_case(codes: Array, classes: Array) -> Array:
    lowered: Array = codes | (classes == _LATIN) * np.uint8(0x20)
    return lowered


def _hashes(before: Array, left: Array, right: Array, after: Array) -> Array:
    """A hash of the four characters around each cut. Zero stands for any character."""
    mixed = before * 0x9E3779B1 + left * 0x85EBCA6B + right * 0xC2B2AE35 + after * 0x27D4EB2F
    hashes: Array = (mixed ^ mixed >> 15) * np.uint32(0x2C1B3C6D)
    return hashes


def word_joints(words: Iterable[str]) -> Array:
    """The hashes of the places inside `words` where a text might be cut, but must not be."""
    codes = _code_points(clean(" ".join(words)))
    classes = _CLASSES.take(codes)
    cuts = np.flatnonzero(_MAY_CUT.take(_class_pairs(classes))) + 1
    codes = np.where(codes == ord(" "), np.uint32(0), _lower_case(codes, classes))
    return np.unique(_hashes(*(codes[cuts + step] for step in (-2, -1, 0, 1))))


def write_word_joints(words: Iterable[str]) -> None:
    """Store the joints of the system dictionary's words, which take seconds to list."""
    np.save(str(_JOINTS_FILE), word_joints(words))


def stored_word_joints() -> Array:
    joints: Array = np.load(str(_JOINTS_FILE))
    return joints


class Cutter:
    def __init__(self, user_words: Iterable[str] = ()) -> None:
        self._joints = np.sort(np.append(stored_word_joints(), word_joints(user_words)))
        # The first bits of a hash rule out most places, which spares a search for them.
        self._may_be_joint = np.zeros(1 << _FIRST_BITS, np.bool_)
        self._may_be_joint[self._joints >> 32 - _FIRST_BITS] = True

    def pieces(self, text: str) -> list[str]:
        """The pieces of a cleaned text. Spaces and punctuation lie between pieces."""
        codes = _code_points(text)
        classes = _CLASSES.take(codes)
        pairs = _class_pairs(classes)
        cuts = np.flatnonzero(_MAY_CUT.take(pairs)) + 1
        cuts = cuts[~self._inside_word(_lower_case(codes, classes), cuts)]
        is_blank = classes == _BLANK
        is_blank[:-1] |= _FIRST_IS_BLANK.take(pairs)
        is_blank[1:] |= _SECOND_IS_BLANK.take(pairs)
        after_noun = cuts[(classes[cuts - 1] < _COMMA) & (classes[cuts] >= _HIRAGANA)]
        added = np.repeat([ord(" "), ord(STAND_IN_NOUN)], [len(cuts), len(after_noun)])
        spaced = np.insert(np.where(is_blank, ord(" "), codes), np.append(cuts, after_noun), added)
        pieces: list[str] = spaced.tobytes().decode("utf-32-le").split()
        if len(text) > LONGEST_PIECE and max(map(len, pieces), default=0) > LONGEST_PIECE:
            steps = ((piece, at) for piece in pieces for at in range(0, len(piece), LONGEST_PIECE))
            return [piece[at : at + LONGEST_PIECE] for piece, at in steps]
        return pieces

    def _inside_word(self, codes: Array, cuts: Array) -> Array:
        """Whether each cut may be inside a dictionary word.

        Two characters on each side are compared. The word may begin or end right beside the cut,
        so the test is repeated without each outer character.
        """
        before = codes[cuts - 2] * np.array([[0], [0], [1], [1]], np.uint32)
        after = codes[cuts + 1] * np.array([[0], [1], [0], [1]], np.uint32)
        hashes = _hashes(before, codes[cuts - 1], codes[cuts], after)
        is_joint = self._may_be_joint.take(hashes >> 32 - _FIRST_BITS)
        likely = hashes[is_joint]
        is_joint[is_joint] = (
            self._joints.take(self._joints.searchsorted(likely), mode="clip") == likely
        )
        return np.asarray(is_joint.any(axis=0))
