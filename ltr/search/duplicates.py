"""Pairs of questions that ask the same thing, the likeliest first.

Comparing every pair would take quadratic time. So candidates come from shared rare words and from
near vectors, and only those are compared exactly.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array

from ltr.embeddings.questions import Embeddings
from ltr.embeddings.words import unit
from ltr.features.cooccurrence import term_counts
from ltr.index.ragged import ranges
from ltr.index.reader import Index
from ltr.index.scoring.search import idf
from ltr.progress import progress
from ltr.query.vocabulary import Vocabulary
from ltr.storage import Array
from ltr.text.analyser import Analyser

LEAST_SIMILARITY = 0.5

_WORDS_A_QUESTION, _QUESTIONS_A_WORD, _NEIGHBOURS = 8, 100, 5
_TREES, _LEAF = 8, 1_024
_ROWS_AT_ONCE = 20_000
_WEIGHTS = 0.25, 0.45, 0.3  # Of the cosines of words, of questions, and of answers.
_MOST_SWAPPED_WORDS = 2
_SYNONYM_COSINE = 0.88
_EVERYDAY = 8.0  # The cost of the 300th commonest word. Rewording swaps such words freely.


def find_duplicates(vocabulary: Vocabulary, embeddings: Embeddings | None) -> pd.DataFrame:
    """`similarity, question_id, other_id, title, other_title`.

    The other question is the newer one. It is listed once, with its likeliest original.
    """
    index = vocabulary.index
    docs = np.argsort(index.id_order)  # So that the result does not depend on the index's history.
    words = _tf_idf(index, docs)
    found = list(_sharing_rare_words(words))
    kinds = [_centred(vectors) for vectors in embeddings.vectors(docs)] if embeddings else []
    found += _with_near_vectors(kinds[0]) if kinds else []
    pairs = np.sort(np.hstack([np.empty((2, 0), np.int64), *found]), axis=0)
    first, second = np.divmod(np.unique(pairs[0] * len(docs) + pairs[1]), len(docs))
    similarity = np.empty(len(first))
    for start in range(0, len(first), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        cosines = [(rows[first[some]] * rows[second[some]]).sum(1) for rows in (words, *kinds)]
        similarity[some] = np.average(cosines, axis=0, weights=_WEIGHTS[: len(cosines)])
    order = np.argsort(-similarity.round(4), kind="stable")
    order = order[(similarity[order] >= LEAST_SIMILARITY) & (first != second)[order]]
    pairs = docs[np.column_stack([first[order], second[order]])]
    is_reversed = index.created_at[pairs[:, 1]] < index.created_at[pairs[:, 0]]
    pairs[is_reversed] = pairs[is_reversed, ::-1]
    kept, merged = np.zeros(len(pairs), bool), set()
    for row, (_, newer) in enumerate(pairs.tolist()):
        if newer not in merged and not _are_counterparts(vocabulary, embeddings, pairs[row]):
            kept[row] = True
            merged.add(newer)
    one, other = (index.questions(side) for side in pairs[kept].T)
    columns = {"similarity": similarity[order][kept].round(4)}
    columns |= {"question_id": one["question_id"], "other_id": other["question_id"]}
    return pd.DataFrame(columns | {"title": _heading(one), "other_title": _heading(other)})


def _heading(questions: pd.DataFrame) -> "pd.Series[str]":
    titles = questions["title"].mask(questions["title"] == "", questions["body"].str[:80])
    return titles.str.replace(r"\s+", " ", regex=True)


def _tf_idf(index: Index, docs: Array) -> csr_array:
    """Rows of length 1, over the title and the body."""
    words = term_counts(index, docs, 0, 1)
    words.data = ((1 + np.log(words.data)) * idf(index, words.indices)).astype(np.float32)
    return diags_array(1 / np.sqrt(words.power(2).sum(axis=1)).clip(1e-9)) @ words


def _centred(vectors: Array) -> Array:
    """Without what all of a site's questions share. A few questions say little about that."""
    common = vectors.sum(axis=0) / (len(vectors) + 5)
    return unit(vectors - common * vectors.any(axis=1, keepdims=True))


def _largest(matrix: csr_array, count: int) -> csr_array:
    """The matrix with only the `count` largest entries of each row."""
    matrix.sort_indices()
    sizes = np.diff(matrix.indptr)
    order = np.lexsort((-matrix.data, np.repeat(np.arange(len(sizes)), sizes)))
    kept = order[ranges(matrix.indptr[:-1], sizes := sizes.clip(max=count))]
    starts = np.append(0, np.cumsum(sizes))
    return csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def _sharing_rare_words(words: csr_array) -> Iterator[Array]:
    telling = _largest(words, _WORDS_A_QUESTION)
    holders = _largest(telling.T.tocsr(), _QUESTIONS_A_WORD)
    with progress("Comparing questions", words.shape[0]) as advance:
        for start in range(0, words.shape[0], _ROWS_AT_ONCE):
            near = _largest(telling[start : start + _ROWS_AT_ONCE] @ holders, _NEIGHBOURS + 1)
            rows, columns = near.nonzero()
            yield np.array([start + rows, columns], np.int64)
            advance(near.shape[0])


def _with_near_vectors(vectors: Array) -> Iterator[Array]:
    """Each vector's neighbours within its leaf, in a forest of random projection trees."""
    random = np.random.default_rng(0)
    nodes = [np.arange(len(vectors))] * (_TREES if len(vectors) > _LEAF else 1)
    while nodes:
        own = vectors[rows := nodes.pop()]
        if len(rows) > _LEAF:
            order = np.argsort(own @ np.subtract(*random.choice(own, 2, replace=False)))
            nodes += np.array_split(rows[order], 2)
        elif (count := min(_NEIGHBOURS + 1, len(rows))) > 1:
            near = np.argpartition(own @ own.T, -count, axis=1)[:, -count:]
            yield np.array([rows.repeat(count), rows[near.ravel()]])


def _are_counterparts(vocabulary: Vocabulary, embeddings: Embeddings | None, pair: Array) -> bool:
    """Whether two questions differ only in a word or two of another meaning: start and stop.

    Such questions look nearly the same to any measure of their whole text, so the words in which
    they differ are compared alone.
    """
    index, analyser = vocabulary.index, vocabulary.index.analyser
    words = index.words(pair)
    titles, answers = (
        [dict.fromkeys(index.terms(words.of(side, field))) for side in (0, 1)] for field in (0, 2)
    )
    own = [[word for word in titles[side] if word not in titles[1 - side]] for side in (0, 1)]
    telling = [[w for w in side if vocabulary.cost_in_language(w) > _EVERYDAY] for side in own]
    if max(map(len, telling)) > _MOST_SWAPPED_WORDS or list(titles[0]) == list(titles[1]):
        return False
    if _has_swapped_words(analyser, *(row["title"] for row in index.rows(pair))):
        return True
    if not all(own) or _share_a_synonym(analyser, *telling):
        return False
    # The words surely matter if each answer repeats only its own.
    if all(set(own[side]) & answers[side].keys() - answers[1 - side].keys() for side in (0, 1)):
        return True
    # To an encoder, a word is as near to its opposite as to its synonym. It only judges phrases.
    if not all(telling) or not embeddings or max(map(len, telling)) == 1:
        return all(telling)
    one, other = (embeddings.encoder.query(" ".join(side)) for side in telling)
    return bool(one @ other < _SYNONYM_COSINE)


def _has_swapped_words(analyser: Analyser, *titles: str) -> bool:
    """Whether one sentence was filled in twice: with up and down, or from A to B and B to A."""
    one, other = (
        [token for token in analyser.tokens(title) if token.surface.isalnum()] for title in titles
    )
    words = [[token.word for token in side if token.word] for side in (one, other)]
    if len(words[0]) != len(words[1]):
        return False
    swaps = [(a, b) for a, b in zip(*words, strict=True) if a != b]
    if len(swaps) == 1 and swaps[0][0] in analyser.opposites(swaps[0][1]):
        return True
    frames = [[bool(token.word) or token.surface for token in side] for side in (one, other)]
    if frames[0] != frames[1] or len(swaps) > _MOST_SWAPPED_WORDS:
        return False
    return any(not _share_a_synonym(analyser, [a], [b]) for a, b in swaps)


def _share_a_synonym(analyser: Analyser, *sides: list[str]) -> bool:
    one, other = ({key for w in side for key in analyser.subfield_keys(w)} for side in sides)
    return any(key[0] == "s" for key in one & other)
