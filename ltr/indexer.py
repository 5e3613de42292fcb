"""Keeps a workspace's index in step with its data, and remembers how that data is read."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder, open_folder
from ltr.data.questions.lasting_ids import DERIVED_ID, fingerprints
from ltr.errors import DamagedError, InputError
from ltr.index.format.paths import IndexPaths
from ltr.index.reader import Index, open_index
from ltr.index.writing.build import build_index, is_current, stored_settings, surviving_questions
from ltr.text.analyser import AnalyserSettings
from ltr.text.synonyms import Synonyms
from ltr.workspace_options import SPARE_NAME, Options, is_saved_twice


class Indexer:
    """`given` holds the options of this command. They are saved once an index is built on them."""

    def __init__(self, workspace: Path, given: Options) -> None:
        self.folder = workspace / "index"
        self._workspace, self._given = workspace, given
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
        self.options = self._saved.updated(self._given)

    def data(self) -> DataFolder:
        options = self.options
        if options.data is None and not options.data_path.exists():
            raise InputError("there is no folder ./data; name yours with --data, or try `ltr demo`")
        data = open_folder(options.data_path, encoding=options.encoding, columns=options.columns)
        data.earlier = self._earlier_questions
        if options.last_change:
            data.version = f"{data.version}, as of {options.last_change}"
        return data

    def data_if_any(self) -> DataFolder | None:
        """None where the workspace has been taken to a machine without its data."""
        is_gone = self._saved.data and not self._given.data and not self.options.data_path.exists()
        return None if is_gone else self.data()

    def synonyms(self, index: Index) -> Synonyms | None:
        file = self.options.synonyms
        return Synonyms(file.content, index.analyser) if file else None

    def build(self, scheduler: str | None = None, replace: bool = False) -> Index:
        """Check and mend every file, and follow any change to the data or the word files."""
        self.options = self._saved.with_word_files_read_again(self._given).updated(self._given)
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
    ) -> Index:
        from ltr.data.questions.edits import read_edits
        from ltr.index.writing.update import update_index

        columns = self.options.columns_with(columns)

        def attempt() -> Index:
            self.catch_up()
            known = self._indexed_ids, self._earlier_questions, self.options.conventions
            added, removed = read_edits(add, remove, encoding, columns, *known)
            self._remember_removed(removed)
            was_removed = IndexPaths(self.folder).read_manifest().removed.keys()
            index = update_index(self.folder, add=added, remove=removed)
            # OpenLiveQ's listings left with a removed question, and only the data has them now.
            if index.source_kind == "openliveq" and was_removed - index.manifest.removed.keys():
                return build_index(
                    self.data_if_any(), self.folder, self._settings(), read_again=True
                )
            return index

        try:
            return attempt()
        except DamagedError:  # An update changes nothing before it finds damage.
            self._build()
            return attempt()

    def _earlier_questions(self, like: pd.DataFrame | None) -> pd.DataFrame | None:
        """The questions whose ids were made from their text, also those that were removed.

        With `like`, only those that a search finds for these rows, which is quick at any size.
        """
        if like is None:
            frames = list(surviving_questions(self.folder))
        else:
            from ltr.index.scoring.search import top_k

            index = open_index(self.folder)
            texts = like["title"] + "\n" + like["body"]
            queries = (index.term_ids(index.analyser.analyse(text).words) for text in texts)
            found = [top_k(index, terms, np.ones(len(terms)), 20)[0] for terms in queries]
            frames = [index.questions(np.unique(np.concatenate(found)))]
        if not frames:
            return None
        rows = pd.concat(frames, ignore_index=True)
        rows = rows[rows["question_id"].str.fullmatch(DERIVED_ID)].reset_index(drop=True)
        known = pd.concat([fingerprints(rows), rows[["title", "body", "best_answer"]]], axis=1)
        removed = pd.DataFrame(list(self._saved.removed or ()), dtype="str")
        return pd.concat([known, removed], ignore_index=True).drop_duplicates("question_id")

    def _remember_removed(self, ids: Sequence[str]) -> None:
        """A question without an id of its own must stay removed when its row is edited."""
        if derived := [name for name in ids if re.fullmatch(DERIVED_ID, name)]:
            index = open_index(self.folder)
            docs = index.docs_of(derived)
            marks = fingerprints(index.questions(docs[docs >= 0])).replace({np.nan: None})
            removed = [*marks.to_dict("records"), *(self._saved.removed or ())]
            changed(self.options, removed=removed).save(self._workspace)

    def _indexed_ids(self) -> "pd.Series[str]":
        index = open_index(self.folder)
        return index.question_ids(np.arange(index.size))

    def _build(self, scheduler: str | None = None, replace: bool = False) -> Index:
        data, settings = self.data_if_any(), self._settings()
        index = build_index(data, self.folder, settings, scheduler=scheduler, replace=replace)
        if data and (table := data.question_table).conventions:  # It was read to its end.
            self.options = changed(
                self.options, next_change=data.next_change(), conventions=table.conventions
            )
        if self.options != self._saved or not is_saved_twice(self._workspace):
            # A workspace on a read-only disk can still be searched.
            with suppress(PermissionError):
                self.options.save(self._workspace)
                self.refresh()
        return index

    def _settings(self) -> AnalyserSettings:
        if file := self.options.user_dictionary:
            return AnalyserSettings(self.options.language, file.content or None)
        stored = stored_settings(self.folder)
        return AnalyserSettings(self.options.language, stored.user_dictionary if stored else None)
