"""`"phrase"` and `-word`."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.query.phrases import docs_with_all, holds_phrase, searched_text, with_phrase
from ltr.query.query import Query
from ltr.storage import Array
from ltr.text.terms import is_spelling

# A minus sign counts only at the start of a word, and not before a number: Wi-Fi, -5度.
_OPERATOR = re.compile(
    r"""(?P<minus> (?<!\S) [-－−‐] )? ["“”＂] (?P<phrase> [^"“”＂]+ ) ["“”＂]
      | (?<!\S) [-－−‐] (?P<word> [^\s\d\-－−‐] \S* )""",
    re.VERBOSE,
)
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
    for terms in filter(None, (_terms(index, phrase) for phrase in query.phrases)):
        docs = with_phrase(index, docs_with_all(index, terms), terms)
        only = replace(only, docs=docs if only.docs is None else np.intersect1d(only.docs, docs))
    for terms in (_terms(index, words) for words in query.excluded):
        docs = with_phrase(index, docs_with_all(index, terms), terms)
        only = replace(
            only, without=docs if only.without is None else np.union1d(only.without, docs)
        )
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


def _terms(index: Index, text: str) -> list[int]:
    words = index.analyser.analyse_query(text).words
    terms: list[int] = index.term_ids(
        w for w in words if len(words) == 1 or not is_spelling(w)
    ).tolist()
    return terms
