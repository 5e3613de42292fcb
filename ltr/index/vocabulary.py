"""The terms of the live questions: their statistics and their numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr.compiled import kernel
from ltr.index.keys import lookup_table
from ltr.index.parts import Part
from ltr.index.ragged import pack_strings, starts_of
from ltr.index.segment import FIELDS
from ltr.storage import Array, Arrays

_SEGMENTS_AT_ONCE = 64
# The columns of a term's counts.
_FIELD_DF, _FIELD_CF, _DF = slice(0, 3), slice(3, 6), 6


@kernel
def _count(tokens: Array, starts: Array, fields: int, counts: Array, distinct: Array) -> None:
    last_text = np.full(len(counts), -1, np.int64)
    for text in range(len(starts) - 1):
        field = text % fields
        for position in range(starts[text], starts[text + 1]):
            term = tokens[position]
            new_in_text = last_text[term] != text
            distinct[text] += new_in_text
            counts[term, field] += new_in_text
            counts[term, 3 + field] += 1
            counts[term, _DF] += last_text[term] < text - field
            last_text[term] = text


def _counted(part: Part, name: str, terms: int) -> tuple[Array, Array]:
    """Each term's counts, and each text's number of distinct terms."""
    tokens, starts = part.values(name), starts_of(part.sizes(name))
    counts, distinct = np.zeros((terms, _DF + 1), np.int64), np.zeros(len(starts) - 1, np.int32)
    _count(tokens, starts, 1 if name == "snippet_tokens" else len(FIELDS), counts, distinct)
    return counts, distinct


def _all_keys(parts: Sequence[Part]) -> Array:
    keys = np.empty(0, np.uint64)
    for first in range(0, len(parts), _SEGMENTS_AT_ONCE):
        some = [part.open().array("term_keys") for part in parts[first : first + _SEGMENTS_AT_ONCE]]
        keys = pd.unique(np.concatenate([keys, *some]))
    return np.sort(keys)


def vocabulary_arrays(parts: Sequence[Part]) -> Arrays:
    """Terms are numbered by falling df and then by key, whatever the history of the index."""
    keys = _all_keys(parts)
    counts = np.zeros((len(keys), _DF + 1), np.int64)
    compound_df = np.zeros(len(keys), np.int64)
    name_of = np.full(len(keys), -1)  # Stays -1 for a term that only dead questions hold.
    names, name_count = [], 0
    distinct, snippet_distinct = [], []
    for part in parts:
        segment = part.open()
        slots = np.searchsorted(keys, segment.array("term_keys"))
        of_words, in_fields = _counted(part, "tokens", len(slots))
        of_compounds, _ = _counted(part, "compounds", len(slots))
        of_snippets, in_snippets = _counted(part, "snippet_tokens", len(slots))
        counts[slots] += of_words
        compound_df[slots] += of_compounds[:, _DF]
        distinct.append(in_fields)
        snippet_distinct.append(in_snippets)

        is_live = of_words[:, _DF] + of_compounds[:, _DF] + of_snippets[:, _DF] > 0
        new = np.flatnonzero(is_live & (name_of[slots] < 0))
        name_of[slots[new]] = name_count + np.arange(len(new))
        names.append(segment.column("terms").take(new))
        name_count += len(new)

    df = np.where(counts[:, _DF] > 0, counts[:, _DF], compound_df)
    live = np.flatnonzero(name_of >= 0)
    order = live[np.argsort(-df[live], kind="stable")]
    term_bytes, term_starts = pack_strings(pa.concat_arrays(names).take(name_of[order]))
    return {
        "term_keys": keys[order],
        "term_table": lookup_table(keys[order]),
        "term_bytes": term_bytes,
        "term_starts": term_starts,
        "df": df[order].astype(np.int32),
        "field_df": counts[order, _FIELD_DF].astype(np.int32),
        "field_cf": counts[order, _FIELD_CF],
        "field_totals": counts[:, _FIELD_CF].sum(axis=0),
        "posting_starts": starts_of(counts[order, _DF]),
        "distinct": np.concatenate(distinct).reshape(-1, len(FIELDS)),
        "snippet_distinct": np.concatenate(snippet_distinct),
    }
