"""What is mended in a text before any analyser sees it, and the way back to the original."""

import html
import re

import numpy as np

from ltr.storage import Array

# Spellings that neither NFKC nor Sudachi's dictionary joins throughout.
_VARIANTS = {"～": "〜", "~": "〜", "髙": "高", "﨑": "崎", "𠮷": "吉", "’": "'"}
_INVISIBLE = "\u00ad\u200b\u200c\u200d\u2060\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
_UNREADABLE = "\x00-\x08\x0e-\x1f\x7f\ud800-\udfff"
# One leading character class lets the regular expression engine skip ordinary text quickly.
_SUSPECT = re.compile(
    f"[&{''.join(_VARIANTS)}{_INVISIBLE}{_UNREADABLE}](?:(?<=&)#?[0-9A-Za-z]{{1,10}};)?"
)
_IS_INVISIBLE = re.compile(f"[{_INVISIBLE}]").fullmatch
_IS_UNREADABLE = re.compile(f"[{_UNREADABLE}]").fullmatch


def _mended(suspect: re.Match[str]) -> str:
    found = html.unescape(suspect[0])
    if _IS_INVISIBLE(found):
        return ""
    return " " if _IS_UNREADABLE(found) else _VARIANTS.get(found, found)


def clean(text: str) -> str:
    """`text` with HTML entities resolved, variant characters joined and invisible ones gone."""
    return _SUSPECT.sub(_mended, text)


def original_offsets(text: str) -> Array:
    """For each offset into `clean(text)`, its end included, the offset into `text`."""
    copies = np.ones(len(text) + 1, np.int64)
    for suspect in _SUSPECT.finditer(text):
        copies[suspect.start() : suspect.end()] = 0
        copies[suspect.start()] = len(_mended(suspect))
    return np.repeat(np.arange(len(copies)), copies)
