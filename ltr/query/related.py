"""Terms that come close to a query's words: negations, other spellings and longer words.

The long forms of abbreviations such as クレカ and 国保 are among the dictionary's synonyms.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from ltr.index.reader import Index
from ltr.index.scoring.search import idf, smooth_idf
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array, Arrays
from ltr.text.analyser import SUBFIELDS
from ltr.text.cleaning import clean
from ltr.text.terms import spelling_of

# What each kind of match is worth, as a share of a match of the word itself.
_OTHER_SPELLING, _LONG_FORM, _OPPOSITE, _INSIDE = 0.8, 0.6, 0.25, 0.15
_INSIDE_IF_ABSENT = 0.5  # No question holds the word itself, so there is nothing to stay below.
# In a sentence, other words find the question, and parts of words would only add noise.
_MOST_KEYWORDS = 4
_LONGEST_WORD = 40
# A word that is in this many questions fills any page by itself.
_PLENTY = 1_000
_MOST_LONGER_WORDS = 100
_Offer = tuple[str, float, int]  # A term, its share, and the df of the word that it stands in for.
_IS_KATAKANA = re.compile("[ァ-ー]+").fullmatch
_ABBREVIATION = re.compile("[一-鿿]{2,3}|[ァ-ー]{2}[一-鿿ァ-ー]{1,5}")


def related_words(vocabulary: Vocabulary, text: str, words: Sequence[str]) -> dict[str, float]:
    """Terms of the collection to add to the query `text`, whose words are `words`, with weights.

    A weight is lowered for a term that is rarer than the word, so that it always counts for less.
    """
    offers = [offer for offer in _offers(vocabulary, text, words) if offer[0] not in words]
    dfs, related = _dfs(vocabulary, [term for term, _, _ in offers]), dict[str, float]()
    for term, share, word_df in (offer for offer in offers if dfs[offer[0]]):
        word_idf, term_idf = smooth_idf(np.array([word_df, dfs[term]]), vocabulary.index.size)
        related[term] = min(share * min(float(word_idf / term_idf), 1), related.get(term, 1))
    return related


def _offers(vocabulary: Vocabulary, text: str, words: Sequence[str]) -> Iterator[_Offer]:
    index, analyser = vocabulary.index, vocabulary.index.analyser
    # What stands between spaces may be one word that was split or changed for want of context.
    typed = [word for word in clean(text).lower().split() if word not in analyser.stop_words]
    is_short = max(len(typed), len(words)) <= _MOST_KEYWORDS
    spellings = {
        word: list(dict.fromkeys([word, *analyser.alternatives(spelling_of(word))]))
        for word in [*words, *(typed if is_short else ())]
        if len(word) <= _LONGEST_WORD
    }
    dfs = _dfs(vocabulary, list(chain.from_iterable(spellings.values())))
    for word, alike in spellings.items():
        df = max(dfs[term] for term in alike)
        if word in words:
            yield from ((term, _OPPOSITE, df) for term in analyser.opposites(word))
        if len(word) == 1 and dfs[word] and word not in typed:
            continue  # It is mostly a suffix, such as the 書 of 納付書, and 図書 is no match.
        yield from ((term, _OTHER_SPELLING, df) for term in alike if dfs[term])
        if is_short and df < _PLENTY:
            longer = analyser.completions(word) if word in typed or not dfs[word] else []
            for spelling in dict.fromkeys(map(spelling_of, alike)):
                longer += longer_words(index, spelling)
            share = _INSIDE if df else _INSIDE_IF_ABSENT
            yield from ((term, share, df) for term in longer if term not in alike)


def _dfs(vocabulary: Vocabulary, words: list[str]) -> dict[str, int]:
    return dict(zip(words, map(vocabulary.word_df, vocabulary.term_ids(words)), strict=True))


def longer_words(index: Index, word: str) -> list[str]:
    """The commonest terms that hold `word`: at one end, if they are in Latin or katakana."""
    keys = index.key_ids(index.analyser.inside_keys(word))
    if not len(keys) or keys.min() < 0 or word.isdigit():
        return []
    holders, starts = index.key_holders
    candidates, *lists = sorted((holders[starts[key] : starts[key + 1]] for key in keys), key=len)
    for others in lists:
        nearest = others.take(others.searchsorted(candidates), mode="clip")
        candidates = candidates[nearest == candidates]
    # Commoner terms have smaller ids.
    terms = index.terms(candidates[: 2 * _MOST_LONGER_WORDS])
    return [term for term in terms if _holds(spelling_of(term), word)][:_MOST_LONGER_WORDS]


def _holds(longer: str, word: str) -> bool:
    if word.isascii() or _IS_KATAKANA(longer):  # エスカレーター has nothing to do with カレー.
        return longer != word and (longer.startswith(word) or longer.endswith(word))
    return longer != word and word in longer


def spelled_out(vocabulary: Vocabulary, typed: str) -> str | None:
    """The phrase of the collection that `typed`, which the collection lacks, is short for."""
    for terms in _long_forms(vocabulary.index, typed):
        text = "".join(vocabulary.spelling(term) or " " for term in terms)
        if len(text) > len(typed) and vocabulary.is_written(text, terms):
            return text
    return None


def long_form_terms(index: Index, words: Sequence[str], terms: Array) -> dict[int, float]:
    """Terms to add, with weights, where the collection has an abbreviation and its long form."""
    added: dict[int, float] = {}
    for word, term in zip(words, terms.tolist(), strict=True):
        for parts in _long_forms(index, word) if term >= 0 and len(words) <= _MOST_KEYWORDS else ():
            own, *others = idf(index, np.array([term, *parts])).tolist()
            added |= dict.fromkeys(parts, _LONG_FORM * min(own / sum(others), 1))
    return added


def _long_forms(index: Index, word: str) -> Iterator[list[int]]:
    """The terms of each much longer synonym with the same first kanji, or first two kana."""
    keys = index.analyser.subfield_keys(word) if _ABBREVIATION.fullmatch(word) else []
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
