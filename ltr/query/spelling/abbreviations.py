"""Abbreviations that join the beginnings of two words of a phrase: クレカ, 国保."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.query.phrases import content_words
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array, Arrays
from ltr.text.analyser import SUBFIELDS

_SHAPE = re.compile("[一-鿿ァ-ー]{2,7}")
_MOST_KANJI, _LONGEST_CHANCE = 3, 4
_MOST_FIRST_WORDS, _DOCS_A_WORD = 8, 30
_FARTHEST = 3  # 国民健康保険 has a word between the two that are shortened, and some have two.
_LEAST_SHARE = 0.1  # The phrase must be at least this share of the uses of its first word.
_MOST_CHECKED = _MOST_KEYWORDS = 4
_LONG_FORM = 0.6  # What a match of the long form is worth, beside one of the typed word.


class LongForm(NamedTuple):
    text: str
    is_sure: bool


def expand(vocabulary: Vocabulary, typed: str) -> LongForm | None:
    """The phrase of the collection that `typed`, which the collection lacks, is short for."""
    index, head = vocabulary.index, _shortest_head(typed)
    if (
        not _SHAPE.fullmatch(typed)
        or len(typed) <= head
        or (head == 1 and len(typed) > _MOST_KANJI)
    ):
        return None
    senses = [key for key in index.analyser.subfield_keys(typed) if key[0] == "s"]
    if senses:  # The dictionary knows its synonyms, so 電車 is not taken for 電動車椅子.
        phrases = list(_listed_long_forms(index, typed, index.key_ids(senses)))
    else:
        counts = Counter[tuple[int, ...]]()
        for cut in range(head, min(head + 2, len(typed))):
            counts.update(dict(_phrases(vocabulary, typed[:cut], typed[cut:])))
        phrases = [terms for terms, _ in counts.most_common()]
    for terms in phrases[:_MOST_CHECKED]:
        text = "".join(vocabulary.spelling(term) or " " for term in terms)
        if len(text) > len(typed) and vocabulary.is_written(text, terms):
            # A short word of the dictionary, such as 街灯, may begin like a phrase by chance.
            is_chance = len(typed) <= (_LONGEST_CHANCE if vocabulary.is_word(typed) else 2)
            return LongForm(text, bool(senses) or not is_chance)
    return None


def long_forms(index: Index, words: Sequence[str], terms: Array) -> dict[int, float]:
    """Terms to add, with weights, where the collection has an abbreviation and its long form."""
    added: dict[int, float] = {}
    if len(words) > _MOST_KEYWORDS:
        return added
    for word, term in zip(words, terms.tolist(), strict=True):
        if term >= 0 and _SHAPE.fullmatch(word):
            keys = index.subfield_keys[
                index.subfield_starts[term] : index.subfield_starts[term + 1]
            ]
            for parts in _listed_long_forms(index, word, keys):
                own, *others = idf(index, np.array([term, *parts])).tolist()
                added |= dict.fromkeys(parts, _LONG_FORM * min(own / sum(others), 1))
    return added


def _shortest_head(word: str) -> int:
    """An abbreviation keeps at least the first kanji, or the first two kana, of its long form."""
    return 1 if word[0] >= "一" else 2


def _listed_long_forms(index: Index, word: str, keys: Array) -> Iterator[tuple[int, ...]]:
    """The terms of each much longer synonym that begins like `word`, which has these keys."""
    table = index.cache("synonym_groups", lambda: _synonym_groups(index))
    firsts, ends = table["keys"].searchsorted(keys), table["keys"].searchsorted(keys, "right")
    for first, end in zip(firsts.tolist(), ends.tolist(), strict=True):
        for synonym in index.terms(table["terms"][first:end]) if end > first else ():
            if len(synonym) > len(word) + 1 and synonym.startswith(word[: _shortest_head(word)]):
                parts = index.term_ids(index.analyser.analyse_query(synonym).words).tolist()
                if parts and min(parts) >= 0:
                    yield tuple(parts)


def _synonym_groups(index: Index) -> Arrays:
    """The terms of each of the dictionary's synonym groups, sorted by the group's subfield key."""
    places = np.flatnonzero((index.key_subfields == SUBFIELDS.index("s"))[index.subfield_keys])
    keys, terms = (
        index.subfield_keys[places],
        index.subfield_starts.searchsorted(places, "right") - 1,
    )
    order = np.argsort(keys, kind="stable")
    return {"keys": keys[order], "terms": terms[order]}


def _phrases(vocabulary: Vocabulary, head: str, tail: str) -> Iterator[tuple[tuple[int, ...], int]]:
    """Phrases whose first word begins with `head` and last with `tail`, and their counts."""
    index = vocabulary.index
    firsts, lasts = (_spelled_from(vocabulary, start) for start in (head, tail))
    # The first word must really be shortened: 尼崎史 keeps all of 尼崎, so it is no abbreviation.
    whole = index.term_ids([head])[0]
    if not (firsts := [term for term in firsts if term != whole][:_MOST_FIRST_WORDS]) or not lasts:
        return
    docs = np.unique(
        np.concatenate([vocabulary.first_docs([term], _DOCS_A_WORD) for term in firsts])
    )
    terms, _ = content_words(index, docs)
    starts = np.flatnonzero(np.isin(terms, firsts))
    uses = Counter(terms[starts].tolist())
    for gap in range(1, _FARTHEST + 1):
        starts = starts[starts + gap < len(terms)]
        fitting = starts[np.isin(terms[starts + gap], lasts)]
        counts = Counter(map(tuple, terms[fitting[:, None] + np.arange(gap + 1)].tolist()))
        yield from ((p, n) for p, n in counts.items() if n >= _LEAST_SHARE * uses[p[0]])


def _spelled_from(vocabulary: Vocabulary, start: str) -> list[int]:
    found = vocabulary.lexicon.find(start)
    terms = np.unique(found.terms[(found.starts == 0) & (found.ends == len(start))])
    words = vocabulary.index.terms(terms)
    return [
        term for term, word in zip(terms.tolist(), words, strict=True) if word.startswith(start)
    ]
