"""Whether some data is a later version of the indexed collection, or another collection."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ltr.index.format.paths import IndexPaths, Manifest
from ltr.index.format.segment import Segment, is_whole
from ltr.index.format.stored import COLUMNS
from ltr.index.format.words import FIELDS
from ltr.index.writing.source import describe_source
from ltr.storage import Array

if TYPE_CHECKING:
    from ltr.data.folder import DataFolder

_SAMPLE, _SAMPLED_SEGMENTS = 64, 8
# The share of the sampled questions that must still be there, at the same path or at another.
_SHARE_IN_PLACE, _SHARE_ELSEWHERE = 0.2, 0.5
_TINY = 20  # A table this small, edited in place, is known by its ids alone.
_MOST_COMPARED_IN_PAIRS = 2_000
_COMPARED_CHARACTERS = 400


def is_same_collection(paths: IndexPaths, manifest: Manifest, data: "DataFolder") -> bool:
    """Look for a sample of the indexed questions in `data`, which is read but not analysed.

    A question is found if a row repeats its title, body or answer. At the same path, it is also
    found if a row has similar text.
    """
    old, new = manifest.source, describe_source(data, paths.folder)
    in_place = any(old[name] == new[name] for name in ("path", "relative_path"))
    sample = _sample(paths, manifest)
    if old["digests"] == new["digests"] or sample is None:
        return bool(old["digests"] == new["digests"] or in_place)

    needed = len(sample) * (_SHARE_IN_PLACE if in_place else _SHARE_ELSEWHERE)
    old_size = sum(segment.questions for segment in manifest.data_segments)
    is_found, size, few_rows = np.zeros(len(sample), np.bool_), 0, []
    for batch in data.question_batches():
        is_found |= _is_repeated(sample, batch)
        if in_place:
            is_found |= _is_similar(sample, batch[batch["question_id"].isin(sample["question_id"])])
        if is_found.sum() >= needed:
            return True
        if (size := size + len(batch)) <= _MOST_COMPARED_IN_PAIRS:
            few_rows.append(batch)
    if not in_place or not size:
        return not size  # Empty data has an error message of its own.

    if size <= _MOST_COMPARED_IN_PAIRS:  # A table without ids has new ids after an edit.
        rows = pd.concat(few_rows)
        is_found |= _is_similar(sample, rows)
        if max(size, old_size) <= _TINY:
            ids = set(rows["question_id"]) - {*manifest.removed, *manifest.replaced}
            if _overlap(ids, set(sample["question_id"])) >= 2 / 3:
                return True
    # If most of the rows have been deleted, fewer of the sample can be expected.
    return bool(is_found.sum() >= needed * min(size / old_size, 1))


def _sample(paths: IndexPaths, manifest: Manifest) -> pd.DataFrame | None:
    files = [file for file in manifest.data_segments if file.questions]
    checked = [paths.segments / file.name for file in files[:: len(files) // _SAMPLED_SEGMENTS + 1]]
    segments = [Segment.read(path) for path in checked if is_whole(path)]
    frames = []
    for segment in segments:
        rows = np.linspace(0, segment.size - 1, _SAMPLE // len(segments), dtype=np.int64)
        frames.append(segment.questions(list(COLUMNS), np.unique(rows)))
    return pd.concat(frames, ignore_index=True) if frames else None


def _is_repeated(sample: pd.DataFrame, rows: pd.DataFrame) -> Array:
    is_repeated = np.zeros(len(sample), np.bool_)
    for name in FIELDS:
        texts = sample[name]
        # A text that many questions share, such as a stock answer, identifies none of them.
        is_telling = (texts != "") & (texts.map(Counter(texts)) <= 2)
        is_repeated |= (is_telling & texts.isin(rows[name][rows[name].isin(texts)])).to_numpy()
    return is_repeated


def _is_similar(sample: pd.DataFrame, rows: pd.DataFrame) -> list[bool]:
    others = _trigrams(rows)
    return [any(_overlap(own, other) >= 0.5 for other in others) for own in _trigrams(sample)]


def _trigrams(questions: pd.DataFrame) -> Sequence[set[str]]:
    rows = zip(*(questions[name].str[:_COMPARED_CHARACTERS] for name in FIELDS), strict=True)
    return [{text[at : at + 3] for text in row for at in range(len(text) - 2)} for row in rows]


def _overlap(one: set[str], other: set[str]) -> float:
    """Dice's coefficient: 1 for equal sets, and 0 for sets with nothing in common."""
    return 2 * len(one & other) / max(len(one) + len(other), 1)
