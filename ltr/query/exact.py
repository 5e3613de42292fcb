"""What was typed ranks above what only comes close to it: a near number, or a synonym.

No score can promise that, because a short title or an encoder may outweigh one word. So after
scoring, a question is lifted over each near miss that has nothing of the query which it lacks.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ltr.index.format.words import FIELDS
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.query.phrases import content_words, docs_with_all, phrase_starts, with_phrase
from ltr.query.query import Exact, Query
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.synonyms import Synonyms

_SYNONYM_SHARE = 0.8  # Of what the typed word adds to a score.
_MOST_EXACT = 8
_IS_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)*").fullmatch
_MARGIN = 1e-4  # A lifted score is this share of the range of scores above the near miss.
_NEAR_MISS, _SECOND_BEST, _AS_TYPED = range(1, 4)


def with_synonyms(vocabulary: Vocabulary, query: Query, synonyms: Synonyms) -> Query:
    """The query with each synonym whose words some question has in a row."""
    index, weights, exact = vocabulary.index, dict[str, float](), []
    for typed, others in synonyms.matches(query.words).items():
        own, found = vocabulary.term_ids(typed), []
        for phrase in others:
            terms = vocabulary.term_ids(phrase)
            if len(with_phrase(index, docs_with_all(index, terms), terms)):
                found.append(terms)
                # Together its words count for less than the typed ones, however rare they are.
                rarity = idf(index, np.array(own)).sum() / idf(index, np.array(terms)).sum()
                weights = dict.fromkeys(phrase, _SYNONYM_SHARE * min(rarity, 1)) | weights
        exact += [Exact(own, found)] if found else []
    weights = {word: weight for word, weight in weights.items() if word not in query.words}
    words = [*query.words, *weights]
    ids = np.array(vocabulary.term_ids(words), np.int32)
    return replace(query, words=words, terms=ids, lighter=weights, exact=exact)


def exact_numbers(vocabulary: Vocabulary, query: Query) -> list[Exact]:
    """The query's numbers, each with the noun that it touches, as in 3歳."""
    if not any(map(_IS_NUMBER, query.words)):
        return []
    tokens = [token for token in vocabulary.tokens(query.text) if token.word in query.words]
    numbers = []
    for token, after in pairwise([*tokens, None]):
        if token and _IS_NUMBER(token.word):
            has_unit = after and after.start == token.end and not _IS_NUMBER(after.word)
            terms = vocabulary.term_ids([token.word, *([after.word] if after and has_unit else [])])
            numbers += [Exact(terms, [terms[:1]], is_number=True)] if terms[0] >= 0 else []
    return numbers


def exact_first(index: Index, query: Query, docs: Array, scores: Array) -> Array:
    """The scores of one query's docs, raised where a near miss was ahead."""
    if not query.exact or len(docs) < 2:
        return scores
    texts, wanted = _Texts(index, docs), query.exact[:_MOST_EXACT]
    levels = np.hstack([texts.levels(exact) for exact in wanted])
    parts = {term for exact in wanted for terms in (exact.typed, *exact.others) for term in terms}
    others = [texts.have([term]) for term in query.own_bag[0].tolist() if term not in parts]
    held = np.hstack([levels, *others])
    is_rival = np.isin(levels, (_NEAR_MISS, _SECOND_BEST)).any(axis=1)
    if others:  # A number alone does not put a question on the query's topic.
        is_rival &= np.hstack(others).any(axis=1)
    holders = np.flatnonzero((levels >= _SECOND_BEST).any(axis=1))
    lifted = scores.astype(np.float64)
    # Holders are lifted in their own order, so that the best of them stays first.
    order = np.argsort(np.argsort(scores, kind="stable")) + 1
    margins = _MARGIN * (np.ptp(lifted) or 1) * (levels.sum(axis=1) + order / len(docs))
    for rival in np.flatnonzero(is_rival).tolist():
        gains = (levels[holders] > levels[rival]) & (levels[holders] >= _SECOND_BEST)
        is_better = (held[holders] >= held[rival]).all(axis=1)
        is_better &= (gains & (levels[rival] > 0)).any(axis=1)
        better = holders[is_better]
        lifted[better] = np.maximum(lifted[better], scores[rival] + margins[better])
    return lifted


class _Texts:
    """The words of some docs. Each answer has a row for a doc: in its title, and in any field."""

    def __init__(self, index: Index, docs: Array) -> None:
        self._index, self._size = index, len(docs)
        self._terms, self._texts = content_words(index, docs)

    def have(self, phrase: Sequence[int]) -> Array:
        return self._at(phrase_starts(self._terms, self._texts, phrase))

    def levels(self, exact: Exact) -> Array:
        """A near miss is another number, or only some words of a synonym."""
        if exact.is_number:
            in_title = self._texts % len(FIELDS) == 0
            before_unit = np.isin(np.roll(self._terms, -1), exact.typed[1:])
            places = np.flatnonzero(in_title | before_unit)
            terms = np.unique(self._terms[places])
            numbers = terms[[bool(_IS_NUMBER(word)) for word in self._index.terms(terms)]]
            near = places[np.isin(self._terms[places], numbers)]
        else:
            near = np.flatnonzero(np.isin(self._terms, np.concatenate(exact.others)))
        second = np.any([self.have(phrase) for phrase in exact.others], axis=0)
        found = [self.have(exact.typed), second, self._at(near)]
        return np.select(found, [_AS_TYPED, _SECOND_BEST, _NEAR_MISS])

    def _at(self, places: Array) -> Array:
        docs, fields = np.divmod(self._texts[places], len(FIELDS))
        found = np.zeros((self._size, 2), bool)
        found[docs[fields == 0], 0], found[docs, 1] = True, True
        return found
