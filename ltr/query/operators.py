"""`"phrase"` and `-word`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.query.phrases import (
    docs_with_all,
    holds_phrase,
    plain,
    readings,
    searched_text,
    with_phrase,
)
from ltr.query.query import Query
from ltr.query.related import longer_words
from ltr.query.spelling.kana import KANJI
from ltr.query.spelling.lexicon import common_words, zipf_cost
from ltr.storage import Array
from ltr.text.terms import is_spelling, spelling_of

# A minus sign counts only at the start of a word, and not before a number: Wi-Fi, -5度. In
# Japanese input, its key gives ー.
_OPERATOR = re.compile(
    r"""(?P<minus> (?<!\S) [-－−‐ーｰ] )? ["“”＂] (?P<phrase> [^"“”＂]+ ) ["“”＂]
      | (?<!\S) [-－−‐ーｰ] (?P<word> [^\s\d\-－−‐ーｰ] \S* )""",
    re.VERBOSE,
)
_COMMON = zipf_cost(10_000)
_MOST_OPERATORS = 8  # Any further ones are read as ordinary words.


class Part(NamedTuple):
    role: str  # "text", "phrase" or "excluded".
    text: str
    typed: str  # With its quotes and minus sign.


def parse(text: str) -> list[Part]:
    """The parts of a query, in order."""
    parts, position = [], 0
    for found, _ in zip(_OPERATOR.finditer(text), range(_MOST_OPERATORS), strict=False):
        between = text[position : found.start()]
        role = "excluded" if found["minus"] or found["word"] else "phrase"
        parts += [
            Part("text", between, between),
            Part(role, found["phrase"] or found["word"], found[0]),
        ]
        position = found.end()
    return [*parts, Part("text", text[position:], text[position:])]


def narrowed(index: Index, query: Query, only: Filter | None) -> Filter | None:
    """The filter, narrowed to the questions that the query's date and operators allow."""
    if query.before is None and not (query.phrases or query.excluded):
        return only
    only = only or Filter()
    if query.before is not None:
        only = replace(only, before=min(query.before, np.datetime64(only.before or query.before)))
    for phrase in filter(lambda phrase: _terms(index, phrase), query.phrases):
        docs = _docs_with_any(index, (_terms(index, one) for one in readings(index, phrase)))
        only = replace(only, docs=docs if only.docs is None else np.intersect1d(only.docs, docs))
    for docs in (_docs_holding(index, text) for text in query.excluded):
        earlier = docs if only.without is None else only.without
        only = replace(only, without=np.union1d(earlier, docs))
    return only


def hold_phrases(index: Index, query: Query, docs: Array) -> Array:
    """Whether each doc has the query's phrases. The index lacks particles, so this reads text."""
    if not query.phrases:
        return np.ones(len(docs), bool)
    texts = map(searched_text, index.rows(docs))
    return np.array([all(holds_phrase(index, t, p) for p in query.phrases) for t in texts], bool)


def satisfy(index: Index, query: Query, docs: Array) -> Array:
    """Whether each of these given candidates satisfies the query's operators."""
    passes = allowed(index, narrowed(index, replace(query, before=None), None), docs)
    passes[passes] = hold_phrases(index, query, docs[passes])
    return passes


def _docs_holding(index: Index, text: str) -> Array:
    """The docs that have these words in a row, or have the text as a part of a longer word."""
    phrases, text = {tuple(_terms(index, text))}, plain(text)
    phrases |= {(term,) for term in index.term_ids(index.analyser.alternatives(text)).tolist()}
    if not text.isascii():  # "car" is no part of "card".
        # 下水道 is indexed as 下 and 水道, so only its long unit shows that it holds 下水.
        for word in index.terms(np.flatnonzero(index.terms_starting_with(text))):
            if KANJI.match(text[-1]) and text not in index.analyser.analyse(word).words:
                phrases.add(tuple(_terms(index, word)))
        for word in longer_words(index, text):
            rest = spelling_of(word).replace(text, "")  # Nor is パン a part of パンフレット.
            if KANJI.search(word) or (len(rest) > 1 and common_words("ja").cost(rest) < _COMMON):
                phrases.add(tuple(index.term_ids([word]).tolist()))
    return _docs_with_any(index, phrases)


def _docs_with_any(index: Index, phrases: Iterable[Sequence[int]]) -> Array:
    found = [with_phrase(index, docs_with_all(index, terms), terms) for terms in phrases]
    return np.unique(np.concatenate(found))


def _terms(index: Index, text: str) -> list[int]:
    words = index.analyser.analyse_query(text).words
    kept = [word for word in words if len(words) == 1 or not is_spelling(word)]
    return list(map(int, index.term_ids(kept)))
