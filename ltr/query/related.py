"""Terms that come close to a query's words: the other sign, other spellings and longer words."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from ltr.index.reader import Index
from ltr.index.search import idf
from ltr.storage import Array, Arrays
from ltr.text.analyser import VIEWS
from ltr.text.cleaning import clean
from ltr.text.terms import spelling_of

# What each kind of match is worth, as a share of a match of the word itself.
_OTHER_SPELLING, _OTHER_SIGN, _INSIDE = 0.8, 0.25, 0.15
_INSIDE_IF_ABSENT = 0.5  # No question holds the word itself, so there is nothing to stay below.
# In a sentence, other words find the question, and parts of words would only add noise.
_MOST_KEYWORDS, _LONGEST_WORD = 4, 40
# A word that is in this many questions fills any page by itself.
_PLENTY = 1_000
_MOST_LONGER_WORDS = 100


def related_words(index: Index, text: str, words: Sequence[str]) -> dict[str, float]:
    """Terms of the collection to add to the query `text`, whose words are `words`, with weights.

    A weight is lowered for a term that is rarer than the word, so that it always counts for less.
    """
    analyser = index.analyser
    offers = [(w, other, _OTHER_SIGN) for w in words for other in analyser.opposites(w)]
    # What stands between spaces may be one word that was split or changed for want of context.
    typed = clean(text).lower().split()
    keywords = dict.fromkeys([*typed, *words]) if len(words) <= _MOST_KEYWORDS else {}
    for word in keywords if len(keywords) <= 2 * _MOST_KEYWORDS else ():
        if len(word) <= _LONGEST_WORD and (word in words or word not in analyser.stop_words):
            offers += _near(index, word)
    if not offers:
        return {}
    sources, terms, shares = zip(*offers, strict=True)
    ids = index.term_ids([*sources, *terms])
    source_idfs, idfs = idf(index, ids).reshape(2, -1)
    weights = np.array(shares) * np.minimum(source_idfs / idfs, 1)
    related: dict[str, float] = {}
    for term, held, weight in zip(terms, ids[len(terms) :] >= 0, weights.tolist(), strict=True):
        if held and term not in words:
            related[term] = min(weight, related.get(term, weight))
    return related


def _near(index: Index, word: str) -> Iterator[tuple[str, str, float]]:
    """(The word whose rarity limits the weight, a term, its share) for one keyword."""
    alike = list(dict.fromkeys([word, *index.analyser.alternatives(spelling_of(word))]))
    ids = index.term_ids(alike)
    dfs = np.where(ids >= 0, index.df[ids], 0)
    commonest = alike[dfs.argmax()]
    yield from ((commonest, term, _OTHER_SPELLING) for term in alike)
    if dfs.max() < _PLENTY:
        share = _INSIDE if dfs.any() else _INSIDE_IF_ABSENT
        if not dfs[0]:
            yield from ((commonest, term, share) for term in index.analyser.completions(word))
        for spelling in dict.fromkeys(map(spelling_of, alike)):
            longer = longer_words(index, spelling)
            yield from ((commonest, term, share) for term in longer if term not in alike)


def longer_words(index: Index, word: str) -> list[str]:
    """The commonest terms that hold `word`. In Latin letters it must begin or end them."""
    keys = index.key_ids(index.analyser.inside_keys(word))
    if not len(keys) or keys.min() < 0 or word.isdigit():
        return []
    table = index.derived("gram_holders", lambda: _holders(index))
    starts, holders = table["starts"], table["holders"]
    lists = sorted((holders[starts[key] : starts[key + 1]] for key in keys), key=len)
    candidates: Array = reduce(lambda some, others: some[_among(some, others)], lists)
    # Term ids fall with frequency.
    terms = index.terms(candidates[: 2 * _MOST_LONGER_WORDS])
    return [term for term in terms if _holds(spelling_of(term), word)][:_MOST_LONGER_WORDS]


def _among(values: Array, ordered: Array) -> Array:
    found: Array = ordered.take(np.searchsorted(ordered, values), mode="clip") == values
    return found


def _holds(longer: str, word: str) -> bool:
    if longer == word:
        return False
    return longer.startswith(word) or longer.endswith(word) if word.isascii() else word in longer


def _holders(index: Index) -> Arrays:
    """For each kanji and n-gram, the ids of the words that hold it, in order."""
    terms = np.repeat(np.arange(index.term_count), np.diff(index.view_starts))
    is_part = np.isin(index.key_views, [VIEWS.index("k"), VIEWS.index("g")])
    kept = is_part[index.view_keys] & (index.field_cf.sum(axis=1) > 0)[terms]
    keys = index.view_keys[kept].astype(np.int64)
    counts = np.bincount(keys, minlength=len(index.key_views))
    return {
        "starts": np.append(0, np.cumsum(counts)),
        "holders": np.sort(keys << 32 | terms[kept]).astype(np.int32),
    }
