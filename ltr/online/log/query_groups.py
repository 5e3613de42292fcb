"""Queries that are one query spelt in several ways, or that ask about the same thing."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ltr.query.spelling.kana import katakana

# Rarer queries can join a group but cannot start one, which keeps a large log quick.
_MOST_GROUPS = 2000


def plain_words(query: str) -> list[str]:
    """The query's words, sorted, and without differences of width, case or kana."""
    return sorted(katakana(unicodedata.normalize("NFKC", query).casefold()).split())


def same_spellings(queries: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for query in queries:
        groups[" ".join(plain_words(query))].append(query)
    return list(groups.values())


def similar_queries(missing_words: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Group similar queries. `missing_words` maps each query to its words that no question has.

    The most frequent query must come first. A query joins a group if its longest missing word is
    the same as that of the group's first query, or if the two share over half of their character
    n-grams. It is compared only with the first query, because otherwise a chain of small likenesses
    could join unrelated topics.
    """
    groups: list[list[str]] = []
    sizes: list[int] = []
    by_ngram: dict[str, list[int]] = defaultdict(list)
    by_missing_word: dict[str, int] = {}
    for query, missing in missing_words.items():
        ngrams, word = (
            _character_ngrams(query),
            "".join(plain_words(max(missing, key=len, default=""))),
        )
        shared = Counter(group for ngram in ngrams for group in by_ngram.get(ngram, ()))
        dice = {group: 2 * n / (len(ngrams) + sizes[group]) for group, n in sorted(shared.items())}
        if word in by_missing_word:
            groups[by_missing_word[word]].append(query)
        elif max(dice.values(), default=0) > 0.5:
            groups[max(dice, key=dice.__getitem__)].append(query)
        else:
            if len(groups) < _MOST_GROUPS:
                for ngram in ngrams:
                    by_ngram[ngram].append(len(groups))
                if word:
                    by_missing_word[word] = len(groups)
            groups.append([query])
            sizes.append(len(ngrams))
    return groups


def _character_ngrams(query: str) -> set[str]:
    """The words' character bigrams, or trigrams for Latin letters, which carry less meaning."""
    ngrams = set[str]()
    for word in plain_words(query):
        text, size = (f" {word} ", 3) if word.isascii() else (word, 2)
        ngrams.update(text[start : start + size] for start in range(max(len(text) - size, 0) + 1))
    return ngrams
