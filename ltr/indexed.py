"""A data folder, the index that is kept in step with it, and the options for reading it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from ltr.data.folder import DataFolder, open_folder
from ltr.data.questions import conform_questions, read_question_batches
from ltr.errors import DamagedError, InputError
from ltr.index.build import build_index, follow_source, update_index
from ltr.index.layout import Layout
from ltr.index.reader import Index, open_index
from ltr.index.source import same_content
from ltr.progress import log
from ltr.storage import read_manifest, write_manifest
from ltr.text.analyser import AnalyserSettings, dictionary_version
from ltr.text.synonyms import Synonyms, read_synonyms

FORMAT = 1
_WORD_FILES = ("synonyms", "user_dictionary")
Table = pd.DataFrame | Path | str


class IndexedData:
    def __init__(
        self,
        path: Path | str = ".ltr",
        data: Path | str | None = None,
        *,
        language: str | None = None,
        user_dictionary: Path | str | None = None,
        synonyms: Path | str | None = None,
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        """An option that is left out keeps the value that this data was last indexed with."""
        self.path = Path(path)
        self._project = self.path.resolve().parent
        self._layout = Layout(self.path / "index")
        self._index: Index | None = None
        self._language = language
        named = {"synonyms": synonyms, "user_dictionary": user_dictionary}
        self._options: dict[str, Any] = {
            name: path and _word_file(name, str(Path(path).resolve()), encoding)
            for name, path in named.items()
        }
        # Beside word files, the encoding is theirs, unless the data is named too or is new.
        of_data = data or not any(named.values()) or not self._layout.manifest.exists()
        self._options |= {
            "data": data and str(Path(data).resolve()),
            "encoding": encoding if of_data else None,
            "columns": columns and dict(columns),
        }

    @property
    def data(self) -> DataFolder:
        options = self._current_options()
        if (
            "data" not in self._saved_options()
            and not Path(options["data"]).exists()
            and not self._options["data"]
        ):
            raise InputError("there is no folder ./data; name yours with --data, or try `ltr demo`")
        return open_folder(
            options["data"], encoding=options["encoding"], columns=options["columns"]
        )

    def index(
        self,
        *,
        scheduler: str | None = None,
        repair: bool = False,
        accept: Callable[[Index], object] = lambda index: None,
    ) -> Index:
        """The index, built first if there is none or it no longer matches its data.

        Only with `repair` is a damaged one replaced, and are word files read again. `accept` may
        refuse the index by raising, and a new one then leaves the workspace as it was.
        """
        if repair:
            self._read_word_files_again()
        options = self._current_options()
        settings, index = self._analyser_settings({}), None
        with suppress(*[InputError] if repair else []):
            manifest = self._layout.read_manifest() if self._layout.manifest.exists() else {}
            settings = self._analyser_settings(manifest)
            index = self._still_valid(manifest, settings)
        if index is None:

            def prepare(built: Index) -> None:
                accept(built)
                self._prepare(built)

            index = build_index(
                self.data, self._layout.folder, settings, scheduler=scheduler, prepare=prepare
            )
            log.info("Questions indexed: %s.", f"{index.size:,}")
        else:
            accept(index)
            if self.has_data and index is not self._index:
                follow_source(index, self.data)
        if options != self._saved_options():
            self._save_options(options)
        self._index = index
        return index

    def update(
        self,
        *,
        add: Table | None = None,
        remove: Sequence[str] = (),
        encoding: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Index:
        """Remove these ids, then add or replace these questions, without analysing the rest."""
        batches: Iterable[pd.DataFrame] = ()
        if isinstance(add, pd.DataFrame):
            batches = [conform_questions(add)]
        elif add is not None:
            columns = columns or self._current_options()["columns"]
            batches = read_question_batches(add, encoding=encoding, columns=columns)
        self.index()
        self._index = None
        return update_index(self._layout.folder, add=batches, remove=remove, prepare=self._prepare)

    def synonyms(self, index: Index) -> Synonyms | None:
        file = self._current_options()["synonyms"]
        return Synonyms(file["content"], index.analyser) if file else None

    @property
    def has_data(self) -> bool:
        """False where the workspace has been taken to a machine without its data."""
        return bool(self._options["data"]) or Path(self._current_options()["data"]).exists()

    def _prepare(self, index: Index) -> None:
        """What else a new index should hold before readers see it."""

    def _still_valid(self, manifest: Mapping[str, Any], settings: AnalyserSettings) -> Index | None:
        if not manifest or settings != AnalyserSettings(**manifest["settings"]):
            return None
        if manifest["dictionary"] != dictionary_version(str(settings.language)):
            log.warning("The index was built with another dictionary, so it is rebuilt.")
            return None
        index = self._index
        if index is None or index.generation != manifest["generation"]:
            index = open_index(self._layout.folder)
        if not self.has_data:
            if self._index is None:
                log.warning("%s is gone; using its index.", self._current_options()["data"])
        elif not index.matches(self.data):
            log.warning("The data's questions differ from those indexed, so the index is rebuilt.")
            return None
        return index

    def _analyser_settings(self, manifest: Mapping[str, Any]) -> AnalyserSettings:
        same_data = manifest and (self._is_same_data() or self._holds_this_data(manifest))
        language = self._language or (manifest["settings"]["language"] if same_data else None)
        file = self._current_options()["user_dictionary"]
        entries = file["content"] if file else manifest.get("settings", {}).get("user_dictionary")
        return AnalyserSettings(language, entries or None)

    def _read_word_files_again(self) -> None:
        for name in _WORD_FILES:
            file = self._saved_options().get(name)
            if file and not self._options[name] and Path(file["path"]).exists():
                self._options[name] = _word_file(name, file["path"], file["encoding"])

    def _holds_this_data(self, manifest: Mapping[str, Any]) -> bool:
        return same_content(manifest["source"], self.data)

    def _is_same_data(self) -> bool:
        return self._options["data"] in (None, self._saved_options().get("data"))

    def _current_options(self) -> dict[str, Any]:
        defaults = dict.fromkeys(self._options) | {"data": str(Path("data").resolve())}
        kept = self._saved_options()
        if not self._is_same_data():  # A site's own words outlast the name of its export.
            kept = {name: kept.get(name) for name in _WORD_FILES}
        return defaults | kept | {k: v for k, v in self._options.items() if v is not None}

    def _saved_options(self) -> dict[str, Any]:
        path = self.path / "workspace.json"
        if not path.exists():
            return {}
        try:
            options = read_manifest(path, FORMAT)["options"]
            return {**options, "data": str(self._project / options["data"])}
        except (DamagedError, KeyError, TypeError) as error:
            raise InputError(
                f"{path}: it is damaged; delete this file alone, and name --data again"
            ) from error

    def _save_options(self, options: Mapping[str, Any]) -> None:
        """Data beside the workspace is named relatively, so that a copy of both uses its own."""
        data = Path(options["data"])
        data = data.relative_to(self._project) if data.is_relative_to(self._project) else data
        content = {"options": {**options, "data": data.as_posix()}}
        write_manifest(self.path / "workspace.json", FORMAT, content)


def _word_file(name: str, path: str, encoding: str | None) -> dict[str, Any]:
    """Its content is kept too, so that the workspace does not depend on the file."""
    if name == "synonyms":
        content: object = read_synonyms(path, encoding=encoding)
    else:
        from ltr.text.user_dictionary import read_user_dictionary

        content = read_user_dictionary(path, encoding=encoding)
    return {"path": path, "encoding": encoding, "content": content}
