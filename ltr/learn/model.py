"""A trained model, and how a workspace keeps it: JSON, arrays and LightGBM's text."""

import re
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ltr.errors import InputError
from ltr.features.group import State
from ltr.learn.learners.linear import Linear
from ltr.learn.learners.trees import Trees
from ltr.learn.ranker import Ranker
from ltr.storage import (
    damaged,
    load_arrays,
    read_manifest,
    save_arrays,
    staged_folder,
    write_manifest,
)

FORMAT = 1
BM25 = "bm25"  # The name of the model that needs no training.


@dataclass(frozen=True, eq=False)
class Model:
    # `free` needs only a query and the index. `given` also reads another engine's list.
    rankers: Mapping[str, Ranker]
    groups: Mapping[str, str | None]  # Each group's name and, for a user's, where it is defined.
    states: Mapping[str, State]
    settings: Mapping[str, Any]  # What ranking needs to know, and what the model was built from.
    marks: State = field(default_factory=dict)  # Checksums of its questions and queries.


def manifest_path(folder: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(f"{name!r} cannot name a model; use up to 64 letters, digits, - _ and .")
    return folder / f"{name}.json"


def model_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.json"))


def save_model(model: Model, folder: Path, name: str) -> None:
    """The manifest is replaced last, so a reader has the old model or the new one."""
    from filelock import FileLock

    path, files = manifest_path(folder, name), f"{name}@{uuid.uuid4().hex[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "writer.lock"):
        with staged_folder(folder / files) as staging:
            save_arrays(staging, model.marks)
            for group, state in model.states.items():
                save_arrays(staging / group, state)
            for role, ranker in model.rankers.items():
                if ranker.trees is not None:
                    (staging / f"{role}.txt").write_bytes(ranker.trees.text.encode())
            sizes = {
                file.relative_to(staging).as_posix(): file.stat().st_size
                for file in sorted(staging.rglob("*"))
                if file.is_file()
            }
        rankers = {
            role: {
                "system": ranker.system,
                "columns": list(ranker.columns),
                "weights": ranker.linear.weights.tolist(),
                "centres": ranker.linear.centres.tolist(),
            }
            for role, ranker in model.rankers.items()
        }
        content = {"folder": files, "files": sizes, "groups": model.groups, "rankers": rankers}
        write_manifest(path, FORMAT, {"settings": model.settings, **content})
        for stale in {*folder.glob(f"{name}@*"), *folder.glob(".staging-*")} - {folder / files}:
            shutil.rmtree(stale, ignore_errors=True)


def load_model(folder: Path, name: str) -> Model:
    path = manifest_path(folder, name)
    if not path.exists():
        others = ", ".join([*model_names(folder), BM25])
        raise InputError(
            f"there is no model {name!r} in {folder.parent}; run `ltr train`, "
            f"or choose one with --model: {others}"
        )
    manifest = read_manifest(path, FORMAT)
    try:
        return _read(folder / manifest["folder"], manifest)
    except (FileNotFoundError, KeyError, IndexError, TypeError, ValueError) as error:
        if read_manifest(path, FORMAT) != manifest:
            return load_model(folder, name)  # A new one was saved meanwhile.
        raise damaged(path) from error


def _read(files: Path, manifest: Mapping[str, Any]) -> Model:
    states = {group: load_arrays(files / group) for group in manifest["groups"]}
    marks, rankers = load_arrays(files), {}
    for role, saved in manifest["rankers"].items():
        trees = None
        if saved["system"] == "lambdamart":
            trees = Trees.parse((files / f"{role}.txt").read_bytes().decode())
        linear = Linear(np.array(saved["weights"], float), np.array(saved["centres"], float))
        rankers[role] = Ranker(saved["system"], saved["columns"], linear, trees)
    if any((files / file).stat().st_size != size for file, size in manifest["files"].items()):
        raise ValueError("a file has changed")
    return Model(rankers, manifest["groups"], states, manifest["settings"], marks)
