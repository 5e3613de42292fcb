"""The beam search against a plain enumeration of every path."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from ltr.query.spelling.bigram_model import NOUN, PARTICLE, VERB, BigramModel

WORDS = ["住民", "税金", "年金", "窓口", "申請"]
LENGTH = 3


def every_path(edges, start=0):
    if start == LENGTH:
        yield []
    for number, edge in enumerate(edges):
        if edge[0] == start:
            yield from ([number, *rest] for rest in every_path(edges, edge[1]))


def cost_of(path, neighbours, pairs, uses, alone):
    """None for a path that is not allowed. An edge is (start, end, term, role, cost)."""

    def after(last, term):
        likelihood = max(pairs[last, term] - 0.5, 0) / (uses[last] + 1)
        return -math.log(min(0.7 * likelihood + 0.3 * alone[term], 1)) if term >= 0 else 0

    total, last, last_role = 0.0, neighbours[0], PARTICLE
    for _, _, term, role, cost in path:
        if role == last_role == PARTICLE:
            return None
        total += cost + 3.5 * (role == last_role == NOUN and not pairs[last, term])
        if role != PARTICLE:
            total, last = total + after(last, term), term
        last_role = role
    return total + after(last, neighbours[1])


def test_the_cheapest_allowed_path_is_found(workspace_of):
    choose = random.Random(0)
    titles = [WORDS, *(choose.choices(WORDS, k=3) for _ in range(4))]
    rows = [{"question_id": str(n), "title": " ".join(words)} for n, words in enumerate(titles)]
    index = workspace_of(rows).index()
    texts, terms = [index.term_ids(words).tolist() for words in titles], index.term_ids(WORDS)
    pairs = Counter(pair for text in texts for pair in pairwise(text))
    uses = Counter(term for text in texts for term in text)
    alone = {t: (4 * sum(t in text for text in texts) + 0.5) / (uses.total() + 1) for t in terms}
    model, solved, choices = BigramModel(index), 0, [-1, *terms.tolist()]
    for _ in range(300):
        edges = []
        for start in sorted(choose.choices(range(LENGTH), k=7)):
            role = choose.choice([NOUN, NOUN, NOUN, VERB, PARTICLE])
            term = -1 if role == PARTICLE else choose.choice(choices)
            edges.append((start, choose.randint(start + 1, LENGTH), term, role, choose.random()))
        neighbours = tuple(choose.choices(choices, k=2))
        costs = [
            cost_of([edges[n] for n in p], neighbours, pairs, uses, alone)
            for p in every_path(edges)
        ]
        allowed = [cost for cost in costs if cost is not None]
        rows = np.array([(*edge[:4], number, edge[4]) for number, edge in enumerate(edges)])
        found = list(model.best_paths(rows, LENGTH, neighbours))

        for cost, steps in found:
            path = [edges[step[4]] for step in steps]
            assert cost == pytest.approx(cost_of(path, neighbours, pairs, uses, alone))
        assert min([99, *(cost for cost, _ in found)]) == pytest.approx(min([99, *allowed]))
        solved += bool(allowed)
    assert solved > 200
