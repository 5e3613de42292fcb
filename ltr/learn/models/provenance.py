"""What a model was built from, and whether it still fits the index that it is to rank."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from ltr.data.folder import DataFolder
from ltr.errors import InputError
from ltr.features.catalogue import saved_group
from ltr.features.group import sample_docs
from ltr.index.keys import content_name, hash_strings
from ltr.index.reader import Index
from ltr.index.writing.source import describe_files, same_files
from ltr.learn.models.model import Model
from ltr.plugins import digest_of, digest_of_class
from ltr.progress import log
from ltr.storage import Array, Arrays
from ltr.text.analyser import package_versions

_SAMPLE = 200
_FIRST_STEP = 10  # If every tenth of them is unchanged, the rest need not be read.


def describe_origin(
    index: Index, data: DataFolder, queries: Iterable[str]
) -> tuple[dict[str, Any], Arrays]:
    """The settings and the fingerprints that `check_fit` and `check_origin` compare."""
    docs = sample_docs(index, _SAMPLE)
    origin = {
        "analyser": _analyser(index),
        "generation": index.generation,
        "label_files": describe_files(data.label_files()),
    }
    fingerprints = {
        "questions": index.question_keys[docs],
        "contents": content_fingerprints(index, docs),
        "queries": np.unique(hash_strings(queries)),
    }
    return origin, fingerprints


def content_fingerprints(index: Index, docs: Array) -> Array:
    questions = index.questions(docs)
    return hash_strings(questions["title"] + "\n" + questions["body"])


def check_fit(model: Model, name: str, index: Index) -> None:
    """Refuse a model of another collection, language or dictionary. Edits and removals are fine."""
    settings, remedy = model.settings, "run `ltr train` again, or use --model bm25"
    if not model.ranks_text:
        raise InputError(f"the model {name!r} was trained on a feature file, and ranks only those")
    if not model.fingerprints:  # It has seen no collection, so it fits any.
        return
    if settings["analyser"] != _analyser(index):
        raise InputError(
            f"the model {name!r} was trained with another language or dictionary; {remedy}"
        )
    for group, source in model.groups.items():
        if digest := settings["group_files"][group]:
            now = digest_of(source) if source else digest_of_class(saved_group(group, None))
            if now != digest:
                changed = source or f"the feature group {group!r}"
                raise InputError(
                    f"{changed} has changed or gone since the model {name!r} was trained; {remedy}"
                )
    if settings["generation"] != index.generation and not _has_same_questions(model, index):
        raise InputError(f"the model {name!r} was trained on other questions; {remedy}")


def _has_same_questions(model: Model, index: Index) -> bool:
    """Removed questions do not count, so that withdrawing many never stops a search."""
    docs = index.docs_of_keys(model.fingerprints["questions"])
    docs, then = docs[docs >= 0], model.fingerprints["contents"][docs >= 0]

    def share_unchanged(step: int) -> float:
        return float((content_fingerprints(index, docs[::step]) == then[::step]).mean())

    return len(docs) > 0 and (share_unchanged(_FIRST_STEP) == 1 or share_unchanged(1) >= 0.5)


def check_origin(model: Model, name: str, index: Index, data: DataFolder | None) -> None:
    """As `check_fit`, with a note if the data has changed since the model was trained."""
    check_fit(model, name, index)
    if not model.fingerprints:
        return
    changed = ["the questions"] * (model.settings["generation"] != index.generation)
    if data and not same_files(model.settings["label_files"], data.label_files()):
        changed.append("the data's other files")
    if changed:
        log.warning(
            "Changed since the model %r was trained: %s. `ltr train` brings it up to date.",
            *(name, ", ".join(changed)),
        )


def _analyser(index: Index) -> str:
    return content_name([asdict(index.settings), package_versions(str(index.settings.language))])
