"""What lasts when the index is rebuilt from the data files: ids, and the changes by hand.

Those are the questions that were added or removed with `ltr index --add` and `--remove`.
A removal lasts until the question is added again by name. A question that was added or replaced
lasts until the text of the data's own row for its id is edited, added or deleted, or that row is
found to be unpublished.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from ltr.data.folder import DataFolder
from ltr.data.questions.answers import FACTS
from ltr.data.questions.table import DERIVED_ID, WORDING, hashes_of
from ltr.errors import InputError
from ltr.index.format.paths import IndexPaths, Manifest
from ltr.index.format.segment import Segment, SegmentFile, is_whole
from ltr.index.format.words import FIELDS
from ltr.index.keys import content_name, hash_strings
from ltr.index.reader import Index
from ltr.index.writing.analysis import QuestionBatch, batches_of
from ltr.progress import log


def row_digests(questions: pd.DataFrame) -> dict[str, str]:
    """`WORDING:CONTENT` for each id. Counts, dates and the status change by themselves."""
    rows = zip(*(questions[name] for name in (*FIELDS, "category")), strict=True)
    texts = (["".join(normalize("NFKC", text).split()) for text in row] for row in rows)
    digests = map("{}:{}".format, hashes_of(questions, WORDING), map(content_name, texts))
    return dict(zip(questions["question_id"], digests, strict=True))


def _wording(digest: str) -> str:
    """It is "" in a digest from release 0.2, which has only the content."""
    return digest.rpartition(":")[0]


def _is_same(digest: str, other: str) -> bool:
    return digest.rpartition(":")[2] == other.rpartition(":")[2]


def some_ids(ids: Sequence[str]) -> str:
    return f"{len(ids):,} {'id' if len(ids) == 1 else 'ids'}, such as {ids[0]!r}"


def stored_questions(
    paths: IndexPaths, manifest: Manifest, files: Iterable[SegmentFile]
) -> Iterator[pd.DataFrame]:
    """The questions of those segments that can still be read, even if the index is damaged."""
    for file in files:
        copies = paths.segments / file.name, paths.spare / file.name
        if path := next(filter(is_whole, copies), None):
            yield Segment.read(path).questions(manifest.columns)


@dataclass
class KnownQuestions:
    """The questions that an index holds or has removed, by their wording. It reads them all."""

    paths: IndexPaths
    manifest: Manifest | None

    @cached_property
    def indexed(self) -> dict[str, str]:
        """The digest of each indexed question."""
        old = self.manifest
        frames = stored_questions(self.paths, old, old.segments) if old else ()
        return {key: digest for frame in frames for key, digest in row_digests(frame).items()}

    @cached_property
    def _ids(self) -> dict[str, list[str]]:
        """The ids of each digest, and of each wording. The indexed ones come first."""
        edited = self.manifest.replaced | self.manifest.removed if self.manifest else {}
        ids = defaultdict(list)
        for key, digest in [*self.indexed.items(), *edited.items()]:
            ids[digest].append(key)
            ids[_wording(digest)].append(key)
        return ids

    def ids_of(self, rows: Iterable[tuple[str, str]]) -> list[str]:
        """The ids that some unpublished rows stand for. Each has an id or "", and a wording."""
        return [key for own, wording in rows for key in ([own] if own else self._ids[wording])]

    def with_lasting_ids(self, frames: Iterable[pd.DataFrame]) -> list[pd.DataFrame]:
        """Give each row that had no id that of the known question with the same wording."""
        frames, digests = list(frames), dict[str, str]()
        for frame in frames:
            digests |= row_digests(frame[frame["question_id"].str.fullmatch(DERIVED_ID)])
        taken = {key for frame in frames for key in frame["question_id"] if key not in digests}
        ids: dict[str, str] = {}
        # Where questions share a wording, those whose answers are unchanged choose first.
        for part in (str, _wording):
            for own in [key for key in digests if key not in ids]:
                if free := [key for key in self._ids[part(digests[own])] if key not in taken]:
                    ids[own] = own if own in free else free[0]
                    taken.add(ids[own])
        for own in [key for key in digests if key not in ids]:
            ids[own] = own
            # Release 0.2 let a question with a new wording keep the id of its old one.
            while ids[own] in taken or ids[own] in self.indexed:
                (ids[own],) = hashes_of(pd.DataFrame({"id": [ids[own]]}), ["id"])
        return [
            frame.assign(question_id=pd.array([ids.get(k, k) for k in frame["question_id"]], "str"))
            for frame in frames
        ]


@dataclass
class Edits:
    """Each id has the digest of the data's own row, or "" if the data had none."""

    removed: dict[str, str] = field(default_factory=dict)
    added: dict[str, str] = field(default_factory=dict)

    def applied_to_data(
        self, data: DataFolder, source: dict[str, Any], known: KnownQuestions
    ) -> Iterator[QuestionBatch]:
        """Yield the data's rows as they are to be indexed.

        Afterwards `source` has what the reading settled, and `self` the changes that still apply.
        """
        old = known.manifest.source if known.manifest else {}
        frames: Iterable[pd.DataFrame] = data.question_batches()
        first = list(islice(filter(len, frames), 1))
        if not first and not data.withheld:  # A failed export must not withdraw every question.
            raise InputError(
                f"{data.path}: there are no questions to index, so any earlier ones stay in use; "
                "check the files, or mark the rows as not published to withdraw them"
            )
        frames = chain(first, frames)
        if known.manifest and not data.has_ids:
            frames = known.with_lasting_ids(frames)
            _note_lost_ids(frames, known.indexed.keys() - self.added.keys(), known)
        # A row that differs only because the files are read in another way has not been edited.
        is_edited = old.get("digests") != source["digests"]
        always_keep = not is_edited or old.get("reading") != source["reading"]
        removed_by = data.removed_by if is_edited or data.removed_by == "wording" else "id"
        yield from self.applied_to(batches_of(frames), always_keep, known, removed_by)
        withheld = set(known.ids_of(data.withheld)) if self.added else set()
        # A digest shows that the data has a published row with this id too.
        self._give_way([key for key in self.added if key in withheld and not self.added[key]])
        source |= {"memory": data.new_memory(), "next_change": data.next_change()}

    def applied_to(
        self,
        batches: Iterable[QuestionBatch],
        always_keep: bool = True,
        known: KnownQuestions | None = None,
        removed_by: str | None = "id",
    ) -> Iterator[QuestionBatch]:
        """Yield the batches without the removed and replaced rows.

        With `always_keep`, an added question is kept even if the data's row for it has changed.
        """
        changed, removed_keys = [*self.removed, *self.added], hash_strings(self.removed)
        now, moved = dict.fromkeys(changed, ""), dict[str, str]()
        for questions, listings in batches:
            digests = row_digests(questions[questions["question_id"].isin(changed)])
            now |= digests
            hidden = {
                k for k in digests if always_keep or _is_same(self.added.get(k, now[k]), now[k])
            }
            if known and removed_by != "id":
                moved |= self._moved(questions, known)
            if removed_by == "wording":
                hidden = {key for key in hidden if not self._is_reworded(key, now)} | {*moved}
            is_removed = np.isin(listings["listed_keys"].to_numpy(), removed_keys)
            yield QuestionBatch(
                questions[~questions["question_id"].isin(hidden)] if hidden else questions,
                listings.filter(~is_removed) if is_removed.any() else listings,
            )
        self._settle_removed(now, moved, removed_by)
        self._give_way(
            [k for k, d in self.added.items() if not (always_keep or _is_same(d, now[k]))]
        )
        self.added = {key: now[key] for key in self.added}

    def _is_reworded(self, key: str, now: Mapping[str, str]) -> bool:
        wordings = _wording(self.removed.get(key, "")), _wording(now[key])
        return all(wordings) and wordings[0] != wordings[1]

    def _moved(self, questions: pd.DataFrame, known: KnownQuestions) -> dict[str, str]:
        """The rows that have a removed question's wording under another id."""
        wordings = {_wording(digest) for digest in self.removed.values()} - {""}
        if not wordings:
            return {}
        alike = row_digests(questions[[key in wordings for key in hashes_of(questions, WORDING)]])
        alike = {k: d for k, d in alike.items() if _wording(self.removed.get(k, "")) != _wording(d)}
        # A duplicate may have been removed, and the question that it repeated has stayed.
        indexed = set(known.indexed.values()) if alike else set()
        stayed = set(map(_wording, indexed))
        removed = set(self.removed.values()) - indexed
        return {k: d for k, d in alike.items() if _wording(d) not in stayed or d in removed}

    def _settle_removed(
        self, now: Mapping[str, str], moved: dict[str, str], by: str | None
    ) -> None:
        reworded = [key for key in self.removed if self._is_reworded(key, now)]
        in_place = {_wording(now[key]) for key in self.removed if key not in reworded}
        returned = [key for key, digest in moved.items() if _wording(digest) not in in_place]
        if by is None and (reworded or returned):
            raise InputError(
                "a removed question's id and its wording have parted in the data "
                f"({some_ids(reworded + returned)}); if its ids never change, run `ltr index "
                "--removed-by id`, and if its rows are renumbered, `ltr index --removed-by wording`"
            )
        if by == "wording":  # The ids are free again, and the wordings are kept under their hashes.
            freed = {_wording(self.removed[key]): self.removed.pop(key) for key in reworded}
            found_again = set(map(_wording, moved.values()))
            kept = {
                k: d
                for k, d in (self.removed | freed).items()
                if now.get(k) or _wording(d) not in found_again
            }
            self.removed = kept | moved
        self.removed = {key: moved.get(key) or now.get(key) or d for key, d in self.removed.items()}

    def _give_way(self, overtaken: list[str]) -> None:
        if overtaken:
            text = "Changed in the data files since --add, so the files now decide: %s."
            log.warning(text, some_ids(overtaken))
        for key in overtaken:
            del self.added[key]


def _note_lost_ids(frames: list[pd.DataFrame], ids: set[str], known: KnownQuestions) -> None:
    now = {key for frame in frames for key in frame["question_id"]}
    if (lost := sorted(ids - now)) and now - known.indexed.keys():
        log.warning(
            "No published row has the wording of %s. A reworded question is a new one, without "
            "its clicks and judgments; an id column would keep them.",
            some_ids(lost),
        )


def current_answers(index: Index, answers: pd.DataFrame | None) -> pd.DataFrame | None:
    """The data's `answers`, with those that came inside a question in place of that question's."""
    if FACTS not in index.columns:
        return answers
    # The index's own segments stay readable, even if a server has changed the files meanwhile.
    files = enumerate(index.manifest.segments)
    segments = [index.segment(n) for n, file in files if answers is None or file.is_added]
    threads = {
        key: json.loads(facts)
        for frame in (segment.questions(["question_id", FACTS]) for segment in segments)
        for key, facts in zip(frame["question_id"], frame[FACTS], strict=True)
        if facts
    }
    rows = [answer | {"question_id": key} for key, thread in threads.items() for answer in thread]
    texts = ["question_id", "answer_id", "user_id"]
    kinds: dict[str, Any] = dict.fromkeys(texts, "str")
    kinds |= {"created_at": "M8[ns]", "accepted": bool, "score": float}
    given = pd.DataFrame(rows, columns=list(kinds)).astype(kinds).fillna(dict.fromkeys(texts, ""))
    if answers is None:
        return given if rows else None
    return pd.concat([answers[~answers["question_id"].isin(threads)], given], ignore_index=True)
