"""The live parts of the segments, compiled into one generation of arrays."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr.compiled import map_threads
from ltr.index.keys import look_up, lookup_table
from ltr.index.layout import write_contents
from ltr.index.parts import Part
from ltr.index.postings import write_postings
from ltr.index.ragged import growing_array, pack_strings, starts_of
from ltr.index.segment import seconds_of
from ltr.index.views import view_arrays
from ltr.index.vocabulary import vocabulary_arrays
from ltr.progress import progress
from ltr.storage import Array, Arrays, save_arrays
from ltr.text.analyser import Analyser

_FORWARD = {"tokens": "starts", "compounds": "compound_starts", "snippet_tokens": "snippet_starts"}


def merge(parts: Sequence[Part], folder: Path, analyser: Analyser, earlier: Arrays | None) -> None:
    """Fill `folder`. Memory holds a few numbers per question and term, but never the text.

    `earlier` is a generation with the same analyser, whose terms' views need not be found again.
    """
    with progress("Merging", total=3) as advance:
        labels = _write_questions(parts, folder)
        vocabulary = vocabulary_arrays(parts)
        save_arrays(folder, vocabulary)
        advance(1)

        def write_views() -> None:
            save_arrays(folder, view_arrays(vocabulary, analyser, earlier))

        def write_lists() -> None:
            starts = _write_forward(parts, folder, vocabulary["term_table"])
            advance(1)
            write_postings(folder, starts, vocabulary["posting_starts"], vocabulary["df"])

        map_threads(lambda write: write(), [write_views, write_lists])
    write_contents(folder, [part.path for part in parts], labels)


def _write_questions(parts: Sequence[Part], folder: Path) -> dict[str, Any]:
    """Write what is known of each question and listing; return the names behind the codes."""

    def column(name: str, mask: str = "questions") -> pa.Array:
        return pa.concat_arrays([p.open().column(name).filter(getattr(p, mask)) for p in parts])

    ids, keys = column("question_id"), column("question_keys").to_numpy()
    id_order = np.empty(len(ids), np.int32)
    id_order[pc.sort_indices(ids).to_numpy()] = np.arange(len(ids))
    arrays: Arrays = {
        "question_keys": keys,
        "question_table": lookup_table(keys),
        "id_order": id_order,
        "segment_starts": starts_of([int(part.questions.sum()) for part in parts]),
        "segment_rows": np.concatenate([np.flatnonzero(part.questions) for part in parts]),
        "listing_table": lookup_table(column("listing_keys", "listings").to_numpy()),
        "listing_ranks": column("listing_ranks", "listings").to_numpy(),
    }
    arrays["id_bytes"], arrays["id_starts"] = pack_strings(ids)
    for name in ("created_at", "updated_at"):
        arrays[name] = seconds_of(column(name).to_numpy(zero_copy_only=False))
    for name in ("answer_count", "view_count"):
        arrays[name] = column(name).to_numpy(zero_copy_only=False).astype(np.float32)
    labels = {}
    for name in ("category", "status"):
        values = column(name).to_pandas()
        codes, names = pd.factorize(values.mask(values == ""), sort=True)
        arrays[f"{name}_codes"], labels[name] = codes.astype(np.int32), names.tolist()
    save_arrays(folder, arrays)
    return labels


def _write_forward(parts: Sequence[Part], folder: Path, term_table: Array) -> Array:
    """Renumber each segment's terms into the common vocabulary. Returns the tokens' starts."""
    starts = {
        name: starts_of(np.concatenate([part.sizes(name) for part in parts])) for name in _FORWARD
    }
    save_arrays(folder, {_FORWARD[name]: starts[name] for name in _FORWARD})
    with ExitStack() as files:
        appends = {
            name: files.enter_context(growing_array(folder / f"{name}.npy", np.int32, ends[-1]))
            for name, ends in starts.items()
        }
        for part in parts:
            term_ids = look_up(term_table, part.open().array("term_keys"))
            for name, append in appends.items():
                append(term_ids[part.values(name)])
    return starts["tokens"]
