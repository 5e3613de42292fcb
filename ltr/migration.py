"""The one migration of a workspace, from the formats 1 and 2 of the releases 0.1 and 0.2.

The stored text is analysed again, so the data files are not needed. A marker file stays until all
is done, so the next command carries on after a crash or a full disk.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ltr.errors import DamagedError, InputError
from ltr.progress import log

if TYPE_CHECKING:
    import pandas as pd

    from ltr.index.writing.batches import QuestionBatch


def migrate(workspace: Path) -> None:
    """Bring `workspace` to today's format. This costs next to nothing if it is there already."""
    index, old = workspace / "index", workspace / "index.format-1"
    options, models = workspace / "workspace.json", workspace / "models"
    manifest, marker = index / "manifest.json", workspace / "migration.unfinished"

    def is_unfinished() -> bool:
        is_old = _stored(manifest, 2) or any(
            map(_stored, (manifest, options, *models.glob("*.json")))
        )
        return bool(is_old or old.exists() or marker.exists())

    if not is_unfinished():
        return
    from filelock import FileLock

    from ltr.learn.models.upgrade import upgrade_models
    from ltr.storage import discard
    from ltr.workspace_options import Options

    try:
        with FileLock(workspace / "migration.lock"):
            if not is_unfinished():  # Another process has done it meanwhile.
                return
            marker.touch()
            if _stored(manifest):
                discard(old)
                index.rename(old)
            if _stored(manifest, 2) or (old.exists() and not manifest.exists()):
                log.info("%s is from an earlier version of ltr, and is upgraded once.", workspace)
                _from_format_2(index) if manifest.exists() else _from_format_1(old, index)
            upgrade_models(models, index)
            if _stored(options) or _stored(options, 2):
                with suppress(DamagedError):  # `ltr index` repairs them from their spare copy.
                    Options.load(workspace).save(workspace)
            discard(old)
            marker.unlink()
    except PermissionError as error:
        raise InputError(
            f"{workspace}: an earlier version of ltr wrote this, and it cannot be upgraded while "
            "it is read-only; run one command on a writable copy"
        ) from error


def _stored(manifest: Path, version: int = 1) -> dict[str, Any] | None:
    """The content of a manifest, if it is in this format. Format 1 had no checksums."""
    with suppress(OSError, ValueError), manifest.open("rb") as file:
        if b'"format": %d,' % version in (start := file.read(32)):
            content: dict[str, Any] = json.loads(start + file.read())
            return content if ("checksum" in content) == (version > 1) else None
    return None


def _upgraded(source: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """`source` with what `ltr.index.writing.upgrade` needs when the data is next read."""
    conventions = options.get("conventions") or {}
    notes = {
        "marking_columns": conventions.get("marking_columns"),
        "removed_answers": [row["answer"] for row in options.get("removed") or () if row["answer"]],
    }
    reading = {name: value for name, value in source["reading"].items() if name != "version"}
    memory = {"upgraded": notes, "has_articles": conventions.get("has_articles", False)}
    return source | {"reading": reading, "memory": memory}


def _from_format_2(folder: Path) -> None:
    from ltr.index.format.paths import IndexPaths, writing
    from ltr.index.reader import open_index
    from ltr.index.writing.build import recover_added, surviving_manifest
    from ltr.index.writing.publish import erase_old_text, publish
    from ltr.index.writing.rebuild import rebuild

    paths = IndexPaths(folder.resolve())
    copies = (_stored(folder.with_name(f"workspace{n}.json"), 2) for n in ("", ".spare"))
    options = next(filter(None, copies), {}).get("options", {})
    wordings = {row["question_id"]: row["question"] for row in options.get("removed") or ()}
    with writing(paths):
        if (old := surviving_manifest(paths)) is None:
            return
        removed = {key: f"{wordings.get(key, '')}:{digest}" for key, digest in old.removed.items()}
        old = replace(old, source=_upgraded(old.source, options), removed=removed, dictionary="")
        try:
            publish(paths, rebuild(paths, None, old.settings, None, old, recover_added(paths, old)))
            erase_old_text(open_index(paths.folder))
        except DamagedError:  # The next command repairs it from the data.
            old.write(paths.manifest)


def _from_format_1(old: Path, folder: Path) -> None:
    from ltr.index.format.paths import IndexPaths, writing
    from ltr.index.writing.edits import Edits
    from ltr.index.writing.publish import publish, write_spares
    from ltr.index.writing.rebuild import index_batches
    from ltr.index.writing.source import describe_place
    from ltr.text.analyser import AnalyserSettings

    paths, manifest = IndexPaths(folder.resolve()), _stored(old / "manifest.json") or {}
    overlay = _stored(old / "generations" / manifest["generation"] / "overlay.json")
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
    options = (_stored(old.with_name("workspace.json")) or {}).get("options", {})
    data = old.resolve().parents[1] / options.get("data", manifest["source"]["path"])
    source, lost = _upgraded(manifest["source"], {}) | describe_place(data, paths.folder), []

    def data_batches() -> Iterator["QuestionBatch"]:
        for name in manifest["data_segments"]:
            if batch := _read_segment(old, name):
                yield batch._replace(questions=_published(batch.questions))
            else:
                lost.append(name)

    with writing(paths):
        settings = AnalyserSettings(**manifest["settings"])
        batches = edits.applied_to(data_batches())
        new = index_batches(paths, settings, source, batches, added, edits)
        if lost:  # The next command reads the data again, and takes the edits from this spare copy.
            write_spares(paths, replace(new, source=new.source | {"stamps": [], "digests": []}))
        else:  # Models name the generation that they were trained on, so it keeps its name.
            publish(paths, replace(new, generation=manifest["generation"]))


def _published(questions: "pd.DataFrame") -> "pd.DataFrame":
    """The first release also indexed the rows whose status marks them as drafts."""
    from ltr.index.writing.upgrade import says_unpublished

    marks = [status for status in questions["status"].unique() if says_unpublished(status.lower())]
    if marks:
        log.warning("Questions with the status %s are left out as not published.", ", ".join(marks))
    return questions[~questions["status"].isin(marks)]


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
