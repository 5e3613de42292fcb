"""A bigram model of the collection's words, and the likeliest paths through a lattice by it."""

import math
from collections.abc import Iterator

import numpy as np

from ltr.index.format.words import FIELDS
from ltr.index.keys import pair_keys
from ltr.index.reader import Index
from ltr.jit import inner_kernel, kernel
from ltr.query.phrases import content_words
from ltr.storage import Array, Arrays, read_only

_MOST_SAMPLED_WORDS = 4_000_000
_TITLE_WEIGHT = 3  # People search for what titles say more than for what answers mention.
_PAIR_WEIGHT, _DISCOUNT = 0.7, 0.5
_LINKED_SHARE = 0.01  # Of the uses of the rarer word.
_NEW_COMPOUND = 3.5  # The cost of two touching nouns that no question has in a row.
_BEAM = 8
_NEAR = 7.5  # Paths that cost this much more than the best are of no use.
_PAIRS_MAY_SAVE = 12.0  # Without pairs, a path that is further behind than this is pruned.

# The part that an edge plays. Two touching nouns form a compound, and a particle follows a word.
NOUN, VERB, PARTICLE = range(3)
# What is kept of a path: its cost, its last edge, the path before that edge, and the edge of its
# last word. The empty path is path 0.
_COST, _EDGE, _BEFORE, _LAST_WORD = range(4)


class BigramModel:
    """The counts of neighbouring words in a sample of the questions.

    The sample of the last merge outlasts updates. The pairs of questions that came or left since
    are added and subtracted, so the counts are always those of a fresh build.
    """

    def __init__(self, index: Index) -> None:
        self._index, self._total = index, float(index.field_totals.sum()) + 1
        # The share is a power of two, so that an update seldom changes it.
        halvings = max(math.ceil(math.log2(self._total / _MOST_SAMPLED_WORDS)), 0)
        self._share = 0.5**halvings
        merged_docs = np.arange(index.merged_size)
        merged = index.cache(f"bigrams{halvings}", lambda: self._pairs(merged_docs), lasting=True)
        docs = index.docs_of_keys(merged["questions"])
        have_left = (docs < 0) | (docs >= index.merged_size)
        left = merged["keys"][have_left[merged["owners"]] if have_left.any() else slice(0)]
        is_counted = np.zeros(index.size, bool)
        is_counted[docs[~have_left]] = True
        came = self._pairs(np.flatnonzero(~is_counted))["keys"]
        self._tables = tuple(map(read_only, (merged["keys"], came, left)))

    def are_linked(self, first: int, second: int) -> bool:
        """Whether `second` follows `first` more often than two common terms meet by chance."""
        if (pair := np.array([first, second])).min() < 0:
            return False
        count = _count(self._tables, self._keys(pair[:1], pair[1:])[0])
        return bool(count > _LINKED_SHARE * self._uses(pair).min())

    def best_paths(
        self, edges: Array, length: int, neighbours: tuple[int, int]
    ) -> Iterator[tuple[float, list[list[int]]]]:
        """The cost and the edges of the best paths over `length` characters.

        An edge is a row (start, end, term, role, kind, cost). If its term is negative, its cost
        includes that of the word. `neighbours` are the terms before and after the text, or -1.
        """
        # Of the edges that read the same characters as the same term, the cheapest is kept.
        edges = edges[np.lexsort(edges[:, [4, 5, 3, 2, 1, 0]].T)]
        edges = edges[np.diff(edges[:, :4], axis=0, prepend=-1).any(axis=1)]
        index, steps = self._index, edges[:, :5].astype(np.int64)
        terms = np.maximum(np.append(steps[:, 2], neighbours), -1)
        keys = index.term_keys[terms]
        counts = index.df[terms] + _TITLE_WEIGHT * index.field_df[terms, 0] + 0.5
        as_first = pair_keys(keys, np.zeros_like(keys))
        words = terms, as_first, keys, self._uses(terms), counts / self._total
        paths = _search(length, steps, edges[:, 5].copy(), words, self._tables)
        whole = paths[length * _BEAM :]
        for path in whole[whole[:, _COST] < whole[:, _COST].min() + _NEAR].tolist():
            cost, taken = path[_COST], [int(path[_EDGE])]
            while path[_BEFORE]:
                path = paths[int(path[_BEFORE])].tolist()
                taken.append(int(path[_EDGE]))
            yield cost, steps[taken[::-1]].tolist()

    def _uses(self, terms: Array) -> Array:
        uses: Array = self._index.field_cf[terms].sum(axis=1) * self._share
        return uses

    def _pairs(self, docs: Array) -> Arrays:
        """The sorted keys of all pairs in the sampled `docs`, and which question has each."""
        # Keys are hashes, so this is a random sample that does not depend on the questions' order.
        docs = docs[self._index.question_keys[docs] / 2.0**64 <= self._share]
        terms, texts = content_words(self._index, docs)
        are_pairs = texts[:-1] == texts[1:]
        keys = self._keys(terms[:-1], terms[1:])[are_pairs]
        order, owners = np.argsort(keys), (texts[1:][are_pairs] // len(FIELDS)).astype(np.int32)
        questions = self._index.question_keys[docs]
        return {"keys": keys[order], "owners": owners[order], "questions": questions}

    def _keys(self, firsts: Array, seconds: Array) -> Array:
        term_keys = self._index.term_keys
        return (pair_keys(term_keys[firsts], term_keys[seconds]) >> 32).astype(np.uint32)


@kernel
def _count(tables: tuple[Array, ...], key: np.uint32) -> int:
    """The times that the key is in the first two tables, less those in the third."""
    count = 0
    for sign, table in zip((1, 1, -1), tables):  # noqa: B905 (numba has no `strict`)
        first = np.searchsorted(table, key)
        if first < len(table) and table[first] == key:
            count += sign * int(np.searchsorted(table, key, "right") - first)
    return count


@inner_kernel
def _next_word(
    tables: tuple[Array, ...], words: tuple[Array, ...], first: int, second: int
) -> tuple[float, bool]:
    """The cost of one of `words` after another, and whether the pair was seen."""
    terms, keys_as_first, keys, uses, probabilities = words
    if terms[second] < 0:
        return 0.0, False
    count = 0
    if terms[first] >= 0:
        key = np.uint32((keys_as_first[first] + keys[second]) >> np.uint64(32))
        count = _count(tables, key)
    likelihood = _PAIR_WEIGHT * max(count - _DISCOUNT, 0) / (uses[first] + 1)
    return -math.log(min(likelihood + (1 - _PAIR_WEIGHT) * probabilities[second], 1.0)), count > 0


@inner_kernel
def _are_promising(length: int, starts: Array, ends: Array, costs: Array) -> Array:
    """Whether each edge is on a path that may win. This spares the search most of its work."""
    before, after = np.full(length + 1, np.inf), np.full(length + 1, np.inf)
    before[0] = after[length] = 0
    for edge in range(len(starts)):
        before[ends[edge]] = min(before[ends[edge]], before[starts[edge]] + costs[edge])
    kept = np.zeros(len(starts), np.bool_)
    for edge in range(len(starts) - 1, -1, -1):
        start, end = starts[edge], ends[edge]
        after[start] = min(after[start], after[end] + costs[edge])
        total = before[start] + costs[edge] + after[end]
        kept[edge] = total < np.inf and total <= before[length] + _PAIRS_MAY_SAVE
    return kept


@kernel
def _search(
    length: int, steps: Array, costs: Array, words: tuple[Array, ...], tables: tuple[Array, ...]
) -> Array:
    """A beam of paths for each position. At the end, each start of a last edge has its own beam."""
    starts, ends, terms, roles = steps[:, 0], steps[:, 1], steps[:, 2], steps[:, 3]
    alone = costs.copy()
    for edge in range(len(terms)):
        alone[edge] -= math.log(words[4][edge]) if terms[edge] >= 0 else 0
    kept = _are_promising(length, starts, ends, alone)
    paths = np.full((2 * length * _BEAM, 4), np.inf)
    paths[0, _COST], paths[0, _LAST_WORD] = 0, len(starts)  # The word before the text.
    for edge in range(len(starts)):
        for place in range(starts[edge] * _BEAM, (starts[edge] + 1) * _BEAM):
            if not kept[edge] or paths[place, _COST] == np.inf:
                break
            last_role = roles[int(paths[place, _EDGE])] if place else PARTICLE
            cost, word = paths[place, _COST] + costs[edge], int(paths[place, _LAST_WORD])
            if roles[edge] != PARTICLE:
                word_cost, is_seen = _next_word(tables, words, word, edge)
                is_new = roles[edge] == last_role == NOUN and not is_seen
                cost, word = cost + word_cost + _NEW_COMPOUND * is_new, edge
            elif last_role == PARTICLE:
                continue
            beam = ends[edge]
            if beam == length:
                cost += _next_word(tables, words, word, len(starts) + 1)[0]
                beam += starts[edge]
            worst = beam * _BEAM + paths[beam * _BEAM : (beam + 1) * _BEAM, _COST].argmax()
            if cost < paths[worst, _COST]:
                paths[worst, _COST], paths[worst, _EDGE] = cost, edge
                paths[worst, _BEFORE], paths[worst, _LAST_WORD] = place, word
    return paths
