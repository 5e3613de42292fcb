"""The options that a workspace remembers: where its data is, and how to read it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from ltr.data.folder import check_columns
from ltr.data.layouts import joined_wishes
from ltr.errors import DamagedError, InputError
from ltr.progress import log
from ltr.storage import FORMAT, read_manifest, write_manifest

FILE_NAME = "workspace.json"
SPARE_NAME = "workspace.spare.json"  # A copy, from which `ltr index` repairs the first.


@dataclass(frozen=True)
class WordFile:
    """A synonym list or user dictionary. Its content is kept, so the file itself may go."""

    path: str
    encoding: str | None
    content: Any

    @classmethod
    def read(cls, kind: str, path: Path | str, encoding: str | None) -> Self:
        if kind == "synonyms":
            from ltr.text.synonyms import read_synonyms

            content: Any = read_synonyms(path, encoding=encoding)
        else:
            from ltr.text.user_dictionary import read_user_dictionary

            content = read_user_dictionary(path, encoding=encoding)
        return cls(str(Path(path).resolve()), encoding, content)


@dataclass(frozen=True)
class Options:
    """None stands for an option that was not given."""

    data: Path | None = None
    language: str | None = None
    encoding: str | None = None
    columns: Mapping[str, str] | None = None
    synonyms: WordFile | None = None
    user_dictionary: WordFile | None = None
    sheets: Sequence[str] | None = None
    removed_by: str | None = None  # What a removal follows: the question's "id", or its "wording".

    @classmethod
    def load(cls, workspace: Path, name: str = FILE_NAME) -> Self:
        path = workspace / name
        if not path.exists():
            return cls()
        try:
            saved = read_manifest(path, FORMAT)["options"]
            saved = {each.name: saved.get(each.name) for each in fields(cls)}
            words: dict[str, Any] = {
                k: WordFile(**saved[k]) for k in ("synonyms", "user_dictionary") if saved[k]
            }
            return cls(**saved | words | {"data": workspace.resolve().parent / saved["data"]})
        except (DamagedError, KeyError, TypeError) as error:
            raise DamagedError(
                f"{path}: it is damaged; mend it with `ltr index`. If that fails, add --data and "
                "any --columns, --encoding and --synonyms that you use"
            ) from error

    def save(self, workspace: Path) -> None:
        """Data beside the workspace is named relatively, so that a copy of both uses its own."""
        data, project = self.data_path, workspace.resolve().parent
        data = data.relative_to(project) if data.is_relative_to(project) else data
        options = asdict(self) | {"data": data.as_posix()}
        for name in (SPARE_NAME, FILE_NAME):
            write_manifest(workspace / name, FORMAT, {"options": options})

    @property
    def data_path(self) -> Path:
        return self.data or Path("data").resolve()

    @property
    def word_files(self) -> dict[str, WordFile]:
        files = {"synonyms": self.synonyms, "user_dictionary": self.user_dictionary}
        return {kind: file for kind, file in files.items() if file}

    def for_another_collection(self) -> "Options":
        """Only the site's own words still hold."""
        return Options(self.data, synonyms=self.synonyms, user_dictionary=self.user_dictionary)

    def updated(self, given: "Options") -> "Options":
        merged = replace(self, **{k: v for k, v in vars(given).items() if v is not None})
        merged = replace(merged, columns=self.columns_with(given.columns))
        # Naming the default encoding must not make the data look changed.
        is_default = re.fullmatch("(?i)utf[-_]?8(-sig)?", merged.encoding or "")
        return replace(merged, encoding=None) if is_default else merged

    def columns_with(self, given: Mapping[str, str] | None) -> Mapping[str, str] | None:
        """New mappings add to the remembered ones, so that a mark of drafts is never forgotten."""
        check_columns(given)
        old = self.columns or {}
        new = {name: joined_wishes(old.get(name, ""), wish) for name, wish in (given or {}).items()}
        return {**new, **{name: wish for name, wish in old.items() if name not in new}} or None

    def with_word_files_read_again(self, given: "Options") -> "Options":
        """The word files that are not `given` anew are read as they are now."""
        files: dict[str, Any] = {}
        for kind, file in self.word_files.items():
            if kind in given.word_files:
                continue
            if Path(file.path).exists():
                files[kind] = WordFile.read(kind, file.path, file.encoding)
            else:
                option = kind.replace("_", "-")
                log.info(
                    "%s is gone, so its words are kept; --%s names another.", file.path, option
                )
        return replace(self, **files)


def is_saved_twice(workspace: Path) -> bool:
    first, spare = workspace / FILE_NAME, workspace / SPARE_NAME
    return first.exists() and spare.exists() and first.read_bytes() == spare.read_bytes()


def remembered_paths(workspace: Path) -> tuple[Path, list[Path]]:
    """The workspace's data and its word files, as far as they can be known."""
    options = Options()
    with suppress(InputError):
        options = Options.load(workspace)
    return options.data_path.resolve(), [Path(file.path) for file in options.word_files.values()]
