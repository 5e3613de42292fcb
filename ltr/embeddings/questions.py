"""The sentence embeddings of a collection. Each of its texts is encoded only once."""

from itertools import chain

import numpy as np
import pandas as pd

from ltr.embeddings.encoder import Encoder
from ltr.embeddings.passages import passages_of
from ltr.index.format.vector_store import VectorStore
from ltr.index.keys import hash_strings, look_up, lookup_table, pair_keys
from ltr.index.ragged import starts_of
from ltr.index.reader import Index
from ltr.progress import progress
from ltr.storage import Array, Arrays

_TEXTS_A_PART = 1_024
_MOST_CHARACTERS = 4_000  # This is more than any small encoder reads.


def question_vectors(index: Index, encoder: Encoder) -> Arrays:
    """`question` (title and body) and `answer` vectors for each question; zeros for no text.

    The encoder may stop before the end of an answer. So the passages after its first have vectors
    too: those of doc `d` are `passages[passage_starts[d] : passage_starts[d + 1]]`.
    """

    def build() -> Arrays:
        table, keys = index.questions(np.arange(index.size)), index.question_keys
        later = [passages_of(answer)[1:] for answer in table["best_answer"]]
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
