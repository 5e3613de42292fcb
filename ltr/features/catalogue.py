"""Which groups there are, and how a user names a choice of them or adds their own."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ltr.errors import InputError
from ltr.features.audience import AudienceGroup
from ltr.features.cooccurrence import LatentGroup, TranslationGroup
from ltr.features.feedback import CategoryGroup, FeedbackGroup
from ltr.features.group import FeatureGroup
from ltr.features.letor import LetorGroup
from ltr.features.lexical import Bm25Group, LexicalGroup
from ltr.features.memory import MemoryGroup
from ltr.features.proximity import ProximityGroup
from ltr.features.question import PopularityGroup, QuestionGroup
from ltr.features.ratings import IrtGroup, TrueSkillGroup
from ltr.features.semantic import DEFAULT_MODEL, SemanticGroup
from ltr.features.vectors import VectorsGroup
from ltr.index.reader import Index
from ltr.plugins import is_loaded, is_source, load_class
from ltr.public import public

GroupType = type[FeatureGroup]
# A group's name, `file.py:Class`, a TOML file that lists such entries, or the class itself.
GroupChoice = str | Path | GroupType

DEFAULT_GROUPS: tuple[GroupType, ...] = (
    Bm25Group,
    LetorGroup,
    QuestionGroup,
    LexicalGroup,
    ProximityGroup,
    LatentGroup,
    CategoryGroup,
    PopularityGroup,
    MemoryGroup,
    AudienceGroup,
    TrueSkillGroup,
    IrtGroup,
    VectorsGroup,
)
_ALL_GROUPS: tuple[GroupType, ...] = (
    *DEFAULT_GROUPS,
    FeedbackGroup,
    TranslationGroup,
    SemanticGroup,
)
_BUILT_IN = {group.name: group for group in _ALL_GROUPS}
_registered: dict[str, GroupType] = {}


@public
def register_group(group: GroupType) -> GroupType:
    """Make `group`, a subclass of `FeatureGroup`, known by its name in this process.

    A class from a script or notebook needs this before a model that uses it is loaded. It works
    as a decorator.
    """
    name = getattr(group, "name", "") if issubclass(group, FeatureGroup) else ""
    if not name.isidentifier() or _BUILT_IN.get(name, group) is not group:
        raise InputError(
            f"{group.__name__} must be a FeatureGroup with its own `name`, spelt like a variable"
        )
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


@public
def list_features(
    choices: Sequence[GroupChoice] = ("default",),
    without: Sequence[str] = (),
    *,
    semantic: bool = False,
) -> pd.DataFrame:
    """A row for each feature: `number` (as exported), `group`, `feature`, `needs`, `description`.

    Args:
        choices: Groups: names, "default", "FILE.py:Class", TOML files that list these, or classes.
        without: The names of groups to leave out.
        semantic: Whether to add the encoder's group.
    """
    rows = [
        (group.name, feature.name, feature.needs or "", feature.description)
        for group in choose_groups(choices, without, semantic=semantic)
        for feature in group.features()
    ]
    numbers = pd.RangeIndex(1, len(rows) + 1, name="number")
    return pd.DataFrame(rows, numbers, ["group", "feature", "needs", "description"])


def make_groups(
    types: Sequence[GroupType], index: Index, encoder: str | None = None
) -> list[FeatureGroup]:
    """`encoder` is for a model of format 1, whose group `semantic` does not name its own."""
    return [
        group(index, encoder or DEFAULT_MODEL) if issubclass(group, SemanticGroup) else group(index)
        for group in types
    ]


def saved_group(name: str, source: str | None) -> GroupType:
    """The class of a group that a model names. A user's file is read again, in case of edits."""
    known = _BUILT_IN.get(name) or _registered.get(name)
    if source and (known is None or is_loaded(known)):
        return _load_group(source, Path())
    if known is None:
        raise InputError(
            f"the model uses the feature group {name!r}, which was defined in the program that "
            "trained it; pass it to ltr.register_group first, or keep it in a file of its own"
        )
    return known


def _groups_of(choice: GroupChoice, folder: Path = Path()) -> Sequence[GroupType]:
    if isinstance(choice, type):
        return [register_group(choice)]
    name = str(choice).strip()
    if name == "default":
        return DEFAULT_GROUPS
    if known := _BUILT_IN.get(name) or _registered.get(name):
        return [known]
    if is_source(name):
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
    group = load_class(source, "feature group", ["features", "compute"], folder)
    if not issubclass(group, FeatureGroup):
        raise InputError(f"{source} must be a subclass of ltr.FeatureGroup")
    return register_group(group)
