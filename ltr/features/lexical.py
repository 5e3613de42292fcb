"""Matches in several subfields of the text: units, synonyms, readings, kanji, character n-grams."""

import math
from collections.abc import Iterator

import numpy as np

from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import BM25, BM25F, COVERAGE, DOT, MEASURES, exact_slots, match
from ltr.features.subfields import SUBFIELD_NAMES, WORD, subfield_slots, subfield_tables
from ltr.index.format.words import FIELDS
from ltr.index.reader import Index
from ltr.index.scoring.search import K1, B, Scoring, idf, score
from ltr.jit import kernel
from ltr.storage import Array

_LONG, _ALL = WORD + 1, WORD + 2  # Two further subfields: long units, and the sum of all subfields.

_SUBFIELDS = {
    "synonym": "synonyms",
    "reading": "readings",
    "kanji": "single kanji",
    "ngram": "character n-grams",
    "noun": "nouns",
    "word": "words",
    "long": "compound words",
    "all": "all subfields",
}
_PRIORS = {BM25F: 1.0, DOT: 0.1, DOT + 1: 0.1, DOT + 2: 0.1}  # Of the sum of all subfields.


def _columns() -> Iterator[tuple[int, Feature]]:
    """Each feature, and its position in a flattened row of the (subfields, measures) matches."""
    bm25s = [
        *((BM25 + at, f"{f}_bm25", f"BM25 of the {f}, {OF_BEST}") for at, f in enumerate(FIELDS)),
        (BM25F, "bm25f", f"BM25F, {OF_BEST}"),
    ]
    others = [
        *(
            (DOT + at, f"{f}_cosine", f"tf-idf cosine with the {f}, {OF_BEST}")
            for at, f in enumerate(FIELDS)
        ),
        (COVERAGE, "coverage", "share of the query's idf that is matched"),
    ]
    for place, subfield in enumerate((*SUBFIELD_NAMES, "long", "all")):
        for column, measure, meaning in bm25s + others * (subfield in ("word", "all")):
            name = f"{subfield}_{measure}"
            prior = _PRIORS.get(column, 0.0) if subfield == "all" else 0.0
            yield (
                place * MEASURES + column,
                Feature(name, f"{_SUBFIELDS[subfield]}: {meaning}", None, 1, prior),
            )


_PLACES = np.array([place for place, _ in _columns()])
_FEATURES = [feature for _, feature in _columns()]
_ABSOLUTE = np.flatnonzero(_PLACES % MEASURES == COVERAGE)


class Bm25Group(FeatureGroup):
    name = "bm25"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("bm25", "BM25 of all fields as one text", direction=1),
            Feature("bm25f", "BM25F: fields weighted and normalised apart", direction=1),
            Feature("bm25_share", f"BM25, {OF_BEST}", direction=1),
            Feature("bm25f_share", f"BM25F, {OF_BEST}", direction=1, prior=0.1),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        k1, b = state["k1_b"].tolist() if "k1_b" in state else (K1, B)  # A recipe may set them.
        scores = np.column_stack(
            [bm25_scores(self.index, batch, s, k1, b) for s in ("bm25", "bm25f")]
        )
        return np.hstack([scores, share_of_best(scores, batch)])


def bm25_scores(index: Index, batch: Batch, scoring: Scoring, k1: float, b: float) -> Array:
    scores = np.zeros(len(batch.docs))
    for query, pairs in batch.spans():
        scores[pairs] = score(index, *query.bag, batch.docs[pairs], scoring=scoring, k1=k1, b=b)
    return scores


class LexicalGroup(FeatureGroup):
    name = "lexical"

    @classmethod
    def features(cls) -> list[Feature]:
        absolute = Feature(
            "all_strength", "all subfields: BM25F divided by the query's idf", direction=1
        )
        return [*_FEATURES, absolute]

    def compute(self, batch: Batch, state: State) -> Array:
        index, (matches, strengths) = self.index, self._matches(batch)
        for query, pairs in batch.spans():
            units = np.unique(index.term_ids(query.compounds)) if query.compounds else np.empty(0)
            if len(units := units[units >= 0]):
                slots = exact_slots(units, np.ones(len(units)), idf(index, units))
                words = batch.words(index, pairs)
                compounds = index.compound_words(batch.docs[pairs])
                matches[pairs, _LONG] = match(index, slots, words, units=compounds)[:, 0]
        chosen = matches.reshape(len(matches), (_ALL + 1) * MEASURES).take(_PLACES, axis=1)
        shares = share_of_best(chosen, batch)
        shares[:, _ABSOLUTE] = chosen[:, _ABSOLUTE]
        return np.column_stack([shares, strengths])

    def blend(self, batch: Batch, state: State) -> Array:
        """A retriever asks this of a wide pool, so the columns without a prior are left out."""
        shares = share_of_best(self._matches(batch)[0][:, _ALL, list(_PRIORS)], batch)
        return sum((shares * np.array(list(_PRIORS.values()), np.float32)).T, np.zeros(len(shares)))

    def _matches(self, batch: Batch) -> tuple[Array, Array]:
        """The (pairs, subfields, measures) matches but for long units, and each pair's strength."""
        if self.name not in batch.memo:
            batch.memo[self.name] = self._match(batch)
        found: tuple[Array, Array] = batch.memo[self.name]
        return found

    def _match(self, batch: Batch) -> tuple[Array, Array]:
        index = self.index
        matches = np.zeros((len(batch.docs), _ALL + 1, MEASURES), np.float32)
        strengths = np.zeros(len(batch.docs), np.float32)
        for query, pairs in batch.spans():
            slots, own = subfield_slots(index, query), matches[pairs]
            own[:] = match(index, slots, batch.words(index, pairs), _ALL + 1)
            own[:, _ALL] = np.einsum("dvm->dm", own)
            mass = np.bincount(slots.subfields, slots.weights * slots.idfs, _LONG) + 1e-9
            own[:, WORD, COVERAGE] /= mass[WORD]
            own[:, _ALL, COVERAGE] /= mass.sum()
            strengths[pairs] = own[:, _ALL, BM25F] / mass.sum()
        _divide_by_norms(*batch.words(index), subfield_tables(index)["squares"], matches)
        return matches, strengths


@kernel
def _divide_by_norms(tokens: Array, starts: Array, squares: Array, matches: Array) -> None:
    """Turn the dot products of words, and of all subfields, into cosines with each field."""
    for row in range(len(starts)):
        for field in range(3):
            of_words = of_all = np.float32(0)
            for position in range(np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])):
                of_words += squares[np.uint32(tokens[position]), 0]
                of_all += squares[np.uint32(tokens[position]), 1]
            matches[row, WORD, DOT + field] /= math.sqrt(of_words) + 1e-9
            matches[row, _ALL, DOT + field] /= math.sqrt(of_all) + 1e-9
