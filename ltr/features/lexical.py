"""Matches in several subfields of the text: units, synonyms, readings, kanji, character n-grams."""

import math

import numpy as np

from ltr.features.batch import OF_BEST, Batch, share_of_best
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import BM25, BM25F, COVERAGE, DOT, MEASURES, exact_slots, match
from ltr.features.subfields import WORD, subfield_slots, subfield_tables
from ltr.index.format.words import FIELDS
from ltr.index.reader import Index
from ltr.index.scoring.search import K1, B, Scoring, idf, score
from ltr.jit import kernel
from ltr.storage import Array

_LONG, _ALL = WORD + 1, WORD + 2  # Two further subfields: long units, and the sum of all subfields.

_SUBFIELDS = {  # In the order of `SUBFIELD_NAMES`.
    "synonym": "synonyms",
    "reading": "readings",
    "kanji": "single kanji",
    "ngram": "character n-grams",
    "noun": "nouns",
    "word": "words",
    "long": "compound words",
    "all": "all subfields",
}
_BLEND = {BM25F: 1.0, DOT: 0.1, DOT + 1: 0.1, DOT + 2: 0.1}  # Of the sum of all subfields.
_STRENGTHS = ("all", "synonym", "kanji")
_SAME_TITLE_PRIOR = 4.0  # This is more than the other features can differ by.

# The name and the meaning of each measure. Only words and the sum of all subfields have `_OTHERS`.
_BM25S = {BM25 + at: (f"{f}_bm25", f"BM25 of the {f}, {OF_BEST}") for at, f in enumerate(FIELDS)}
_BM25S[BM25F] = "bm25f", f"BM25F, {OF_BEST}"
_OTHERS = {
    DOT + at: (f"{f}_cosine", f"tf-idf cosine with the {f}, {OF_BEST}")
    for at, f in enumerate(FIELDS)
}
_OTHERS[COVERAGE] = "coverage", "share of the query's idf that is matched"
# Each feature, by its position in a flattened row of the (subfields, measures) matches.
_FEATURES = {
    place * MEASURES + column: Feature(f"{subfield}_{measure}", f"{label}: {meaning}", direction=1)
    for place, (subfield, label) in enumerate(_SUBFIELDS.items())
    for column, (measure, meaning) in (_BM25S | _OTHERS).items()
    if column in _BM25S or place in (WORD, _ALL)
}
_PLACES = np.array(list(_FEATURES))
_ABSOLUTE = np.flatnonzero(_PLACES % MEASURES == COVERAGE)


class Bm25Group(FeatureGroup):
    name = "bm25"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature("bm25", "BM25 of all fields as one text", direction=1),
            Feature("bm25f", "BM25F: fields weighted and normalised apart", direction=1),
            Feature("bm25_share", f"BM25, {OF_BEST}", direction=1),
            Feature("bm25f_share", f"BM25F, {OF_BEST}", direction=1),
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
        strength = "BM25F divided by the query's idf"
        return [
            *_FEATURES.values(),
            *(
                Feature(f"{s}_strength", f"{_SUBFIELDS[s]}: {strength}", None, 1)
                for s in _STRENGTHS
            ),
            Feature("all_evidence", "the idf that is matched, if most of it is", direction=1),
            Feature("same_title", "1 if the query is its title", None, 1, _SAME_TITLE_PRIOR),
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        index, (matches, strengths) = self.index, self._matches(batch)
        for query, pairs in batch.spans() if self.is_in_use("long_") else ():
            units = np.unique(index.term_ids(query.compounds)) if query.compounds else np.empty(0)
            if len(units := units[units >= 0]):
                slots = exact_slots(units, np.ones(len(units)), idf(index, units))
                words = batch.words(index, pairs)
                compounds = index.compound_words(batch.docs[pairs])
                matches[pairs, _LONG] = match(index, slots, words, units=compounds)[:, 0]
        chosen = matches.reshape(len(matches), (_ALL + 1) * MEASURES).take(_PLACES, axis=1)
        shares = share_of_best(chosen, batch)
        shares[:, _ABSOLUTE] = chosen[:, _ABSOLUTE]
        return np.column_stack([shares, strengths, self._same_titles(batch)])

    def blend(self, batch: Batch) -> Array:
        """A quick score, by which a retriever narrows a wide pool."""
        shares = share_of_best(self._matches(batch)[0][:, _ALL, list(_BLEND)], batch)
        return sum((shares * np.array(list(_BLEND.values()), np.float32)).T, np.zeros(len(shares)))

    def _same_titles(self, batch: Batch) -> Array:
        index, same = self.index, np.zeros(len(batch.docs), np.float32)
        for query, pairs in batch.spans():
            typed = index.analyser.analyse((query.uncorrected or query).text).words
            words, terms = batch.words(index, pairs), index.term_ids(typed)
            lengths = words.starts[:, 1] - words.starts[:, 0]
            # Hidden keywords follow a title's words, so the title itself must then be read.
            has_keywords = "keywords" in index.columns
            rows = np.flatnonzero(lengths >= len(terms) if has_keywords else lengths == len(terms))
            rows = rows[
                (words.terms[words.starts[rows, :1] + np.arange(len(terms))] == terms).all(1)
            ]
            if has_keywords:
                titles = [row["title"] for row in index.rows(batch.docs[pairs][rows])]
                rows = rows[[index.analyser.analyse(title).words == typed for title in titles]]
            same[pairs.start + rows] = bool(typed)
        return same

    def _matches(self, batch: Batch) -> tuple[Array, Array]:
        """The (pairs, subfields, measures) matches but for long units, and each pair's strength."""
        if found := batch.memo.get(self.name):
            return found[0], found[1]
        index = self.index
        matches = np.zeros((len(batch.docs), _ALL + 1, MEASURES), np.float32)
        strengths = np.zeros((len(batch.docs), len(_STRENGTHS) + 1), np.float32)
        places = [list(_SUBFIELDS).index(name) for name in _STRENGTHS]
        for query, pairs in batch.spans():
            slots, own = subfield_slots(index, query), matches[pairs]
            own[:] = match(index, slots, batch.words(index, pairs), _ALL + 1)
            own[:, _ALL] = np.einsum("dvm->dm", own)
            mass = np.bincount(slots.subfields, slots.weights * slots.idfs, _LONG) + 1e-9
            own[:, WORD, COVERAGE] /= mass[WORD]
            own[:, _ALL, COVERAGE] /= mass.sum()
            strengths[pairs, :-1] = own[:, places, BM25F] / mass.sum()
            # Holding nearly all of a long query is hardly ever chance, unlike all of a short one.
            strengths[pairs, -1] = mass[WORD] * own[:, _ALL, COVERAGE] ** 3
        _divide_by_norms(*batch.words(index), subfield_tables(index)["squares"], matches)
        batch.memo[self.name] = matches, strengths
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
