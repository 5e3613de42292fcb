"""Which groups there are, and how a user names a choice of them or adds their own."""

import hashlib
import importlib.util
import inspect
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ltr.errors import InputError
from ltr.features.audience import AudienceGroup
from ltr.features.bm25 import Bm25Group
from ltr.features.feedback import CategoryGroup, FeedbackGroup
from ltr.features.group import FeatureGroup
from ltr.features.latent import LatentGroup
from ltr.features.letor import LetorGroup
from ltr.features.lexical import LexicalGroup
from ltr.features.memory import MemoryGroup
from ltr.features.proximity import ProximityGroup
from ltr.features.question import PopularityGroup, QuestionGroup
from ltr.features.ratings import IrtGroup, TrueSkillGroup
from ltr.features.semantic import DEFAULT_MODEL, SemanticGroup
from ltr.features.translation import TranslationGroup
from ltr.index.reader import Index

GroupType = type[FeatureGroup]
# A group's name, `file.py:Class`, a TOML file that lists such entries, or the class itself.
GroupChoice = str | Path | GroupType

DEFAULT_GROUPS: tuple[GroupType, ...] = (
    Bm25Group,
    LetorGroup,
    QuestionGroup,
    LexicalGroup,
    ProximityGroup,
    TranslationGroup,
    LatentGroup,
    CategoryGroup,
    PopularityGroup,
    MemoryGroup,
    AudienceGroup,
    TrueSkillGroup,
    IrtGroup,
)
_ALL_GROUPS: tuple[GroupType, ...] = (*DEFAULT_GROUPS, FeedbackGroup, SemanticGroup)
_BUILT_IN = {group.name: group for group in _ALL_GROUPS}
_registered: dict[str, GroupType] = {}


def register_group(group: GroupType) -> GroupType:
    """Make a group of your own known by its name in this process. Works as a decorator."""
    name = getattr(group, "name", "")
    if not name.isidentifier() or _BUILT_IN.get(name, group) is not group:
        raise InputError(f"{group.__name__} needs a `name` of its own, spelt like a variable")
    if name not in _BUILT_IN:
        _registered[name] = group
    return group


def choose_groups(
    choices: Sequence[GroupChoice], without: Sequence[str] = (), *, semantic: bool = False
) -> list[GroupType]:
    chosen = [group for choice in choices for group in _groups_of(choice)]
    chosen += [SemanticGroup] * semantic
    dropped = {group for name in without for group in _groups_of(name)}
    groups = [group for group in dict.fromkeys(chosen) if group not in dropped]
    if not groups:
        raise InputError("no feature group is left; name at least one with --features")
    return groups


def list_features(
    choices: Sequence[GroupChoice] = ("default",),
    without: Sequence[str] = (),
    *,
    semantic: bool = False,
) -> pd.DataFrame:
    """`number` (as in an exported file), `group`, `feature`, `needs`, `description`."""
    rows = [
        (group.name, feature.name, feature.needs or "", feature.description)
        for group in choose_groups(choices, without, semantic=semantic)
        for feature in group.features()
    ]
    numbers = pd.RangeIndex(1, len(rows) + 1, name="number")
    return pd.DataFrame(rows, numbers, ["group", "feature", "needs", "description"])


def make_groups(
    types: Sequence[GroupType], index: Index, semantic: str | None
) -> list[FeatureGroup]:
    return [
        group(index, semantic or DEFAULT_MODEL)
        if issubclass(group, SemanticGroup)
        else group(index)
        for group in types
    ]


def source_of(group: GroupType) -> str | None:
    """`file.py:Class` for a user's group that another process can load without side effects."""
    if group.name in _BUILT_IN or group.__module__ == "__main__":
        return None
    if "<locals>" in group.__qualname__:
        return None
    return f"{Path(inspect.getfile(group)).resolve()}:{group.__qualname__}"


def digest_of(source: str | None) -> str | None:
    """Of the file that defines a user's group."""
    path = Path((source or "").rpartition(":")[0])
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def saved_group(name: str, source: str | None) -> GroupType:
    if known := _BUILT_IN.get(name) or _registered.get(name):
        return known
    if source is None:
        raise InputError(
            f"the model uses the feature group {name!r}, which was defined in the program that "
            "trained it; pass it to ltr.register_group first, or keep it in a file of its own"
        )
    return _load_group(source, Path())


def _groups_of(choice: GroupChoice, folder: Path = Path()) -> Sequence[GroupType]:
    if isinstance(choice, type):
        return [register_group(choice)]
    name = str(choice).strip()
    if name == "default":
        return DEFAULT_GROUPS
    if known := _BUILT_IN.get(name) or _registered.get(name):
        return [known]
    if ".py:" in name:
        return [_load_group(name, folder)]
    if name.endswith(".toml"):
        path = folder / name
        return [group for entry in _read_set(path) for group in _groups_of(entry, path.parent)]
    raise InputError(
        f"there is no feature group {name!r}; use {', '.join(_BUILT_IN)}, default, "
        "FILE.toml or FILE.py:Class"
    )


def _read_set(path: Path) -> list[str]:
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("groups")
    except ValueError as error:
        raise InputError(f"{path}: not UTF-8 TOML: {error}") from error
    names = isinstance(entries, list) and all(isinstance(entry, str) for entry in entries)
    if not entries or not names or any(entry.endswith(".toml") for entry in entries):
        raise InputError(f'{path}: needs a list of groups, such as groups = ["bm25", "letor"]')
    return list(entries)


def _load_group(source: str, folder: Path) -> GroupType:
    file, _, class_name = source.rpartition(":")
    path = (folder / file).resolve()
    specification = importlib.util.spec_from_file_location(f"ltr_group_{path.stem}", path)
    if specification is None or specification.loader is None or not path.is_file():
        raise InputError(f"{path}: no such file, so the feature group {class_name} cannot load")
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    group = getattr(module, class_name, None)
    if not (isinstance(group, type) and issubclass(group, FeatureGroup)):
        raise InputError(f"{path}: defines no subclass of ltr.FeatureGroup named {class_name}")
    return register_group(group)
