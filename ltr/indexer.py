"""Keeps a workspace's index in step with its data, and remembers how that data is read."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder, open_folder
from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths, writing
from ltr.index.reader import Index, open_index
from ltr.index.writing.build import build_index, is_current, surviving_manifest
from ltr.index.writing.edits import KnownQuestions
from ltr.index.writing.source import is_same_collection
from ltr.text.analyser import AnalyserSettings
from ltr.text.synonyms import Synonyms
from ltr.workspace_options import SPARE_NAME, Options, is_saved_twice


class Indexer:
    """`given` holds the options of this command. They are saved once an index is built on them."""

    def __init__(self, workspace: Path, given: Options) -> None:
        self.folder = workspace / "index"
        self._workspace, self._given = workspace, given
        self._paths = IndexPaths(self.folder.resolve())
        self.refresh(repair=True)

    def refresh(self, *, repair: bool = False) -> None:
        """Read the saved options, which another process may have changed.

        If they are damaged, `repair` takes their spare copy, and the next build saves them again.
        """
        try:
            self._saved = Options.load(self._workspace)
        except DamagedError:
            self._saved = Options()
            with suppress(DamagedError):
                self._saved = Options.load(self._workspace, SPARE_NAME)
            if not repair or (self._saved.data is None and self._given.data is None):
                raise
        self._choose_options(self._saved)

    def _choose_options(self, saved: Options) -> None:
        """Another collection is read afresh, but one that has only moved is read as before."""
        self.options, self._is_another = saved.updated(self._given), False
        if self._given.data not in (None, saved.data) and (old := surviving_manifest(self._paths)):
            self._is_another = True
            with suppress(InputError):
                self._is_another = not is_same_collection(self._paths, old, self.data())
            if self._is_another:
                self.options = saved.for_another_collection().updated(self._given)

    def data(self, *, afresh: bool = False) -> DataFolder:
        """Unless `afresh`, it is read by what the index remembers of earlier readings."""
        options = self.options
        if options.data is None and not options.data_path.exists():
            raise InputError("there is no folder ./data; name yours with --data, or try `ltr demo`")
        old = None if afresh or self._is_another else surviving_manifest(self._paths)
        reading = {name: getattr(options, name) for name in ("encoding", "columns", "sheets")}
        data = open_folder(options.data_path, **reading)
        memory = old.source.get("memory", {}) if old else {}
        return dataclasses.replace(data, removed_by=options.removed_by, memory=memory)

    def data_if_any(self) -> DataFolder | None:
        """None where the workspace has been taken to a machine without its data."""
        is_gone = self._saved.data and not self._given.data and not self.options.data_path.exists()
        return None if is_gone else self.data()

    def synonyms(self, index: Index) -> Synonyms | None:
        file = self.options.synonyms
        return Synonyms(file.content, index.analyser) if file else None

    def build(self, scheduler: str | None = None, replace: bool = False) -> Index:
        """Check and repair every file, and follow any change to the data or the word files."""
        self._choose_options(self._saved.with_word_files_read_again(self._given))
        return self._build(scheduler, replace)

    def catch_up(self) -> None:
        """Build the index only if there is none, or it is behind its data or these options."""
        is_behind = not is_current(self.data_if_any(), self.folder, self._settings())
        if is_behind or self.options != self._saved:
            self._build()

    def update(
        self,
        add: pd.DataFrame | Path | str | None,
        remove: Sequence[str],
        encoding: str | None,
        columns: Mapping[str, str] | None,
        sheets: Sequence[str] | None = None,
    ) -> Index:
        from ltr.data.questions.table import read_added
        from ltr.index.writing.update import update_index

        def attempt() -> Index:
            self.catch_up()
            old, added, removed = self._paths.read_manifest(), list[pd.DataFrame](), list(remove)
            if add is not None:
                source = add if isinstance(add, pd.DataFrame) else Path(add)
                reading = self.options.columns_with(columns), encoding, sheets or ()
                table, added = read_added(source, old.source.get("memory", {}), *reading)
                known = KnownQuestions(self._paths, old)
                added = added if table.has_ids else known.with_lasting_ids(added)
                added = [b.assign(question_id=self._meant(b["question_id"])) for b in added]
                # A row that comes marked as unpublished takes its published version out.
                removed += known.ids_of(table.withheld)
            index = update_index(self.folder, add=added, remove=self._meant(removed).tolist())
            # OpenLiveQ's listings left with a removed question, and only the data has them now.
            if index.source_kind == "openliveq" and old.removed.keys() - index.manifest.removed:
                data = self.data_if_any()
                return build_index(data, self.folder, self._settings(), read_again=True)
            return index

        with writing(self._paths):  # New ids are chosen from the index, so it must not change.
            try:
                return attempt()
            except DamagedError:  # An update changes nothing before it finds damage.
                self._build()
                return attempt()

    def _meant(self, given: "Sequence[str] | pd.Series[str]") -> "pd.Series[str]":
        """A spreadsheet writes 7 as 7.0, but where the collection's ids have dots, 7.0 is an id."""
        ids = pd.Series(given, dtype="str")
        if len(ids) and ids.str.fullmatch(r"-?\d+\.0").all():
            index = open_index(self.folder)
            if not index.question_ids(np.arange(index.size)).str.contains(".", regex=False).any():
                return ids.str.removesuffix(".0")
        return ids

    def _build(self, scheduler: str | None = None, replace: bool = False) -> Index:
        data, settings, old = self.data_if_any(), self._settings(), surviving_manifest(self._paths)
        if data and old and not is_same_collection(self._paths, old, data, replace):
            data = self.data(afresh=True)
        elif data and old and "upgraded" in data.memory:
            from ltr.index.writing.upgrade import memory_of_release

            data = dataclasses.replace(data, memory=memory_of_release(data, self._paths, old))
        index = build_index(data, self.folder, settings, scheduler=scheduler, replace=replace)
        if self.options != self._saved or not is_saved_twice(self._workspace):
            # A workspace on a read-only disk can still be searched.
            with suppress(PermissionError):
                self.options.save(self._workspace)
                self.refresh()
        return index

    def _settings(self) -> AnalyserSettings:
        if file := self.options.user_dictionary:
            return AnalyserSettings(self.options.language, file.content or None)
        old = surviving_manifest(self._paths)
        entries = old.settings.user_dictionary if old else None
        return AnalyserSettings(self.options.language, entries)
