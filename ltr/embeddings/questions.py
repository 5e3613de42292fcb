"""The sentence embeddings of a collection. Each of its texts is encoded only once."""

from itertools import chain

import numpy as np
import pandas as pd

from ltr.embeddings.encoder import Encoder
from ltr.embeddings.passages import passages_of
from ltr.index.format.vector_store import VectorStore
from ltr.index.keys import hash_strings, look_up, lookup_table, pair_keys
from ltr.index.ragged import starts_of, take_lists
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, allowed
from ltr.progress import progress
from ltr.storage import Array, Arrays

_TEXTS_A_PART = 1_024
_MOST_CHARACTERS = 4_000  # This is more than any small encoder reads.


class Embeddings:
    """An index with an encoder. A `vector` is of length 1, from `encoder.query(text)`."""

    def __init__(self, index: Index, encoder: Encoder) -> None:
        self.index, self.encoder = index, encoder

    def vectors(self, docs: Array) -> tuple[Array, Array]:
        """Those of each doc's title and body, and of its best answer; zeros for no text."""
        vectors = question_vectors(self.index, self.encoder)
        return vectors["question"][docs], vectors["answer"][docs]

    def cosines(self, vector: Array, docs: Array) -> Array:
        """A row for each doc: with its title and body, its answer, and the nearest passage."""
        # einsum, unlike BLAS, gives a row the same digits wherever it stands in the matrix.
        vectors = question_vectors(self.index, self.encoder)
        question, answer = (np.einsum("di,i->d", some, vector) for some in self.vectors(docs))
        passages, starts = take_lists(vectors["passages"], vectors["passage_starts"], docs)
        passage, owners = answer.copy(), np.repeat(np.arange(len(docs)), np.diff(starts))
        np.maximum.at(passage, owners, np.einsum("pi,i->p", passages, vector))
        return np.column_stack([question, answer, passage])

    def nearest(self, vector: Array, count: int, only: Filter | None = None) -> Array:
        """The nearest docs that pass the filter, in no order. The answer counts half."""
        vectors = question_vectors(self.index, self.encoder)
        docs = np.arange(self.index.size, dtype=np.int32)
        cosines = vectors["question"] @ vector + vectors["answer"] @ vector / 2
        if only is not None:
            docs = docs[allowed(self.index, only, docs)]
        return docs if count >= len(docs) else docs[np.argpartition(-cosines[docs], count)[:count]]


def question_vectors(index: Index, encoder: Encoder) -> Arrays:
    """`question` (title and body) and `answer` vectors for each question; zeros for no text.

    The encoder may stop before the end of an answer. So the passages after its first have vectors
    too: those of doc `d` are `passages[passage_starts[d] : passage_starts[d + 1]]`.
    """

    def build() -> Arrays:
        table, keys = index.questions(np.arange(index.size)), index.question_keys
        later = [passages_of(answer)[1:] for answer in table["best_answer"]]
        if encoder.pin.is_default:
            later = [[] for _ in later]
            whole = table["title"] + " " + table["best_answer"]
            table["best_answer"] = whole.where(
                table["best_answer"] != "", table["title"] + " " + table["body"]
            )
        counts = np.array([len(passages) for passages in later])
        passages = pd.Series(list(chain.from_iterable(later)), dtype="str")
        texts = pd.concat([table["title"] + " " + table["body"], table["best_answer"], passages])
        owners = np.concatenate([keys, keys, np.repeat(keys, counts)])
        vectors = _vectors_of(texts.str.strip().str[:_MOST_CHARACTERS], owners, index, encoder)
        parts = np.split(vectors, [index.size, 2 * index.size])
        names = "question", "answer", "passages"
        return dict(zip(names, parts, strict=True), passage_starts=starts_of(counts))

    return index.cache(f"embeddings-{encoder.pin.identity}", build)


def _vectors_of(texts: pd.Series, owners: Array, index: Index, encoder: Encoder) -> Array:
    """`owners` holds the key of each text's question."""
    store, keys = (
        VectorStore(index.folder, encoder.pin.identity),
        pair_keys(owners, hash_strings(texts)),
    )
    has_text = (texts != "").to_numpy()
    parts = store.read(keys)
    stored = np.concatenate([keys[:0], *(part["texts"] for part in parts)])
    missing = np.flatnonzero(has_text & ~np.isin(keys, stored))
    with progress("Encoding questions", len(missing)) as advance:
        for start in range(0, len(missing), _TEXTS_A_PART):
            rows = missing[start : start + _TEXTS_A_PART]
            encoded = encoder.documents(texts.iloc[rows].tolist())
            parts.append({"questions": owners[rows], "texts": keys[rows], "vectors": encoded})
            if index.cache.may_store():
                store.add(parts[-1])
            advance(len(rows))
    rows = look_up(lookup_table(np.concatenate([part["texts"] for part in parts])), keys)
    vectors: Array = np.concatenate([part["vectors"] for part in parts])[rows]
    vectors[~has_text] = 0
    return vectors
