"""Models that release 0.1.0 saved (format 1), rewritten in today's format."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ltr.errors import InputError
from ltr.index.reader import Index, open_index
from ltr.learn.learners.lambdamart import LambdaMart
from ltr.learn.learners.learner import Learner
from ltr.learn.learners.linear import Linear
from ltr.learn.models.model import Model
from ltr.learn.models.provenance import content_fingerprints
from ltr.learn.models.rankers import BASELINES, LearnedRanker
from ltr.learn.models.store import ModelStore
from ltr.storage import (
    FORMAT,
    STAGING,
    Arrays,
    NoRoomError,
    damaged,
    discard,
    read_manifest,
    read_only,
)

_ROLES = {"given": "rerank", "free": "retrieve"}


def upgrade_models(folder: Path, index_folder: Path) -> None:
    """A model that cannot be read is left as it is, and is refused when someone asks for it."""
    store, index = ModelStore(folder), None
    with suppress(InputError):
        index = open_index(index_folder)
    for name in store.names():
        try:
            saved = read_manifest(store.manifest(name), FORMAT)
            if "current" not in saved:
                # The server's log knows a model by this digest, so an experiment goes on.
                version = hashlib.blake2b(store.manifest(name).read_bytes(), digest_size=4)
                store.save(_read(folder / saved["folder"], saved, index, version.hexdigest()), name)
                continue
        except NoRoomError:
            raise
        except (InputError, FileNotFoundError, KeyError, IndexError, ValueError):
            continue
        for path in [*folder.glob(f"{name}@*"), *folder.glob(f"{STAGING}*")]:
            if path.name.partition("@")[2] not in (saved["current"], saved["previous"]):
                discard(path)  # An upgrade that was killed has left it behind.


def _read(files: Path, saved: dict[str, Any], index: Index | None, version: str) -> Model:
    if any((files / file).stat().st_size != size for file, size in saved["files"].items()):
        raise ValueError("a file has changed")
    rankers = {}
    for role, entry in saved["rankers"].items():
        linear = Linear(np.array(entry["weights"], float), np.array(entry["centres"], float))
        learner: Learner = linear
        if (system := entry["system"]) == "lambdamart":
            learner = LambdaMart.of(linear, (files / f"{role}.txt").read_bytes().decode())
        learned = LearnedRanker(learner, system, entry["columns"])
        rankers[_ROLES[role]] = BASELINES.get(system, learned)
    columns = saved["rankers"].get("given", {}).get("columns", ())
    settings = saved["settings"] | {"needs_snippets": any("snippet" in name for name in columns)}
    fingerprints = _format_1_arrays(files)
    if index and "questions" in fingerprints:
        docs = index.docs_of_keys(fingerprints["questions"])
        fingerprints["contents"] = content_fingerprints(index, docs.clip(0))
    options = {key: settings.get(key) for key in ("retriever", "candidates", "semantic", "seed")}
    record = {
        "system": next(iter(rankers.values())).system,
        "ltr": "0.1.0",
        "labels": settings.get("labels", "feature file"),
        "options": {"features": list(saved["groups"]), **options},
    }
    states = {group: _format_1_arrays(files / group) for group in saved["groups"]}
    return Model(rankers, saved["groups"], states, settings, fingerprints, record, version)


def _format_1_arrays(folder: Path) -> Arrays:
    """Format 1 kept plain files without checksums."""
    arrays = {}
    for path in sorted(folder.glob("*.npy")):
        try:
            arrays[path.stem] = read_only(np.load(path, allow_pickle=False))
        except (ValueError, EOFError) as error:
            raise damaged(path) from error
    return arrays
