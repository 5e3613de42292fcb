"""The beam search against a plain enumeration of every path."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from ltr.query.spelling.beam import best_paths
from ltr.query.spelling.bigrams import WordPairs
from ltr.query.spelling.lattice import Edges, Kind

WORDS = ["住民", "税金", "年金", "窓口", "申請"]
LENGTH = 3


def every_path(edges, start=0):
    if start == LENGTH:
        yield []
    for number, edge in enumerate(edges):
        if edge[0] == start:
            yield from ([number, *rest] for rest in every_path(edges, edge[1]))


def cost_of(path, last, pairs, uses, alone):
    """None for a path that is not allowed. An edge is (start, end, term, kind, cost, doubtful)."""
    total, after_word, needs_pair = 0.0, False, False
    for _, _, term, kind, cost, is_doubtful in path:
        count, total = pairs[last, term], total + cost
        if kind == Kind.PARTICLE:
            if not after_word:
                return None
            after_word = False
            continue
        if needs_pair and not count:
            return None
        total += 1.5 - math.log(0.7 * count / (uses[last] + 1) + 0.3 * alone[term])
        total += 4.5 * (after_word and not count)
        last, after_word, needs_pair = term, True, is_doubtful and not count
    return None if needs_pair else total


def test_the_cheapest_allowed_path_is_found(workspace_of):
    choose = random.Random(0)
    titles = [WORDS, *(choose.choices(WORDS, k=3) for _ in range(4))]
    rows = [{"question_id": str(n), "title": " ".join(words)} for n, words in enumerate(titles)]
    index = workspace_of(rows).index()
    texts, terms = [index.term_ids(words).tolist() for words in titles], index.term_ids(WORDS)
    pairs = Counter(pair for text in texts for pair in pairwise(text))
    uses = Counter(term for text in texts for term in text)
    alone = {t: (4 * sum(t in text for text in texts) + 0.5) / (uses.total() + 1) for t in terms}
    model, solved = WordPairs(index), 0
    for _ in range(300):
        edges = []
        for start in sorted(choose.choices(range(LENGTH), k=7)):
            is_word = choose.random() < 0.8
            term, kind = (choose.choice(terms), Kind.READ) if is_word else (-1, Kind.PARTICLE)
            end, is_doubtful = choose.randint(start + 1, LENGTH), is_word and choose.random() < 0.3
            edges.append((start, end, term, kind, choose.random(), is_doubtful))
        after = choose.choice([-1, *terms])
        costs = {
            tuple(path): cost_of([edges[n] for n in path], after, pairs, uses, alone)
            for path in every_path(edges)
        }
        allowed = [cost for cost in costs.values() if cost is not None]
        *columns, doubtful = map(np.array, zip(*edges, strict=True))
        columns[2] = columns[2].astype(np.int64)
        found = list(best_paths(model, LENGTH, Edges(*columns), doubtful, after))

        assert [cost for cost, _ in found] == pytest.approx([costs[tuple(p)] for _, p in found])
        assert min([99, *(cost for cost, _ in found)]) == pytest.approx(min([99, *allowed]))
        solved += bool(allowed)
    assert solved > 200
