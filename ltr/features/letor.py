"""The OpenLiveQ organisers' 68 text features; docs/features.md lists where ours differ."""

import math
from collections import Counter
from functools import cached_property

import numpy as np

from ltr.features.batch import Batch
from ltr.features.group import Feature, FeatureGroup, State
from ltr.features.matching import K1, B
from ltr.jit import inner_kernel, kernel
from ltr.query.query import Query
from ltr.storage import Array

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
_BLOCKS = np.array([0, 2, 3, 1])  # Where title, body, best answer and snippet stand in a row.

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
        words = batch.words(index)
        snippets = None if batch.listings is None else index.snippet_words(batch.listings)
        if snippets is None:
            matrix[:, _SNIPPET] = np.nan
        for query, pairs in batch.spans():
            wanted = self._query_table(query)
            texts = words.terms, words.starts[pairs], index.distinct[batch.docs[pairs]]
            _measure_fields(texts, wanted, self._mean_lengths[:3], _BLOCKS[:3], matrix[pairs])
            if snippets is not None and batch.listings is not None:
                distinct = index.snippet_distinct[batch.listings[pairs], None]
                texts = snippets.terms, snippets.starts[pairs], distinct
                _measure_fields(texts, wanted, self._mean_lengths[3:], _BLOCKS[3:], matrix[pairs])
        return matrix

    @cached_property
    def _mean_lengths(self) -> Array:
        index = self.index
        snippet = index.snippet_total / max(index.listing_count, 1)
        return np.append(index.field_totals / index.size, snippet)

    @cached_property
    def _smoothing_mass(self) -> int:
        """T + V. Both count the short units of title, body and best answer, and nothing else."""
        titles, bodies, answers = self.index.field_cf.T
        return int(self.index.field_totals.sum() + np.count_nonzero(titles | bodies | answers))

    def _query_table(self, query: Query) -> tuple[Array, Array]:
        index, size, mass = self.index, self.index.size, self._smoothing_mass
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


@inner_kernel
def _log(whole: float) -> float:
    """The logarithm of a whole number. Most are small enough to look up in a table."""
    return float(_LOGS[np.uint64(whole)]) if whole < len(_LOGS) else math.log(whole)


@kernel
def _measure_fields(
    texts: tuple[Array, Array, Array],
    query: tuple[Array, Array],
    mean_lengths: Array,
    blocks: Array,
    matrix: Array,
) -> None:
    """Fill one block of 17 columns for each field of each row."""
    tokens, starts, distinct = texts
    terms, table = query
    query_length = background = 0.0
    for slot in range(len(terms)):
        query_length += table[slot, _COUNT]
        background += table[slot, _COUNT] * math.log(table[slot, _BACKGROUND])

    for row in range(len(starts)):
        for field in range(len(blocks)):
            start, end = np.uint64(starts[row, field]), np.uint64(starts[row, field + 1])
            length, unique = float(end - start), distinct[row, field]
            unseen = DISCOUNT * unique / length if length else DISCOUNT
            log_unseen = math.log(DISCOUNT) + (_log(unique) - _log(length) if length else 0)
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
