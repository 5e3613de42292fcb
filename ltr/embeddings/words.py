"""Pretrained word vectors, fitted to a collection. pretrained/README.md names their sources."""

from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ltr.index.format.words import Words
from ltr.index.keys import hash_strings, look_up, lookup_table
from ltr.index.ragged import starts_of, take_lists
from ltr.index.reader import Index
from ltr.index.scoring.search import smooth_idf
from ltr.jit import kernel
from ltr.progress import log
from ltr.storage import Array, Arrays, read_only
from ltr.text.terms import NEGATED

FOLDER = Path(__file__).parent / "pretrained"
DIMENSIONS = 128

# A word of this rank in general use counts half as much as a rare one (Arora and others, 2017).
_HALF_WEIGHT_RANK = 1_000
_SIMILAR = 0.85  # Another word with the very same vector is worth this share of the word itself.
_MOST_NEGATED = 10_000
_PRIOR_TEXTS = 50  # A small collection's axes lean on those of the vectors themselves.
_NO_WORDS: Arrays = {
    "words": np.empty((2, 0), np.uint64),
    "rows": np.zeros(1, np.uint16),
    "vectors": np.zeros((1, DIMENSIONS), np.int8),
    "neighbours": np.zeros((1, 1), np.uint16),
    "percents": np.zeros((1, 1), np.int8),
}


def unit(vectors: Array) -> Array:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    scaled: Array = vectors / np.maximum(lengths, 1e-12)[..., None]
    return scaled


@cache
def pretrained(language: str) -> Arrays:
    """A language's table. Its words are listed from the commonest.

    `words` finds a word's rank from its key, and `rows` gives the row of each rank. A row has one
    of `vectors`, its nearest `neighbours` among the rows, and their cosines in `percents`.
    """
    with np.load(FOLDER / f"{language}.npz") as stored:
        table = dict(stored)
    words = table["words"].tobytes().decode().split("\n")
    # A negated word is on the same topic as the word itself. Other groups tell the two apart.
    negated = [word + NEGATED for word in words[:_MOST_NEGATED]]
    keys = lookup_table(hash_strings(words + negated))
    keys[1] %= len(words)
    return table | {"words": keys}


class WordVectors:
    """A table of word vectors, joined to the terms of one index."""

    def __init__(self, index: Index, table: Mapping[str, Array]) -> None:
        self.index, self.table = index, table
        # The table's words are looked up among the terms, as a large index has far more terms.
        keys, ranks = table["words"][:, ::-1]  # Of two equal keys, the first is written last.
        rank_of_term = np.full(index.term_count + 1, -1, np.int32)
        rank_of_term[index.terms_of_keys(keys)] = ranks
        known = np.flatnonzero(rank_of_term[:-1] >= 0).astype(np.int32)
        self.rows = np.full(index.term_count, -1, np.int32)
        self.rows[known], rarities = self._of_ranks(rank_of_term[known])
        weights = smooth_idf(index.df, index.size)
        weights[known] *= rarities
        self.weights = weights.astype(np.float32)
        # The terms of row `r` are `_terms[_starts[r] : _starts[r + 1]]`.
        self._terms = known[np.argsort(self.rows[known], kind="stable")]
        self._starts = starts_of(np.bincount(self.rows[known], minlength=len(table["vectors"])))

    def look_up(self, keys: Array) -> tuple[Array, Array]:
        """Each word's row or -1, and its rarity in general use, from 0 to 1."""
        return self._of_ranks(look_up(self.table["words"], keys))

    def _of_ranks(self, ranks: Array) -> tuple[Array, Array]:
        rows = np.where(ranks >= 0, self.table["rows"][ranks].astype(np.int32), -1)
        return rows, np.where(ranks >= 0, (ranks + 1) / (ranks + 1 + _HALF_WEIGHT_RANK), 1.0)

    def similar_terms(self, rows: Array) -> tuple[Array, Array, Array]:
        """The collection's terms near these rows: a position in `rows`, a term and their cosine."""
        owners = np.flatnonzero(rows >= 0).astype(np.int32)
        neighbours = self.table["neighbours"][rows[owners]].astype(np.int64)
        terms, starts = take_lists(self._terms, self._starts, neighbours.ravel())
        sizes = np.diff(starts)
        cosines = np.repeat(self.table["percents"][rows[owners]].ravel() / 100, sizes)
        return np.repeat(np.repeat(owners, neighbours.shape[1]), sizes), terms, cosines

    def closest(self, terms: Array, rows: Array, words: Words) -> tuple[Array, Array]:
        """Match each word with the most similar one on the other side, by the vectors' cosine.

        The query's words have these `terms` and `rows`. Returns each one's match in each question,
        and the weighted mean match of each title's words in the query.
        """
        in_questions = np.zeros((len(words.starts), len(terms)), np.float32)
        of_titles = np.zeros(len(words.starts), np.float32)
        table = self.rows, self.weights, read_only(self.table["vectors"]), self._scales
        _match_words(*words, (terms, rows), table, in_questions, of_titles)
        return in_questions, of_titles

    @cached_property
    def _scales(self) -> Array:
        squares = np.einsum("ri,ri->r", *[self.table["vectors"]] * 2, dtype=np.float32)
        return np.asarray(np.sqrt(_SIMILAR / np.maximum(squares, 1)))

    @cached_property
    def questions(self) -> Array:
        """A unit vector for each question of the index."""
        return unit(unit(self.texts(self.index.words(np.arange(self.index.size)))).sum(axis=1))

    def texts(self, words: Words) -> Array:
        return text_vectors(words, self.rows, self.table["vectors"], self.weights)

    def cosines(self, wanted: Array, words: Words) -> Array:
        """The cosines of a unit vector with each question, its answer, and the two together."""
        texts = self.texts(words)
        lengths = np.maximum(np.sqrt(np.einsum("dfi,dfi->df", texts, texts)), 1e-12)
        cosines = np.einsum("dfi,i->df", texts, wanted) / lengths
        between = np.einsum("di,di->d", texts[:, 0], texts[:, 1]) / lengths.prod(axis=1)
        # The length of the sum of two unit vectors, of which an empty text gives none.
        together = np.sqrt(np.maximum((lengths > 1e-12).sum(axis=1) + 2 * between, 1e-12))
        return np.column_stack([cosines, cosines.sum(axis=1) / together])


def text_vectors(words: Words, rows: Array, vectors: Array, weights: Array | None = None) -> Array:
    """(questions, 2, dimensions): sums over the title and body, and over the best answer.

    A term adds `vectors[rows[term]]` times its weight, or nothing if its row is -1.
    """
    sums = np.zeros((len(words.starts), 2, vectors.shape[1]), np.float32)
    _add_words(*words, rows, weights, read_only(vectors), sums)
    return sums


def fit_to_collection(index: Index, sample: Array) -> Arrays:
    """The pretrained table, on the axes along which the texts of the `sample` differ most.

    The strongest axes are what all its texts share, such as a city office's wording. They are
    damped ("whitened"), so that what is particular to a text decides its cosines.
    """
    language = str(index.settings.language)
    if not (FOLDER / f"{language}.npz").exists():
        log.info("There are no word vectors for %r, so words match only themselves.", language)
        return _NO_WORDS
    table = pretrained(language)
    vectors = table["vectors"].astype(np.float32)
    texts = (
        unit(WordVectors(index, table).texts(index.words(sample)))
        .reshape(-1, vectors.shape[1])
        .astype(np.float64)
    )
    words = unit(vectors[::10].astype(np.float64))
    variances, axes = np.linalg.eigh(texts.T @ texts + _PRIOR_TEXTS * words.T @ words / len(words))
    spreads = np.sqrt(np.maximum(variances, 0))
    projected = vectors @ (axes / np.sqrt(spreads + np.median(spreads)))[:, -DIMENSIONS:]
    return table | {"vectors": np.round(projected * 127 / np.abs(projected).max()).astype(np.int8)}


@kernel
def _add_words(
    terms: Array, starts: Array, rows: Array, weights: Array | None, vectors: Array, sums: Array
) -> None:
    """Most of the time is spent waiting for memory, so the loops let many reads overlap."""
    for doc in range(len(starts)):
        size = starts[doc, 3] - starts[doc, 0] + 4
        # Unsigned indexes spare numba its check for negative ones, so the inner loop vectorises.
        sources, factors = np.zeros(size, np.uint32), np.zeros(size, np.float32)
        for field in range(3):
            boost, count = np.float32(2 if field == 0 else 1), 0  # A title's word counts twice.
            for position in range(np.uint64(starts[doc, field]), np.uint64(starts[doc, field + 1])):
                term = np.uint32(terms[position])
                sources[count] = max(rows[term], 0)
                factors[count] = boost if weights is None else boost * weights[term]
                count += rows[term] >= 0
            for spare in range(count, count + 4):
                factors[spare] = 0
            text = np.uint32(field // 2)
            for first in range(0, count, 4):
                a, b, c, d = sources[first : first + 4]
                of_a, of_b, of_c, of_d = factors[first : first + 4]
                for column in range(vectors.shape[1]):
                    sums[doc, text, column] += (
                        of_a * np.float32(vectors[a, column])
                        + of_b * np.float32(vectors[b, column])
                        + of_c * np.float32(vectors[c, column])
                        + of_d * np.float32(vectors[d, column])
                    )


@kernel
def _match_words(
    tokens: Array,
    starts: Array,
    query: tuple[Array, Array],
    table: tuple[Array, Array, Array, Array],
    in_questions: Array,
    of_titles: Array,
) -> None:
    terms, query_rows = query
    rows, weights, vectors, scales = table
    # Each distinct row gets a place. Place 0 serves words without a vector.
    place_of_row, count = np.zeros(len(vectors) + 1, np.uint32), np.uint32(1)
    places, met = np.empty(len(tokens), np.uint32), np.zeros(len(tokens) + 2, np.uint32)
    for position in range(len(tokens)):
        places[position] = rows[np.uint32(tokens[position])] + 1
    for position, row in enumerate(places):  # A branch here would often be mispredicted.
        is_new = (row > 0) & (place_of_row[row] == 0)
        met[count] = row - 1
        places[position] = place_of_row[row] = place_of_row[row] + count * is_new
        count = np.uint32(count + is_new)
    cosines = np.zeros((len(terms), count), np.float32)
    for word, own_row in enumerate(query_rows):
        if own_row < 0:
            continue
        wanted, scale = vectors[own_row].astype(np.int16), scales[own_row]
        for place in range(1, count):
            row, product = met[place], np.int32(0)
            for column in range(DIMENSIONS):
                product = np.int32(product + np.int32(vectors[row, column]) * wanted[column])
            cosines[word, place] = max(product, 0) * scales[row] * scale
    # Floats that are not negative are in the order of their bits, whose maximum vectorises.
    bits, best_bits = cosines.view(np.int32), in_questions.view(np.int32)
    for doc in range(len(starts)):
        first, title_end, _, end = starts[doc].astype(np.uint64)
        for word, term in enumerate(terms):
            best, is_held = np.int32(0), False
            for position in range(first, end):
                best = max(best, bits[word, places[position]])
                is_held |= tokens[position] == term
            best_bits[doc, word] = best
            if is_held:
                in_questions[doc, word] = 1
        title_weight = 1e-9
        for position in range(first, title_end):
            token, match = tokens[position], np.float32(0)
            for word, term in enumerate(terms):
                match = max(
                    match, np.float32(1) if token == term else cosines[word, places[position]]
                )
            of_titles[doc] += weights[token] * match
            title_weight += weights[token]
        of_titles[doc] /= title_weight
