"""The models of a workspace, each with the version before it.

`NAME.json` names the current and the previous version. Each version is a folder that never
changes. The manifest is replaced last and in one step, so a reader gets a whole model.
"""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ltr.errors import DamagedError, InputError
from ltr.learn.learners import learner_class
from ltr.learn.models.model import BM25, BM25_MODEL, Model
from ltr.learn.models.rankers import BASELINES, Bm25Ranker, LearnedRanker, Scorer
from ltr.plugins import digest_of, source_of
from ltr.retrieve.retrievers import Bm25Retriever
from ltr.storage import (
    FORMAT,
    STAGING,
    Arrays,
    damaged,
    read_arrays,
    read_manifest,
    save_arrays,
    staged_folder,
    write_manifest,
)


@dataclass(frozen=True)
class ModelStore:
    folder: Path

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json"))

    def manifest(self, name: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(
                f"{name!r} cannot name a model; use up to 64 letters, digits, - _ and ."
            )
        return self.folder / f"{name}.json"

    def version(self, name: str) -> str:
        """The id of the version in use; empty if there is none, or if it cannot be read."""
        with suppress(InputError, OSError):
            return str(self._versions(name)["current"])
        return ""

    def load(self, name: str) -> Model:
        if name == BM25:
            return BM25_MODEL
        version = self._versions(name)["current"]
        try:
            return _read(self.folder / f"{name}@{version}", version)
        except (DamagedError, FileNotFoundError) as error:
            if self.version(name) != version:
                return self.load(name)  # Others were saved while this one was being read.
            raise DamagedError(
                f"{self.folder}/{name}@{version}: the model is damaged; run `ltr train`, or go "
                f"back to its previous version with `ltr models --restore {name}`"
            ) from error

    def describe(self, name: str) -> dict[str, Any]:
        """How the model was made, and under `previous` how the version before it was."""
        versions = self._versions(name)

        def record(version: str) -> dict[str, Any]:
            if not (path := self.folder / f"{name}@{version}" / "model.json").exists():
                raise damaged(path)
            saved = read_manifest(path, FORMAT)
            return {"name": name, "version": version, **saved["record"]}

        described = record(versions["current"]) | {"previous": None}
        with suppress(InputError, OSError):  # There is none, or it is damaged.
            described["previous"] = record(versions["previous"])
        return described

    def check_name(self, name: str) -> None:
        if self.manifest(name).stem == BM25:
            raise InputError(f"{BM25} is the model that needs no training; choose another name")

    def save(self, model: Model, name: str) -> None:
        """The version in use becomes the previous one. If it is damaged, the previous one stays."""
        self.check_name(name)
        version, previous = model.version or uuid.uuid4().hex[:12], None
        with self._writing():
            with suppress(InputError):
                versions = self._versions(name)
                previous = versions["previous"]
                read_arrays(self.folder / f"{name}@{versions['current']}")
                previous = versions["current"]
            with staged_folder(self.folder / f"{name}@{version}") as staging:
                _write(model, staging)
            self._publish(name, version, previous)

    def restore(self, name: str) -> None:
        """Swap the current and the previous version, so that a second call undoes the first."""
        self._versions(name)
        with self._writing():
            versions = self._versions(name)
            if versions["previous"] is None:
                raise InputError(f"the model {name!r} has no previous version; run `ltr train`")
            read_arrays(self.folder / f"{name}@{versions['previous']}")
            self._publish(name, versions["previous"], versions["current"])

    def _versions(self, name: str) -> dict[str, Any]:
        if name == BM25:
            raise InputError(f"{BM25} is built in, so it has no record and no versions")
        if not self.manifest(name).exists():
            raise InputError(
                f"there is no model {name!r} in {self.folder.parent}; run `ltr train`, "
                f"or choose one with --model: {', '.join([*self.names(), BM25])}"
            )
        if "current" not in (versions := read_manifest(self.manifest(name), FORMAT)):
            raise damaged(self.manifest(name))  # A model of format 1 that could not be upgraded.
        return versions

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from filelock import FileLock

        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "writer.lock"):
            yield

    def _publish(self, name: str, current: str, previous: str | None) -> None:
        write_manifest(self.manifest(name), FORMAT, {"current": current, "previous": previous})
        for path in [*self.folder.glob(f"{name}@*"), *self.folder.glob(f"{STAGING}*")]:
            if path.name not in (f"{name}@{current}", f"{name}@{previous}"):
                shutil.rmtree(path, ignore_errors=True)


def _write(model: Model, folder: Path) -> None:
    save_arrays(folder / "fingerprints", model.fingerprints)
    for group, state in model.states.items():
        save_arrays(folder / "groups" / group, state)
    rankers: dict[str, Any] = {}
    for role, ranker in model.rankers.items():
        rankers[role] = {"system": ranker.system}
        if isinstance(ranker, Bm25Ranker):
            rankers[role]["bm25"] = asdict(ranker.bm25)
        if isinstance(ranker, LearnedRanker):
            (folder / role).mkdir()
            ranker.learner.save(folder / role)
            learner = source_of(type(ranker.learner)) or ranker.system
            columns = {"columns": ranker.columns, "required": ranker.required}
            rankers[role] |= {"learner": learner, "digest": digest_of(learner), **columns}
    parts = {"record": model.record, "settings": model.settings, "groups": model.groups}
    write_manifest(folder / "model.json", FORMAT, {**parts, "rankers": rankers})


def _read(folder: Path, version: str) -> Model:
    arrays = read_arrays(folder)  # This verifies every file in the folder.
    saved = read_manifest(folder / "model.json", FORMAT)

    def arrays_in(prefix: str) -> Arrays:
        return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}

    def ranker(role: str, entry: dict[str, Any]) -> Scorer:
        if "bm25" in entry:
            return Bm25Ranker(Bm25Retriever(**entry["bm25"]))
        if "learner" not in entry:
            return BASELINES[entry["system"]]
        if digest_of(entry["learner"]) != entry["digest"]:
            raise InputError(f"{entry['learner']} has changed or gone; run `ltr train` again")
        learner = learner_class(entry["learner"]).load(folder / role)
        return LearnedRanker(learner, entry["system"], entry["columns"], entry["required"])

    rankers = {role: ranker(role, entry) for role, entry in saved["rankers"].items()}
    states = {group: arrays_in(f"groups/{group}/") for group in saved["groups"]}
    parts = saved["groups"], states, saved["settings"], arrays_in("fingerprints/"), saved["record"]
    return Model(rankers, *parts, version)
