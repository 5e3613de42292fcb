"""An earlier release's index in today's format, and what it published in today's terms.

Those releases guessed which columns are marks, and which sheets and rows belong together. When
an upgraded workspace first reads its data, their guesses become remembered answers.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ltr.data.folder import DataFolder
from ltr.data.layouts import bare_name, name_key, seems_unpublished
from ltr.data.markup import plain_text
from ltr.data.questions import marks
from ltr.data.questions.marks import Mark, is_suggestive, yes_or_no
from ltr.data.questions.publication import Column, Publication
from ltr.data.questions.table import WORDING, QuestionTable, hashes_of, wordings_of
from ltr.data.tables import values
from ltr.data.tables.reader import ALL
from ltr.data.tables.values import spelling
from ltr.errors import DamagedError
from ltr.index.format.paths import IndexPaths, Manifest, writing
from ltr.index.format.segment import LISTING_COLUMNS
from ltr.index.format.stored import COLUMNS
from ltr.index.ragged import starts_of
from ltr.index.reader import open_index
from ltr.index.writing.analysis import QuestionBatch, stored_listings
from ltr.index.writing.build import index_batches, rebuild, recover_added, surviving_manifest
from ltr.index.writing.edits import Edits, stored_questions
from ltr.index.writing.publish import erase_old_text, publish, write_spares
from ltr.index.writing.source import describe_place
from ltr.progress import log
from ltr.storage import old_manifest
from ltr.text.analyser import AnalyserSettings

# The names by which release 0.2 knew a mark, and the remarks that withheld a row.
_SHOWING = "(?:web|hp|ホームページ)?(?:公開|掲載|表示)"
_SUFFIX = "(?:フラグ|flag|flg|有無|可否|区分|設定|状態|状況|ステータス|範囲|status|state)?"
_FLAGS = {
    marks.YES: f"(?:is)?(?:{_SHOWING}(?:[/・]?非{_SHOWING})?|有効(?:[/・]無効)?|publish(?:ed)?"
    f"|publication|public|visible|visibility|active|enabled){_SUFFIX}|poststatus",
    marks.NO: f"(?:is)?(?:非{_SHOWING}|下書き|削除|無効|draft|private|hidden"
    f"|deleted?|archived){_SUFFIX}",
}
_STATUS = "ステータス|状態|状況|status|state"
_REMARKS = "備考|メモ|注記|区分|notes?|memo|remarks?"
_DRAFTS = ["下書", "下書き", "非公開", "未公開", "非掲載", "削除", "削除済", "削除済み", "作業中"]
_DRAFTS += ["作成中", "廃止", "旧版", "記入例"]
_DRAFTS += ["draft", "drafts", "unpublished", "private", "deleted"]
_SHORTEST_SHARED_ANSWER = 10


def _upgraded(source: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """`source` with what `memory_of_release` needs when the data is next read."""
    conventions = options.get("conventions") or {}
    notes = {
        "marking_columns": conventions.get("marking_columns"),
        "removed_answers": [row["answer"] for row in options.get("removed") or () if row["answer"]],
    }
    reading = {name: value for name, value in source["reading"].items() if name != "version"}
    memory = {"upgraded": notes, "has_articles": conventions.get("has_articles", False)}
    return source | {"reading": reading, "memory": memory}


def from_format_2(folder: Path) -> None:
    paths = IndexPaths(folder.resolve())
    copies = (old_manifest(folder.with_name(f"workspace{n}.json"), 2) for n in ("", ".spare"))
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


def from_format_1(old: Path, folder: Path) -> None:
    paths, manifest = IndexPaths(folder.resolve()), old_manifest(old / "manifest.json") or {}
    overlay = old_manifest(old / "generations" / manifest["generation"] / "overlay.json")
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
    options = (old_manifest(old.with_name("workspace.json")) or {}).get("options", {})
    data = old.resolve().parents[1] / options.get("data", manifest["source"]["path"])
    source, lost = _upgraded(manifest["source"], {}) | describe_place(data, paths.folder), []

    def data_batches() -> Iterator[QuestionBatch]:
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


def _published(questions: pd.DataFrame) -> pd.DataFrame:
    """The first release also indexed the rows whose status marks them as drafts."""
    marks = [status for status in questions["status"].unique() if says_unpublished(status.lower())]
    if marks:
        log.warning("Questions with the status %s are left out as not published.", ", ".join(marks))
    return questions[~questions["status"].isin(marks)]


def _added_questions(old: Path, segment_of: dict[str, str]) -> Iterator[pd.DataFrame]:
    for name in dict.fromkeys(segment_of.values()):
        if batch := _read_segment(old, name):
            yield batch.questions[batch.questions["question_id"].map(segment_of) == name]


def _read_segment(old: Path, name: str) -> QuestionBatch | None:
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


def says_unpublished(word: str) -> bool:
    return is_suggestive(word) and not yes_or_no(word)


def memory_of_release(data: DataFolder, paths: IndexPaths, old: Manifest) -> dict[str, Any]:
    """The memory with which `data` publishes what it did before the upgrade."""
    memory = dict(data.memory)
    notes = memory.pop("upgraded")
    if data.kind not in ("tables", "beir"):
        return memory
    wordings, statuses = set[str](), set[str]()
    for rows in stored_questions(paths, old, old.data_segments):
        statuses |= set(map(spelling, rows["status"].unique()))
        # The further wordings of a question were kept among its keywords.
        titles = (rows["title"] + "\n" + rows.get("keywords", "")).str.split("\n")
        wordings.update(hashes_of(rows, WORDING))
        wordings.update(hashes_of(rows.assign(title=titles).explode("title"), WORDING))
    table = replace(data.question_table, sheets=data.sheets or ALL)
    sheets = {cells.sheet for cells in table.cells()}
    if (len(sheets) > 1 or any(map(seems_unpublished, sheets))) and not data.sheets:
        read = (cells.sheet for cells in table.cells() if wordings.intersection(wordings_of(cells)))
        is_first_release = notes["marking_columns"] is None  # It read the sheets of drafts too.
        memory["sheets"] = [
            s for s in dict.fromkeys(read) if not (is_first_release and s in _DRAFTS)
        ]
        table = replace(table, sheets=memory["sheets"])
    doubts = [f"the sheets or lists {', '.join(memory['sheets'])}"] if "sheets" in memory else []
    for part, each in {"questions": table.publication, "answers": data.answer_publication}.items():
        if each is not None:
            doubts += _carry_over(each, notes["marking_columns"], statuses)
            memory[part] = each.memory
    if not table.has_ids:
        removed = {digest.partition(":")[0] for digest in old.removed.values()}
        memory["held_back"] = _further_wordings(table, wordings | removed, notes["removed_answers"])
        if count := len(memory["held_back"]):
            shared = f"{count} row(s) that shared the answer of a withheld or removed question"
            doubts.append(f"{shared}, which stay out unless you --add them")
    if doubts:
        log.warning(
            "%s is read as the earlier version of ltr read it. Please look at %s. To change what "
            "is published, use `ltr index` with --columns NAME=published:VALUE, NAME=ignore or "
            "--sheets.",
            *(data.path, "; ".join(doubts)),
        )
    return memory


def _carry_over(
    publication: Publication, marking: list[str] | None, statuses: set[str]
) -> list[str]:
    """Answer each open question as release 0.2 did, and say how."""
    doubts = []
    for column in publication.questions:
        if name_key(column.name) in map(name_key, publication.marks):
            continue  # The owner had named it as the mark.
        # Whether the column marked any row as published. Release 0.1 kept no record of that.
        is_marking = bare_name(column.name) in (marking or ()) or any(map(yes_or_no, column.words))
        mark = _as_guessed(column, is_marking, statuses)
        publication.marks[column.name] = mark
        withheld = sorted(word or "blank" for word in column.words if not mark.publishes(word))
        effect = f"withholds {', '.join(withheld)}" if withheld else "withholds nothing now"
        doubts.append(f"the column {column.name} ({effect})")
    for name, mark in publication.marks.items():
        seen = publication.columns.get(name_key(name))
        if seen and len(seen.sources) < len(publication.sources):  # Some sheets lack it.
            publication.marks[name] = mark._replace(is_required=False)
    return doubts


def _as_guessed(column: Column, is_marking: bool, statuses: set[str]) -> Mark:
    key, words = bare_name(column.name), column.words
    kind = next((kind for kind, names in _FLAGS.items() if re.fullmatch(names, key)), None)
    if kind == marks.NO or (kind and is_marking and not column.is_used):
        return Mark(kind)
    if kind or re.fullmatch(_STATUS, key):
        indexed = {word for word in words if values.STATUSES.get(word, word) in statuses}
        plain = {word for word in words if not (is_marking or says_unpublished(word))}
        if kind:
            plain = {word for word in words if yes_or_no(word) is None and not is_suggestive(word)}
        blank = set() if kind and is_marking else {""}
        published = indexed if column.is_used and not kind and indexed - {""} else plain
        published |= blank | set(filter(yes_or_no, words)) | {"公開", *values.STATUSES}
        return Mark(marks.ONLY, sorted(published), is_required=not words <= published)
    remarks = _DRAFTS if re.fullmatch(_REMARKS, key) else []
    return Mark(marks.EXCEPT, remarks, is_required=False)


def _further_wordings(table: QuestionTable, known: set[str], removed: list[str]) -> list[str]:
    """The rows that were part of a withheld or removed question, because they shared its answer."""
    held, above = [], None
    for cells in table.cells():
        if "best_answer" not in cells.columns:
            continue
        texts = list(map(plain_text, cells.text("best_answer").to_pylist()))
        answers = hashes_of(pd.DataFrame({"answer": texts}), ["answer"])
        rows = zip(
            wordings_of(cells), answers, texts, table.publication.withheld(cells), strict=True
        )
        for wording, answer, text, is_withheld in rows:
            is_shared = len(text) >= _SHORTEST_SHARED_ANSWER and answer in (above, *removed)
            if is_held := is_shared and not is_withheld and wording not in known:
                held.append(wording)
            above = answer if is_withheld or is_held else None
    return held
