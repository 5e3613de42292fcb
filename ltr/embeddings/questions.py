"""The sentence embeddings of a collection. A question is encoded once, when first needed."""

import re
import threading
import time
from functools import cached_property, partial
from typing import Any

import numpy as np

from ltr.embeddings.encoder import Encoder
from ltr.index.format.vector_store import FIRST_NUMBER, VectorStore
from ltr.index.reader import Index
from ltr.index.scoring.search import Filter, top_docs
from ltr.jit import inner_kernel, kernel
from ltr.parallel import map_tasks
from ltr.progress import log, progress
from ltr.storage import Array, read_only

# About 128 tokens, in Japanese and in English: UTF-8 spends some four bytes on a token in both.
PASSAGE_BYTES = 512
MOST_PASSAGES = 4
# A sentence, or else as much of a very long one as fits in a passage.
SENTENCE = re.compile(r"(?s).{1,160}?(?:[。！？\n]+|[.!?]\s+|$)|.{1,160}\s|.{1,160}")

_QUESTIONS_A_TASK = 256
_SECONDS_BEFORE_ESTIMATE = 8
_MOST_CHARACTERS = 4_000  # This is more than any small encoder reads.
# Vectors are whole numbers on this scale, so a cosine has the same digits wherever it is computed.
_ONE = 32_000


class Embeddings:
    """An index with an encoder. A `vector` is at most 1 long, as from `encoder.query(text)`."""

    def __init__(self, index: Index, encoder: Encoder) -> None:
        self.index, self.encoder, self._lock = index, encoder, threading.Lock()
        self._size = len(encoder.query(""))
        self._slots = len(texts_of({"title": "", "body": "", "best_answer": ""}, encoder))
        self._open = partial(VectorStore, index, encoder.pin.identity, self._slots * self._size)
        self._store = self._open()

    def __reduce__(self) -> tuple[Any, ...]:
        return Embeddings, (self.index, self.encoder)

    def vectors(self, docs: Array) -> tuple[Array, Array]:
        """Those of each doc's title and body, and of its best answer; zeros for no text."""
        records, rows = self._read(docs)
        both = records[rows, FIRST_NUMBER : FIRST_NUMBER + 2 * self._size] / np.float32(_ONE)
        return both[:, : self._size], both[:, self._size :]

    def cosines(self, vector: Array, docs: Array) -> Array:
        """A row for each doc: with its title and body, its answer, and the nearest passage."""
        return _cosines(*self._read(docs), self._slots, _rounded(vector))

    def nearest(self, vector: Array, count: int, only: Filter | None = None) -> Array:
        """The nearest docs that pass the filter, in no order. The answer counts half."""
        return top_docs(self.index, _scan(*self._sums, _rounded(vector)), count, only)

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        """A scan's time is that of reading memory, so it reads one vector of bytes for a doc."""
        return _sums_in_bytes(*self._read(np.arange(self.index.size)), self._size)

    def _read(self, docs: Array) -> tuple[Array, Array]:
        store = self._store
        if (store.rows[docs] < 0).any():
            self.encode(docs)
        elif found := store.read(docs):
            return found
        else:
            self._store = self._open()
        return self._read(docs)

    def encode(self, docs: Array | None = None, scheduler: str | None = None) -> None:
        """Encode those of `docs`, or of all, that have no vectors yet. Each part is saved."""
        index, store, size = self.index, self._store, _QUESTIONS_A_TASK
        with self._lock:
            missing = np.flatnonzero(store.rows < 0)
            missing = missing if docs is None else missing[np.isin(missing, docs)]
            parts = [missing[start : start + size] for start in range(0, len(missing), size)]
            if not parts:
                return
            tasks = ([texts_of(row, self.encoder) for row in index.rows(part)] for part in parts)
            encoded = map_tasks(partial(_encode, self.encoder), tasks, scheduler=scheduler)
            started, is_estimated = time.monotonic(), False
            with progress("Encoding questions", len(missing)) as advance:
                for done, (part, numbers) in enumerate(zip(parts, encoded, strict=True), 1):
                    store.add(part, numbers)
                    advance(len(part))
                    # Several parts end together, so the first few would give a poor estimate.
                    if (
                        not is_estimated
                        and done % 2 == 0
                        and time.monotonic() - started > _SECONDS_BEFORE_ESTIMATE
                    ):
                        is_estimated, pace = True, (time.monotonic() - started) / done
                        log.info(
                            "Encoding %s questions takes about %.0f min more. If it is "
                            "stopped, the same command carries on from there.",
                            *(f"{len(missing):,}", max(pace * (len(parts) - done) / 60, 1)),
                        )


def passages_of(text: str) -> list[str]:
    """Runs of whole sentences, from the start of `text`. An empty text has none."""
    passages: list[str] = []
    for sentence in SENTENCE.findall(text.strip()[: MOST_PASSAGES * PASSAGE_BYTES]):
        if passages and len((passages[-1] + sentence).encode()) <= PASSAGE_BYTES:
            passages[-1] += sentence
        else:
            passages.append(sentence)
    return [passage.strip() for passage in passages[:MOST_PASSAGES]]


def texts_of(row: dict[str, Any], encoder: Encoder) -> list[str]:
    """The title and body, the answer, and the later passages that the encoder may not reach.

    The default encoder does best on an answer that follows its title, and gains nothing from more.
    """
    title, body, answer = (row[field] or "" for field in ("title", "body", "best_answer"))
    question = f"{title} {body}"
    if encoder.pin.is_default:
        texts = [question, f"{title} {answer}" if answer else question]
    else:
        texts = [question, answer, *passages_of(answer)[1:], *[answer] * MOST_PASSAGES]
    return [text.strip()[:_MOST_CHARACTERS] for text in texts[: 1 + MOST_PASSAGES]]


def _encode(encoder: Encoder, questions: list[list[str]]) -> Array:
    """A row for each question, with the vectors of its texts end to end."""
    texts = list({text: None for own in questions for text in own if text})
    vectors = dict(zip(texts, encoder.documents(texts), strict=True))
    blank = np.zeros_like(encoder.query(""))
    return _rounded(
        np.array([np.hstack([vectors.get(t, blank) for t in own]) for own in questions])
    )


def _rounded(vectors: Array) -> Array:
    return read_only(np.rint(vectors * _ONE).astype(np.int16))


@inner_kernel
def _dot(numbers: Array, vector: Array) -> int:
    total = np.int32(0)  # Held to 32 bits, the loop takes many numbers in each instruction.
    for at in range(len(vector)):
        total = np.int32(total + np.int32(numbers[at]) * np.int32(vector[at]))
    return total  # type: ignore[return-value]


@kernel
def _cosines(records: Array, rows: Array, slots: int, vector: Array) -> Array:
    cosines = np.full((len(rows), 3), -1, np.float32)
    for doc, row in enumerate(rows):
        for slot in range(slots):
            cosine = _dot(records[row, FIRST_NUMBER + slot * len(vector) :], vector) / _ONE**2
            if slot < 2:
                cosines[doc, slot] = cosine
            if slot > 0:
                cosines[doc, 2] = max(cosines[doc, 2], cosine)
    return cosines


@kernel
def _sums_in_bytes(records: Array, rows: Array, size: int) -> tuple[Array, Array]:
    """Twice each doc's first vector plus its second, as bytes and the value of a step."""
    sums, steps = np.empty((len(rows), size), np.int8), np.empty(len(rows), np.float32)
    for doc, row in enumerate(rows):
        first, second = records[row, FIRST_NUMBER:], records[row, FIRST_NUMBER + size :]
        largest = np.int32(1)
        for at in range(size):
            largest = max(largest, np.int32(abs(np.int32(2 * first[at] + second[at]))))
        steps[doc], factor = largest / 127, np.float32(127 / largest)
        for at in range(size):
            sums[doc, at] = np.rint(np.float32(np.int32(2 * first[at] + second[at])) * factor)
    return sums, steps


@kernel
def _scan(sums: Array, steps: Array, vector: Array) -> Array:
    scores = np.empty(len(sums), np.float32)
    for doc in range(len(sums)):
        scores[doc] = _dot(sums[doc], vector) * steps[doc]
    return scores
