"""What a model was built from, and whether it still fits the index that it is to rank."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.features.bags import sample_docs, words_of
from ltr.index.keys import content_name, hash_strings
from ltr.index.reader import Index
from ltr.index.source import describe_files, same_files
from ltr.learn.model import Model
from ltr.plugins import digest_of
from ltr.progress import log
from ltr.storage import Array, Arrays
from ltr.text.analyser import dictionary_version

_SAMPLE = 200


def describe_origin(
    index: Index, data: DataFolder, queries: Iterable[str]
) -> tuple[dict[str, Any], Arrays]:
    docs = sample_docs(index, _SAMPLE)
    origin = {
        "analyser": _analyser(index),
        "generation": index.generation,
        "label_files": describe_files(data.label_files()),
    }
    marks = {
        "questions": index.question_keys[docs],
        "contents": _contents(index, docs),
        "queries": np.unique(hash_strings(queries)),
    }
    return origin, marks


def check_fit(model: Model, name: str, index: Index) -> None:
    """A model outlives edits to its collection, but not another collection or other words."""
    settings, remedy = model.settings, "run `ltr train` again, or use --model bm25"
    if "analyser" not in settings:
        raise InputError(f"the model {name!r} was trained on a feature file, and ranks only those")
    if settings["analyser"] != _analyser(index):
        raise InputError(
            f"the model {name!r} was trained with another language or dictionary; {remedy}"
        )
    for group, source in model.groups.items():
        if digest_of(source) != settings["group_files"][group]:
            raise InputError(
                f"{source} has changed or gone since the model {name!r} was trained; {remedy}"
            )
    if settings["generation"] != index.generation:
        docs = index.docs_of_keys(model.marks["questions"])
        intact = _contents(index, docs[docs >= 0]) == model.marks["contents"][docs >= 0]
        if 2 * intact.sum() < len(docs):
            raise InputError(f"the model {name!r} was trained on other questions; {remedy}")


def check_origin(model: Model, name: str, index: Index, data: DataFolder | None) -> None:
    """Refuse a model that does not fit, and say so if one has only fallen behind its data."""
    check_fit(model, name, index)
    changed = ["the questions"] * (model.settings["generation"] != index.generation)
    if data and not same_files(model.settings["label_files"], data.label_files()):
        changed.append("the data's other files")
    if changed:
        log.warning(
            "Changed since the model %r was trained: %s. `ltr train` brings it up to date.",
            *(name, ", ".join(changed)),
        )


def _analyser(index: Index) -> str:
    return content_name([asdict(index.settings), dictionary_version(str(index.settings.language))])


def _contents(index: Index, docs: Array) -> Array:
    """A checksum of each question's words."""
    terms, sizes = words_of(index, docs)
    sums = np.zeros(len(docs), np.uint64)
    np.add.at(sums, np.repeat(np.arange(len(docs)), sizes), index.term_keys[terms])
    return sums
