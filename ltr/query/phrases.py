"""Finding words in a row in the questions, and how the questions spell them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ltr.index.format.words import FIELDS
from ltr.index.reader import Index
from ltr.index.scoring.search import docs_with, score
from ltr.storage import Array, Arrays
from ltr.text.cleaning import clean
from ltr.text.terms import is_spelling, spelling_term

_DOCS_AT_ONCE = 20_000


def plain(text: str) -> str:
    """`text` without differences of width or case."""
    return unicodedata.normalize("NFKC", clean(text)).lower()


def searched_text(row: dict[str, Any]) -> str:
    """All of a stored question that may be shown and is searched, a field on each line."""
    return "\n".join(row[field] or "" for field in FIELDS)


def content_words(index: Index, docs: Array) -> tuple[Array, Array]:
    """The docs' terms without stop words and spellings, and the number of each one's text.

    Texts are numbered from 0, by doc and then by field.
    """
    words = index.words(docs)
    texts = np.repeat(np.arange(words.lengths.size), words.lengths.reshape(-1))
    kept = ~_fillers(index)[words.terms]
    return words.terms[kept], texts[kept]


def _fillers(index: Index) -> Array:
    """Whether each term may stand between two words without parting them."""

    def build() -> Arrays:
        fillers = index.terms_starting_with(spelling_term("")[0])
        stop_words = index.term_ids(sorted(index.analyser.stop_words))
        fillers[stop_words[stop_words >= 0]] = True
        return {"fillers": fillers}

    return index.cache("fillers", build)["fillers"]


def docs_with_all(index: Index, terms: Sequence[int]) -> Array:
    """The docs that hold every term, in order."""
    if not terms or min(terms) < 0:
        return np.empty(0, np.int32)
    rarest, *others = sorted(set(terms), reverse=True)  # Commoner terms have smaller ids.
    docs = docs_with(index, rarest)
    for term in others:
        docs = docs[score(index, np.array([term]), np.ones(1), docs) > 0]
    return docs


def with_phrase(index: Index, docs: Array, terms: Sequence[int]) -> Array:
    """Of `docs`, which hold all the terms, those that have them in a row, particles aside."""
    if not len(docs) or len(row := [t for t in terms if not _fillers(index)[t]]) < 2:
        return docs
    found = []
    for first in range(0, len(docs), _DOCS_AT_ONCE):
        some = docs[first : first + _DOCS_AT_ONCE]
        words, texts = content_words(index, some)
        found.append(some[np.unique(texts[phrase_starts(words, texts, row)] // len(FIELDS))])
    return np.concatenate(found)


def phrase_starts(words: Array, texts: Array, phrase: Sequence[int]) -> Array:
    """Where the terms `phrase` stand in a row within one text, among some `content_words`."""
    starts = np.flatnonzero(words[: max(len(words) - len(phrase) + 1, 0)] == phrase[0])
    for offset, term in enumerate(phrase[1:], 1):
        starts = starts[words[starts + offset] == term]
    return starts.compress(texts[starts] == texts[starts + len(phrase) - 1])


def readings(index: Index, phrase: str) -> set[str]:
    """The phrase, and the same with a space before each noun that follows another kind of word.

    Sudachi reads 引っ越し手続 with a verb, but 引っ越し 手続 and 引越し手続 with a noun.
    """
    pairs = pairwise(index.analyser.tokens(phrase))
    cuts = [b.start for a, b in pairs if a.word and not a.is_noun and b.is_noun]
    return {phrase, " ".join(phrase[start:end] for start, end in pairwise([0, *cuts, len(phrase)]))}


def holds_phrase(index: Index, text: str, phrase: str) -> bool:
    """Whether `text` has the phrase's words in any spelling, with the same particles between."""
    text, phrase = plain(text), plain(phrase)
    # Latin letters must not be only the start or the end of a longer word.
    if re.search(f"(?<![a-z]){re.escape(phrase)}(?![a-z])", text):
        return True
    whole, *wanted = (_words_and_particles(index, one) for one in (text, *readings(index, phrase)))
    return any(one and f" {one} " in f" {whole} " for one in wanted)


def _words_and_particles(index: Index, text: str) -> str:
    tokens = (token for token in index.analyser.tokens(text) if token.surface.strip())
    return " ".join(token.word or token.surface for token in tokens if not is_spelling(token.word))
