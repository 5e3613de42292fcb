"""How well the best results fit a query, judged without labels."""

from collections.abc import Mapping
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np

from ltr.index.scoring.search import idf
from ltr.query.query import Query
from ltr.query.related import related_words
from ltr.query.spelling.spans import is_nominal
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Token
from ltr.text.synonyms import Synonyms

Match = Literal["good", "weak", "none"]

_JUDGED_RESULTS = 10
# The share of the query's idf that one result must hold. Keywords should all be there, but a
# sentence has words that even the right answer lacks, and a longer one has more of them.
_KEYWORD_SHARE = 0.55
_SENTENCE_NOUNS, _SENTENCE_SHARES = (1, 4), (0.33, 0.22)
_LONGEST_TEXT, _MOST_MISSING_WORDS = 300, 8


class Fit(NamedTuple):
    match: Match
    missing_words: list[str]  # The words that no question holds, as they were typed.


def judge_fit(vocabulary: Vocabulary, query: Query, docs: Array, synonyms: Synonyms | None) -> Fit:
    """`docs` are the results, best first."""
    index, text = vocabulary.index, query.text[:_LONGEST_TEXT]
    tokens = vocabulary.tokens(text)
    searched = dict(zip(query.words, query.terms.tolist(), strict=True))
    words = {token.word: token for token in tokens if token.word in searched}
    words = {word: token for word, token in words.items() if is_nominal(token)} or words
    stand_ins = _stand_ins(vocabulary, words, searched, synonyms)
    missing: list[str] = []
    missing += _joined([token for word, token in words.items() if not stand_ins[word]], text)
    missing = list(dict.fromkeys(missing))[:_MOST_MISSING_WORDS]
    if not len(docs):
        return Fit("none", missing)
    if not words:
        return Fit("good", missing)

    terms = [searched[word] for word in words]
    weights = idf(index, np.array(terms)).tolist()
    has_particles = any(not token.word and token.surface.isalpha() for token in tokens)
    needed = _KEYWORD_SHARE
    if has_particles:
        needed = float(np.interp(len(words), _SENTENCE_NOUNS, _SENTENCE_SHARES))
    texts = index.words(docs[:_JUDGED_RESULTS])
    for row in range(len(texts.starts)):
        lacks_all = set(texts.of(row).tolist()).isdisjoint
        held = compress(weights, [not lacks_all(some) for some in stand_ins.values()])
        if sum(held) / sum(weights) >= needed:
            return Fit("good", missing)
    return Fit("weak", missing)


def _stand_ins(
    vocabulary: Vocabulary,
    words: Mapping[str, Token],
    terms: Mapping[str, int],
    synonyms: Synonyms | None,
) -> dict[str, list[int]]:
    """The terms that count as holding each word: itself, its synonyms, or else words like it."""
    found = {}
    # An unknown word may be part of a phrase that has a synonym.
    of_phrases = synonyms.expand(list(words)) if synonyms else []
    for word, token in words.items():
        others = synonyms.expand([word]) if synonyms else []
        if terms[word] < 0:
            others = [*related_words(vocabulary, token.surface, [word]), *(others or of_phrases)]
        ids = [terms[word], *vocabulary.term_ids(others)]
        found[word] = [term for term in ids if term >= 0]
    return found


def _joined(tokens: list[Token], text: str) -> list[str]:
    """The tokens' text. Tokens that touch or overlap are one word to the person who typed them."""
    spans: list[list[int]] = []
    for token in sorted(tokens):
        if spans and token.start <= spans[-1][1]:
            spans[-1][1] = max(spans[-1][1], token.end)
        else:
            spans.append([token.start, token.end])
    return [text[start:end] for start, end in spans]
