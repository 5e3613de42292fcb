"""The one migration of a workspace from format 1, which the first release wrote.

The old index is moved aside in one step, and deleted only when all else is done. Until then its
presence marks the migration as unfinished, so the next command carries on after a crash.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ltr.errors import InputError
from ltr.progress import log

if TYPE_CHECKING:
    import pandas as pd

    from ltr.index.writing.batches import QuestionBatch


def migrate(workspace: Path) -> None:
    """Bring `workspace` to today's format. This costs next to nothing if it is there already."""
    index, old = workspace / "index", workspace / "index.format-1"
    options, models = workspace / "workspace.json", workspace / "models"

    def is_unfinished() -> bool:
        manifests = index / "manifest.json", options, *models.glob("*.json")
        return old.exists() or any(map(_format_1, manifests))

    if not is_unfinished():
        return
    from filelock import FileLock

    from ltr.index.reader import open_index
    from ltr.learn.models.upgrade import upgrade_models
    from ltr.storage import FORMAT, discard, write_manifest

    try:
        with FileLock(workspace / "migration.lock"):
            if not is_unfinished():  # Another process has done it meanwhile.
                return
            if _format_1(index / "manifest.json"):
                discard(old)
                index.rename(old)
            if old.exists() and not (index / "manifest.json").exists():
                log.info("%s is from an earlier version of ltr, and is upgraded once.", workspace)
                _migrate_index(old, index)
            has_index = (index / "manifest.json").exists()
            upgrade_models(models, open_index(index) if has_index else None)
            if content := _format_1(options):
                write_manifest(options, FORMAT, {"options": content["options"]})
            discard(old)
    except PermissionError as error:
        raise InputError(
            f"{workspace}: an earlier version of ltr wrote this, and it cannot be upgraded while "
            "it is read-only; run one command on a writable copy"
        ) from error


def _format_1(manifest: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError), manifest.open("rb") as file:
        if b'"format": 1,' in (start := file.read(32)):
            content: dict[str, Any] = json.loads(start + file.read())
            return None if "checksum" in content else content
    return None


def _migrate_index(old: Path, folder: Path) -> None:
    """Analyse the stored text again, so that this works even if the data files are gone."""
    from ltr.index.format.paths import IndexPaths, writing
    from ltr.index.writing.edits import Edits
    from ltr.index.writing.publish import publish, write_spares
    from ltr.index.writing.rebuild import index_batches
    from ltr.index.writing.source import describe_place
    from ltr.text.analyser import AnalyserSettings

    paths, manifest = IndexPaths(folder.resolve()), _format_1(old / "manifest.json") or {}
    overlay = _format_1(old / "generations" / manifest["generation"] / "overlay.json")
    if overlay is None:
        log.warning("The list of changes by hand is damaged; repeat any --add and --remove.")
        overlay = {"overridden": {}, "added": {}}
    stored = list(_added_questions(old, overlay["added"]))
    added = list(map(_published, stored))
    added_ids = dict.fromkeys((key for frame in added for key in frame["question_id"]), "")
    drafts = {key for frame in stored for key in frame["question_id"]} - added_ids.keys()
    removed = overlay["overridden"].keys() - overlay["added"].keys() | drafts
    edits = Edits(dict.fromkeys(sorted(removed), ""), added_ids)
    # The options name the data relatively, so they know its place even if the project has moved.
    options = (_format_1(old.with_name("workspace.json")) or {}).get("options", {})
    data = old.resolve().parents[1] / options.get("data", manifest["source"]["path"])
    source, lost = manifest["source"] | describe_place(data, paths.folder), []

    def data_batches() -> Iterator["QuestionBatch"]:
        for name in manifest["data_segments"]:
            if batch := _read_segment(old, name):
                yield batch._replace(questions=_published(batch.questions))
            else:
                lost.append(name)

    with writing(paths):
        settings = AnalyserSettings(**manifest["settings"])
        batches = edits.applied_to(data_batches(), always_keep=True)
        new = index_batches(paths, settings, source, batches, added, edits)
        if lost:  # The next command reads the data again, and takes the edits from this spare copy.
            write_spares(paths, replace(new, source=new.source | {"stamps": [], "digests": []}))
        else:  # Models name the generation that they were trained on, so it keeps its name.
            publish(paths, replace(new, generation=manifest["generation"]))


def _published(questions: "pd.DataFrame") -> "pd.DataFrame":
    """The first release also indexed the rows whose status marks them as drafts."""
    from ltr.data.questions.publication import says_unpublished

    statuses = questions["status"]
    return questions[~statuses.isin(list(filter(says_unpublished, statuses.unique())))]


def _added_questions(old: Path, segment_of: dict[str, str]) -> Iterator["pd.DataFrame"]:
    for name in dict.fromkeys(segment_of.values()):
        if batch := _read_segment(old, name):
            yield batch.questions[batch.questions["question_id"].map(segment_of) == name]


def _read_segment(old: Path, name: str) -> "QuestionBatch | None":
    import pyarrow as pa

    from ltr.index.format.segment import LISTING_COLUMNS
    from ltr.index.format.stored import COLUMNS
    from ltr.index.ragged import starts_of
    from ltr.index.writing.batches import QuestionBatch, stored_listings

    path = old / "segments" / f"{name}.arrow"
    try:
        row = pa.ipc.open_file(path.read_bytes()).get_batch(0)
        row.validate(full=True)
        snippets = row["terms"].values.take(row["snippet_tokens"].values)
    except (FileNotFoundError, pa.ArrowException):
        log.warning("%s is damaged, so its questions must be read or added again.", path)
        return None
    questions = pa.table({column: row[column].values for column in COLUMNS}).to_pandas()
    listings = {column: row[column].values.to_numpy() for column in LISTING_COLUMNS}
    starts = starts_of(row["snippet_tokens_sizes"].values.to_numpy())
    return QuestionBatch(questions, stored_listings(listings, snippets, starts))
