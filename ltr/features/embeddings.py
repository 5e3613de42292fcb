"""Sentence embeddings of questions and queries, each text of the collection encoded once."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ltr.errors import InputError
from ltr.index.keys import hash_strings
from ltr.index.reader import Index
from ltr.progress import log, progress
from ltr.storage import Array, Arrays, load_arrays, save_arrays, staged_folder

_TEXTS_A_PART = 2_048
_MOST_CHARACTERS = 4_000  # Past any small encoder's window.
# The E5 models were trained with these prefixes, but their configuration does not say so.
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


class Encoder:
    def __init__(self, model: str) -> None:
        self.model = model
        self._lock = threading.Lock()  # Its tokenizer serves one thread at a time.
        folder = Path(model)
        files = sorted(folder.rglob("*")) if folder.is_dir() else []
        stamps = [(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
        self.identity = hashlib.sha256(repr((model, stamps)).encode()).hexdigest()[:16]

    @cached_property
    def network(self) -> Any:
        return _load(self.model)

    def query(self, text: str) -> Array:
        # Alone, because padding in a batch would change the last digits.
        return self._encode("encode_query", [text])[0]  # type: ignore[no-any-return]

    def documents(self, texts: Sequence[str]) -> Array:
        return self._encode("encode_document", texts)

    def _encode(self, method: str, texts: Sequence[str]) -> Array:
        with self._lock:
            vectors = getattr(self.network, method)(
                list(texts), normalize_embeddings=True, show_progress_bar=False
            )
        return np.asarray(vectors, np.float32)


@cache
def encoder_for(model: str) -> Encoder:
    return Encoder(model)


def _load(model: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError as error:
        raise InputError(
            'embeddings need the semantic extra; run `pip install ".[semantic]"` in the checkout'
        ) from error
    log.info("Loading the embedding model %s", model)
    disable_progress_bar()
    try:
        network = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"cannot load the embedding model {model}: {cause} "
            "(name a Hugging Face model or a local folder)"
        ) from error
    if "e5" in Path(model).name.lower().split("-") and not any(network.prompts.values()):
        network.prompts = dict(_E5_PROMPTS)
    return network


def question_vectors(index: Index, encoder: Encoder) -> Arrays:
    """`question` (title and body) and `answer` vectors for each question; zeros for no text."""

    def build() -> Arrays:
        table = index.questions(np.arange(index.size))
        texts = pd.concat([table["title"] + " " + table["body"], table["best_answer"]])
        vectors = _cached_vectors(texts.str.strip().str[:_MOST_CHARACTERS], index, encoder)
        return {"question": vectors[: index.size], "answer": vectors[index.size :]}

    return index.derived(f"embeddings-{encoder.identity}", build)


def _cached_vectors(texts: pd.Series, index: Index, encoder: Encoder) -> Array:
    """Parts keyed by text outlive the index's generations, so an update encodes what is new."""
    folder = index.folder / "embeddings" / encoder.identity
    keys = hash_strings(texts.tolist())
    parts = [load_arrays(part) for part in sorted(folder.glob("part-*"))]
    stored = np.concatenate([np.empty(0, np.uint64), *(part["keys"] for part in parts)])
    _, first = np.unique(keys, return_index=True)
    missing = first[~np.isin(keys[first], stored)]
    with progress("Encoding questions", len(missing)) as advance:
        for start in range(0, len(missing), _TEXTS_A_PART):
            chosen = missing[start : start + _TEXTS_A_PART]
            part = {"keys": keys[chosen], "vectors": encoder.documents(texts.iloc[chosen].tolist())}
            with staged_folder(folder / f"part-{keys[chosen[0]]:016x}") as staging:
                save_arrays(staging, part)
            parts.append(part)
            advance(len(chosen))
    stored, rows = np.unique(np.concatenate([part["keys"] for part in parts]), return_index=True)
    vectors = np.concatenate([part["vectors"] for part in parts])[
        rows[np.searchsorted(stored, keys)]
    ]
    vectors[(texts == "").to_numpy()] = 0
    return vectors
