"""Queries that are one query spelt in several ways, or that ask about the same thing."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

_TO_KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
# Rarer queries can join a group but cannot start one, which keeps a large log quick.
_MOST_GROUPS = 2000


def plain_words(query: str) -> list[str]:
    """The query's words in order of spelling, without differences of width, case or kana."""
    return sorted(unicodedata.normalize("NFKC", query).casefold().translate(_TO_KATAKANA).split())


def same_spellings(queries: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for query in queries:
        groups[" ".join(plain_words(query))].append(query)
    return list(groups.values())


def similar_queries(missing_words: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Groups of the queries, which are given most frequent first with the words not found.

    A query joins a group if it and the group's first query lack the same longest word, or share
    over half of their pieces. Comparing only with the first keeps unrelated topics from chaining.
    """
    groups: list[list[str]] = []
    sizes: list[int] = []
    by_piece: dict[str, list[int]] = defaultdict(list)
    by_missing_word: dict[str, int] = {}
    for query, missing in missing_words.items():
        pieces, word = _pieces(query), "".join(plain_words(max(missing, key=len, default="")))
        shared = Counter(group for piece in pieces for group in by_piece.get(piece, ()))
        dice = {group: 2 * n / (len(pieces) + sizes[group]) for group, n in sorted(shared.items())}
        if word in by_missing_word:
            groups[by_missing_word[word]].append(query)
        elif max(dice.values(), default=0) > 0.5:
            groups[max(dice, key=dice.__getitem__)].append(query)
        else:
            if len(groups) < _MOST_GROUPS:
                for piece in pieces:
                    by_piece[piece].append(len(groups))
                if word:
                    by_missing_word[word] = len(groups)
            groups.append([query])
            sizes.append(len(pieces))
    return groups


def _pieces(query: str) -> set[str]:
    """Each run of two characters in a word, or of three in Latin letters, which say less."""
    pieces = set[str]()
    for word in plain_words(query):
        text, size = (f" {word} ", 3) if word.isascii() else (word, 2)
        pieces.update(text[start : start + size] for start in range(max(len(text) - size, 0) + 1))
    return pieces
