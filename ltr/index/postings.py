"""Postings: for each term, the questions that hold it and its BM25 and BM25F impact on each.

Both scores are the sum over query terms of weight × idf × impact, where
impact = (K1 + 1) f / (K1 + f) and f is the term's frequency over the text's relative length.
BM25 takes a question as one text; BM25F adds up each field's own f, boosted.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np

from ltr.compiled import kernel
from ltr.index.ragged import growing_array
from ltr.storage import Array, save_arrays

K1, B = 1.2, 0.75
FIELD_BOOSTS = (2.0, 1.0, 1.0)
SCORINGS = ("bm25", "bm25f")

_POSTINGS_AT_ONCE = 1 << 25
_QUESTIONS_AT_ONCE = 1 << 16
_BITMAP_SHARE = 1 / 32  # Terms in more of the questions than this also get a bitmap.


@kernel
def _invert(
    tokens: Array,
    starts: Array,
    steps: Array,
    first_doc: int,
    first_term: int,
    cursors: Array,
    docs: Array,
    frequencies: Array,
) -> None:
    """Add some questions to the postings of the terms from `first_term` on."""
    last_doc = np.full(len(cursors), -1, np.int32)
    for text in range(len(starts) - 1):
        doc = first_doc + text // 3
        for position in range(starts[text], starts[text + 1]):
            term = tokens[position] - first_term
            if 0 <= term < len(cursors):
                slot = cursors[term] - (last_doc[term] == doc)
                cursors[term], last_doc[term], docs[slot] = slot + 1, doc, doc
                frequencies[slot, 0] += steps[text, 0]
                frequencies[slot, 1] += steps[text, 1]


def _steps(starts: Array) -> Array:
    """What one occurrence in each text adds to f, under each scoring."""
    lengths = np.diff(starts).reshape(-1, len(FIELD_BOOSTS))
    whole = lengths.sum(axis=1, keepdims=True)
    steps = np.empty((*lengths.shape, len(SCORINGS)), np.float32)
    steps[:, :, 0] = 1 / (1 - B + B * whole / (whole.mean() or 1))
    means = lengths.mean(axis=0)
    steps[:, :, 1] = FIELD_BOOSTS / (1 - B + B * lengths / np.where(means > 0, means, 1))
    return steps.reshape(-1, len(SCORINGS))


def _term_ranges(posting_starts: Array) -> Iterator[tuple[int, int]]:
    limits = np.arange(_POSTINGS_AT_ONCE, posting_starts[-1], _POSTINGS_AT_ONCE)
    cuts = {0, *np.searchsorted(posting_starts, limits).tolist(), len(posting_starts) - 1}
    return pairwise(sorted(cuts))


def _inverted(
    folder: Path, starts: Array, steps: Array, first_term: int, offsets: Array
) -> tuple[Array, Array]:
    docs = np.empty(offsets[-1], np.int32)
    frequencies = np.zeros((offsets[-1], len(SCORINGS)), np.float32)
    cursors = offsets[:-1].copy()
    for first_doc in range(0, len(steps) // 3, _QUESTIONS_AT_ONCE):
        # Mapped anew each time, so that the pages already read leave this process's memory.
        tokens = np.asarray(np.load(folder / "tokens.npy", mmap_mode="r"))
        some = starts[3 * first_doc : 3 * (first_doc + _QUESTIONS_AT_ONCE) + 1]
        some_steps = steps[3 * first_doc :]
        _invert(tokens, some, some_steps, first_doc, first_term, cursors, docs, frequencies)
    return docs, frequencies


def _bitmap(docs: Array, words: int) -> Array:
    """One word per 32 questions: their bits, and above them the count of earlier postings."""
    present = np.zeros(32 * words, np.bool_)
    present[docs] = True
    bits = np.packbits(present, bitorder="little").view("<u4")
    counts = np.bitwise_count(bits).astype(np.int64)
    bitmap: Array = (np.cumsum(counts) - counts) << 32 | bits
    return bitmap


def write_postings(folder: Path, starts: Array, posting_starts: Array, df: Array) -> None:
    """Invert the forward index in `folder`, a range of terms at a time to bound memory."""
    size, total, steps = len(starts) // 3, posting_starts[-1], _steps(starts)
    frequent, words = int(np.count_nonzero(df > _BITMAP_SHARE * size)), (size + 31) // 32
    ceilings = np.zeros((len(SCORINGS), len(df)), np.float32)
    with ExitStack() as files:
        append_docs, append_bitmap, *append_impacts = (
            files.enter_context(growing_array(folder / f"{name}.npy", dtype, length))
            for name, dtype, length in [
                ("posting_docs", np.int32, total),
                ("bitmaps", np.int64, frequent * words),
                *((f"impacts_{scoring}", np.float32, total) for scoring in SCORINGS),
            ]
        )
        for first, last in _term_ranges(posting_starts):
            offsets = posting_starts[first : last + 1] - posting_starts[first]
            docs, frequencies = _inverted(folder, starts, steps, first, offsets)
            append_docs(docs)
            for start, end in pairwise(offsets[: max(frequent - first + 1, 0)]):
                append_bitmap(_bitmap(docs[start:end], words))
            posted = np.flatnonzero(np.diff(offsets))
            for scoring, append in enumerate(append_impacts):
                impacts = frequencies[:, scoring] * (K1 + 1)
                impacts /= frequencies[:, scoring] + K1
                append(impacts)
                ceilings[scoring, first + posted] = np.maximum.reduceat(impacts, offsets[posted])
    save_arrays(folder, {f"ceilings_{name}": ceilings[n] for n, name in enumerate(SCORINGS)})
