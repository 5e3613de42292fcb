"""The OpenLiveQ organisers' 68 text features; docs/features.md lists where ours differ."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from ltr.compiled import kernel
from ltr.features.group import Feature, FeatureGroup, State
from ltr.query.query import Query
from ltr.retrieve.batch import Batch
from ltr.storage import Array

K1, B = 2.5, 0.8
DIRICHLET_MASS, MIXTURE, DISCOUNT = 50.0, 0.5, 0.5

_MEASURES = (
    ("tf", "Σ tf", 1),
    ("log_tf", "Σ ln(tf+1)", 1),
    ("norm_tf", "Σ tf/L", 1),
    ("log_norm_tf", "Σ ln(tf/L+1)", 1),
    ("idf", "Σ ln(N/df)", 1),
    ("log_idf", "Σ ln ln(N/df)", 1),
    ("icf", "Σ ln(N/cf+1)", 1),
    ("log_tfidf", "Σ ln(tf/L·ln(N/df)+1)", 1),
    ("tfidf", "Σ tf·ln(N/df)", 1),
    ("log_tficf", "Σ ln(tf/L·N/cf+1)", 1),
    ("bm25", "BM25, k1=2.5, b=0.8", 1),
    ("log_bm25", "ln(BM25+1)", 1),
    ("lm_dirichlet", "query likelihood, Dirichlet smoothing", 1),
    ("lm_jelinek_mercer", "query likelihood, Jelinek–Mercer smoothing", 1),
    ("lm_discount", "query likelihood, absolute discounting", 1),
    ("length", "length L", 0),
    ("log_length", "ln(L+1)", 0),
)
_LOGS = np.log(np.maximum(np.arange(1024), 1))
_WIDTH = len(_MEASURES)
_SNIPPET = slice(_WIDTH, 2 * _WIDTH)

# Columns of the table of a query's distinct terms.
_COUNT, _IDF, _LOG_IDF, _ICF, _RARITY, _BM25_IDF, _BACKGROUND = range(7)


class LetorGroup(FeatureGroup):
    name = "letor"

    @classmethod
    def features(cls) -> list[Feature]:
        return [
            Feature(
                f"{field}_{measure}",
                f"{field}: {formula}",
                needs="snippet" if field == "snippet" else None,
                direction=direction,
            )
            for field in ("title", "snippet", "body", "best_answer")
            for measure, formula, direction in _MEASURES
        ]

    def compute(self, batch: Batch, state: State) -> Array:
        index = self.index
        matrix = np.empty((len(batch.docs), 4 * _WIDTH), np.float32)
        if batch.listings is None:
            matrix[:, _SNIPPET] = np.nan
        for query, pairs in batch.spans():
            terms, table = self._query_table(query)
            _measure_fields(
                (index.tokens, index.starts, index.distinct.reshape(-1)),
                3 * batch.docs[pairs].astype(np.int64),
                (terms, table),
                (self._mean_lengths[:3], np.array([0, 2, 3])),
                matrix[pairs],
            )
            if batch.listings is not None:
                _measure_fields(
                    (index.snippet_tokens, index.snippet_starts, index.snippet_distinct),
                    batch.listings[pairs].astype(np.int64),
                    (terms, table),
                    (self._mean_lengths[3:], np.array([1])),
                    matrix[pairs],
                )
        return matrix

    @cached_property
    def _mean_lengths(self) -> Array:
        index = self.index
        snippet = len(index.snippet_tokens) / max(index.listing_count, 1)
        return np.append(index.field_totals / index.size, snippet)

    def _query_table(self, query: Query) -> tuple[Array, Array]:
        index, size = self.index, self.index.size
        mass = int(index.field_totals.sum()) + index.term_count
        counts = Counter(zip(query.words, query.terms.tolist(), strict=True))
        rows = []
        for (_, term), count in counts.items():
            cf = sum(index.field_cf[term].tolist()) if term >= 0 else 0
            # A word seen only in snippets is as rare as a word can be.
            df, rarity = max(int(index.df[term]), 1) if term >= 0 else 1, size / max(cf, 1)
            idf = math.log(size / df)
            bm25_idf = math.log1p((size - df + 0.5) / (df + 0.5))
            log_idf = math.log(idf) if df < size else 0.0
            rows.append(
                [count, idf, log_idf, math.log1p(rarity), rarity, bm25_idf, (cf + 1) / mass]
            )
        terms = np.array([term for _, term in counts], np.int32)
        return terms, np.array(rows, np.float64).reshape(-1, 7)


@kernel
def _log(whole: float) -> float:
    """Of a whole number: most are small enough to look up."""
    return float(_LOGS[np.uint64(whole)]) if whole < len(_LOGS) else math.log(whole)


@kernel
def _measure_fields(
    store: tuple[Array, Array, Array],
    first_texts: Array,
    query: tuple[Array, Array],
    fields: tuple[Array, Array],
    matrix: Array,
) -> None:
    """Fill 17 columns for each of the consecutive texts that begin at each of `first_texts`."""
    tokens, starts, distinct = store
    terms, table = query
    mean_lengths, blocks = fields
    query_length = background = 0.0
    for slot in range(len(terms)):
        query_length += table[slot, _COUNT]
        background += table[slot, _COUNT] * math.log(table[slot, _BACKGROUND])

    for row in range(len(first_texts)):
        for field in range(len(blocks)):
            text = first_texts[row] + field
            start, end = np.uint64(starts[text]), np.uint64(starts[text + 1])
            length = float(end - start)
            unseen = DISCOUNT * distinct[text] / length if length else DISCOUNT
            log_unseen = math.log(DISCOUNT) + (_log(distinct[text]) - _log(length) if length else 0)
            tfs = log_tf = log_norm_tf = idf = log_idf = icf = log_tfidf = 0.0
            tfidf = log_tficf = bm25 = dirichlet = mixture = discount = 0.0
            for slot in range(len(terms)):
                term, found = terms[slot], np.int32(0)
                for position in range(start, end):  # Unsigned and branchless, so it vectorises.
                    found = np.int32(found + (tokens[position] == term))
                if found == 0:
                    continue
                tf, count, p = float(found), table[slot, _COUNT], table[slot, _BACKGROUND]
                share = tf / length
                tfs += tf
                log_tf += _log(tf + 1)
                log_norm_tf += _log(tf + length) - _log(length)
                idf += table[slot, _IDF]
                log_idf += table[slot, _LOG_IDF]
                icf += table[slot, _ICF]
                log_tfidf += math.log(share * table[slot, _IDF] + 1)
                tfidf += tf * table[slot, _IDF]
                log_tficf += math.log(share * table[slot, _RARITY] + 1)
                damping = K1 * (1 - B + B * length / mean_lengths[field])
                bm25 += count * table[slot, _BM25_IDF] * tf * (K1 + 1) / (tf + damping)
                # Each language model is its score with no match, plus what matches add.
                dirichlet += count * math.log(1 + tf / (DIRICHLET_MASS * p))
                mixture += count * math.log(1 + (1 - MIXTURE) * share / (MIXTURE * p))
                discount += count * math.log(1 + (tf - DISCOUNT) / (length * unseen * p))
            dirichlet += query_length * (math.log(DIRICHLET_MASS) - _log(length + DIRICHLET_MASS))
            values = (
                tfs, log_tf, tfs / max(length, 1.0), log_norm_tf, idf, log_idf, icf,
                log_tfidf, tfidf, log_tficf, bm25, math.log(bm25 + 1) if bm25 else 0.0,
                background + dirichlet,
                background + mixture + query_length * math.log(MIXTURE),
                background + discount + query_length * log_unseen,
                length, _log(length + 1),
            )  # fmt: skip
            first_column = np.uint64(blocks[field] * _WIDTH)
            for measure in range(_WIDTH):
                matrix[row, first_column + np.uint64(measure)] = values[measure]
