"""Matches in several views of the text: units, synonyms, readings, kanji, character n-grams."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ltr.features.batch import Batch, Query, offsets_of, ranges
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import (
    BM25,
    BM25F,
    COVERAGE,
    DOT,
    MEASURES,
    Matcher,
    Slots,
    exact_slots,
    sum_over_words,
)
from ltr.features.relative import share_of_best
from ltr.index.keys import keys_of
from ltr.index.reader import Index
from ltr.index.search import idf, smooth_idf
from ltr.index.segment import FIELDS
from ltr.storage import Array, Arrays

# The index's five views in their order, then the short units themselves.
VIEW_NAMES = ("synonym", "reading", "kanji", "ngram", "noun", "word")
WORD, _LONG, _ALL = range(len(VIEW_NAMES) - 1, len(VIEW_NAMES) + 2)

_MOST_RELATED, _RELATED_WEIGHT = 40, 0.3
_PRIORS = {
    "all_bm25f": 1.0,
    "all_title_cosine": 0.1,
    "all_body_cosine": 0.1,
    "all_best_answer_cosine": 0.1,
}


def view_tables(index: Index) -> Arrays:
    """Which terms hold each key, and idfs. Words are keys too, numbered after the index's."""

    def build() -> Arrays:
        words = np.arange(index.term_count, dtype=np.int32)
        holders = np.append(np.repeat(words, np.diff(index.view_starts)), words)
        keys = np.append(index.view_keys, len(index.key_views) + words)
        views = np.append(index.key_views, np.full(len(words), WORD)).astype(np.int32)
        short_unit = index.field_cf.sum(axis=1) > 0
        holders, keys = holders[short_unit[holders]], keys[short_unit[holders]]
        # A key's df, as if the terms that hold it occurred independently.
        absence = np.log1p(-np.minimum(index.df / index.size, 1 - 1e-9))
        df = -index.size * np.expm1(np.bincount(keys, absence[holders], len(views)))
        idfs = smooth_idf(df, index.size)
        squares = [
            idfs[len(index.key_views) :] ** 2,
            np.bincount(holders, idfs[keys] ** 2, len(words)),
        ]
        return {
            "views": views,
            "idfs": idfs,
            "holder_starts": offsets_of(np.bincount(keys, minlength=len(views))),
            "holders": holders[np.argsort(keys, kind="stable")],
            "squares": np.stack(squares, axis=1, dtype=np.float32),  # As a word; in all views.
            "rows": words,
        }

    return index.derived("views", build)


class QueryKeys(NamedTuple):
    ids: Array  # As numbered in `view_tables`.
    lasting: Array  # Hashes that do not change with the index.
    weights: Array


def query_keys(index: Index, query: Query) -> QueryKeys:
    """The keys of the query, in every view, that the collection has."""
    if "keys" not in query.memo:
        view_keys = index.analyser.view_keys
        counts = Counter(key for word in query.words for key in view_keys(word))
        counts.update(key for word in query.compounds for key in view_keys(word) if key[0] == "s")
        ids = index.key_ids(list(counts))
        known, (terms, repeats) = ids >= 0, query.bag
        query.memo["keys"] = QueryKeys(
            np.append(ids[known], len(index.key_views) + terms).astype(np.int64),
            # Inverted, or the word "k年" would pass for the key of that name.
            np.append(keys_of(list(counts))[known], ~index.term_keys[terms]),
            np.sqrt(np.append(np.array(list(counts.values()))[known], repeats)),
        )
    keys: QueryKeys = query.memo["keys"]
    return keys


def view_slots(index: Index, query: Query) -> Slots:
    """A slot for each of the query's keys."""
    tables, (keys, _, weights) = view_tables(index), query_keys(index, query)
    starts = tables["holder_starts"][keys]
    sizes = tables["holder_starts"][keys + 1] - starts
    return Slots(
        tables["views"][keys],
        weights,
        tables["idfs"][keys],
        tables["holders"][ranges(starts, sizes)],
        np.repeat(np.arange(len(keys), dtype=np.int32), sizes),
        np.ones(sizes.sum()),
    )


def related_terms(index: Index, query: Query) -> tuple[Array, Array]:
    """The query's terms and weights, with its synonyms and other spellings at a low weight."""
    terms, counts = query.bag
    slots = view_slots(index, query)
    alike = slots.terms[slots.views[slots.filled] <= VIEW_NAMES.index("reading")]
    # Term ids fall with frequency, so these are the related terms that find the most.
    related = np.setdiff1d(alike, terms)[:_MOST_RELATED]
    return np.append(terms, related), np.append(counts, np.full(len(related), _RELATED_WEIGHT))


def _columns() -> Iterator[tuple[int, Feature]]:
    """Each feature, and its place among the measures of the views, long units and their sum."""
    bm25s = [
        *(
            (BM25 + at, f"{f}_bm25", f"BM25 of the {f}, over the best")
            for at, f in enumerate(FIELDS)
        ),
        (BM25F, "bm25f", "BM25F over the best"),
    ]
    others = [
        *(
            (DOT + at, f"{f}_cosine", f"tf-idf cosine with the {f}, over the best")
            for at, f in enumerate(FIELDS)
        ),
        (COVERAGE, "coverage", "share of the query's idf that is matched"),
    ]
    for place, view in enumerate((*VIEW_NAMES, "long", "all")):
        for column, measure, meaning in bm25s + others * (view in ("word", "all")):
            name = f"{view}_{measure}"
            prior = _PRIORS.get(name, 0.0)
            yield place * MEASURES + column, Feature(name, f"{view}: {meaning}", None, 1, prior)


_PLACES, _FEATURES = zip(*_columns(), strict=True)


class LexicalGroup(FeatureGroup):
    name = "lexical"

    @classmethod
    def features(cls) -> list[Feature]:
        absolute = Feature("all_strength", "all: BM25F over the query's idf", direction=1)
        return [*_FEATURES, absolute]

    def compute(self, batch: Batch, state: State) -> Array:
        if self.name not in batch.memo:
            batch.memo[self.name] = self._match(batch)
        return batch.memo[self.name]

    def _match(self, batch: Batch) -> Array:
        index, tables, matcher = self.index, view_tables(self.index), Matcher(self.index)
        matches = np.zeros((len(batch.docs), _ALL + 1, MEASURES), np.float32)
        strengths = np.zeros(len(batch.docs), np.float32)
        for query, pairs in batch.spans():
            slots, docs, own = view_slots(index, query), batch.docs[pairs], matches[pairs]
            own[:] = matcher.match(slots, docs, _ALL + 1)
            own[:, _ALL] = np.einsum("dvm->dm", own)
            mass = np.bincount(slots.views, slots.weights * slots.idfs, _LONG) + 1e-9
            own[:, WORD, COVERAGE] /= mass[WORD]
            own[:, _ALL, COVERAGE] /= mass.sum()
            strengths[pairs] = own[:, _ALL, BM25F] / mass.sum()
            compounds = np.unique(index.term_ids(query.compounds))
            if len(compounds := compounds[compounds >= 0]):
                slots = exact_slots(compounds, np.ones(len(compounds)), idf(index, compounds))
                own[:, _LONG] = matcher.match(slots, docs, long_units=True)[:, 0]
        norms = np.sqrt(sum_over_words(index, batch.docs, tables["rows"], tables["squares"])) + 1e-9
        matches[:, WORD, DOT:BM25] /= norms[:, :, 0]
        matches[:, _ALL, DOT:BM25] /= norms[:, :, 1]
        chosen = matches.reshape(len(matches), (_ALL + 1) * MEASURES).take(_PLACES, axis=1)
        shares, absolute = share_of_best(chosen, batch), np.array(_PLACES) % MEASURES == COVERAGE
        shares[:, absolute] = chosen[:, absolute]
        return np.column_stack([shares, strengths])
