"""Whether the query's words stand together in a question, and in the query's order."""

import numpy as np

from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
from ltr.index.format.words import FIELDS
from ltr.index.scoring.search import idf
from ltr.jit import kernel
from ltr.storage import Array

WINDOW = 8
_MEASURES = {
    "coverage": "share of the query's idf that it holds",
    "window": f"the largest share of the query's idf within {WINDOW} words",
    "phrase": "the largest share of the query's idf in one phrase, in the query's order",
    "pairs": "share of the query's neighbouring words that are neighbours here too",
    "first": "1 / the position of its first match",
}
_WIDTH = len(_MEASURES)
_FILTER_SIZE = 2**14


class ProximityGroup(FeatureGroup):
    name = "proximity"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature(f"{field}_{measure}", f"{field}: {meaning}", direction=1)
            for field in FIELDS
            for measure, meaning in _MEASURES.items()
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        index, words = self.index, batch.words(self.index)
        matrix = np.zeros((len(batch.docs), 3 * _WIDTH), np.float32)
        for query, pairs in batch.spans():
            terms, _ = query.own_bag
            if not len(terms):
                continue
            # Slots count from 1; 0 is no match.
            slot_of = {term: slot for slot, term in enumerate(terms.tolist(), 1)}
            shares = np.append(0, idf(index, terms))
            slots = np.array([slot_of.get(term, 0) for term in query.terms.tolist()])
            follows = np.zeros((len(shares), len(shares)))
            follows[slots[:-1], slots[1:]] = shares[slots[:-1]] * shares[slots[1:]]
            follows /= max(follows.sum(), 1e-9)
            wanted = (terms, shares / shares.sum(), follows)
            _measure(words.terms, words.starts[pairs], wanted, matrix[pairs])
        return matrix


@kernel
def _measure(
    tokens: Array, starts: Array, wanted: tuple[Array, Array, Array], matrix: Array
) -> None:
    terms, shares, follows = wanted
    # Nearly every word is ruled out by the last bits of its id.
    may_match = np.zeros(_FILTER_SIZE, np.bool_)
    for term in terms:
        may_match[term & (_FILTER_SIZE - 1)] = True
    # `now` counts words across all texts. A position before `begin` belongs to an earlier text,
    # so these arrays never need clearing.
    last_seen = np.full(len(shares), -1, np.int64)
    pair_seen = np.full(follows.shape, -1, np.int64)
    recent = np.full(WINDOW, 0, np.int64)  # The slots of the latest matches, as a ring.
    recent_at = np.full(WINDOW, -1, np.int64)
    now = matched = 0
    for row in range(len(starts)):
        for field in range(3):
            begin, previous = now, 0
            coverage = window = phrase = run = pairs = first = 0.0
            for position in range(np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])):
                slot = len(terms) if may_match[tokens[position] & (_FILTER_SIZE - 1)] else 0
                while slot and terms[slot - 1] != tokens[position]:
                    slot -= 1
                if slot:
                    fresh = last_seen[slot] < begin
                    coverage += shares[slot] * fresh
                    first = max(first, 1 / (now - begin + 1))
                    if follows[previous, slot] > 0:
                        pairs += follows[previous, slot] * (pair_seen[previous, slot] < begin)
                        pair_seen[previous, slot] = now
                        run += shares[slot]
                    else:
                        run = shares[slot]
                    phrase = max(phrase, min(run, 1.0))
                    last_seen[slot] = recent_at[matched % WINDOW] = now
                    recent[matched % WINDOW] = slot
                    matched += 1
                    near = 0.0
                    for back in range(WINDOW):
                        at = recent_at[back]
                        if at >= max(begin, now - WINDOW + 1) and last_seen[recent[back]] == at:
                            near += shares[recent[back]]
                    window = max(window, near)
                previous = slot
                now += 1
            values = (coverage, window, phrase, pairs, first)
            for measure in range(_WIDTH):
                matrix[row, field * _WIDTH + measure] = values[measure]
