"""Which file of a data folder plays which part, by its name."""

import re
from pathlib import Path

from ltr.data.tables.reader import SUFFIXES
from ltr.data.tables.records import SHARD, is_squad, shards_of
from ltr.data.tables.source import suffix_of
from ltr.errors import InputError

Files = dict[str, Path]

TABLES = (
    "questions",
    "answers",
    "users",
    "clicks",
    "clickthrough",
    "queries",
    "candidates",
    "qrels",
)
_PARTS = {
    **{name: name for name in TABLES},
    **{"faq": "questions", "質問": "questions", "回答": "answers"},
}
_OPENLIVEQ = re.compile(
    r"(openliveq2?)-(question-data|clickthrough|(?:queries|questions)-(?:train|test))"
)
_SPLITS = {"train": "train", "dev": "dev", "validation": "dev", "test": "test"}
_DUMP = ("posts", "postlinks", "users")


def discover(path: Path) -> tuple[str, Files]:
    """The folder's kind and its files by part. The part `questions` is the collection."""
    if (path.is_file() or suffix_of(shards_of(path)[0]) == ".json") and is_squad(path):
        return "squad", dict.fromkeys(("questions", "queries", "qrels"), path)
    if path.is_file():
        kind, part = _kind_and_part(path)
        return kind if part == "questions" else "tables", {"questions": path}
    if not path.is_dir():
        raise InputError(f"{path}: no such data folder; name yours with --data, or try `ltr demo`")
    files: Files = {}
    kinds = {}
    for file in sorted(path.iterdir()):
        kind, part = _kind_and_part(file)
        if part and (file.is_file() or part != "qrels"):
            for table in _tables_in(file) if file.is_dir() else shards_of(file)[:1]:
                _add(files, part, table)
                kinds[part] = kind
    # A hub keeps a data set's main table in `data`. Beside a corpus, that is the judgments.
    unnamed = _tables_in(path / "data") or _tables_in(path, shards_only=True)
    if "questions" not in files and unnamed:
        for table in unnamed:
            _add(files, "questions", table)
        kind, named = discover(unnamed[0]) if unnamed[0].is_file() else ("tables", {})
        return kind, named | files
    if "questions" not in files:
        raise InputError(
            f"{path}: no questions here; add questions.tsv (or .csv, .jsonl, .parquet, .xlsx), "
            "OpenLiveQ-question-data.tsv, Posts.xml or corpus.jsonl, or name the file with --data "
            "(for JaQuAD, the folder of one split)"
        )
    judged = unnamed if kinds["questions"] == "beir" and not (path / "qrels").is_dir() else []
    for file in [*sorted(path.glob("qrels/*")), *judged]:
        if _stem(file) in _SPLITS and suffix_of(file) in SUFFIXES:
            _add(files, f"qrels-{_SPLITS[_stem(file)]}", shards_of(file)[0])
    if kinds["questions"] == "tables" and is_squad(files["questions"]):
        return "squad", dict.fromkeys(("queries", "qrels"), files["questions"]) | files
    rounds = {m[1] for file in files.values() if (m := _OPENLIVEQ.fullmatch(_stem(file)))}
    if len(rounds) > 1:
        raise InputError(f"{path}: files of both OpenLiveQ rounds; give each round its own folder")
    return kinds["questions"], files


def _tables_in(folder: Path, *, shards_only: bool = False) -> list[Path]:
    """The Parquet tables in `folder`: the first shard of each split, or else the folder itself."""
    files = sorted(folder.glob("*.parquet"))
    named = (f for f in files if SHARD.fullmatch(f.name) and not (shards_only and part_of(f)))
    shards = [shards_of(file)[0] for file in named]
    return list(dict.fromkeys(shards)) or ([folder] if files and not shards_only else [])


def recognised_files(path: Path) -> list[Path]:
    """The files that are read as the data at `path`."""
    if not path.is_dir():
        return [path] * path.is_file()
    return [*filter(part_of, path.iterdir()), *path.glob("qrels/*")]


def part_of(file: Path) -> str | None:
    return _kind_and_part(file)[1]


def _stem(file: Path) -> str:
    if shard := SHARD.fullmatch(file.name):
        return shard[1].lower()
    return file.name.lower().removesuffix(".gz").removesuffix(suffix_of(file))


def _kind_and_part(file: Path) -> tuple[str, str | None]:
    stem, suffix = _stem(file), suffix_of(file)
    if suffix == ".xml" and stem in _DUMP:
        return "stackexchange", stem.replace("posts", "questions")
    if (
        suffix not in SUFFIXES
        and not file.is_dir()
        and (stem, suffix) not in [("qrels", ""), ("qrels", ".trec")]
    ):
        return "tables", None
    if match := _OPENLIVEQ.fullmatch(stem):
        part = match[2].replace("questions", "candidates").replace("question-data", "questions")
        return "openliveq", part
    return ("beir", "questions") if stem == "corpus" else ("tables", _PARTS.get(stem))


def _add(files: Files, part: str, file: Path) -> None:
    if files.get(part, file) != file:
        raise InputError(
            f"{file.parent}: both {files[part].name} and {file.name} hold the {part}; keep one"
            + ", or name it with --data" * (part == "questions")
        )
    files[part] = file
