"""Abbreviations that join the beginnings of two words of a phrase: クレカ, 国保."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ltr.index.reader import Index
from ltr.index.search import docs_with, idf
from ltr.query.phrases import content_words
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array, Arrays
from ltr.text.analyser import VIEWS

_SHAPE = re.compile("[一-鿿]{2,3}|[ァ-ー]{3,5}|[ァ-ー]{2}[一-鿿]|[一-鿿][ァ-ー]{2}")
_MOST_FIRST_WORDS, _DOCS_A_WORD = 8, 30
_FARTHEST = 3  # 国民健康保険 and 特別児童扶養手当 have words between the two that are shortened.
_LEAST_SHARE = 0.1  # The phrase must be at least this share of the uses of its first word.
_MOST_CHECKED = _MOST_KEYWORDS = 4
_LONG_FORM = 0.6  # What a match of the long form is worth, beside one of the typed word.


def expand(vocabulary: Vocabulary, typed: str) -> tuple[str, tuple[int, ...], bool] | None:
    """The phrase of the collection that `typed` shortens, its terms, and whether that is sure."""
    if not _SHAPE.fullmatch(typed):
        return None
    first_cut = 1 if typed[0] >= "一" else 2
    found = Counter[tuple[int, ...]]()
    for cut in range(first_cut, min(first_cut + 2, len(typed))):
        found.update(dict(_phrases(vocabulary, typed[:cut], typed[cut:])))
    senses = _senses(vocabulary, typed)
    for terms, _ in found.most_common(_MOST_CHECKED):
        phrase = "".join(vocabulary.spelling(term) or " " for term in terms)
        # 電車 is no abbreviation of 電動車椅子: the dictionary knows other synonyms for it.
        agrees = not senses or senses & _senses(vocabulary, phrase)
        if agrees and len(phrase) > len(typed) and vocabulary.is_written(phrase, terms):
            return phrase, terms, bool(senses) or len(typed) > 2
    return None


def long_forms(index: Index, words: Sequence[str], terms: Array) -> dict[int, float]:
    """Terms to add, with weights, where the collection has an abbreviation and also its long form.

    Such a word may mean itself, so the dictionary must list the two as synonyms.
    """
    added: dict[int, float] = {}
    for word, term in (
        zip(words, terms.tolist(), strict=True) if len(words) <= _MOST_KEYWORDS else ()
    ):
        if term < 0 or not _SHAPE.fullmatch(word):
            continue
        table = index.derived("long_units", lambda: _long_units(index))
        keys = index.view_keys[index.view_starts[term] : index.view_starts[term + 1]]
        firsts, ends = table["keys"].searchsorted(keys), table["keys"].searchsorted(keys, "right")
        for first, end in zip(firsts.tolist(), ends.tolist(), strict=True):
            for unit in index.terms(table["terms"][first:end]) if first < end else ():
                if len(unit) > len(word) + 1 and re.match(".*".join(word), unit):
                    parts = index.term_ids(index.analyser.analyse_query(unit).words)
                    share = min(idf(index, np.array([term]))[0] / idf(index, parts).sum(), 1)
                    added |= dict.fromkeys(parts[parts >= 0].tolist(), float(_LONG_FORM * share))
    return added


def _long_units(index: Index) -> Arrays:
    """The long units of each synonym group, sorted by the group's key."""
    places = np.flatnonzero(index.key_views[index.view_keys] == VIEWS.index("s"))
    terms = index.view_starts.searchsorted(places, "right") - 1
    is_long = ~index.field_cf[terms].any(axis=1)
    keys, terms = index.view_keys[places[is_long]], terms[is_long]
    order = np.argsort(keys, kind="stable")
    return {"keys": keys[order], "terms": terms[order]}


def _phrases(vocabulary: Vocabulary, head: str, tail: str) -> Iterator[tuple[tuple[int, ...], int]]:
    """Phrases whose first word begins with `head` and last with `tail`, and their counts."""
    index = vocabulary.index
    firsts, lasts = (_spelled_from(vocabulary, start) for start in (head, tail))
    whole = index.term_ids([head])[0]  # 尼崎史 shortens nothing of 尼崎.
    if not (firsts := [term for term in firsts if term != whole][:_MOST_FIRST_WORDS]) or not lasts:
        return
    docs = np.unique(np.concatenate([docs_with(index, term)[:_DOCS_A_WORD] for term in firsts]))
    terms, _ = content_words(index, docs)
    starts = np.flatnonzero(np.isin(terms, firsts))
    uses = Counter(terms[starts].tolist())
    for gap in range(1, _FARTHEST + 1):
        starts = starts[starts + gap < len(terms)]
        fitting = starts[np.isin(terms[starts + gap], lasts)]
        counts = Counter(map(tuple, terms[fitting[:, None] + np.arange(gap + 1)].tolist()))
        yield from ((p, n) for p, n in counts.items() if n >= _LEAST_SHARE * uses[p[0]])


def _spelled_from(vocabulary: Vocabulary, start: str) -> list[int]:
    terms = vocabulary.lexicon.beginning_with(start)
    words = vocabulary.index.terms(terms)
    return [
        term for term, word in zip(terms.tolist(), words, strict=True) if word.startswith(start)
    ]


def _senses(vocabulary: Vocabulary, text: str) -> set[str]:
    return {key for key in vocabulary.index.analyser.view_keys(text) if key[0] == "s"}
