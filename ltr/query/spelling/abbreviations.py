"""Abbreviations such as クレカ and 国保, whose long forms the dictionary lists as synonyms."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array, Arrays
from ltr.text.analyser import SUBFIELDS

_SHAPE = re.compile("[一-鿿]{2,3}|[ァ-ー]{2}[一-鿿ァ-ー]{1,5}")
_MOST_KEYWORDS = 4
_LONG_FORM = 0.6  # What a match of the long form is worth, beside one of the typed word.


def expand(vocabulary: Vocabulary, typed: str) -> str | None:
    """The phrase of the collection that `typed`, which the collection lacks, is short for."""
    for terms in _long_forms(vocabulary.index, typed):
        text = "".join(vocabulary.spelling(term) or " " for term in terms)
        if len(text) > len(typed) and vocabulary.is_written(text, terms):
            return text
    return None


def long_forms(index: Index, words: Sequence[str], terms: Array) -> dict[int, float]:
    """Terms to add, with weights, where the collection has an abbreviation and its long form."""
    added: dict[int, float] = {}
    for word, term in zip(words, terms.tolist(), strict=True):
        for parts in _long_forms(index, word) if term >= 0 and len(words) <= _MOST_KEYWORDS else ():
            own, *others = idf(index, np.array([term, *parts])).tolist()
            added |= dict.fromkeys(parts, _LONG_FORM * min(own / sum(others), 1))
    return added


def _long_forms(index: Index, word: str) -> Iterator[list[int]]:
    """The terms of each much longer synonym with the same first kanji, or first two kana."""
    keys = index.analyser.subfield_keys(word) if _SHAPE.fullmatch(word) else []
    if not (senses := [key for key in keys if key[0] == "s"]):
        return
    table = index.cache("synonym_groups", lambda: _synonym_groups(index), version=2)
    for key in index.key_ids(senses):
        first, end = table["keys"].searchsorted([key, key + 1])
        for synonym in index.terms(table["terms"][first:end]):
            if len(synonym) > len(word) + 1 and synonym.startswith(word[: 1 + (word < "一")]):
                parts = index.term_ids(index.analyser.analyse_query(synonym).words).tolist()
                if parts and min(parts) >= 0:
                    yield parts


def _synonym_groups(index: Index) -> Arrays:
    """The terms of each of the dictionary's synonym groups, sorted by the group's subfield key."""
    places = np.flatnonzero((index.key_subfields == SUBFIELDS.index("s"))[index.subfield_keys])
    places = places[np.argsort(index.subfield_keys[places], kind="stable")]
    terms = index.subfield_starts.searchsorted(places, "right") - 1
    return {"keys": index.subfield_keys[places].astype(np.int64), "terms": terms}
