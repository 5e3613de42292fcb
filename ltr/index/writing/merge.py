"""Segments merged into one set of arrays: question facts, vocabulary, subfields, postings."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.index.format.postings import posting_arrays
from ltr.index.format.segment import Segment
from ltr.index.format.stored import COUNTS, DATES
from ltr.index.format.subfields import Subfields
from ltr.index.format.vocabulary import vocabulary_arrays
from ltr.index.format.words import FIELDS
from ltr.index.keys import lookup_table
from ltr.index.ragged import pack_strings
from ltr.parallel import map_threads
from ltr.storage import Array, Arrays

LABELS = ("category", "status")


def merge(segments: Sequence[Segment], subfields: Subfields) -> Arrays:
    vocabulary = vocabulary_arrays(segments)
    steps: list[Callable[[], Arrays]] = [
        lambda: subfields.arrays(vocabulary),
        lambda: posting_arrays(segments, vocabulary) | _question_arrays(segments),
    ]
    of_subfields, others = map_threads(lambda step: step(), steps)
    return vocabulary | of_subfields | others


def _question_arrays(segments: Sequence[Segment]) -> Arrays:
    def joined(name: str) -> Array:
        return np.concatenate([segment[name] for segment in segments])

    facts = pa.Table.from_batches([segment.facts() for segment in segments])
    ids, keys = facts["question_id"].combine_chunks(), joined("question_keys")
    id_order = np.empty(len(ids), np.int32)
    id_order[pc.sort_indices(ids).to_numpy()] = np.arange(len(ids))
    lengths = np.concatenate([np.diff(segment["words_starts"]) for segment in segments])
    arrays: Arrays = {
        "question_keys": keys,
        "question_table": lookup_table(keys),
        "id_order": id_order,
        "lengths": lengths.reshape(-1, len(FIELDS)),
        "listing_table": lookup_table(joined("listing_keys")),
        "listing_ranks": joined("listing_ranks"),
        **{name: facts[name].to_numpy() / 1e6 for name in DATES},
        **{name: facts[name].to_numpy().astype(np.float32) for name in COUNTS},
    }
    arrays["id_bytes"], arrays["id_starts"] = pack_strings(ids)
    for label in LABELS:
        encoded = facts[label].combine_chunks().dictionary_encode()
        arrays |= label_arrays(label, encoded.indices.to_numpy(), encoded.dictionary)
    return arrays


def label_arrays(label: str, codes: Array, names: pa.Array) -> Arrays:
    """The names in use, sorted, and each question's position among them, or -1 for no name."""
    spelled = names.to_pandas()
    is_used = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
    numbers, used = pd.factorize(spelled.where(is_used & (spelled != "")), sort=True)
    content, starts = pack_strings(pa.array(used.tolist(), pa.large_string()))
    return {
        f"{label}_codes": np.append(numbers, -1).astype(np.int32)[codes],
        f"{label}_bytes": content,
        f"{label}_starts": starts,
    }
