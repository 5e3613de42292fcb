"""The sentence embeddings of a collection. Each of its texts is encoded only once."""

import numpy as np
import pandas as pd

from ltr.embeddings.encoder import Encoder
from ltr.index.keys import hash_strings, look_up, lookup_table, pair_keys
from ltr.index.reader import Index
from ltr.index.vector_store import VectorStore
from ltr.progress import progress
from ltr.storage import Array, Arrays

_TEXTS_A_PART = 2_048
_MOST_CHARACTERS = 4_000  # This is more than any small encoder reads.


def question_vectors(index: Index, encoder: Encoder) -> Arrays:
    """`question` (title and body) and `answer` vectors for each question; zeros for no text."""

    def build() -> Arrays:
        table = index.questions(np.arange(index.size))
        texts = pd.concat([table["title"] + " " + table["body"], table["best_answer"]])
        texts = texts.str.strip().str[:_MOST_CHARACTERS]
        vectors = _vectors_of(texts, np.tile(index.question_keys, 2), index, encoder)
        return {"question": vectors[: index.size], "answer": vectors[index.size :]}

    return index.derived(f"embeddings-{encoder.identity}", build)


def _vectors_of(texts: pd.Series, owners: Array, index: Index, encoder: Encoder) -> Array:
    """`owners` holds the key of each text's question."""
    store, keys = (
        VectorStore(index.folder, encoder.identity),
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
            store.add(parts[-1])
            advance(len(rows))
    rows = look_up(lookup_table(np.concatenate([part["texts"] for part in parts])), keys)
    vectors: Array = np.concatenate([part["vectors"] for part in parts])[rows]
    vectors[~has_text] = 0
    return vectors
